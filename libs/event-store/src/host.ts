import { setMaxListeners } from 'node:events';
import type { KV } from 'nats';
import { pause, repeat } from '#util';
import { TimerRunner } from './leader/timer-runner';
import type { Batch } from './log/batch';
import type { Event } from './log/entry';
import type { Objects } from './log/objects';
import { Leader } from './leader/leader';
import { Lease } from './leader/lease';
import { History, type HistoryOptions } from './archive/history';
import { startingPoint } from './state/base';
import type { Replica } from './state/replica';
import { Snapshots, SnapshotSchedule } from './state/snapshots';
import { STORAGE_SHARES } from './log/storage-shares';

export interface HostOptions<State, E extends Event, Config> extends HistoryOptions<State, E, Config> {
  config: Config;
  leases: KV;
  snapshots: Objects;
  leaseMs: number;
}

const SNAPSHOT_CHECK_MS = 500;
const ELECTION_RETRY_MS = 50;
const DRAIN_MS = 2000;
/** A replica whose history is not usable leaves a free lease to the others for this long. */
const DEFER_MS = 300;

/** Runs one replica of a decider: restores it, follows the log, archives, snapshots, and leads when it may. */
export class Host<State, E extends Event, Config> {
  /** Set while this replica serves as the leader. */
  leader?: Leader<State, E, Config>;
  readonly replica: Replica<State, E, Config>;

  private candidate?: Leader<State, E, Config>;
  private readonly stopping = new AbortController();
  private readonly listeners: ((batch: Batch) => void)[] = [];
  private readonly electionListeners: ((leader: Leader<State, E, Config>) => void)[] = [];
  private loops: Promise<void>[] = [];
  private readonly schedule: SnapshotSchedule;
  private snapshotting: Promise<unknown> = Promise.resolve();
  /** Its last snapshot was a follower's, so the one that a start reads may be far older than the schedule counts. */
  private isSharedSnapshotStale = false;

  private constructor(
    private readonly options: HostOptions<State, E, Config>,
    private readonly snapshots: Snapshots,
    readonly history: History<State, E, Config>,
  ) {
    this.replica = history.replica;
    this.schedule = new SnapshotSchedule(options.snapshotBytes);
    setMaxListeners(0, this.stopping.signal);
  }

  /** Resolves once the state has caught up with the log. */
  static async start<State, E extends Event, Config>(
    options: HostOptions<State, E, Config>,
  ): Promise<Host<State, E, Config>> {
    const { decider, log, logger } = options;
    const name = `${log.id}:${decider.service}:${decider.version}`;
    const snapshots = new Snapshots(options.snapshots, name);
    const snapshot = await snapshots.load().catch((err: unknown) => {
      logger.warn({ err }, 'the snapshot cannot be read, so the whole log is replayed');
      return undefined;
    });
    const host = new Host(
      options,
      snapshots,
      new History(options, name, await startingPoint(decider, log, snapshot)),
    );
    await host.run().catch(async (error: unknown) => {
      await host.history.close();
      throw error;
    });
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

  /** Resolves once what the log has removed so far is out of the database, and no older snapshot is being saved. */
  async settle(): Promise<void> {
    await Promise.allSettled([this.snapshotting]);
    await this.history.settle();
  }

  snapshotSoon(): void {
    this.schedule.unsavedBytes = Infinity;
  }

  /** Finishes what is decided, hands over the lease, and leaves a snapshot for the next start. */
  async stop(): Promise<void> {
    const { leader } = this;
    this.leader = undefined;
    const drain = new AbortController();
    await Promise.race([leader?.resign(), pause(DRAIN_MS, drain.signal)]);
    drain.abort();
    this.stopping.abort();
    this.candidate?.end();
    await Promise.all(this.loops);
    if (this.schedule.unsavedBytes > 0)
      await this.saveSnapshot(leader !== undefined).catch((err: unknown) =>
        this.options.logger.warn({ err }, 'no snapshot was left'),
      );
    await this.history.close();
  }

  private async run(): Promise<void> {
    const { log, logger } = this.options;
    const { signal } = this.stopping;
    await this.history.open();
    await log.follow(this.replica.sequence, (batch) => this.apply(batch), signal, this.history.keepUp);
    await this.history.follow(signal);
    this.loops = [
      this.campaign(),
      repeat(
        SNAPSHOT_CHECK_MS,
        signal,
        () => (this.snapshotting = this.snapshotIfDue()),
        (err) => logger.warn({ err }, 'no snapshot was saved'),
      ),
    ];
  }

  private apply(batch: Batch): void {
    this.schedule.count(batch);
    if (this.replica.apply(batch)) this.candidate?.observe(batch);
    for (const listener of this.listeners) listener(batch);
  }

  private async campaign(): Promise<void> {
    const { decider, leases, leaseMs, logger } = this.options;
    const { signal } = this.stopping;
    const lease = new Lease(leases, decider.service, leaseMs, logger);
    const acquire = (): Promise<void> => lease.acquire(signal, () => (this.history.isUsable ? 0 : DEFER_MS));
    for (await acquire(); !signal.aborted; await acquire()) {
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
      this.history.lead(leader.signal);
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

  private async snapshotIfDue(): Promise<void> {
    const { schedule, history } = this;
    const leads = this.leader !== undefined;
    if (schedule.isDue || (leads && this.isSharedSnapshotStale)) await this.saveSnapshot(leads);
    else if (history.lacksSnapshot && history.isUsable) await history.saveSnapshot();
  }

  /** Each replica keeps one in its database. The leader's is also `shared`, for any replica to start from. */
  private async saveSnapshot(shared: boolean): Promise<void> {
    this.isSharedSnapshotStale = !shared;
    const packed = await this.history.saveSnapshot(this.schedule);
    const { bytes, capacityBytes } = this.options.log;
    // It only shortens a restart, so it must not take the room that is kept for ending work.
    if (shared && bytes + packed.data.length < capacityBytes * STORAGE_SHARES.newWork)
      await this.snapshots.save(packed);
  }
}
