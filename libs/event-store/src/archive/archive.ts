/** A value filed under a term, at a number that rises with the log. */
export interface Posting<Value = unknown> {
  order: number;
  value: Value;
}

export interface ScanOptions {
  /** Start past this order, in the direction of the scan. */
  after?: number;
  descending?: boolean;
}

export interface ArchiveTableOptions<Row> {
  /**
   * Keep a filter of its keys in memory, so that asking for a key that was never put needs no store. Turning it
   * on takes a new version of the decider, since its snapshots lack the filter.
   */
  filtered?: boolean;
  /** Which rows Redis may hold. Default: none. It must leave out those with text, which Redis cannot erase. */
  cached?(row: Row): boolean;
  /** Retention keeps its rows for as long as their messages of the log, which outlast the work that has expired. */
  keptWithLog?: boolean;
}

/** What a search finds. It has the words of the texts at `positions`. */
export interface SearchDocument {
  order: number;
  id: string;
  /** Exact values to filter by, such as a status. */
  terms: string[];
  positions: number[];
  /** The order of a document that this one takes the place of. */
  replaces?: number;
}

/** Every string and number under one field of a message's JSON. */
export interface SearchText {
  position: number;
  json: string;
  path: string[];
}

/** A document must have every word of `text` and every term. */
export interface SearchQuery {
  text: string;
  terms: string[];
  /** Only documents with a lower order. */
  before?: number;
}

export interface CountQuery extends SearchQuery {
  /** Only documents with this order or a higher one. */
  from: number;
}

export type Removal =
  | { kind: 'redact'; key: string; fields: Record<string, unknown> }
  | { kind: 'texts'; positions: number[] }
  | { kind: 'rows' | 'postings'; prefix: string; beforeSequence: number }
  | { kind: 'documents'; beforeSequence: number };

/** Where finished work goes when it leaves memory. Rules reach it through the classes in `tables.ts`. */
export interface Archive {
  define(prefix: string, options: ArchiveTableOptions<unknown>): void;
  put(key: string, row: unknown): void;
  post(term: string, order: number, value: unknown): void;
  addText(text: SearchText): void;
  addDocument(document: SearchDocument): void;
  remove(removal: Removal): void;
  /** Throws NotLoaded if it would have to ask a store. */
  get(key: string): unknown;
  load(keys: string[]): Promise<unknown[]>;
  scan(term: string, options: ScanOptions): AsyncGenerator<Posting>;
  /** The ids of the matching documents, highest order first. */
  search(query: SearchQuery): AsyncGenerator<Posting<string>>;
  count(query: CountQuery): Promise<number>;
}

/** A decision needs an archived row, or a log entry. The host fetches it and decides again. */
export class NotLoaded extends Error {
  constructor(readonly what: { key: string } | { position: number }) {
    super('not loaded');
  }
}

/** A row's key is its table's name, a colon and its id. */
export const prefixOf = (key: string): string => key.slice(0, key.indexOf(':') + 1);
