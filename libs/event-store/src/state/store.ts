import { OverlayTable, type Grouping, Table } from './table';

/** A value filed under a term, at a number that rises with the log. */
export type Posting<Value = unknown> = [order: number, value: Value];

export interface ScanOptions {
  /** Start past this order, in the direction of the scan. */
  after?: number;
  descending?: boolean;
}

/** Each table's rows. A table may come in several parts. */
export type Dump = [name: string, rows: [key: string, row: unknown][]][];

/** Where finished work goes when it leaves memory. */
export interface Archive {
  put(key: string, row: unknown): void;
  post(term: string, order: number, value: unknown): void;
  /** Throws NotLoaded if it would have to ask Redis. */
  get(key: string): unknown;
  load(keys: string[]): Promise<unknown[]>;
  scan(term: string, options: ScanOptions): AsyncGenerator<Posting>;
}

/** A decision needs an archived row, or a log entry. The host fetches it and decides again. */
export class NotLoaded extends Error {
  constructor(readonly what: { key: string } | { position: number }) {
    super('not loaded');
  }
}

/** Rows that have left memory for Redis. `evolve` only puts; a decision gets; a query loads. */
export class ArchiveTable<Row> {
  constructor(
    private readonly archive: Archive,
    private readonly prefix: string,
  ) {}

  /** The name by which a command's `prefetchKeys` asks for a row ahead of the decision. */
  keyOf(id: string): string {
    return this.prefix + id;
  }

  put(id: string, row: Row): void {
    this.archive.put(this.keyOf(id), row);
  }

  get(id: string): Row | undefined {
    return this.archive.get(this.keyOf(id)) as Row | undefined;
  }

  async load(id: string): Promise<Row | undefined> {
    return (await this.loadAll([id]))[0];
  }

  loadAll(ids: string[]): Promise<(Row | undefined)[]> {
    return this.archive.load(ids.map((id) => this.keyOf(id))) as Promise<(Row | undefined)[]>;
  }
}

/** Lists that only grow, one for each term. `evolve` adds; a query scans. */
export class ArchiveIndex<Value> {
  constructor(
    private readonly archive: Archive,
    private readonly prefix: string,
  ) {}

  /** `order` must be a whole number above the term's last, such as the entry's position. */
  add(term: string, order: number, value: Value): void {
    this.archive.post(this.prefix + term, order, value);
  }

  scan(term: string, options: ScanOptions = {}): AsyncGenerator<Posting<Value>> {
    return this.archive.scan(this.prefix + term, options) as AsyncGenerator<Posting<Value>>;
  }
}

/** Makes the parts of a decider's state, and so knows them for snapshots and drafts. */
export class Store {
  readonly tables = new Map<string, Table<unknown, string>>();

  constructor(protected readonly archive: Archive) {}

  table<Row, By extends string = never>(name: string, groupings?: Record<By, Grouping<Row>>): Table<Row, By> {
    const table = this.makeTable(name, groupings);
    this.tables.set(name, table as Table<unknown, string>);
    return table;
  }

  /** The name is in every key in Redis, so keep it short. */
  archiveTable<Row>(name: string): ArchiveTable<Row> {
    return new ArchiveTable(this.archive, `${name}:`);
  }

  index<Value>(name: string): ArchiveIndex<Value> {
    return new ArchiveIndex(this.archive, `${name}:`);
  }

  protected makeTable<Row, By extends string>(
    _name: string,
    groupings?: Record<By, Grouping<Row>>,
  ): Table<Row, By> {
    return new Table(groupings);
  }

  /** Quick, since rows never change in place and are shared. */
  dump(): Dump {
    return [...this.tables].map(([name, table]) => [name, [...table.entries()]]);
  }

  restore(dump: Dump): void {
    for (const [name, rows] of dump) {
      const table = this.tables.get(name);
      for (const [key, row] of rows) table?.set(key, row);
    }
  }

  overlay(): OverlayStore {
    return new OverlayStore(this, this.archive);
  }
}

/** The committed state with uncommitted events laid over it. */
export class OverlayStore extends Store {
  private readonly archived: Map<string, unknown>;

  constructor(
    private readonly committed: Store,
    archive: Archive,
  ) {
    const archived = new Map<string, unknown>();
    super({
      put: (key, row) => archived.set(key, row),
      post: () => undefined,
      get: (key) => archived.get(key) ?? archive.get(key),
      load: (keys) => archive.load(keys),
      scan: (term, options) => archive.scan(term, options),
    });
    this.archived = archived;
  }

  protected override makeTable<Row, By extends string>(
    name: string,
    groupings?: Record<By, Grouping<Row>>,
  ): Table<Row, By> {
    return new OverlayTable(this.committed.tables.get(name) as Table<Row, By>, groupings);
  }

  discard(): void {
    this.archived.clear();
    for (const table of this.tables.values()) (table as OverlayTable<unknown, string>).discard();
  }
}
