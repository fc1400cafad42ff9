import type { CountQuery, Posting, SearchDocument, SearchQuery, SearchText } from '../archive';
import { wordsToFind, wordsToIndex } from '../words';
import type { Connection } from './connection';

/**
 * `texts` has each message's distinct words, so that a document can be indexed again without the log. The index
 * keeps no content and no word positions. Words come to it already cut and folded, with spaces between.
 */
export const SEARCH_SCHEMA = `
  CREATE TABLE texts (position INTEGER PRIMARY KEY, words TEXT);
  CREATE TABLE documents (ordinal INTEGER PRIMARY KEY, id TEXT, terms TEXT, positions TEXT);
  CREATE VIRTUAL TABLE search USING fts5 (
    words, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
  );
  -- Each write makes a small segment. Merging them 16 at a time, not 4, takes a third off the cost of indexing.
  INSERT INTO search (search, rank) VALUES ('automerge', 16);
  INSERT INTO search (search, rank) VALUES ('crisismerge', 64);`;

const PAGES_PER_MERGE = 500;

type Indexed = [order: number, terms: string, positions: number[]];

/** No word has an underscore, so no text can pose as a term. */
const tokenOf = (term: string): string => `_${Buffer.from(term).toString('hex')}`;

const matchOf = ({ text, terms }: SearchQuery): string =>
  [...wordsToFind(text), ...terms.map(tokenOf)].map((token) => `"${token}"`).join(' ');

/** The full-text index of one database. */
export class SearchTables {
  constructor(private readonly db: Connection) {}

  add(texts: SearchText[], documents: SearchDocument[]): void {
    const { db } = this;
    for (const text of texts)
      db.run('INSERT OR REPLACE INTO texts VALUES (?, ?)', text.position, wordsToIndex(text).join(' '));
    const added = new Map<number, SearchDocument>();
    const replaced: number[] = [];
    for (const document of documents) {
      // A short task opens and closes within one write, and is then indexed once.
      if (document.replaces !== undefined && !added.delete(document.replaces))
        replaced.push(document.replaces);
      added.set(document.order, document);
    }
    this.remove(replaced);
    this.index(
      [...added.values()].map(({ order, id, terms, positions }) => {
        const tokens = terms.map(tokenOf).join(' ');
        db.run('INSERT INTO documents VALUES (?, ?, ?, ?)', order, id, tokens, JSON.stringify(positions));
        return [order, tokens, positions];
      }),
    );
  }

  /** Returns whether the index changed. */
  eraseTexts(erased: number[]): boolean {
    const list = JSON.stringify(erased);
    this.db.run('DELETE FROM texts WHERE position IN (SELECT value FROM json_each(?))', list);
    const documents = this.db.all<[number, string, string]>(
      `SELECT ordinal, terms, positions FROM documents WHERE ordinal >= ?1
         AND EXISTS (SELECT 1 FROM json_each(positions) WHERE value IN (SELECT value FROM json_each(?2)))`,
      erased.reduce((a, b) => Math.min(a, b), Infinity),
      list,
    );
    this.unindex(documents.map(([order]) => order));
    this.index(
      documents.map(([order, terms, positions]) => [order, terms, JSON.parse(positions) as number[]]),
    );
    return documents.length > 0;
  }

  dropBefore(position: number): void {
    this.db.run('DELETE FROM texts WHERE position < ?', position);
    this.db.run(
      'DELETE FROM search WHERE rowid IN (SELECT ordinal FROM documents WHERE ordinal < ?)',
      position,
    );
    this.db.run('DELETE FROM documents WHERE ordinal < ?', position);
  }

  /** One step of rewriting the index, which alone takes a deleted document's words out. False once it is done. */
  merge(): boolean {
    const changes = (): number => this.db.value<number>('SELECT total_changes()') as number;
    const before = changes();
    this.db.exec(`INSERT INTO search (search, rank) VALUES ('merge', -${PAGES_PER_MERGE})`);
    return changes() - before >= 2;
  }

  find(query: SearchQuery, limit: number): Posting<string>[] {
    const match = matchOf(query);
    if (!match) return [];
    const rows = this.db.all<[number, string]>(
      `SELECT search.rowid, id FROM search CROSS JOIN documents ON ordinal = search.rowid
         WHERE search MATCH ? AND search.rowid < ? ORDER BY search.rowid DESC LIMIT ?`,
      match,
      BigInt(query.before ?? Number.MAX_SAFE_INTEGER),
      BigInt(limit),
    );
    return rows.map(([order, value]) => ({ order, value }));
  }

  /** The query must have a word or a term. */
  count(query: CountQuery): number {
    return this.db.value<number>(
      'SELECT count(*) FROM search WHERE search MATCH ? AND rowid >= ? AND rowid < ?',
      matchOf(query),
      BigInt(query.from),
      BigInt(query.before ?? Number.MAX_SAFE_INTEGER),
    ) as number;
  }

  private remove(orders: number[]): void {
    this.unindex(orders);
    for (const order of orders) this.db.run('DELETE FROM documents WHERE ordinal = ?', order);
  }

  /** In rising order, here and in `index`: FTS5 writes out a segment each time that the row id falls. */
  private unindex(orders: number[]): void {
    for (const order of orders.toSorted((a, b) => a - b))
      this.db.run('DELETE FROM search WHERE rowid = ?', BigInt(order));
  }

  private index(documents: Indexed[]): void {
    for (const [order, terms, positions] of documents.sort(([a], [b]) => a - b)) {
      const words = positions.map((at) =>
        this.db.value<string>('SELECT words FROM texts WHERE position = ?', at),
      );
      this.db.run(
        'INSERT INTO search (rowid, words) VALUES (?, ?)',
        BigInt(order),
        [terms, ...words].join(' '),
      );
    }
  }
}
