import { parseJson, stringifyJson } from '#protocol';
import type {
  Archive,
  Posting,
  Removal,
  ScanOptions,
  SearchDocument,
  SearchQuery,
  CountQuery,
  SearchText,
} from '#event-store/archive/archive';
import { textToIndex, wordsToFind } from '#event-store/archive/words';
import { sequenceOf } from '#event-store/log/entry';

/** What a value is after it has been stored. */
export const stored = <Value>(value: Value): Value =>
  value === undefined ? value : (parseJson(stringifyJson(value)) as Value);

function replaceField(value: unknown, [field = '', ...below]: string[], replacement: unknown): void {
  if (typeof value !== 'object' || value === null || !(field in value)) return;
  const fields = value as Record<string, unknown>;
  if (below.length === 0) fields[field] = replacement;
  else replaceField(fields[field], below, replacement);
}

/** An archive in plain maps. The real one is tested against it. */
export class MemoryArchive implements Archive {
  readonly rows = new Map<string, unknown>();
  readonly postings = new Map<string, Posting[]>();
  readonly texts = new Map<number, string[]>();
  readonly documents = new Map<number, SearchDocument>();
  /** The message of the log that is being applied, and the one that wrote each row and posting. */
  sequence = 0;
  readonly writtenAt = new Map<string | Posting, number>();

  copyFrom(other: MemoryArchive): void {
    for (const part of ['rows', 'postings', 'texts', 'documents', 'writtenAt'] as const) {
      const own: Map<unknown, unknown> = this[part];
      for (const [key, value] of other[part]) own.set(key, part === 'rows' ? stored(value) : value);
    }
  }

  define(): void {}

  put(key: string, row: unknown): void {
    this.rows.set(key, stored(row));
    this.writtenAt.set(key, this.sequence);
  }

  post(term: string, order: number, value: unknown): void {
    const list = this.postings.get(term) ?? [];
    if (order <= (list.at(-1)?.order ?? -1))
      throw new Error(`The order of ${term} does not rise at ${order}`);
    const posting = stored<Posting>({ order, value });
    this.postings.set(term, [...list, posting]);
    this.writtenAt.set(posting, this.sequence);
  }

  addText(text: SearchText): void {
    this.texts.set(
      text.position,
      textToIndex(text)
        .toLowerCase()
        .split(/[^a-z0-9\x80-\uffff]+/),
    );
  }

  addDocument(document: SearchDocument): void {
    if (document.replaces !== undefined) this.documents.delete(document.replaces);
    if (this.documents.has(document.order)) throw new Error(`Two documents have the order ${document.order}`);
    this.documents.set(document.order, document);
  }

  remove(removal: Removal): void {
    if (removal.kind === 'redact') {
      for (const [field, value] of Object.entries(removal.fields))
        replaceField(this.rows.get(removal.key), field.split('.'), value);
    } else if (removal.kind === 'texts') {
      for (const position of removal.positions) this.texts.delete(position);
    } else if (removal.kind === 'documents') {
      for (const byPosition of [this.texts, this.documents])
        for (const position of byPosition.keys())
          if (sequenceOf(position) < removal.beforeSequence) byPosition.delete(position);
    } else {
      const stays = (key: string, item: string | Posting): boolean =>
        !key.startsWith(removal.prefix) || (this.writtenAt.get(item) ?? 0) >= removal.beforeSequence;
      if (removal.kind === 'rows') {
        for (const key of this.rows.keys()) if (!stays(key, key)) this.rows.delete(key);
      } else
        for (const [term, list] of this.postings)
          this.postings.set(
            term,
            list.filter((each) => stays(term, each)),
          );
    }
  }

  get(key: string): unknown {
    return this.rows.get(key);
  }

  load(keys: string[]): Promise<unknown[]> {
    return Promise.resolve(keys.map((key) => this.get(key)));
  }

  async *scan(term: string, { after, descending }: ScanOptions): AsyncGenerator<Posting> {
    const all = await Promise.resolve(this.postings.get(term) ?? []);
    const ahead = all.filter(
      ({ order }) => after === undefined || (descending ? order < after : order > after),
    );
    yield* descending ? ahead.reverse() : ahead;
  }

  async count(query: CountQuery): Promise<number> {
    let count = 0;
    for await (const { order } of this.search(query)) if (order >= query.from) count++;
    return count;
  }

  async *search({ text, terms, before = Infinity }: SearchQuery): AsyncGenerator<Posting<string>> {
    const all = await Promise.resolve([...this.documents.values()].sort((a, b) => b.order - a.order));
    for (const document of all) {
      const words = document.positions.flatMap((position) => this.texts.get(position) ?? []);
      const hasAll =
        wordsToFind(text).every((word) => words.includes(word)) &&
        terms.every((term) => document.terms.includes(term));
      if (hasAll && document.order < before) yield { order: document.order, value: document.id };
    }
  }
}
