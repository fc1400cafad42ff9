import { gunzipSync, gzipSync } from 'node:zlib';
import type { BaseStore } from '#event-store/log/base-store';
import { RemitError } from '#protocol';
import { readLogStart, saveLogStart } from '#service/log-start';
import { type Hash, parentOf, type Span, type Start, type Subtree } from '#tlog';

const pack = (value: unknown): Buffer => gzipSync(JSON.stringify(value));
const groupName = (end: number | '*'): string => `subtrees.${end}`;
/** Holds the record from which on every removed one is in an archive file. */
const ARCHIVED_FROM = 'archived-from';

/** Where the subtrees end that a proof about a tree of this size may need, up to a tree of `most`. */
function endsNeededBy(size: number, most: number): number[] {
  const ends: number[] = [];
  for (let width = 1; size > 0 && width <= most; width *= 2) {
    const { start, end } = parentOf(width, size);
    if (size < end) ends.push(start + width, end);
  }
  return ends;
}

/**
 * What is kept of the records that retention removed: the log's start, and the subtrees that link each old
 * checkpoint to later ones. Subtrees are stored in groups, each named by the record at which its last one ends.
 */
export class RemovedRecords {
  private ends?: Promise<number[]>;
  private readonly groups = new Map<number, Promise<Subtree[]>>();

  constructor(private readonly bases: BaseStore) {}

  /** The log as it stood before its message `first`. */
  start(first: number): Promise<Start> {
    return readLogStart(this.bases, first);
  }

  saveStart(first: number, start: Start): Promise<void> {
    return saveLogStart(this.bases, first, start);
  }

  /** Rising. */
  groupEnds(): Promise<number[]> {
    const endOf = (name: string): number => Number(name.split('.')[1]);
    return (this.ends ??= this.bases
      .names(groupName('*'))
      .then((names) => names.map(endOf).sort((a, b) => a - b)));
  }

  group(end: number): Promise<Subtree[]> {
    return this.load(groupName(end));
  }

  saveGroup(end: number, subtrees: Subtree[]): Promise<void> {
    return this.bases.put(groupName(end), pack(subtrees));
  }

  /** Removes what a trim that was given up had stored. */
  async removeGroupsPast(size: number): Promise<void> {
    for (const end of await this.groupEnds()) if (end > size) await this.bases.remove(groupName(end));
  }

  /** Notes whether the records from `size` on go to an archive file as they are removed. */
  async setArchived(size: number, isArchived: boolean): Promise<void> {
    if (!isArchived) await this.bases.remove(ARCHIVED_FROM);
    else if ((await this.archivedFrom()) === undefined) await this.bases.put(ARCHIVED_FROM, pack(size));
  }

  /**
   * Of the archived groups up to `size`, removes those before the newest `kept`. Their checkpoints still link
   * through the archive files. A few stay, which the checkpoints on either side need. None is rewritten, so it
   * may stop at any point.
   */
  async removeOldArchivedGroups(size: number, kept: number): Promise<void> {
    const from = (await this.archivedFrom()) ?? Infinity;
    const ends = await this.groupEnds();
    const old = ends.filter((end) => end > from && end <= size).slice(0, -kept);
    const to = old.at(-1);
    if (to === undefined) return;
    const needed = [from, to].flatMap((edge) => endsNeededBy(edge, to));
    const staying = new Set(needed.map((end) => ends.find((each) => each >= end)));
    this.ends = undefined;
    for (const end of old) if (!staying.has(end)) await this.bases.remove(groupName(end));
  }

  async subtree({ start, end }: Span): Promise<Hash> {
    const name = (await this.groupEnds()).find((each) => each >= end) as number;
    if (!this.groups.has(name)) this.groups.set(name, this.group(name));
    for (const [width, endsAt, hash] of (await this.groups.get(name)) ?? [])
      if (width === end - start && endsAt === end) return hash;
    throw new RemitError(
      'NOT_FOUND',
      'Retention has removed those records. Only the size of a checkpoint can still be linked, and that of a very old one only through the archive files.',
    );
  }

  private async archivedFrom(): Promise<number | undefined> {
    return (await this.bases.names(ARCHIVED_FROM)).length > 0 ? this.load(ARCHIVED_FROM) : undefined;
  }

  private async load<Value>(name: string): Promise<Value> {
    return JSON.parse(gunzipSync(await this.bases.get(name)).toString()) as Value;
  }
}
