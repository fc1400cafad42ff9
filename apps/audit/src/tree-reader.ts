import type { Entry, QueryContext } from '#domain';
import { RemitError } from '#protocol';
import { collectPerTick } from '#util';
import type { ArchiveTable } from '#event-store';
import type { BaseStore } from '#event-store/log/base-store';
import { type Hash, hashChildren, hashLeaf, rootOfLeaves, type Span } from '#tlog';
import { type AuditState, sizeOf, subtreeKey, type Tree, treeOf, trimOf } from './state';
import { RemovedRecords } from './trimmed/removed-records';
import { inLogOrder, packChunk, positionsIn, CHUNK_RECORDS, type Chunk, chunkOf } from './chunks';

/** The records and subtrees of the log as it stood at one instant, for one request. */
export class TreeReader {
  readonly state: AuditState;
  readonly tree: Tree;
  readonly size: number;
  /** The index of the first record that retention has left. */
  readonly first: number;
  readonly firstMessage: number;
  readonly removed: RemovedRecords;
  /** The chunk that is still filling. It is not archived yet. */
  readonly openChunk: number;
  private readonly loadChunk: (key: string) => Promise<Chunk>;
  private readonly loadSubtree: (key: string) => Promise<Hash>;

  constructor(private readonly reading: QueryContext<AuditState>) {
    this.state = reading.state;
    this.tree = treeOf(this.state);
    this.size = sizeOf(this.tree);
    ({ records: this.first, first: this.firstMessage } = trimOf(this.state));
    this.removed = new RemovedRecords(reading.bases as BaseStore);
    this.openChunk = chunkOf(this.size);
    this.loadChunk = loader(this.state.chunks);
    this.loadSubtree = loader(this.state.subtrees);
  }

  async chunk(chunk: number): Promise<Chunk> {
    return chunk === this.openChunk
      ? packChunk(inLogOrder(this.tree.pending))
      : this.loadChunk(String(chunk));
  }

  async position(index: number): Promise<number> {
    if (index < this.first)
      throw new RemitError(
        'NOT_FOUND',
        `Retention has removed record ${index}. The log starts at ${this.first}.`,
      );
    return (await this.positions(String(chunkOf(index))))[index % CHUNK_RECORDS] as number;
  }

  /** The index of the record at a position of the log. */
  async indexAt(position: number): Promise<number> {
    let [low, high] = [this.first, this.size - 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if ((await this.position(middle)) < position) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  async record(index: number): Promise<Entry> {
    return this.reading.entry(await this.position(index));
  }

  readonly subtree = async ({ start, end }: Span): Promise<Hash> => {
    if (end <= this.first) return this.removed.subtree({ start, end });
    if (end - start >= CHUNK_RECORDS) return this.loadSubtree(subtreeKey(end - start, end));
    if (start < this.first) {
      const middle = (start + end) / 2;
      return hashChildren(
        await this.subtree({ start, end: middle }),
        await this.subtree({ start: middle, end }),
      );
    }
    const leaves = Array.from({ length: end - start }, (_, i) => this.leafHash(String(start + i)));
    return rootOfLeaves(await Promise.all(leaves));
  };

  private readonly positions = once(async (chunk) => positionsIn(await this.chunk(Number(chunk))));
  private readonly leafHash = once(async (index) => hashLeaf((await this.record(Number(index))).header));
}

function once<Value>(make: (key: string) => Promise<Value>): (key: string) => Promise<Value> {
  const made = new Map<string, Promise<Value>>();
  return (key) => made.get(key) ?? (made.set(key, make(key)).get(key) as Promise<Value>);
}

/** Fetches each row once, and in one round trip all those that are asked for together. */
function loader<Row>(archiveTable: ArchiveTable<Row>): (key: string) => Promise<Row> {
  const ask = collectPerTick<[key: string, resolve: (row: Promise<Row>) => void]>((asked) => {
    const rows = archiveTable.loadAll(asked.map(([key]) => key));
    asked.forEach(([, resolve], i) => resolve(rows.then((found) => found[i] as Row)));
  }, queueMicrotask);
  return once((key) => new Promise((resolve) => ask([key, resolve])));
}
