import { type Checkpoint, openCheckpoint, parseCheckpoint } from './checkpoint';
import { BadRecord, VerificationError } from './errors';
import type { Evidence } from './evidence';
import { hasType, type RecordLine, tryJson } from './lines';
import type { VerifierKey } from './note';
import { append, type Frontier, type Hash, rootOf } from './tree';
import { frontierOf, NO_START } from './trimmed';

/** A checkpoint's record comes a little after the records that it covers: this is how far back it is checked. */
const RECENT_TREES = 4096;

/** Rebuilds the tree from all the records that a log has, in constant memory. */
export class ExportEvidence implements Evidence {
  next: number;
  private tree?: Frontier;
  private readonly recent = new Array<Frontier | undefined>(RECENT_TREES);
  /** The newest of the log's own checkpoints that the records matched. Its signature matters only on failure. */
  private lastMatched?: string;

  constructor(
    private readonly key: VerifierKey,
    private readonly since?: Checkpoint,
    start = NO_START,
  ) {
    this.tree = frontierOf(start);
    this.next = start.size;
  }

  add({ index, leaf, proof }: RecordLine, leafHash: Hash): void {
    if (index !== this.next) {
      throw new BadRecord(this.next, `is missing or out of order: record ${index} stands in its place.`);
    }
    if (proof) throw new BadRecord(index, 'has a proof, which the records of an export do not.');
    if (hasType(leaf, 'audit.checkpoint')) this.compare(index, leaf);
    this.tree = append(this.tree, leafHash);
    this.recent[++this.next % RECENT_TREES] = this.tree;
    if (this.next === this.since?.size && rootOf(this.tree) !== this.since.root) {
      throw new BadRecord(
        0,
        `or another up to ${index} is not as the earlier checkpoint had it: history was rewritten.`,
      );
    }
  }

  conclude({ size, root }: Checkpoint): undefined {
    const { next, since } = this;
    if (size > next) throw new BadRecord(next, `is missing: the checkpoint covers ${size} records.`);
    if (size < next) throw new BadRecord(size, `is past the checkpoint, which covers ${size} records.`);
    if (root !== rootOf(this.tree)) throw this.changedUpTo(size - 1);
    if (since && since.size > size) {
      throw new BadRecord(size, `is missing: the earlier checkpoint already covered ${since.size} records.`);
    }
  }

  /** The log's own checkpoints narrow down a change whose maker took care to redo each `leaf_check`. */
  private compare(index: number, leaf: string): void {
    const { note } = (tryJson(leaf) ?? {}) as { note?: unknown };
    const claimed = unlessInvalid(() => parseCheckpoint(String(note)));
    if (!claimed || claimed.size > index) throw this.changedUpTo(index);
    const tree = this.recent[claimed.size % RECENT_TREES];
    if (tree?.size !== claimed.size) return;
    if (rootOf(tree) !== claimed.root) throw this.changedUpTo(index);
    this.lastMatched = note as string;
  }

  private changedUpTo(last: number): BadRecord {
    const good = unlessInvalid(() => openCheckpoint(this.lastMatched ?? '', this.key))?.size ?? 0;
    return new BadRecord(good, `or another up to ${last} was changed: they do not give the signed root.`);
  }
}

function unlessInvalid(read: () => Checkpoint): Checkpoint | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof VerificationError) return undefined;
    throw error;
  }
}
