import type { ArchiveIndex, Posting } from '#event-store';
import type { Ledger } from '../ledger';
import { filedInOrder, WHOLE_TILE } from '../subtrees';
import { masksOf } from './terms';

/** The tiles from `first` to `last`, which is the lower where `descending`. */
export interface Sweep {
  first: number;
  last: number;
  descending: boolean;
}

/** Reading on costs less than asking Redis anew, up to about this many postings. */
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

  /** The first posting at or past `tile`. */
  async seek(tile: number): Promise<Posting<number> | undefined> {
    const { index, term, direction } = this;
    for (let steps = 0; !this.current || (tile - this.current[0]) * direction > 0; steps++) {
      if (!this.postings || steps === STEPS_BEFORE_JUMP) {
        this.postings = index.scan(term, { after: tile - direction, descending: direction < 0 });
      }
      this.current = (await this.postings.next()).value;
      if (!this.current) return undefined;
    }
    return this.current;
  }
}

/**
 * Each tile that may hold matches, with the mask of its records that have every term. Tiles that it had to
 * look at in vain come with an empty mask, so that the caller can bound the work and say where it stopped.
 */
export async function* matches(
  ledger: Ledger,
  terms: string[],
  { first, last, descending }: Sweep,
): AsyncGenerator<Posting<number>> {
  const { openTile, tree, state } = ledger;
  const direction = descending ? -1 : 1;
  const cursors = terms.map((term) => new Cursor(state.terms, term, direction));

  for (let tile = first; (last - tile) * direction >= 0;) {
    let mask = WHOLE_TILE;
    let next = tile + direction;
    if (tile === openTile) {
      const masks = new Map(masksOf(filedInOrder(tree.unfiled)));
      for (const term of terms) mask &= masks.get(term) ?? 0;
    } else {
      for (const cursor of cursors) {
        const [found, bits] = (await cursor.seek(tile)) ?? [direction * Infinity, 0];
        mask &= found === tile ? bits : 0;
        if (found !== tile) next = Math.min(found, openTile);
        if (mask === 0) break;
      }
    }
    yield [tile, mask];
    tile = next;
  }
}
