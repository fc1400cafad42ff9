import { unavailable } from '#protocol/errors';
import { parseJson } from '#protocol/json';
import { coalesce, collectPerTick, flatMap, within } from '#util';
import {
  type Archive,
  type ArchiveTableOptions,
  NotLoaded,
  type Posting,
  prefixOf,
  type Removal,
  type ScanOptions,
  type SearchDocument,
  type CountQuery,
  type SearchQuery,
  type SearchText,
} from './archive';
import { changesAfter } from './database/changes';
import { type Database, databaseUnusable, READ_TIMEOUT_MS } from './database/database';
import type { AsOf } from './database/messages';
import { type FilterLayer, KeyFilter } from './key-filter';
import type { RowCache } from './row-cache';
import { postingsIn, type Run, WriteBuffer } from './write-buffer';

/** Rows fetched for one run of decisions. In place of a row that no store could give is the error that says why. */
export interface PrefetchedRows {
  sequence: number;
  rows: ReadonlyMap<string, unknown>;
}

export interface ArchiveStores {
  database: Database;
  cache?: RowCache;
}

/** The layers of each filtered table, by its prefix. */
export type FilterDump = Record<string, FilterLayer[]>;

const MAX_RUNS = 256;
const MAX_SEARCH_PAGE = 1024;

/**
 * A replica's archive. A read tries the write buffer, the key filter, the database and, if that cannot answer,
 * Redis. Each store says how far into the log it is, so the answer is right or `UNAVAILABLE`, never stale.
 */
export class Projection implements Archive {
  readonly buffer: WriteBuffer;
  /** What `get` may answer from. The leader sets it around each decision. */
  prefetched?: PrefetchedRows;

  private readonly tables = new Map<string, ArchiveTableOptions<unknown> & { filter?: KeyFilter }>();
  private readonly database: Database;

  constructor(
    private readonly stores: ArchiveStores,
    floor: number,
    private savedFilters: FilterDump = {},
  ) {
    this.buffer = new WriteBuffer(floor);
    this.database = stores.database;
  }

  /** How far into the log the database is. */
  get sequence(): number {
    return this.database.sequence;
  }

  /** Whether the database has lost, or never got, something that memory has let go of. */
  get behind(): boolean {
    return this.sequence < this.buffer.floor;
  }

  define(prefix: string, options: ArchiveTableOptions<unknown>): void {
    const { [prefix]: layers, ...others } = this.savedFilters;
    this.savedFilters = others;
    this.tables.set(prefix, { ...options, filter: options.filtered ? new KeyFilter(layers) : undefined });
  }

  get filterBytes(): number {
    return Object.values(this.dumpFilters())
      .flat()
      .reduce((sum, { bits }) => sum + bits.length, 0);
  }

  dumpFilters(): FilterDump {
    return Object.fromEntries(
      [...this.tables].flatMap(([prefix, { filter }]) => (filter ? [[prefix, filter.dump()]] : [])),
    );
  }

  /** Whether Redis may hold a row, or undefined if it holds none of that table. */
  readonly mayCache = (key: string, row: unknown): boolean | undefined =>
    this.tables.get(prefixOf(key))?.cached?.(row);

  put(key: string, row: unknown): void {
    this.tables.get(prefixOf(key))?.filter?.add(key, this.buffer.sequence);
    this.buffer.put(key, row);
  }

  post(term: string, order: number, value: unknown): void {
    this.buffer.post(term, order, value);
  }

  addText(text: SearchText): void {
    this.buffer.addText(text);
  }

  addDocument(document: SearchDocument): void {
    this.buffer.addDocument(document);
  }

  remove(removal: Removal): void {
    if (removal.kind === 'rows') this.tables.get(removal.prefix)?.filter?.dropBefore(removal.beforeSequence);
    this.buffer.remove(removal);
  }

  get(key: string): unknown {
    if (!this.mayExist(key)) return undefined;
    const fresh = this.buffer.get(key);
    if (fresh !== undefined) return fresh;
    const { prefetched } = this;
    if (!prefetched?.rows.has(key) || prefetched.sequence < this.buffer.floor) throw new NotLoaded({ key });
    return orThrow(prefetched.rows.get(key));
  }

  /** Undefined if memory can answer for all the keys, as it can for new work. It never rejects. */
  prefetch(keys: string[]): Promise<PrefetchedRows> | undefined {
    const stored = keys.filter((key) => this.mayExist(key) && this.buffer.get(key) === undefined);
    return stored.length === 0 ? undefined : new Promise((resolve) => this.ask({ keys: stored, resolve }));
  }

  async load(keys: string[]): Promise<unknown[]> {
    const fresh = keys.map((key) => this.buffer.get(key));
    const fetched = await this.prefetch(keys);
    return keys.map((key, i) => fresh[i] ?? orThrow(fetched?.rows.get(key)));
  }

  async *scan(term: string, options: ScanOptions): AsyncGenerator<Posting> {
    const { descending } = options;
    let { after } = options;
    const ahead = ({ order }: Posting): boolean =>
      after === undefined || (descending ? order < after : order > after);
    for (let runs = 8; ; runs = Math.min(runs * 4, MAX_RUNS)) {
      const { found, sequence } = await this.read(() =>
        this.database.call('runs', term, { after, descending }, runs),
      );
      const fresh = this.buffer.postingsAfter(term, sequence);
      const stored = flatMap(found, (json) => {
        const postings = postingsIn(JSON.parse(json) as Run);
        return descending ? postings.reverse() : postings;
      }).filter(ahead);
      const isLast = found.length < runs;
      const page = descending
        ? fresh.reverse().filter(ahead).concat(stored)
        : stored.concat(isLast ? fresh.filter(ahead) : []);
      yield* page;
      if (isLast) return;
      after = page.at(-1)?.order;
    }
  }

  /** Only the database can search, so it is brought up to date first. */
  private async flushForSearch(): Promise<void> {
    if (this.sequence < this.buffer.sequence)
      await this.read(() => within(READ_TIMEOUT_MS, this.flush()).then(() => this.database));
  }

  async count(query: CountQuery): Promise<number> {
    await this.flushForSearch();
    return (await this.read(() => this.database.call('count', query))).found;
  }

  async *search({ text, terms, before }: SearchQuery): AsyncGenerator<Posting<string>> {
    await this.flushForSearch();
    for (let limit = 128; ; limit = Math.min(limit * 4, MAX_SEARCH_PAGE)) {
      const { found } = await this.read(() => this.database.call('search', { text, terms, before }, limit));
      yield* found;
      if (found.length < limit) return;
      before = found.at(-1)?.order;
    }
  }

  /** Writes the buffer to the database, unless that is behind, and lets go of what it has. */
  readonly flush = coalesce(async () => {
    const { buffer, database } = this;
    const { found: status } = await database.call('status');
    if (this.behind) return;
    for (let more = status.needsScrub; more;) more = (await database.call('scrub')).found;
    buffer.seal();
    for (const segment of buffer.sealed) {
      if (this.sequence < segment.start) return;
      if (segment.sequence > this.sequence)
        await database.call('write', changesAfter(segment, this.sequence));
      buffer.release(this.sequence);
    }
  });

  private mayExist(key: string): boolean {
    return this.tables.get(prefixOf(key))?.filter?.mayHave(key) ?? true;
  }

  /** Asks the database, whose answer counts only if it is no older than what memory has let go of. */
  private async read<Answer extends { sequence: number }>(ask: () => Promise<Answer>): Promise<Answer> {
    const answer = this.behind
      ? undefined
      : await ask().catch(() => {
          throw databaseUnusable();
        });
    if (answer && answer.sequence >= this.buffer.floor) return answer;
    if (this.database.failure) throw databaseUnusable();
    const percent = Math.floor((100 * this.sequence) / this.buffer.floor);
    throw unavailable(`The history database is being rebuilt from the log (${percent}% done).`);
  }

  private async fetchRows(keys: string[]): Promise<AsOf<unknown[]>> {
    const parse = (
      { sequence, found }: AsOf<(string | undefined)[]>,
      missing?: unknown,
    ): AsOf<unknown[]> => ({
      sequence,
      found: found.map((json) => (json === undefined ? missing : parseJson(json))),
    });
    try {
      return parse(await this.read(() => this.database.call('rows', keys)));
    } catch (refusal) {
      const cached = await this.stores.cache?.rows(keys).catch(() => undefined);
      if (cached && cached.sequence >= this.buffer.floor) return parse(cached, refusal);
      return { sequence: Infinity, found: keys.map(() => refusal) };
    }
  }

  /** One round trip serves all the requests that arrived together. */
  private readonly ask = collectPerTick<{ keys: string[]; resolve(rows: PrefetchedRows): void }>(
    (requests) => {
      const keys = flatMap(requests, (request) => request.keys);
      void this.fetchRows(keys).then(({ sequence, found }) => {
        const rows = new Map(keys.map((key, i) => [key, found[i]]));
        for (const request of requests) request.resolve({ sequence, rows });
      });
    },
    queueMicrotask,
  );
}

function orThrow(row: unknown): unknown {
  if (row instanceof Error) throw row;
  return row;
}
