import type { ArchiveIndex, Posting } from '#event-store';
import type { TreeReader } from '../tree-reader';
import { inLogOrder, WHOLE_CHUNK } from '../chunks';
import { masksOf } from './terms';

/** The chunks from `first` to `last`, which is the lower where `descending`. */
export interface ChunkRange {
  first: number;
  last: number;
  descending: boolean;
}

/** Reading on costs less than asking the database again, up to about this many postings. */
const STEPS_BEFORE_JUMP = 256;

/** Walks one term's postings in one direction, and can skip ahead. */
class Cursor {
  private postings?: AsyncGenerator<Posting<number>, undefined>;
  private current?: Posting<number>;

  constructor(
    private readonly index: ArchiveIndex<number>,
    private readonly term: string,
    private readonly direction: 1 | -1,
  ) {}

  /** The first posting at or past `chunk`. */
  async seek(chunk: number): Promise<Posting<number> | undefined> {
    const { index, term, direction } = this;
    for (let steps = 0; !this.current || (chunk - this.current.order) * direction > 0; steps++) {
      if (!this.postings || steps === STEPS_BEFORE_JUMP) {
        this.postings = index.scan(term, { after: chunk - direction, descending: direction < 0 });
      }
      this.current = (await this.postings.next()).value;
      if (!this.current) return undefined;
    }
    return this.current;
  }
}

/**
 * Each chunk that may hold matches, with the mask of its records that have every term. Chunks that it had to
 * look at in vain come with an empty mask, so that the caller can bound the work and say where it stopped.
 */
export async function* matches(
  reader: TreeReader,
  terms: string[],
  { first, last, descending }: ChunkRange,
): AsyncGenerator<{ chunk: number; mask: number }> {
  const { openChunk, tree, state } = reader;
  const direction = descending ? -1 : 1;
  const cursors = terms.map((term) => new Cursor(state.terms, term, direction));

  for (let chunk = first; (last - chunk) * direction >= 0;) {
    let mask = WHOLE_CHUNK;
    let next = chunk + direction;
    if (chunk === openChunk) {
      const masks = new Map(masksOf(inLogOrder(tree.pending)));
      for (const term of terms) mask &= masks.get(term) ?? 0;
    } else {
      for (const cursor of cursors) {
        const { order: found = direction * Infinity, value: bits = 0 } = (await cursor.seek(chunk)) ?? {};
        mask &= found === chunk ? bits : 0;
        if (found !== chunk) next = Math.min(found, openChunk);
        if (mask === 0) break;
      }
    }
    yield { chunk, mask };
    chunk = next;
  }
}
