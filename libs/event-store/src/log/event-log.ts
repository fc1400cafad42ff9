import { LRUCache } from 'lru-cache';
import type { JetStreamAccountStats, NatsConnection } from 'nats';
import { RemitError, unavailable } from '#protocol/errors';
import { type ServiceName, STREAMS } from '#protocol/names';
import { coalesce, type Logger, repeat } from '#util';
import { Batch, dropOpenBlocks } from './batch';
import { LogDamagedError } from './damage';
import { ENTRIES_PER_BATCH, type Entry, type PendingEntry, sequenceOf } from './entry';
import { EventStream, MissingMessageError } from './event-stream';
import { hasQuorum } from './quorum';
import { firstSequenceOf } from './stream-config';

/** A message for the log, and the entries that it was encoded from. */
export interface Commit {
  bytes: Buffer;
  entries: readonly PendingEntry[];
}

export interface LogOptions {
  replicas: number;
  /** Default: what the NATS account allows. */
  maxBytes?: number;
  logger: Logger;
  /** The log holds something that this process cannot apply, so it must stop. */
  onFatal(error: unknown): void;
  /** Throws if there ought to be a log already, so that no empty one is made in its place. */
  beforeCreate?: () => unknown;
  /** A message could not be read, because of an outage or of damage. */
  onUnreadable?(sequence: number): void;
}

const NATS_ELECTION_MS = 9000;
const WATCH_MS = 1000;
const CACHE_BYTES = 8 * 1024 * 1024;
const READ_AHEAD = 32;
/** Fewer messages than this are read one by one. */
const MIN_BULK = 4;

/**
 * The stream EVENTS, as one process sees it. NATS republishes each stored message, and that is the tail;
 * a gap is filled by reading the stream. So there is no consumer to lose, and a slow reader buffers nothing.
 */
export class EventLog {
  /** Tells this log from any other, and from a restored copy of itself. Derived data is kept under it. */
  readonly id: string;
  /** Its first message. That is 1 until retention removes some. */
  first: number;
  /** How far this process has followed. */
  sequence: number;
  /** The newest message that it has heard of. */
  end: number;
  bytes = 0;
  /** What NATS will store. */
  capacityBytes = Infinity;
  /** The capacity, or less if the operator has set a limit. */
  limitBytes = Infinity;
  /** When it last knew the log's end, by `performance.now()`. */
  reachedAt = performance.now();

  private readonly followers = new Set<(batch: Batch) => void>();
  private readonly stopping = new AbortController();
  private cache = this.newCache();
  /** By service: what this process is appending. */
  private readonly appending = new Map<string, Commit>();
  /** By service: its latest batch, which stays decoded because its mail is about to be delivered. */
  private readonly latest = new Map<string, Batch>();

  private constructor(
    readonly stream: EventStream,
    private readonly options: LogOptions,
  ) {
    this.id = stream.id;
    this.first = stream.firstAtOpen;
    this.sequence = this.end = stream.sequenceAtOpen;
    stream.tail(
      () => this.sequence,
      (batch) => this.offer(batch),
      this.stopping.signal,
    );
    // A lost last message leaves no gap to see.
    void repeat(WATCH_MS, this.stopping.signal, () => this.tryCatchUp(), this.reportUnreachable);
    const measure = async (): Promise<void> => this.measure(await stream.manager.getAccountInfo());
    void repeat(WATCH_MS, this.stopping.signal, measure, (err) =>
      options.logger.warn({ err }, 'the storage cannot be measured'),
    );
  }

  static async open(nats: NatsConnection, options: LogOptions): Promise<EventLog> {
    const stream = await EventStream.open(nats, options.replicas, options.beforeCreate);
    const account = await stream.manager.getAccountInfo();
    const log = new EventLog(stream, options);
    log.measure(account);
    return log;
  }

  /** How long it may be out of everyone's reach while NATS elects a leader. */
  get electionMs(): number {
    return this.options.replicas > 1 ? NATS_ELECTION_MS : 0;
  }

  close(): void {
    this.stopping.abort();
  }

  /** Stores it only if the service's last message is still `expected`. */
  async append(service: ServiceName, commit: Commit, expected: number, timeoutMs: number): Promise<void> {
    const { bytes } = commit;
    const known = this.sequence;
    this.appending.set(service, commit);
    const sequence = await this.stream.append(service, bytes, expected, timeoutMs);
    if (sequence <= known)
      throw this.stop(
        new LogDamagedError(`It had ${known} messages, and NATS stored the next as ${sequence}.`),
      );
    if (sequence > this.sequence) this.offer(new Batch(sequence, service, bytes));
  }

  /** Hands `apply` every batch after `sequence`, in order, and resolves once it is at the tail. */
  async follow(
    sequence: number,
    apply: (batch: Batch) => void,
    signal: AbortSignal,
    between: () => unknown = () => undefined,
  ): Promise<void> {
    while (sequence < this.sequence) {
      for await (const batch of this.read(sequence + 1, this.sequence)) {
        signal.throwIfAborted();
        apply(batch);
        sequence = batch.sequence;
        await between();
      }
    }
    const follower = (batch: Batch): void => {
      if (batch.sequence > sequence) apply(batch);
    };
    this.followers.add(follower);
    signal.addEventListener('abort', () => this.followers.delete(follower));
  }

  /** Resolves once this process has applied all that was stored before the call. */
  readonly catchUp = coalesce(async () => {
    try {
      const known = this.sequence;
      const { state, config, cluster } = await this.stream.info();
      if (config.metadata?.remit_log_id !== this.id)
        throw this.stop(new Error(`The stream ${STREAMS.events} was replaced.`));
      if (!hasQuorum(cluster, config.num_replicas)) throw new Error('The answer may be stale.');
      if (state.last_seq < known) throw new Error(`It ends before message ${known}.`);
      this.reachedAt = performance.now();
      this.first = Math.max(this.first, firstSequenceOf(config));
      if (this.sequence < this.first - 1)
        throw this.stop(new Error('Retention has removed messages that this process had yet to read.'));
      this.end = Math.max(this.end, state.last_seq);
      if (this.sequence < state.last_seq) await this.fillGap();
    } catch (error) {
      this.reportUnreachable(error);
      throw unavailable('The log cannot be reached.');
    }
  });

  /** For a caller that can go on with what this process already has. `catchUp` has reported the cause. */
  tryCatchUp(): Promise<void> {
    return this.catchUp().catch(() => undefined);
  }

  private readonly reportUnreachable = (err: unknown): void =>
    this.options.logger.warn({ err }, 'cannot reach the log');

  async *read(from: number, to: number): AsyncGenerator<Batch> {
    for (let first = from; first <= to;) {
      const isWorthIt = to - first >= MIN_BULK && !this.cache.has(first);
      const bulk = isWorthIt ? await this.stream.readInBulk(first, to) : undefined;
      const length = Math.min(bulk?.size || READ_AHEAD, to - first + 1);
      // Past the cache, so that a long replay does not push out what is being delivered.
      const reads = Array.from(
        { length },
        async (_, i) => this.cache.peek(first + i) ?? bulk?.get(first + i) ?? this.download(first + i),
      );
      yield* await Promise.all(reads);
      first += length;
    }
  }

  async entry(position: number): Promise<Entry> {
    return this.recent(position) ?? pick(await this.cache.forceFetch(sequenceOf(position)), position);
  }

  /** The entry, if it can be had without waiting. */
  recent(position: number): Entry | undefined {
    const batch = this.cache.get(sequenceOf(position));
    return batch && pick(batch, position);
  }

  /** After an erasure or a trim, so that no text is served from memory. Reads in flight fill the old cache. */
  dropCache(): void {
    this.cache = this.newCache();
    this.latest.clear();
    dropOpenBlocks();
  }

  private newCache(): LRUCache<number, Batch> {
    return new LRUCache<number, Batch>({
      maxSize: CACHE_BYTES,
      sizeCalculation: (batch) => batch.storedBytes + 1024,
      ignoreFetchAbort: true,
      fetchMethod: (sequence) => this.download(sequence),
    });
  }

  private async download(seq: number): Promise<Batch> {
    try {
      return await this.stream.download(seq);
    } catch (error) {
      if (error instanceof MissingMessageError && error.trimmed)
        throw new RemitError('NOT_FOUND', 'It is past the retention limit, and has been removed.');
      this.reportUnreachable(error);
      this.options.onUnreadable?.(seq);
      throw unavailable(`Message ${seq} of the log cannot be read (${(error as Error).message}).`);
    }
  }

  private offer(batch: Batch): void {
    this.cache.set(batch.sequence, batch);
    this.end = Math.max(this.end, batch.sequence);
    if (batch.sequence === this.sequence + 1) this.advance(batch);
    // The next catch-up tries again if this fails.
    else this.fillGap().catch(this.reportUnreachable);
  }

  private advance(batch: Batch): void {
    if (this.stopping.signal.aborted) return;
    this.sequence = batch.sequence;
    this.bytes += batch.storedBytes;
    const { service } = batch;
    const commit = this.appending.get(service);
    this.appending.delete(service);
    if (commit?.bytes.equals(batch.stored)) batch.adopt(commit.entries);
    this.latest.get(service)?.dropDecoded();
    this.latest.set(service, batch);
    try {
      for (const follower of this.followers) follower(batch);
    } catch (error) {
      this.stop(error);
    }
  }

  private stop<Cause>(cause: Cause): Cause {
    this.close();
    this.options.onFatal(cause);
    return cause;
  }

  private readonly fillGap = coalesce(async () => {
    for await (const batch of this.read(this.sequence + 1, this.end)) {
      if (batch.sequence === this.sequence + 1) this.advance(batch);
    }
  });

  private measure({ limits, storage }: JetStreamAccountStats): void {
    this.capacityBytes = limits.max_storage > 0 ? limits.max_storage / this.options.replicas : Infinity;
    this.limitBytes = Math.min(this.capacityBytes, this.options.maxBytes ?? Infinity);
    this.bytes = storage / this.options.replicas;
  }
}

function pick(batch: Batch, position: number): Entry {
  const entry = batch.entry(position % ENTRIES_PER_BATCH);
  if (!entry) throw new Error(`The log has no entry at position ${position}`);
  return entry;
}
