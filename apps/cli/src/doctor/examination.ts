import { resolve } from 'node:path';
import type { Redis } from 'ioredis';
import type { NatsConnection } from 'nats';
import { EventLog, Objects } from '#event-store';
import { EVIDENCE_DIR } from '#launcher/data-folder';
import { eventually } from '#launcher/eventually';
import { BUCKETS, STREAMS } from '#protocol';
import { EvidenceSources } from '#service/integrity/evidence-sources';
import { Inspection, missingLog } from '#service/integrity/inspection';
import { checkRedis, checkStream, type SettingsReport } from '#service/integrity/server-settings';
import { connectRedis, firstContact } from '#service/redis-connection';
import type { Settings } from '#service/settings';
import type { Logger } from '#util';
import { infoOf, JETSTREAM_TIMEOUT_MS, RETRY_LIMIT_MS } from '../backup/streams';
import { LogCheck, type LogTotals } from './log-check';

export interface Findings extends SettingsReport {
  log?: LogTotals & { id: string };
  compared_with: string[];
  damage: string[];
}

interface Scope {
  login: string;
  /** Of `remit up`. Without one, the settings name the servers. */
  folder?: string;
  /** Reads and verifies every message, and not only what a starting service would. */
  readsAll: boolean;
}

/** Failures come back as findings. */
const ignore = (): void => undefined;
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

async function inspect(
  log: EventLog,
  sources: EvidenceSources,
  scope: Scope,
  findings: Findings,
): Promise<void> {
  const evidence = await sources.read(log.id);
  const keptCheckpoint = await sources.folder.readCheckpoint().catch(({ message }: Error) => {
    findings.unchecked.push(`The file ${sources.folder.checkpointFile}: ${message}`);
    return undefined;
  });
  const inspection = await eventually(() => Inspection.of(log), { timeoutMs: RETRY_LIMIT_MS });
  findings.compared_with = [...new Set(evidence.map(({ source }) => source))];
  findings.unsafe.push(...checkStream(inspection.info.config).unsafe);
  const causes = (await inspection.compare(evidence)).map(({ cause }) => cause);
  if (scope.readsAll) {
    // One that was kept before a restore is of the log before it.
    const isOurs = (await sources.folder.read().catch(() => []))?.[0]?.log_id === log.id;
    const check = await LogCheck.of(inspection, isOurs ? keptCheckpoint : undefined);
    findings.log = { id: log.id, ...check.totals };
    causes.push(...check.damage);
  } else {
    const hole = await inspection.findHole();
    if (hole) causes.push(hole.cause);
  }
  findings.damage = [...new Set(causes)];
}

/** Compares the log with all the evidence that this login reaches. It makes no stream, and appends nothing. */
export async function examine(nats: NatsConnection, given: Settings, scope: Scope): Promise<Findings> {
  const { login, folder } = scope;
  const settings = {
    ...given,
    // As the services name it, so that a file whose evidence they also left in NATS is listed once.
    ...(folder && { evidenceDir: given.evidenceDir ?? resolve(folder, EVIDENCE_DIR) }),
  };
  const findings: Findings = { compared_with: [], damage: [], unsafe: [], unchecked: [] };
  const manager = await nats.jetstreamManager({ timeout: JETSTREAM_TIMEOUT_MS });
  const { views } = manager.jetstream();
  const { REDIS_URL, REDIS_URL_FILE } = process.env;
  let redis: Redis | undefined;
  let log: EventLog | undefined;
  try {
    if (!folder && (REDIS_URL || REDIS_URL_FILE)) {
      await firstContact((redis = connectRedis(settings, SILENT)));
      Object.assign(findings, await checkRedis(redis));
    } else if (!folder) findings.unchecked.push('Redis, since REDIS_URL is not set.');
    const sources = new EvidenceSources({
      login,
      settings,
      redis,
      leases:
        (await infoOf(manager, `KV_${BUCKETS.leases}`)) &&
        (await views.kv(BUCKETS.leases, { bindOnly: true })),
      snapshots: new Objects(nats, BUCKETS.snapshots),
      onUnreadable: (source, { message }) =>
        findings.unchecked.push(`What ${source} shows of the log: ${message}.`),
    });
    if (await infoOf(manager, STREAMS.migration))
      throw new Error('The log is being migrated. Start the bus, and try again once it is ready.');
    if (await infoOf(manager, STREAMS.events)) {
      log = await EventLog.open(nats, { replicas: settings.replicas, logger: SILENT, onFatal: ignore });
      await inspect(log, sources, scope, findings);
    } else {
      const damage = missingLog(await sources.read());
      if (damage) findings.damage.push(damage.cause);
    }
    return findings;
  } finally {
    log?.close();
    redis?.disconnect();
  }
}
