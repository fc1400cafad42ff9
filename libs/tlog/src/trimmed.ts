import { VerificationError } from './errors';
import { tryJson } from './lines';
import { type NoteSigner, openNote, type VerifierKey } from './note';
import { proveConsistency, type Span, type TreeHead, verifyConsistency } from './proofs';
import { type Frontier, type Hash, isHash, rootOf } from './tree';

/** What a file holds in place of the records that retention removed. */

/** The log as it stood before its first remaining record. */
export interface Start {
  size: number;
  /** The roots of that tree's perfect subtrees, from left to right. */
  peaks: Hash[];
  /** Each identity that had a key, and the key. */
  keys: [agent: string, key: string][];
  /** The key that signed its checkpoints. */
  log_key?: string;
}

export const NO_START: Start = { size: 0, peaks: [], keys: [] };

/** A perfect subtree of the removed records. */
export type Subtree = [width: number, end: number, hash: Hash];

const HEADING = 'remit start v1\n';

/** The log signs it, so that no one else can cut the front off a file. It can never pass for a checkpoint. */
export const formatStart = (start: Start, signer: NoteSigner): string =>
  `${JSON.stringify({ start: signer.sign(`${HEADING}${JSON.stringify(start)}\n`) })}\n`;

export const formatSubtrees = (subtrees: Subtree[]): string => `${JSON.stringify({ subtrees })}\n`;

export function peaksOf(tree: Frontier | undefined): Hash[] {
  return tree ? [...peaksOf(tree.left), tree.hash] : [];
}

export function frontierOf({ size, peaks }: Start): Frontier | undefined {
  let tree: Frontier | undefined;
  for (const hash of peaks) {
    const covered = tree?.size ?? 0;
    let width = 1;
    while (2 * width <= size - covered) width *= 2;
    tree = { size: covered + width, hash, left: tree };
  }
  return tree;
}

/** The subtree's parent. A proof about a tree that ends strictly inside it needs the subtree, and no other does. */
export function parentOf(width: number, end: number): Span {
  const start = Math.floor((end - 1) / (2 * width)) * 2 * width;
  return { start, end: start + 2 * width };
}

/** Reads the lines at the front of a trimmed log's file, and ties an earlier checkpoint to them. */
export class TrimmedPart {
  start = NO_START;
  private readonly needed = new Map<string, Hash>();

  constructor(
    private readonly key: VerifierKey,
    private readonly since?: TreeHead,
  ) {}

  /** False if the line is of another kind. */
  take(line: string): boolean {
    if (!/^\{"(start|subtrees)":/.test(line)) return false;
    const { start, subtrees, ...others } = (tryJson(line) ?? {}) as { start?: unknown; subtrees?: unknown };
    if (Object.keys(others).length > 0) return false;
    if (this.start === NO_START && typeof start === 'string' && !subtrees) this.start = this.open(start);
    else if (this.start !== NO_START && Array.isArray(subtrees) && !start)
      subtrees.forEach(this.keepIfNeeded);
    else return false;
    return true;
  }

  /** Throws unless the removed records extend the earlier checkpoint, if that ends among them. */
  async conclude(): Promise<void> {
    const { start, since } = this;
    if (!since || since.size > start.size) return;
    const proof = await proveConsistency(since.size, start.size, ({ start, end }) => {
      const hash = this.needed.get(`${end - start} ${end}`);
      if (hash) return hash;
      throw new VerificationError(
        `The file lacks the hashes that link the earlier checkpoint of ${since.size} records to record ${this.start.size}, where it starts.`,
      );
    });
    if (!verifyConsistency(since, { size: start.size, root: rootOf(frontierOf(start)) }, proof))
      throw new VerificationError(
        'The removed records are not as the earlier checkpoint had them: history was rewritten.',
      );
  }

  private open(note: string): Start {
    const text = openNote(note, this.key);
    if (!text.startsWith(HEADING))
      throw new VerificationError("The file's start is not one that the log signed.");
    const start = JSON.parse(text.slice(HEADING.length)) as Start;
    for (let peak = frontierOf(start); peak; peak = peak.left)
      this.needed.set(`${peak.size - (peak.left?.size ?? 0)} ${peak.size}`, peak.hash);
    return start;
  }

  private readonly keepIfNeeded = (subtree: unknown): void => {
    const [width, end, hash] = Array.isArray(subtree) ? (subtree as Subtree) : [];
    if (!this.since || !Number.isSafeInteger(width) || !Number.isSafeInteger(end) || !isHash(hash)) return;
    const parent = parentOf(width as number, end as number);
    if (parent.start < this.since.size && this.since.size < parent.end)
      this.needed.set(`${width} ${end}`, hash);
  };
}
