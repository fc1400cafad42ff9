import {
  type BusEvent,
  type Entry,
  evolveBy,
  identitiesTable,
  identityEvolutions,
  type WithIdentities,
} from '#domain';
import { type ArchiveIndex, type ArchiveTable, type Store, type Table, UNCOMMITTED } from '#event-store';
import { append, type Frontier, type Hash, hashLeaf, keySetBy } from '#tlog';
import { masksOf } from './search/terms';
import {
  type IndexedFields,
  type PendingRecord,
  inLogOrder,
  packChunk,
  CHUNK_RECORDS,
  type Chunk,
} from './chunks';
import { taskTeamEvolutions, teamsOfRecord } from './permissions';

/** The log as one tree. Only its right edge is in memory. */
export interface Tree {
  frontier?: Frontier;
  /** The records past the last whole chunk. */
  pending?: PendingRecord;
  /** The size after the last record that is not a checkpoint. Only these call for another checkpoint. */
  sizeToSign: number;
  /** Services' clocks differ, so times do not quite rise. The latest yet, and the furthest any fell behind it. */
  latestMs: number;
  skewMs: number;
}

export interface SignedCheckpoint {
  /** The checkpoint's own record. */
  index: number;
  position: number;
  at: number;
  size: number;
  note: string;
}

/** Each table but the identities and `taskTeams` has one row, under this key. */
export const SINGLETON_KEY = '';

export interface AuditState extends WithIdentities {
  /** By open task that a team has a part in: its teams. */
  taskTeams: Table<string[]>;
  tree: Table<Tree>;
  key: Table<{ origin: string; key: string }>;
  checkpoint: Table<SignedCheckpoint>;
  chunks: ArchiveTable<Chunk>;
  /** The hashes of perfect subtrees of a chunk or more, by `subtreeKey`. Smaller ones are hashed when needed. */
  subtrees: ArchiveTable<Hash>;
  /** For each agent, the records that set its key. */
  keyRecords: ArchiveIndex<0>;
  /** For each search term, the chunks that have it, each with a mask of its records that do. */
  terms: ArchiveIndex<number>;
  /** Each chunk that moved `latestMs`, filed under that time. `clock` is the last such time. */
  times: ArchiveIndex<number>;
  clock: Table<number>;
  /** Where retention has the log start: its first message, and the index of its first record. */
  trim: Table<{ first: number; records: number }>;
}

export const createState = (store: Store): AuditState => ({
  identities: identitiesTable(store),
  taskTeams: store.table('taskTeams'),
  tree: store.table('tree'),
  key: store.table('key'),
  checkpoint: store.table('checkpoint'),
  chunks: store.archiveTable('t', { keptWithLog: true }),
  subtrees: store.archiveTable('h', { keptWithLog: true }),
  keyRecords: store.index('k'),
  terms: store.index('s'),
  times: store.index('w'),
  clock: store.table('clock'),
  trim: store.table('trim'),
});

const EMPTY: Tree = { sizeToSign: 0, latestMs: 0, skewMs: 0 };

export const treeOf = (state: AuditState): Tree => state.tree.get(SINGLETON_KEY) ?? EMPTY;
export const trimOf = (state: AuditState): { first: number; records: number } =>
  state.trim.get(SINGLETON_KEY) ?? { first: 1, records: 0 };
export const sizeOf = (tree: Tree): number => tree.frontier?.size ?? 0;

/** Names a perfect subtree by its middle index, which no other shares. */
export const subtreeKey = (width: number, end: number): string => (end - width / 2).toString(36);

const evolveFacts = evolveBy<AuditState>(identityEvolutions, taskTeamEvolutions, {
  'log.trimmed': (state, { first, records }) => state.trim.set(SINGLETON_KEY, { first, records }),
  'audit.key_set': (state, { origin, key }) => state.key.set(SINGLETON_KEY, { origin, key }),
  'audit.checkpoint': (state, { size, note }, { position, at }) =>
    state.checkpoint.set(SINGLETON_KEY, { index: sizeOf(treeOf(state)), position, at, size, note }),
});

export function evolve(state: AuditState, entry: Entry): void {
  evolveFacts(state, entry);
  // Until it is committed an event has no place in the log, and so none in the tree.
  if (entry.position !== UNCOMMITTED) grow(state, entry);
  if (entry.event.type === 'task.closed') state.taskTeams.delete(entry.event.task_id);
}

function grow(state: AuditState, { event, header, position, at }: Entry): void {
  const tree = treeOf(state);
  const frontier = append(tree.frontier, hashLeaf(header), (hash, width, end) => {
    if (width >= CHUNK_RECORDS) state.subtrees.put(subtreeKey(width, end), hash);
  });
  const { size } = frontier;
  const latestMs = Math.max(tree.latestMs, at);
  const { type, kind, agent, by, from, to, recipients, task_id, contract_id, approval_id } =
    event as IndexedFields;
  let pending: PendingRecord | undefined = {
    type,
    kind,
    agent,
    by,
    from,
    to,
    recipients,
    task_id,
    contract_id,
    approval_id,
    position,
    at,
    teams: teamsOfRecord(state, event),
    earlier: tree.pending,
  };
  if (size % CHUNK_RECORDS === 0) {
    archiveChunk(state, size / CHUNK_RECORDS - 1, inLogOrder(pending), latestMs);
    pending = undefined;
  }
  if (setsKey(event)) state.keyRecords.add(event.agent, size - 1, 0);
  state.tree.set(SINGLETON_KEY, {
    frontier,
    pending,
    sizeToSign: event.type === 'audit.checkpoint' ? tree.sizeToSign : size,
    latestMs,
    skewMs: Math.max(tree.skewMs, latestMs - at),
  });
}

const setsKey = (event: BusEvent): event is BusEvent & { agent: string } => keySetBy(event) !== undefined;

function archiveChunk(state: AuditState, chunk: number, records: PendingRecord[], latestMs: number): void {
  state.chunks.put(String(chunk), packChunk(records));
  for (const [term, mask] of masksOf(records)) state.terms.add(term, chunk, mask);
  if (latestMs > (state.clock.get(SINGLETON_KEY) ?? 0)) {
    state.clock.set(SINGLETON_KEY, latestMs);
    state.times.add(SINGLETON_KEY, latestMs, chunk);
  }
}
