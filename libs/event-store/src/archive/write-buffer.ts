import type { Posting } from '../state/store';

/** What a stretch of the log put in the archive. */
export class Segment {
  readonly rows = new Map<string, unknown>();
  /** For each term, end to end: a posting's message of the log, its order and its value. */
  readonly postings = new Map<string, unknown[]>();
  size = 0;

  /** It covers the log up to this message. */
  constructor(public sequence: number) {}

  /** A term's postings from the log's messages after `sequence`. */
  postingsAfter(term: string, sequence: number): Posting[] {
    const all = this.postings.get(term) ?? [];
    const postings: Posting[] = [];
    for (let i = 0; i < all.length; i += 3) {
      if ((all[i] as number) > sequence) postings.push([all[i + 1] as number, all[i + 2]]);
    }
    return postings;
  }
}

const SEGMENT_SIZE = 5000;
/** Past this the outbox lets go of what Redis never got, which then has to be rebuilt from the log. */
const MAX_SEGMENTS = 40;

/** Archived rows that memory still holds, because Redis is not yet known to have them. */
export class WriteBuffer {
  /** Oldest first. Only the last still grows. */
  readonly segments: Segment[];
  private open: Segment;

  /** `floor`: memory has let go of all up to this message, so Redis is right only if it has got that far. */
  constructor(public floor: number) {
    this.open = new Segment(floor);
    this.segments = [this.open];
  }

  get sequence(): number {
    return this.open.sequence;
  }

  get backedUp(): boolean {
    return this.segments.length > 2;
  }

  /** Called before each message of the log is applied. */
  begin(sequence: number): void {
    if (this.open.size >= SEGMENT_SIZE) this.seal();
    if (this.segments.length > MAX_SEGMENTS) this.release((this.segments[0] as Segment).sequence);
    this.open.sequence = sequence;
  }

  put(key: string, row: unknown): void {
    this.open.rows.set(key, row);
    this.open.size++;
  }

  post(term: string, order: number, value: unknown): void {
    const { postings, sequence } = this.open;
    const list = postings.get(term);
    if (list) list.push(sequence, order, value);
    else postings.set(term, [sequence, order, value]);
    this.open.size++;
  }

  get(key: string): unknown {
    for (let i = this.segments.length - 1; i >= 0; i--) {
      const row = this.segments[i]?.rows.get(key);
      if (row !== undefined) return row;
    }
    return undefined;
  }

  /** Ends the open segment, if it covers anything new, and returns all that are closed. */
  seal(): Segment[] {
    if (this.open.sequence > (this.segments.at(-2)?.sequence ?? this.floor)) {
      this.open = new Segment(this.open.sequence);
      this.segments.push(this.open);
    }
    return this.segments.slice(0, -1);
  }

  /** Lets go of the closed segments up to `sequence`. */
  release(sequence: number): void {
    while (this.segments.length > 1 && (this.segments[0] as Segment).sequence <= sequence) {
      this.floor = (this.segments.shift() as Segment).sequence;
    }
  }
}
