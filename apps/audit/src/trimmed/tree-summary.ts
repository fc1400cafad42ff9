import type { Entry } from '#domain';
import { type EventLog, sequenceOf } from '#event-store';
import {
  append,
  frontierOf,
  type Hash,
  hashLeaf,
  keySetBy,
  parentOf,
  peaksOf,
  type Start,
  type Subtree,
} from '#tlog';
import type { RemovedRecords } from './removed-records';

const SUBTREES_PER_GROUP = 2048;

/** The entries of the log's messages `from` to `to`. */
export async function* entriesOf(log: EventLog, from: number, to: number): AsyncGenerator<readonly Entry[]> {
  for await (const batch of log.read(from, to)) {
    yield batch.entries as Entry[];
    batch.dropDecoded();
  }
}

/** The sizes that a proof may be asked about: both ends of the stretch, and each checkpoint's within it. */
async function sizesToLink(log: EventLog, from: number, first: number, start: Start): Promise<number[]> {
  const sizes = [start.size];
  let size = start.size;
  // A checkpoint's own record comes a little after those that it covers.
  for await (const entries of entriesOf(log, from, log.sequence)) {
    if (sequenceOf(entries[0]?.position ?? 0) < first) size += entries.length;
    const signed = entries.flatMap(({ event }) => (event.type === 'audit.checkpoint' ? event.size : []));
    if (sequenceOf(entries[0]?.position ?? 0) >= first && signed.some((each) => each >= size)) break;
    sizes.push(...signed.filter((each) => each > start.size));
  }
  return [...sizes, size];
}

function hasSizeInside(sizes: number[], { start, end }: { start: number; end: number }): boolean {
  let [low, high] = [0, sizes.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sizes[middle] as number) <= start) low = middle + 1;
    else high = middle;
  }
  return (sizes[low] ?? end) < end;
}

/** Stores what must be known of the log's messages from `from` up to `first` once they are gone. */
export async function summarize(
  log: EventLog,
  removed: RemovedRecords,
  from: number,
  first: number,
): Promise<Start> {
  const before = await removed.start(from);
  await removed.removeGroupsPast(before.size);
  const sizes = await sizesToLink(log, from, first, before);
  const keys = new Map(before.keys);
  let { log_key } = before;
  let tree = frontierOf(before);
  let group: Subtree[] = [];
  const keep = (hash: Hash, width: number, end: number): void => {
    if (hasSizeInside(sizes, parentOf(width, end))) group.push([width, end, hash]);
  };
  for await (const entries of entriesOf(log, from, first - 1)) {
    if (tree && group.length >= SUBTREES_PER_GROUP) {
      await removed.saveGroup(tree.size, group);
      group = [];
    }
    for (const { event, header } of entries) {
      const leaf = hashLeaf(header);
      keep(leaf, 1, (tree?.size ?? 0) + 1);
      tree = append(tree, leaf, keep);
      const [key, { agent }] = [keySetBy(event), event as { agent: string }];
      if (event.type === 'audit.key_set') log_key = event.key;
      if (key) keys.set(agent, key);
      else if (key === null) keys.delete(agent);
    }
  }
  const start = { size: tree?.size ?? 0, peaks: peaksOf(tree), keys: [...keys], log_key };
  await removed.saveGroup(start.size, group);
  await removed.saveStart(first, start);
  return start;
}
