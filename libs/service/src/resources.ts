import type { Redis } from 'ioredis';
import type { KV, NatsConnection } from 'nats';
import {
  EventLog,
  LogDamagedError,
  migrateLog,
  migrationStatus,
  type Objects,
  REQUEST_TIMEOUT_MS,
} from '#event-store';
import type { Logger } from '#util';
import { BUCKETS } from '#protocol';
import { EvidenceSources } from './integrity/evidence-sources';
import { DamageGuard } from './integrity/guard';
import { checkNats, checkRedis, checkStream, type SettingsReport } from './integrity/server-settings';
import { hasLogin, NatsConnections } from './nats-connections';
import type { ProcessControl } from './process-control';
import { connectRedis, firstContact } from './redis-connection';
import { RedisReadiness } from './redis-readiness';
import { type Settings, SettingsError } from './settings';

/** Deleting a large stream takes a while. */
const MIGRATION_TIMEOUT_MS = 10_000;

/** Where a decider keeps its log, its read model, its lease and its snapshots. */
export interface Stores {
  log: EventLog;
  redis: Redis;
  leases: KV;
  snapshots: Objects;
}

/** What the services in one process share of NATS and Redis. */
export interface Resources {
  connections: NatsConnections;
  nats: NatsConnection;
  stores: Stores;
  close(): Promise<void>;
}

function refuseUnsafe({ unsafe }: SettingsReport, control: ProcessControl): void {
  if (unsafe.length > 0) control.fail(new SettingsError(`Unsafe server settings. ${unsafe.join(' ')}`));
}

function awaitRedis(
  redis: Redis,
  readiness: RedisReadiness,
  logger: Logger,
  control: ProcessControl,
): Promise<void> {
  control.readiness.push(() => readiness.reason);
  const checked = new Promise((resolve) => redis.once('ready', resolve)).then(async () => {
    const report = await checkRedis(redis);
    for (const err of report.unchecked) logger.warn({ err }, 'a server setting was not checked');
    refuseUnsafe(report, control);
    await readiness.noteReached();
  });
  return firstContact(redis).then(() => (redis.status === 'ready' ? checked : undefined));
}

/** Waits for NATS and the log, until the process stops, and ends it if they are unsafe or damaged. Redis may be away. */
export async function openResources(
  login: string,
  settings: Settings,
  logger: Logger,
  control: ProcessControl,
): Promise<Resources> {
  const { replicas, logMaxBytes: maxBytes } = settings;
  const redis = connectRedis(settings, logger);
  const redisTried = awaitRedis(redis, new RedisReadiness(redis, login, settings, logger), logger, control);
  const connections = new NatsConnections(settings, logger, control);
  const nats = await connections.connect(login);
  const { views } = nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
  const leases = await control.retryUntilReady('JetStream', () =>
    views.kv(BUCKETS.leases, { replicas, allow_direct: false }),
  );
  const natsReport = await checkNats(nats, login, settings);
  for (const err of hasLogin(login, 'gateway') ? natsReport.unchecked : [])
    logger.warn({ err }, 'a server setting was not checked');
  refuseUnsafe(natsReport, control);
  const snapshots = await connections.objectStore(nats, BUCKETS.snapshots);
  await control.retryUntilReady('the migration of the log', async () => {
    const manager = await nats.jetstreamManager({ timeout: MIGRATION_TIMEOUT_MS });
    // NATS lets no other service delete the stream.
    if (hasLogin(login, 'policy')) await migrateLog(nats, manager, leases, logger, control.signal);
    else if ((await migrationStatus(manager)) === 'due') throw new Error('The policy service runs it.');
  });
  await redisTried;

  const onUnreadable = (source: string, err: Error): void =>
    logger.warn({ err }, `the log cannot be compared with ${source}`);
  const sources = new EvidenceSources({ login, settings, redis, leases, snapshots, onUnreadable });
  const guard = new DamageGuard({ nats, leases, sources, replicas, logger, control });
  const onFatal = (error: unknown): void => {
    if (error instanceof LogDamagedError) guard.stop({ cause: error.message }).catch(() => undefined);
    else control.fail(error);
  };
  const log = await control.retryUntilReady('the log', () =>
    EventLog.open(nats, {
      replicas,
      maxBytes,
      logger,
      onFatal,
      beforeCreate: () => guard.refuseMissingLog(),
      onUnreadable: (sequence) => guard.suspect(sequence),
    }),
  );
  if (replicas > 1) connections.reconnectWhenIsolated(nats, log);
  refuseUnsafe(
    checkStream((await control.retryUntilReady('the log', () => log.stream.info())).config),
    control,
  );
  await guard.start(log);

  const close = async (): Promise<void> => {
    log.close();
    await guard.close();
    redis.disconnect();
    await connections.disconnect(nats);
  };
  return { connections, nats, stores: { log, redis, leases, snapshots }, close };
}
