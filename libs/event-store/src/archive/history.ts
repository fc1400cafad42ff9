import type { Redis } from 'ioredis';
import { unavailable } from '#protocol/errors';
import { type Logger, pause, repeat, within } from '#util';
import type { Decider } from '../decider';
import type { Event } from '../log/entry';
import type { EventLog } from '../log/event-log';
import { Replica } from '../state/replica';
import { type PackedSnapshot, packSnapshot, type Snapshot, type SnapshotSchedule } from '../state/snapshots';
import { Database, databaseUnusable } from './database/database';
import { rebuild } from './rebuild';
import { RowCache } from './row-cache';

export interface HistoryOptions<State, E extends Event, Config> {
  decider: Decider<State, E, Config>;
  log: EventLog;
  redis: Redis;
  /** Where the database files are. */
  historyDir: string;
  /** The most that all the services together keep in Redis. */
  redisBytes: number;
  /** How much log a start-up may have to replay. */
  snapshotBytes: number;
  logger: Logger;
}

/** Four services archive. The other half is left for Redis's buffers and for the holes in its heap. */
const REDIS_SHARE = 1 / 8;
const FLUSH_MS = 200;
const RETRY_MS = 1000;
const SWEEP_MS = 60_000;
/** How long a start or a stop waits for the database. Neither needs it. */
const PATIENCE_MS = 3000;
const SHORT_LAG_MESSAGES = 2000;

/** Keeps one replica's stores of finished work: writes its database, rebuilds it, and fills Redis while it leads. */
export class History<State, E extends Event, Config> {
  readonly database: Database;
  readonly replica: Replica<State, E, Config>;
  /** The size of the database's file. */
  bytes = 0;
  /** The database has nothing to catch up from, should it fall behind. */
  lacksSnapshot = false;

  private readonly cache: RowCache;
  private writing?: Promise<void>;
  private leading?: AbortSignal;

  constructor(
    private readonly options: HistoryOptions<State, E, Config>,
    name: string,
    snapshot: Snapshot | undefined,
  ) {
    const { decider, historyDir, logger } = options;
    this.database = new Database({ folder: historyDir, service: decider.service, name }, logger);
    this.cache = new RowCache(options.redis, name, options.redisBytes * REDIS_SHARE);
    this.replica = new Replica(decider, { database: this.database, cache: this.cache }, snapshot);
    const { projection } = this.replica;
    projection.buffer.onSealed = (segment) => {
      if (this.leading) this.cache.write(segment, projection.mayCache).catch(this.reportRedis);
    };
  }

  /** A decider that archives nothing, as the gateway's, gets no database and no keys in Redis. */
  get isNeeded(): boolean {
    return this.replica.store.usesArchive;
  }

  /** Whether reads of finished work can be answered. */
  get isUsable(): boolean {
    return !this.isNeeded || (!this.database.failure && !this.replica.projection.behind);
  }

  /** How many messages of the log the database lacks. */
  get lag(): number {
    return this.isNeeded ? Math.max(0, this.replica.sequence - this.database.sequence) : 0;
  }

  /** Before the log is replayed. */
  async open(): Promise<void> {
    if (!this.isNeeded) return;
    const { database } = this;
    const { log } = this.options;
    const opening = async (): Promise<void> => {
      // A file that cannot be used is removed by the first call.
      const { sequence } = await database.call('status').catch(() => database.call('status'));
      if (sequence > log.sequence) await log.catchUp();
      if (sequence > log.sequence) await database.call('discard', 'it goes further than the log');
    };
    await within(PATIENCE_MS, opening()).catch(this.reportDatabase);
  }

  /** Between the messages of a long replay, which must not pile up rows. */
  readonly keepUp = async (): Promise<void> => {
    const { projection } = this.replica;
    if (projection.buffer.backedUp && this.isUsable) await projection.flush().catch(this.reportDatabase);
  };

  /** Keeps the database level with the replica until the signal. It waits for a short catch-up, but not for a rebuild. */
  async follow(signal: AbortSignal): Promise<void> {
    if (!this.isNeeded) return;
    const first = this.write(signal).catch(this.reportDatabase);
    const write = (): Promise<void> =>
      this.write(signal).catch(async (error: unknown) => {
        if (!signal.aborted) this.reportDatabase(error);
        await pause(RETRY_MS, signal);
      });
    this.writing = first.then(() => repeat(FLUSH_MS, signal, write, this.reportDatabase));
    if (this.lag <= SHORT_LAG_MESSAGES) await within(PATIENCE_MS, first).catch(() => undefined);
  }

  /** Only the leader writes to Redis. */
  lead(signal: AbortSignal): void {
    if (!this.isNeeded) return;
    this.leading = signal;
    const sweep = async (): Promise<void> => {
      while (this.options.redis.status !== 'ready' && !signal.aborted) await pause(FLUSH_MS, signal);
      if (!signal.aborted) await this.cache.removeStaleKeys(this.options.decider.service);
    };
    void repeat(SWEEP_MS, signal, sweep, this.reportRedis);
    // The term's last rows go too, for the replica that leads next.
    signal.addEventListener('abort', () => {
      this.replica.projection.buffer.seal();
      this.leading = undefined;
    });
  }

  /** Resolves once the database has all that the replica has applied, and what that removed is overwritten. */
  async settle(): Promise<void> {
    if (!this.isNeeded) return;
    const { projection } = this.replica;
    try {
      // The first writes the removals, and the second scrubs after them.
      await projection.flush();
      await projection.flush();
    } catch {
      throw databaseUnusable();
    }
    if (projection.behind) throw unavailable('The history database is being rebuilt from the log.');
  }

  /** Takes a snapshot and keeps it in the database. The stores catch up first, so a start from it finds them level. */
  async saveSnapshot(schedule?: SnapshotSchedule): Promise<PackedSnapshot> {
    const { projection } = this.replica;
    const snapshot = this.replica.snapshot();
    if (!this.isNeeded) return packSnapshot(snapshot, schedule);
    projection.buffer.seal();
    const packed = await packSnapshot(snapshot, schedule);
    if (!this.isUsable) return packed;
    const saving = projection.flush().then(() => this.database.call('saveSnapshot', packed));
    await within(PATIENCE_MS, saving).catch(this.reportDatabase);
    this.lacksSnapshot = false;
    return packed;
  }

  /** After the signal of `follow`. */
  async close(): Promise<void> {
    await within(PATIENCE_MS, Promise.resolve(this.writing)).catch(this.reportDatabase);
    await within(PATIENCE_MS, this.database.close()).catch(this.reportDatabase);
  }

  private async write(signal: AbortSignal): Promise<void> {
    const { database } = this;
    const { projection } = this.replica;
    await projection.flush();
    if (projection.behind) {
      await rebuild({ ...this.options, database, goal: () => projection.buffer.floor, signal });
      await projection.flush();
    }
    const { bytes, hasSnapshot } = (await database.call('status')).found;
    this.bytes = bytes;
    this.lacksSnapshot = !hasSnapshot;
  }

  private readonly reportDatabase = (err: unknown): void =>
    this.options.logger.warn({ err }, 'the history database is not being written');

  /** Only the message, since the error of a command holds its rows. */
  private readonly reportRedis = (error: unknown): void => {
    if (this.options.redis.status === 'ready')
      this.options.logger.warn({ err: (error as Error).message }, 'Redis is not being written');
  };
}
