import { sequenceOf } from '../log/entry';
import type {
  Archive,
  CountQuery,
  Posting,
  ScanOptions,
  SearchDocument,
  SearchQuery,
  SearchText,
} from './archive';

/**
 * The parts of a decider's state that hold finished work. `evolve` only writes them. A removal is `evolve`'s
 * too, so it reaches every replica and every replay. `History.settle` waits until it has reached the disk.
 */

/** Rows by id. A decision gets one; a query loads them. */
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

  /** Overwrites those of the fields that the row has, for good. A field may be a path, as in `gist.next_action`. */
  redact(id: string, fields: Record<string, unknown>): void {
    this.archive.remove({ kind: 'redact', key: this.keyOf(id), fields });
  }

  /** Drops the rows that were last put by a message of the log before the one that holds `position`. */
  dropBefore(position: number): void {
    this.archive.remove({ kind: 'rows', prefix: this.prefix, beforeSequence: sequenceOf(position) });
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

/** Lists that grow at one end, one for each term. A query scans them. */
export class ArchiveIndex<Value> {
  constructor(
    private readonly archive: Archive,
    private readonly prefix: string,
  ) {}

  /** `order` must be a whole number above the term's last, such as the entry's position. */
  add(term: string, order: number, value: Value): void {
    this.archive.post(this.prefix + term, order, value);
  }

  /** Drops what was added by a message of the log before the one that holds `position`. */
  dropBefore(position: number): void {
    this.archive.remove({ kind: 'postings', prefix: this.prefix, beforeSequence: sequenceOf(position) });
  }

  scan(term: string, options: ScanOptions = {}): AsyncGenerator<Posting<Value>> {
    return this.archive.scan(this.prefix + term, options) as AsyncGenerator<Posting<Value>>;
  }
}

/** Finds documents by words and terms. A decider has at most one. */
export class SearchIndex {
  constructor(private readonly archive: Archive) {}

  /** Keeps a message's words for the documents that will name its position. */
  addText(text: SearchText): void {
    this.archive.addText(text);
  }

  /** Its order must be a position in the log past that of every earlier document. */
  add(document: SearchDocument): void {
    this.archive.addDocument(document);
  }

  /** Removes these messages' words for good. Their documents keep their other words and their terms. */
  eraseTexts(positions: number[]): void {
    this.archive.remove({ kind: 'texts', positions });
  }

  /** Drops the documents and texts from messages of the log before the one that holds `position`. */
  dropBefore(position: number): void {
    this.archive.remove({ kind: 'documents', beforeSequence: sequenceOf(position) });
  }

  search(query: SearchQuery): AsyncGenerator<Posting<string>> {
    return this.archive.search(query);
  }

  count(query: CountQuery): Promise<number> {
    return this.archive.count(query);
  }
}
