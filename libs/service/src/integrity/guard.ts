import { Events, type KV, type NatsConnection } from 'nats';
import type { Entry } from '#domain';
import { type Batch, type EventLog, jetStreamCode, LogDamagedError, STREAM_NOT_FOUND } from '#event-store';
import { STREAMS } from '#protocol';
import { coalesce, type Logger, pause, repeat } from '#util';
import type { ProcessControl } from '../process-control';
import { type Evidence, type Head, headOf, sharedEvidence, shareEvidence } from './evidence';
import type { EvidenceSources } from './evidence-sources';
import { type Damage, Inspection, missingLog, WAYS_OUT } from './inspection';

export interface GuardOptions {
  nats: NatsConnection;
  leases: KV;
  sources: EvidenceSources;
  replicas: number;
  logger: Logger;
  control: ProcessControl;
}

const CHECK_MS = 1000;
const REDIS_WRITE_MS = 25;
/** A cluster's node may lag, or be the only damaged one. So damage counts once it has outlasted several elections. */
const CONFIRM_MS = 15_000;
const SECOND_LOOK_MS = 250;
const STEP_DOWN_MS = 1000;
const MAX_SUSPECTS = 32;

/** Records how far the log has gone, and stops the process if it ever holds less, at the start or later. */
export class DamageGuard {
  /** Set once the log has passed. */
  private logId?: string;
  private head?: Head;
  private unsavedCheckpoint?: string;
  /** Heads that this process has seen, and has yet to find in the log again. */
  private readonly unverified = new Set<Head>();
  private readonly unreadable = new Set<number>();
  /** Redis's head must not be overwritten before it has been compared, and Redis may be away at the start. */
  private isRedisCompared = false;
  private checkedShape?: string;
  private leaderNode?: string;

  constructor(private readonly options: GuardOptions) {}

  /** Stops the process unless this is the bus's first start. */
  async refuseMissingLog(): Promise<void> {
    const { sources, nats } = this.options;
    await this.stopIfDamaged(async () => {
      const damage = missingLog(await sources.read());
      const { streams } = await nats.jetstreamManager({ checkAPI: false });
      // Another process may have made the log meanwhile, and the evidence too.
      return streams.info(STREAMS.events).then(
        () => undefined,
        (error: unknown) => {
          if (jetStreamCode(error) !== STREAM_NOT_FOUND) throw error;
          return damage;
        },
      );
    });
  }

  /** Resolves once the log has passed, and watches it from then on. Nothing may append before that. */
  async start(log: EventLog): Promise<void> {
    const { sources, control, logger } = this.options;
    const evidence = await sources.read(log.id);
    await control.retryUntilReady('a check of the log', () =>
      this.verify(log, evidence, (inspection) => inspection.findHole()),
    );
    this.logId = log.id;
    await this.flushFolder().catch(this.reportUnsaved);
    await log.follow(log.sequence, (batch) => this.record(headOf(log.id, batch), batch), control.signal);
    const check = coalesce(() => this.check(log));
    const report = (err: unknown): void => logger.warn({ err }, 'the log cannot be checked');
    void repeat(CHECK_MS, control.signal, check, report);
    void repeat(CHECK_MS, control.signal, () => this.flushFolder(), this.reportUnsaved);
    void this.onReconnect(() => void check().catch(report));
  }

  suspect(sequence: number): void {
    if (this.unreadable.size < MAX_SUSPECTS) this.unreadable.add(sequence);
  }

  /** Ends the process, once the others can see the evidence too. */
  async stop({ cause, evidence = this.head && this.witnessed(this.head) }: Damage): Promise<void> {
    const { leases, logger, control } = this.options;
    if (evidence)
      await shareEvidence(leases, evidence).catch((err: unknown) =>
        logger.warn({ err }, 'the other services were not told of the damage'),
      );
    control.fail(new LogDamagedError(`The log is damaged. ${cause}\n${WAYS_OUT}`));
    // `fail` returns only if the process is stopping already.
    control.signal.throwIfAborted();
  }

  async close(): Promise<void> {
    await this.flushFolder().catch(this.reportUnsaved);
    await this.options.sources.folder.close();
  }

  private verify(
    log: EventLog,
    evidence: Evidence[],
    findHole: (inspection: Inspection) => Promise<Damage | undefined>,
  ): Promise<void> {
    return this.stopIfDamaged(async () => {
      const inspection = await Inspection.of(log);
      this.leaderNode = inspection.info.cluster?.leader;
      const damage = (await inspection.compare(evidence))[0] ?? (await findHole(inspection));
      if (!damage) this.checkedShape = inspection.shape;
      return damage;
    });
  }

  private async stopIfDamaged(find: () => Promise<Damage | undefined>): Promise<void> {
    const { replicas, logger, control } = this.options;
    let damage = await find();
    if (damage && replicas > 1) {
      // A node that has only just started or been elected may be a moment behind.
      await pause(SECOND_LOOK_MS, control.signal);
      damage = await find();
    }
    const confirmedAt = performance.now() + (replicas > 1 ? CONFIRM_MS : 0);
    while (damage && performance.now() < confirmedAt) {
      control.signal.throwIfAborted();
      logger.error({ err: damage.cause, node: this.leaderNode }, 'a copy of the log is damaged');
      await this.stepDown();
      damage = await control.retryUntilReady('a check of the log', find);
    }
    if (damage) await this.stop(damage);
  }

  /** NATS lets a node with a damaged copy lead, and does not repair it. Another node may have a whole one. */
  private async stepDown(): Promise<void> {
    const { nats, control, logger } = this.options;
    await nats
      .request(`$JS.API.STREAM.LEADER.STEPDOWN.${STREAMS.events}`)
      .catch((err: unknown) => logger.warn({ err }, 'NATS did not change its leader'));
    // Uneven, so that the processes do not keep undoing each other's change.
    await pause(STEP_DOWN_MS * (1 + Math.random()), control.signal);
  }

  private async check(log: EventLog): Promise<void> {
    const { sources, leases } = this.options;
    if (this.unverified.size === 0 && this.head) this.unverified.add(this.head);
    const [heads, unreadable] = [[...this.unverified], [...this.unreadable]];
    const [shared, inRedis] = await Promise.all([
      sharedEvidence(leases).catch(() => []),
      this.isRedisCompared ? undefined : sources.redis?.read(log.id).catch(() => undefined),
    ]);
    const evidence = [...heads.map((head) => this.witnessed(head)), ...shared, ...(inRedis ?? [])];
    await this.verify(log, evidence, async (inspection) => {
      const known = inspection.shape === this.checkedShape ? undefined : await inspection.findKnownHole();
      return known ?? inspection.holeAmong(unreadable);
    }).catch((error: unknown) => {
      if (jetStreamCode(error) !== STREAM_NOT_FOUND) throw error;
      return this.refuseMissingLog();
    });
    for (const head of heads) this.unverified.delete(head);
    for (const sequence of unreadable) this.unreadable.delete(sequence);
    if (!inRedis) return;
    for (const { log_id } of inRedis) if (log_id !== log.id) await sources.redis?.forget(log_id);
    this.isRedisCompared = true;
    this.saveInRedis();
  }

  /** NATS finds damage when it restarts, and may then give a lost message's sequence to a new one. */
  private async onReconnect(check: () => void): Promise<void> {
    for await (const { type } of this.options.nats.status()) {
      if (type === Events.Disconnect && this.head) this.unverified.add(this.head);
      if (type === Events.Reconnect) check();
    }
  }

  private witnessed(head: Head): Evidence {
    return { ...head, source: 'a running service' };
  }

  private record(head: Head, batch: Batch): void {
    this.head = head;
    for (const { event } of batch.service === 'audit' ? (batch.entries as Entry[]) : [])
      if (event.type === 'audit.checkpoint') this.unsavedCheckpoint = event.note;
    this.saveInRedis();
    try {
      this.options.sources.folder.writeHead(head);
    } catch (error) {
      this.reportUnsaved(error);
    }
  }

  private saveInRedis(): void {
    if (this.isRedisCompared) void this.writeToRedis();
  }

  private readonly writeToRedis = coalesce(async () => {
    const { sources, control } = this.options;
    if (this.head && !control.signal.aborted)
      await sources.redis?.advance(this.head).catch(this.reportUnsaved);
    await pause(REDIS_WRITE_MS);
  });

  /** A folder that cannot be written is reported each time, and stops nothing, since the log does not need it. */
  private readonly flushFolder = coalesce(async () => {
    const { folder } = this.options.sources;
    if (!this.logId) return;
    if (!folder.isOpen) {
      await folder.open(this.logId);
      if (this.head) folder.writeHead(this.head);
    }
    const note = this.unsavedCheckpoint;
    await folder.sync();
    if (note) await folder.writeCheckpoint(note);
    if (note === this.unsavedCheckpoint) this.unsavedCheckpoint = undefined;
  });

  private readonly reportUnsaved = (err: unknown): void =>
    this.options.logger.warn({ err }, "the log's head was not recorded");
}
