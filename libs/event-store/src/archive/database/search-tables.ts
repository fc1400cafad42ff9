import { LRUCache } from 'lru-cache';
import type { CountQuery, Posting, SearchDocument, SearchQuery, SearchText } from '../archive';
import { textToIndex, wordsToFind } from '../words';
import type { Connection } from './connection';

/**
 * `texts` has each message's words, so that a document can be indexed again without the log. The index keeps no
 * content and no word positions. It has the documents up to the ordinal in `indexed_to`.
 */
export const SEARCH_SCHEMA = `
  CREATE TABLE texts (position INTEGER PRIMARY KEY, words TEXT);
  CREATE TABLE documents (ordinal INTEGER PRIMARY KEY, id TEXT, terms TEXT, positions TEXT);
  CREATE TABLE indexed_to AS SELECT 0 AS ordinal;
  CREATE VIRTUAL TABLE search USING fts5 (
    words, content = '', contentless_delete = 1, detail = none, tokenize = ascii
  );
  -- Merging segments 16 at a time, not 4, takes a third off the cost of indexing.
  INSERT INTO search (search, rank) VALUES ('automerge', 16);
  INSERT INTO search (search, rank) VALUES ('crisismerge', 64);
  -- Room for one step's words, so that they make one segment.
  INSERT INTO search (search, rank) VALUES ('hashsize', 8000000);`;

const PAGES_PER_MERGE = 500;

/**
 * Documents wait until they have about this much text, or until a search needs them. The index is then written
 * in large segments, and most tasks have closed by then and are indexed once.
 */
const INDEX_STEP_CHARACTERS = 2 * 1024 * 1024;

const INDEXED_TO = '(SELECT ordinal FROM indexed_to)';
const WORDS_OF_DOCUMENT = `terms || ' ' || coalesce(
  (SELECT group_concat(words, ' ') FROM json_each(positions) CROSS JOIN texts ON position = value), ''
)`;

/** Most documents share most of their terms. No word has this sign, so no text can pose as a term. */
const tokens = new LRUCache<string, string>({
  max: 10_000,
  memoMethod: (term) => `§${Buffer.from(term).toString('hex')}`,
});
const tokenOf = (term: string): string => tokens.memo(term);

const matchOf = ({ text, terms }: SearchQuery): string =>
  [...wordsToFind(text), ...terms.map(tokenOf)].map((token) => `"${token}"`).join(' ');

/** The full-text index of one database. */
export class SearchTables {
  private unindexedCharacters = 0;

  constructor(private readonly db: Connection) {}

  /** The documents' orders rise, and are above all earlier ones. */
  add(texts: SearchText[], documents: SearchDocument[]): void {
    const values: (string | number)[] = [];
    for (const text of texts) {
      const words = textToIndex(text);
      values.push(text.position, words);
      this.unindexedCharacters += words.length;
    }
    this.db.insert('texts', 2, values.splice(0));

    const added = new Map<number, SearchDocument>();
    const replaced: number[] = [];
    for (const document of documents) {
      if (document.replaces !== undefined && !added.delete(document.replaces))
        replaced.push(document.replaces);
      added.set(document.order, document);
    }
    if (replaced.length > 0) this.remove('IN (SELECT value FROM json_each(?))', JSON.stringify(replaced));
    // Before the newest, which are the likeliest to be replaced soon.
    if (this.unindexedCharacters >= INDEX_STEP_CHARACTERS) this.catchUp();
    for (const { order, id, terms, positions } of added.values()) {
      const termTokens = terms.map(tokenOf).join(' ');
      values.push(order, id, termTokens, JSON.stringify(positions));
      this.unindexedCharacters += termTokens.length;
    }
    this.db.insert('documents', 4, values);
  }

  /** Returns whether the index may hold their words. */
  eraseTexts(erased: number[]): boolean {
    const { db } = this;
    const list = JSON.stringify(erased);
    const deleted = db.run('DELETE FROM texts WHERE position IN (SELECT value FROM json_each(?))', list);
    const affected = `ordinal BETWEEN (SELECT min(value) FROM json_each(?1)) AND ${INDEXED_TO}
      AND EXISTS (SELECT 1 FROM json_each(positions) WHERE value IN (SELECT value FROM json_each(?1)))`;
    this.unindex(affected, list);
    this.index(affected, list);
    // Even with no document affected: one that was replaced since has left its words in the index.
    return deleted > 0 && Math.min(...erased) <= (db.value(`SELECT ${INDEXED_TO}`) as number);
  }

  dropBefore(position: number): void {
    this.db.run('DELETE FROM texts WHERE position < ?', position);
    this.remove('< ?', position);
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
    this.catchUp();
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
    this.catchUp();
    return this.db.value<number>(
      'SELECT count(*) FROM search WHERE search MATCH ? AND rowid >= ? AND rowid < ?',
      matchOf(query),
      BigInt(query.from),
      BigInt(query.before ?? Number.MAX_SAFE_INTEGER),
    ) as number;
  }

  private catchUp(): void {
    this.unindexedCharacters = 0;
    this.db.change(() => {
      if (this.index(`ordinal > ${INDEXED_TO}`) > 0)
        this.db.run('UPDATE indexed_to SET ordinal = (SELECT max(ordinal) FROM documents)');
    });
  }

  /** Removes the documents whose ordinal passes `test`. */
  private remove(test: string, value: unknown): void {
    this.unindex(`ordinal ${test} AND ordinal <= ${INDEXED_TO}`, value);
    this.db.run(`DELETE FROM documents WHERE ordinal ${test}`, value);
  }

  private unindex(where: string, ...values: unknown[]): void {
    this.db.run(
      `DELETE FROM search WHERE rowid IN (SELECT ordinal FROM documents WHERE ${where})`,
      ...values,
    );
  }

  /** In rising order, since FTS5 writes out a segment each time that the row id falls. Returns how many. */
  private index(where: string, ...values: unknown[]): number {
    return this.db.run(
      `INSERT INTO search (rowid, words)
         SELECT ordinal, ${WORDS_OF_DOCUMENT} FROM documents WHERE ${where} ORDER BY ordinal`,
      ...values,
    );
  }
}
