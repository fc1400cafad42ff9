import { setMaxListeners } from 'node:events';
import type { Redis } from 'ioredis';
import type { KV, ObjectStore } from 'nats';
import { type Logger, pause, repeat } from '#util';
import { TimerRunner } from './leader/timer-runner';
import type { Batch } from './log/batch';
import type { Decider } from './decider';
import type { Event } from './log/entry';
import { Leader } from './leader/leader';
import { Lease } from './leader/lease';
import type { EventLog } from './log/event-log';
import { ReadModel } from './archive/read-model';
import { Replica } from './state/replica';
import { type Snapshot, Snapshots } from './state/snapshots';
import { STORAGE_SHARES } from './log/storage-shares';

export interface HostOptions<State, E extends Event, Config> {
  decider: Decider<State, E, Config>;
  config: Config;
  log: EventLog;
  redis: Redis;
  leases: KV;
  snapshots: ObjectStore;
  leaseMs: number;
  /** How much log a start-up may have to replay. */
  snapshotBytes: number;
  logger: Logger;
}

const PROJECT_MS = 100;
const SNAPSHOT_CHECK_MS = 500;
const ELECTION_RETRY_MS = 50;
const DRAIN_MS = 2000;
/** Replaying a message costs about as much as this many bytes more, however small it is. */
const BATCH_OVERHEAD_BYTES = 2048;

/** Runs one replica of a decider: restores it, follows the log, projects, snapshots, and leads when it may. */
export class Host<State, E extends Event, Config> {
  /** Set while this replica serves as the leader. */
  leader?: Leader<State, E, Config>;

  private candidate?: Leader<State, E, Config>;
  private readonly stopping = new AbortController();
  private readonly listeners: ((batch: Batch) => void)[] = [];
  private readonly electionListeners: ((leader: Leader<State, E, Config>) => void)[] = [];
  private loops: Promise<void>[] = [];
  private unsavedBytes = 0;
  private lastSnapshotBytes = 0;

  private constructor(
    private readonly options: HostOptions<State, E, Config>,
    private readonly model: ReadModel,
    private readonly snapshots: Snapshots,
    readonly replica: Replica<State, E, Config>,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  /** Resolves once the state has caught up with the log. */
  static async start<State, E extends Event, Config>(
    options: HostOptions<State, E, Config>,
  ): Promise<Host<State, E, Config>> {
    const { decider, log, logger } = options;
    const name = `${log.id}:${decider.service}:${decider.version}`;
    const model = new ReadModel(options.redis, name);
    const snapshots = new Snapshots(options.snapshots, name);
    const snapshot = await snapshots.load().catch((err: unknown) => {
      logger.warn({ err }, 'the snapshot cannot be read, so the whole log is replayed');
      return undefined;
    });
    const host = new Host(options, model, snapshots, new Replica(decider, model, snapshot));
    await host.run();
    logger.info(
      { snapshot: snapshot?.sequence ?? 0, sequence: host.replica.sequence },
      'caught up with the log',
    );
    return host;
  }

  /** The committed state. */
  get state(): State {
    return this.replica.state;
  }

  /** Calls `listener` with each batch from now on, once the state has it. */
  onBatch(listener: (batch: Batch) => void): void {
    this.listeners.push(listener);
  }

  /** Calls `listener` in each term that this replica leads, the present one too. */
  onElected(listener: (leader: Leader<State, E, Config>) => void): void {
    this.electionListeners.push(listener);
    if (this.leader?.signal.aborted === false) listener(this.leader);
  }

  /** Finishes what is decided, hands over the lease, and leaves a snapshot for the next start. */
  async stop(): Promise<void> {
    const { leader } = this;
    this.leader = undefined;
    const drain = new AbortController();
    await Promise.race([leader?.drained(), pause(DRAIN_MS, drain.signal)]);
    drain.abort();
    this.stopping.abort();
    this.candidate?.end();
    await Promise.all(this.loops);
    if (!leader || this.unsavedBytes === 0) return;
    await this.replica.projection
      .sync(true)
      .then(() => this.save(this.replica.snapshot()))
      .catch((err: unknown) => this.options.logger.warn({ err }, 'no snapshot was left'));
  }

  private async run(): Promise<void> {
    const { log, logger } = this.options;
    const { signal } = this.stopping;
    const { projection } = this.replica;
    const report = (err: unknown): void => logger.warn({ err }, 'the read model is not being written');
    // A long replay must not pile up rows. Without Redis the outbox lets go of them, for a rebuild later.
    const between = (): unknown => projection.buffer.backedUp && projection.sync(true).catch(report);
    await log.follow(this.replica.sequence, (batch) => this.apply(batch), signal, between);
    this.loops = [
      this.campaign(),
      repeat(PROJECT_MS, signal, () => this.project(), report),
      repeat(
        SNAPSHOT_CHECK_MS,
        signal,
        () => this.snapshotIfDue(),
        (err) => logger.warn({ err }, 'no snapshot was saved'),
      ),
    ];
  }

  private apply(batch: Batch): void {
    this.unsavedBytes += batch.bytes + BATCH_OVERHEAD_BYTES;
    if (this.replica.apply(batch)) this.candidate?.observe(batch);
    for (const listener of this.listeners) listener(batch);
  }

  private async campaign(): Promise<void> {
    const { decider, leases, leaseMs, logger } = this.options;
    const { signal } = this.stopping;
    const lease = new Lease(leases, decider.service, leaseMs, logger);
    for (await lease.acquire(signal); !signal.aborted; await lease.acquire(signal)) {
      await this.lead(lease).catch((err: unknown) => logger.warn({ err }, 'could not take the lead'));
      await pause(ELECTION_RETRY_MS, signal);
    }
    await lease.release();
  }

  private async lead(lease: Lease): Promise<void> {
    const { decider, log, config, logger } = this.options;
    await log.catchUp();
    if (this.stopping.signal.aborted) return;
    const leader = (this.candidate = new Leader(this.replica, log, config, logger));
    const lost = lease.keep(leader.signal, log).then(() => leader.end());
    try {
      await leader.begin();
      if (leader.signal.aborted) return;
      this.leader = leader;
      for (const timer of decider.timers) new TimerRunner(timer, leader);
      for (const listener of this.electionListeners) listener(leader);
      logger.info({ epoch: leader.epoch }, 'leading');
      await lost;
      logger.info({ epoch: leader.epoch }, 'no longer leading');
    } finally {
      this.leader = this.candidate = undefined;
      leader.end();
      await lost;
    }
  }

  private async project(): Promise<void> {
    const { projection } = this.replica;
    await projection.sync(this.leader !== undefined);
    if (projection.behind && this.leader) await this.rebuild(this.leader.signal);
  }

  /** Replays the log into a scratch replica, whose rows fill in whatever Redis lacks. */
  private async rebuild(signal: AbortSignal): Promise<void> {
    const { decider, log, logger } = this.options;
    const live = this.replica.projection;
    logger.warn({ has: live.sequence, needs: live.buffer.floor }, 'rebuilding the read model in Redis');
    const scratch = new Replica(decider, this.model);
    while (scratch.sequence < live.buffer.floor) {
      for await (const batch of log.read(scratch.sequence + 1, live.buffer.floor)) {
        scratch.apply(batch);
        if (scratch.projection.buffer.backedUp) await scratch.projection.sync(true);
        if (signal.aborted || (scratch.projection.buffer.backedUp && scratch.projection.behind)) return;
      }
    }
    await scratch.projection.sync(true);
    logger.info({ sequence: scratch.projection.sequence }, 'rebuilt the read model');
  }

  private async snapshotIfDue(): Promise<void> {
    // Tied to the last one's size, so that a large state is not saved more often than it is worth.
    if (!this.leader || this.unsavedBytes < Math.max(this.options.snapshotBytes, 4 * this.lastSnapshotBytes))
      return;
    const { signal } = this.leader;
    const snapshot = this.replica.snapshot();
    // A snapshot holds no archived rows, so one that is ahead of Redis would force a rebuild at start-up.
    while (this.replica.projection.sequence < snapshot.sequence && !signal.aborted)
      await pause(PROJECT_MS, signal);
    if (!signal.aborted) await this.save(snapshot);
  }

  private async save(snapshot: Snapshot): Promise<void> {
    this.unsavedBytes = 0;
    const { bytes, capacityBytes } = this.options.log;
    // It only shortens a restart, so it must not take the room that is kept for ending work.
    if (bytes + this.lastSnapshotBytes >= capacityBytes * STORAGE_SHARES.newWork) return;
    this.lastSnapshotBytes = await this.snapshots.save(snapshot);
  }
}
