import { merge } from '#protocol/json';

/** Names the group that a row is found under, if any. */
export type Grouping<Row> = (row: Row) => string | undefined;

type Groupings<Row, By extends string> = Partial<Record<By, Grouping<Row>>>;

/**
 * Rows in memory, by key. A row is plain JSON and is replaced, never changed in place: that is what makes
 * a draft disposable and a snapshot cheap.
 */
export class Table<Row, By extends string = never> {
  protected rows = new Map<string, Row | undefined>();
  protected readonly groups: { by: string; of: Grouping<Row>; keys: Map<string, Set<string>> }[];
  private readonly watchers = new Set<(key: string) => void>();

  constructor(groupings: Groupings<Row, By> = {}) {
    const all = Object.entries(groupings) as [string, Grouping<Row>][];
    this.groups = all.map(([by, of]) => ({ by, of, keys: new Map() }));
  }

  get size(): number {
    return this.rows.size;
  }

  get(key: string): Row | undefined {
    return this.rows.get(key);
  }

  has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  set(key: string, row: Row): void {
    this.regroup(key, row);
    this.rows.set(key, row);
  }

  /** Replaces some fields of a row, if there is one. */
  update(key: string, change: Partial<Row>): void {
    const row = this.get(key);
    if (row) this.set(key, merge(row, change));
  }

  delete(key: string): void {
    this.regroup(key, undefined);
    this.rows.delete(key);
  }

  entries(): Iterable<[string, Row]> {
    return this.rows.entries() as Iterable<[string, Row]>;
  }

  values(): Iterable<Row> {
    return this.rows.values() as Iterable<Row>;
  }

  /** The rows of one group, in no order that a decision may rest on. */
  *where(by: By, group: string): Generator<Row> {
    for (const key of this.keysWhere(by, group)) yield this.get(key) as Row;
  }

  keysWhere(by: By, group: string): Iterable<string> {
    return this.members(by, group) ?? [];
  }

  count(by: By, group: string): number {
    return this.members(by, group)?.size ?? 0;
  }

  /** Tells `watcher` each key that is about to change, until the signal. */
  watch(watcher: (key: string) => void, signal: AbortSignal): void {
    this.watchers.add(watcher);
    signal.addEventListener('abort', () => this.watchers.delete(watcher));
  }

  private members(by: By, group: string): Set<string> | undefined {
    return this.groups.find((each) => each.by === by)?.keys.get(group);
  }

  protected regroup(key: string, row: Row | undefined): void {
    for (const watcher of this.watchers) watcher(key);
    if (this.groups.length === 0) return;
    const old = this.rows.get(key);
    for (const { of, keys } of this.groups) {
      const from = old === undefined ? undefined : of(old);
      const to = row === undefined ? undefined : of(row);
      if (from === to) continue;
      if (from !== undefined) {
        const members = keys.get(from);
        members?.delete(key);
        if (members?.size === 0) keys.delete(from);
      }
      if (to !== undefined) keys.set(to, (keys.get(to) ?? new Set<string>()).add(key));
    }
  }
}

/** Uncommitted changes laid over a table. Here a deleted row is an undefined one. */
export class OverlayTable<Row, By extends string = never> extends Table<Row, By> {
  constructor(
    private readonly committed: Table<Row, By>,
    groupings?: Groupings<Row, By>,
  ) {
    super(groupings);
  }

  override get size(): number {
    let size = this.committed.size;
    for (const [key, row] of this.rows) size += Number(row !== undefined) - Number(this.committed.has(key));
    return size;
  }

  override get(key: string): Row | undefined {
    const { rows } = this;
    return rows.size > 0 && rows.has(key) ? rows.get(key) : this.committed.get(key);
  }

  override delete(key: string): void {
    this.regroup(key, undefined);
    this.rows.set(key, undefined);
  }

  override *entries(): Generator<[string, Row]> {
    for (const entry of this.committed.entries()) if (!this.rows.has(entry[0])) yield entry;
    for (const [key, row] of this.rows) if (row !== undefined) yield [key, row];
  }

  override *values(): Generator<Row> {
    for (const [, row] of this.entries()) yield row;
  }

  override *keysWhere(by: By, group: string): Generator<string> {
    for (const key of this.committed.keysWhere(by, group)) if (!this.rows.has(key)) yield key;
    yield* super.keysWhere(by, group);
  }

  override count(by: By, group: string): number {
    const groupOf = this.groups.find((each) => each.by === by)?.of;
    let count = this.committed.count(by, group) + super.count(by, group);
    for (const key of this.rows.keys()) {
      const replaced = this.committed.get(key);
      if (replaced !== undefined && groupOf?.(replaced) === group) count -= 1;
    }
    return count;
  }

  /** New maps, since V8 links a cleared map to its old contents, which then all reach the old heap. */
  discard(): void {
    if (this.rows.size === 0) return;
    this.rows = new Map();
    for (const group of this.groups) if (group.keys.size > 0) group.keys = new Map();
  }
}
