import { gunzipSync, gzipSync } from 'node:zlib';
import type { BaseStore } from '#event-store/log/base-store';
import { RemitError } from '#protocol';
import { readLogStart, saveLogStart } from '#service/log-start';
import { type Hash, type Span, type Start, type Subtree } from '#tlog';

const pack = (value: unknown): Buffer => gzipSync(JSON.stringify(value));
const groupName = (end: number | '*'): string => `subtrees.${end}`;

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

  async subtree({ start, end }: Span): Promise<Hash> {
    const name = (await this.groupEnds()).find((each) => each >= end) as number;
    if (!this.groups.has(name)) this.groups.set(name, this.group(name));
    for (const [width, endsAt, hash] of (await this.groups.get(name)) ?? [])
      if (width === end - start && endsAt === end) return hash;
    throw new RemitError(
      'NOT_FOUND',
      'Retention has removed those records. Only the size of a checkpoint can still be linked.',
    );
  }

  private async load<Value>(name: string): Promise<Value> {
    return JSON.parse(gunzipSync(await this.bases.get(name)).toString()) as Value;
  }
}
