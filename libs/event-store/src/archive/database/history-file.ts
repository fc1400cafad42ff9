import { positionOf } from '../../log/entry';
import type { PackedSnapshot } from '../../state/snapshots';
import type { CountQuery, Posting, Removal, ScanOptions, SearchDocument, SearchQuery } from '../archive';
import { type Run, runAfter } from '../write-buffer';
import type { Connection } from './connection';
import type { Changes, DatabaseStatus } from './messages';
import { SEARCH_SCHEMA, SearchTables } from './search-tables';

/** Raise it when the schema or the cutting of words changes. Each file is then rebuilt from the log. */
const SCHEMA_VERSION = 2;

/**
 * A run holds a term's postings from one write, so that a busy term costs one row for each. Keys come in no
 * order, so the tables keep their row ids: rows are then appended, and only the small index is written at random.
 */
const SCHEMA = `
  CREATE TABLE progress (name TEXT, sequence INTEGER, removed_at INTEGER, scrub INTEGER);
  CREATE TABLE snapshot (sequence INTEGER, data BLOB);
  CREATE TABLE rows (key TEXT PRIMARY KEY, sequence INTEGER, json TEXT);
  CREATE TABLE runs (
    term TEXT, last_order INTEGER, first_sequence INTEGER, json TEXT, PRIMARY KEY (term, last_order)
  );
  ${SEARCH_SCHEMA}`;

/** Where removed bytes may remain: nowhere, in the write-ahead log, or also in the search index. */
const SCRUB = { nothing: 0, log: 1, index: 2 } as const;

/** The file cannot be used again, and is made anew. */
export class UnusableFile extends Error {}

/** The keys that begin with a prefix lie between these. */
const rangeOf = (prefix: string): [string, string] => [prefix, `${prefix.slice(0, -1)};`];

/** One replica's archive in SQLite. It runs on the database's thread, and its public methods are that thread's calls. */
export class HistoryFile {
  private readonly searchTables: SearchTables;

  constructor(
    private readonly db: Connection,
    name: string,
  ) {
    const expected = `${name}:${SCHEMA_VERSION}`;
    if (db.value('SELECT count(*) FROM sqlite_schema') === 0) {
      db.change(() => {
        db.exec(SCHEMA);
        db.run('INSERT INTO progress VALUES (?, 0, 0, 0)', expected);
      });
      db.commit();
    }
    if (db.value('SELECT name FROM progress') !== expected)
      throw new UnusableFile('it was made for another log or release');
    this.searchTables = new SearchTables(db);
  }

  /** How far into the log it goes. A failed write takes it back to the last commit. */
  get sequence(): number {
    return this.db.value('SELECT sequence FROM progress') as number;
  }

  /** Reads see a write before this. A crash loses it, and it is then read from the log again. */
  commit(): void {
    this.db.commit();
  }

  status(): DatabaseStatus {
    const { db } = this;
    if (db.wasDeleted) throw new UnusableFile('it was deleted');
    return {
      bytes: db.value('SELECT page_count * page_size FROM pragma_page_count, pragma_page_size') as number,
      needsScrub: db.value('SELECT scrub FROM progress') !== SCRUB.nothing,
      hasSnapshot: db.value('SELECT sequence FROM snapshot') !== undefined,
    };
  }

  discard(why: string): never {
    throw new UnusableFile(why);
  }

  rows(keys: string[]): (string | undefined)[] {
    return keys.map((key) => this.db.value<string>('SELECT json FROM rows WHERE key = ?', key));
  }

  /** The JSON of a term's next runs, in the direction of the scan. The first may begin before `after`. */
  runs(term: string, { after, descending }: ScanOptions, limit: number): string[] {
    const read = (condition: string, order: number, count: number): string[] =>
      this.db
        .all<[string]>(
          `SELECT json FROM runs WHERE term = ? AND ${condition} LIMIT ?`,
          term,
          order,
          BigInt(count),
        )
        .map(([json]) => json);
    if (!descending) return read('last_order > ? ORDER BY last_order', after ?? -1, limit);
    const before = after ?? Number.MAX_SAFE_INTEGER;
    return [
      ...read('last_order >= ? ORDER BY last_order', before, 1),
      ...read('last_order < ? ORDER BY last_order DESC', before, limit),
    ];
  }

  search(query: SearchQuery, limit: number): Posting<string>[] {
    return this.searchTables.find(query, limit);
  }

  count(query: CountQuery): number {
    return this.searchTables.count(query);
  }

  /** Does nothing unless the changes continue from where the file is. */
  write({ start, sequence, rows, runs, texts, documents, removals }: Changes): void {
    if (start !== this.sequence) return;
    const { db } = this;
    db.change(() => {
      db.insert('rows', 3, rows);
      db.insert('runs', 4, runs);
      this.searchTables.add(texts, JSON.parse(documents) as SearchDocument[]);
      if (removals.length > 0) {
        const scrub = removals.reduce<number>(
          (most, removal) => Math.max(most, this.remove(removal)),
          SCRUB.log,
        );
        db.run('UPDATE progress SET removed_at = ?, scrub = max(scrub, ?)', sequence, scrub);
        // It may hold the text too.
        db.run('DELETE FROM snapshot');
      }
      db.run('UPDATE progress SET sequence = ?', sequence);
    });
  }

  /** For a log that starts after `sequence`. What the file holds from before goes when it reads of that trim. */
  skipTo(sequence: number): void {
    this.db.run('UPDATE progress SET sequence = max(sequence, ?)', sequence);
  }

  /** One step of overwriting what was removed. Returns whether more are needed. No write may come between them. */
  scrub(): boolean {
    const { db } = this;
    db.commit();
    if (db.value('SELECT scrub FROM progress') === SCRUB.index && this.searchTables.merge()) return true;
    db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    db.run('UPDATE progress SET scrub = ?', SCRUB.nothing);
    return false;
  }

  /** Keeps the decider's tables as of a message that the file has, to catch up from. */
  saveSnapshot({ sequence, data }: PackedSnapshot): void {
    const { db } = this;
    if (sequence > this.sequence || sequence < (db.value('SELECT removed_at FROM progress') as number))
      return;
    db.change(() => {
      db.run('DELETE FROM snapshot');
      db.run(
        'INSERT INTO snapshot VALUES (?, ?)',
        sequence,
        Buffer.from(data.buffer, data.byteOffset, data.length),
      );
    });
    db.commit();
  }

  loadSnapshot(): Uint8Array | undefined {
    return this.db.value('SELECT data FROM snapshot');
  }

  /** Returns what it leaves to scrub. */
  private remove(removal: Removal): number {
    switch (removal.kind) {
      case 'redact':
        for (const [field, value] of Object.entries(removal.fields)) {
          const change = [`$.${field}`, JSON.stringify(value), removal.key];
          this.db.run('UPDATE rows SET json = json_replace(json, ?, json(?)) WHERE key = ?', ...change);
        }
        return SCRUB.log;
      case 'rows': {
        const bounds = [...rangeOf(removal.prefix), removal.beforeSequence];
        this.db.run('DELETE FROM rows WHERE key >= ? AND key < ? AND sequence < ?', ...bounds);
        return SCRUB.log;
      }
      case 'postings':
        this.dropPostings(removal.prefix, removal.beforeSequence);
        return SCRUB.log;
      case 'texts':
        return this.searchTables.eraseTexts(removal.positions) ? SCRUB.index : SCRUB.log;
      case 'documents':
        this.searchTables.dropBefore(positionOf(removal.beforeSequence, 0));
        return SCRUB.index;
    }
  }

  private dropPostings(prefix: string, beforeSequence: number): void {
    const { db } = this;
    const old = 'term >= ?1 AND term < ?2 AND first_sequence < ?3';
    const bounds = [...rangeOf(prefix), beforeSequence];
    db.run(`DELETE FROM runs WHERE ${old} AND json ->> '$[#-3]' < ?3`, ...bounds);
    const partly = db.all<[string, number, string]>(
      `SELECT term, last_order, json FROM runs WHERE ${old}`,
      ...bounds,
    );
    for (const [term, lastOrder, json] of partly) {
      const run = runAfter(JSON.parse(json) as Run, beforeSequence - 1);
      db.run('INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)', term, lastOrder, run[0], JSON.stringify(run));
    }
  }
}
