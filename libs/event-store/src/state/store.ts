import type { Archive, ArchiveTableOptions } from '../archive/archive';
import { ArchiveIndex, ArchiveTable, SearchIndex } from '../archive/tables';
import type { BodiesErased, Trimmed } from '../decider';
import { type Event, positionOf } from '../log/entry';
import { OverlayTable, type Grouping, Table } from './table';

/** Each table's rows. A table may come in several parts. */
export type Dump = [name: string, rows: [key: string, row: unknown][]][];

/** Makes the parts of a decider's state, and so knows them for snapshots and drafts. */
export class Store {
  readonly tables = new Map<string, Table<unknown, string>>();
  /** Whether any part of the state is in the archive. */
  usesArchive = false;
  private readonly archivedParts: { part: { dropBefore(position: number): void }; keptWithLog: boolean }[] =
    [];
  private search?: SearchIndex;

  constructor(protected readonly archive: Archive) {}

  table<Row, By extends string = never>(name: string, groupings?: Record<By, Grouping<Row>>): Table<Row, By> {
    const table = this.makeTable(name, groupings);
    this.tables.set(name, table as Table<unknown, string>);
    return table;
  }

  /** The name is in every row's key, so keep it short. */
  archiveTable<Row>(name: string, options: ArchiveTableOptions<Row> = {}): ArchiveTable<Row> {
    this.archive.define(`${name}:`, options);
    return this.inArchive(new ArchiveTable<Row>(this.archive, `${name}:`), options.keptWithLog ?? false);
  }

  index<Value>(name: string): ArchiveIndex<Value> {
    return this.inArchive(new ArchiveIndex<Value>(this.archive, `${name}:`), true);
  }

  searchIndex(): SearchIndex {
    return (this.search = this.inArchive(new SearchIndex(this.archive), true));
  }

  /** Applies the events that remove things from every decider's archive alike. */
  applyRemoval(event: Event): void {
    if (event.type === 'erasure.recorded') this.search?.eraseTexts((event as BodiesErased).positions);
    if (event.type !== 'log.trimmed') return;
    const { first, finished_before } = event as Trimmed;
    for (const { part, keptWithLog } of this.archivedParts)
      part.dropBefore(positionOf(keptWithLog ? first : finished_before, 0));
  }

  private inArchive<Part extends { dropBefore(position: number): void }>(
    part: Part,
    keptWithLog: boolean,
  ): Part {
    this.usesArchive = true;
    this.archivedParts.push({ part, keptWithLog });
    return part;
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
  private readonly archived: { rows: Map<string, unknown> };

  constructor(
    private readonly committed: Store,
    archive: Archive,
  ) {
    const archived = { rows: new Map<string, unknown>() };
    const ignore = (): void => undefined;
    super({
      define: ignore,
      put: (key, row) => archived.rows.set(key, row),
      post: ignore,
      addText: ignore,
      addDocument: ignore,
      remove: ignore,
      get: (key) => archived.rows.get(key) ?? archive.get(key),
      load: (keys) => archive.load(keys),
      scan: (term, options) => archive.scan(term, options),
      search: (query) => archive.search(query),
      count: (query) => archive.count(query),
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
    this.archived.rows = new Map();
    for (const table of this.tables.values()) (table as OverlayTable<unknown, string>).discard();
  }
}
