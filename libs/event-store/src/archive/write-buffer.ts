import { stringifyJson } from '#protocol/json';
import type { Posting, Removal, SearchDocument, SearchText } from './archive';

/** With the message of the log that it came from. */
export type Sequenced<Item> = { sequence: number; item: Item };

/** A term's postings end to end, each as its message of the log, its order and its value. Objects would cost more. */
export type Run = unknown[];

export class BufferedRow {
  private text?: string;

  constructor(
    readonly sequence: number,
    readonly row: unknown,
  ) {}

  /** Made once for both stores. */
  get json(): string {
    return (this.text ??= stringifyJson(this.row));
  }
}

/** The part of a run that came from the log's messages after `sequence`. */
export function runAfter(run: Run, sequence: number): Run {
  let start = 0;
  while (start < run.length && (run[start] as number) <= sequence) start += 3;
  return start === 0 ? run : run.slice(start);
}

export function postingsIn(run: Run): Posting[] {
  const postings: Posting[] = [];
  for (let i = 0; i < run.length; i += 3) postings.push({ order: run[i + 1] as number, value: run[i + 2] });
  return postings;
}

/** What a stretch of the log did to the archive: the messages after `start`, up to `sequence`. */
export class Segment {
  readonly rows = new Map<string, BufferedRow>();
  readonly postings = new Map<string, Run>();
  readonly texts: Sequenced<SearchText>[] = [];
  readonly documents: Sequenced<SearchDocument>[] = [];
  readonly removals: Sequenced<Removal>[] = [];
  sequence: number;
  /** In rows, or what takes as much memory. */
  size = 0;

  constructor(readonly start: number) {
    this.sequence = start;
  }
}

const SEGMENT_SIZE = 5000;
const CHARACTERS_PER_ROW = 400;
/** Past this the buffer lets go of what the database never got, which then has to be read from the log again. */
const MAX_SEGMENTS = 40;

/** What was archived and memory still holds, because the database is not yet known to have it. */
export class WriteBuffer {
  /** Oldest first. Only the last still grows. */
  readonly segments: Segment[];
  /** Told of each segment as it stops growing. */
  onSealed?: (segment: Segment) => void;
  private open: Segment;

  /** `floor`: memory has let go of all up to this message, so a store is right only if it has got that far. */
  constructor(public floor: number) {
    this.open = new Segment(floor);
    this.segments = [this.open];
  }

  get sequence(): number {
    return this.open.sequence;
  }

  get sealed(): Segment[] {
    return this.segments.slice(0, -1);
  }

  get backedUp(): boolean {
    return this.segments.length > 2;
  }

  /** Called before each message of the log is applied. */
  begin(sequence: number): void {
    // A store applies a segment's removals last, so nothing may follow them in it.
    if (this.open.size >= SEGMENT_SIZE || this.open.removals.length > 0) this.seal();
    if (this.segments.length > MAX_SEGMENTS) this.release((this.segments[0] as Segment).sequence);
    this.open.sequence = sequence;
  }

  put(key: string, row: unknown): void {
    this.open.rows.set(key, new BufferedRow(this.sequence, row));
    this.open.size++;
  }

  post(term: string, order: number, value: unknown): void {
    const { postings, sequence } = this.open;
    const run = postings.get(term);
    if (run) run.push(sequence, order, value);
    else postings.set(term, [sequence, order, value]);
    this.open.size++;
  }

  addText(item: SearchText): void {
    this.open.texts.push({ sequence: this.sequence, item });
    this.open.size += item.json.length / CHARACTERS_PER_ROW;
  }

  addDocument(item: SearchDocument): void {
    this.open.documents.push({ sequence: this.sequence, item });
    this.open.size++;
  }

  remove(item: Removal): void {
    this.open.removals.push({ sequence: this.sequence, item });
  }

  get(key: string): unknown {
    for (let i = this.segments.length - 1; i >= 0; i--) {
      const buffered = this.segments[i]?.rows.get(key);
      if (buffered) return buffered.row;
    }
    return undefined;
  }

  /** A term's postings from the log's messages after `sequence`. */
  postingsAfter(term: string, sequence: number): Posting[] {
    return this.segments.flatMap(({ postings }) => postingsIn(runAfter(postings.get(term) ?? [], sequence)));
  }

  /** Ends the open segment, if it covers anything. */
  seal(): void {
    const segment = this.open;
    if (segment.sequence === segment.start) return;
    this.open = new Segment(segment.sequence);
    this.segments.push(this.open);
    this.onSealed?.(segment);
  }

  /** Lets go of the sealed segments up to `sequence`. */
  release(sequence: number): void {
    while (this.segments.length > 1 && (this.segments[0] as Segment).sequence <= sequence) {
      this.floor = (this.segments.shift() as Segment).sequence;
    }
  }
}
