import { unavailable } from '#protocol/errors';
import { collectPerTick, flatMap } from '#util';
import { WriteBuffer } from './write-buffer';
import type { ReadModel } from './read-model';
import { type Archive, NotLoaded, type Posting, type ScanOptions } from '../state/store';

/** Rows fetched from Redis for one run of decisions. */
export interface PrefetchedRows {
  sequence: number;
  rows: ReadonlyMap<string, unknown>;
}

interface PrefetchRequest {
  keys: string[];
  resolve(prefetched: PrefetchedRows): void;
  reject(error: unknown): void;
}

const MAX_RUNS = 256;
const MAX_REREADS = 3;

/** An archive made of Redis and of the outbox on top of it. It answers rightly or not at all. */
export class Projection implements Archive {
  readonly buffer: WriteBuffer;
  /** How far Redis was when last seen. */
  sequence = 0;
  /** What `get` may answer from. The leader sets it around each decision. */
  prefetched?: PrefetchedRows;

  constructor(
    private readonly model: ReadModel,
    floor: number,
  ) {
    this.buffer = new WriteBuffer(floor);
  }

  /** Whether Redis has lost, or never got, something that memory has let go of. */
  get behind(): boolean {
    return this.sequence < this.buffer.floor;
  }

  put(key: string, row: unknown): void {
    this.buffer.put(key, row);
  }

  post(term: string, order: number, value: unknown): void {
    this.buffer.post(term, order, value);
  }

  get(key: string): unknown {
    const fresh = this.buffer.get(key);
    if (fresh !== undefined) return fresh;
    const { prefetched } = this;
    if (!prefetched?.rows.has(key) || prefetched.sequence < this.buffer.floor) throw new NotLoaded({ key });
    return prefetched.rows.get(key);
  }

  prefetch(keys: string[]): Promise<PrefetchedRows> {
    return new Promise((resolve, reject) => this.ask({ keys, resolve, reject }));
  }

  async load(keys: string[]): Promise<unknown[]> {
    const fresh = keys.map((key) => this.buffer.get(key));
    if (!fresh.includes(undefined)) return fresh;
    const { found } = await this.current(() => this.model.rows(keys));
    return keys.map((key, i) => fresh[i] ?? found[i]);
  }

  async *scan(term: string, options: ScanOptions): AsyncGenerator<Posting> {
    const { descending } = options;
    let { after } = options;
    const ahead = ([order]: Posting): boolean =>
      after === undefined || (descending ? order < after : order > after);
    for (let runs = 8; ; runs = Math.min(runs * 4, MAX_RUNS)) {
      let fresh: Posting[] = [];
      const { found } = await this.current(async () => {
        const read = await this.model.postings(term, { after, descending }, runs);
        fresh = this.buffer.segments.flatMap((segment) => segment.postingsAfter(term, read.sequence));
        return read;
      });
      const stored = found.filter(ahead);
      let page = stored.length > 0 ? stored : fresh.filter(ahead);
      if (descending) page = fresh.reverse().filter(ahead).concat(stored);
      yield* page;
      if (stored.length === 0) return;
      after = page.at(-1)?.[0];
    }
  }

  /** Brings Redis up to the outbox if `writes`, and lets go of what Redis has. */
  async sync(writes: boolean): Promise<void> {
    // What the last round wrote is released only now, so that a read from before that write still holds.
    const written = this.sequence;
    this.sequence = (await this.model.rows([])).sequence;
    if (this.behind) return;
    this.buffer.release(Math.min(written, this.sequence));
    if (!writes && this.buffer.backedUp) return;
    const segments = this.buffer.seal();
    if (!writes) return;
    for (const segment of segments) {
      if (segment.sequence <= this.sequence) continue;
      if (!(await this.model.write(segment, this.sequence))) return;
      this.sequence = segment.sequence;
    }
  }

  /** Reads until the answer is no older than what memory has let go of. */
  private async current<Read extends { sequence: number }>(read: () => Promise<Read>): Promise<Read> {
    for (let attempt = 0; attempt < MAX_REREADS; attempt++) {
      const answer = await read();
      if (answer.sequence >= this.buffer.floor) return answer;
    }
    throw unavailable('The read model in Redis is being rebuilt.');
  }

  /** One round trip serves all the requests that arrived together. */
  private readonly ask = collectPerTick<PrefetchRequest>((prefetchKeys) => {
    const keys = flatMap(prefetchKeys, (prefetch) => prefetch.keys);
    this.current(() => this.model.rows(keys)).then(
      ({ sequence, found }) => {
        const rows = new Map<string, unknown>();
        keys.forEach((key, i) => rows.set(key, found[i]));
        for (const prefetch of prefetchKeys) prefetch.resolve({ sequence, rows });
      },
      (error: unknown) => prefetchKeys.forEach((prefetch) => prefetch.reject(error)),
    );
  }, queueMicrotask);
}
