import {
  identitiesTable,
  instructionsTable,
  pauseTables,
  pushAheadTable,
  type RateWindow,
  teamQuotasTable,
  usageTable,
  type WithIdentities,
  type WithInstructions,
  type WithPauses,
  type WithPushAhead,
  type WithUsage,
} from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';
import { type ArtifactState, createArtifactState } from './artifacts/state';
import { createTaskSearchState, type TaskSearchState } from './tasks/search-index';
import { createErasureState, type ErasureState } from './erasure/state';
import { type BudgetState, createBudgetState } from './budgets/state';
import { createHumansState, type HumansState } from './humans/state';
import { createTaskState, type TaskState } from './tasks/state';

/** Policy's state: the senders, inboxes and channels here, and the rest from each feature. Times are in ms. */

export interface Sender {
  window: RateWindow;
  sent: number;
  seen_at: number;
}

export interface Inbox {
  backlog: number;
  received: number;
  seen_at: number;
}

/** Enough to tell a retry from another message with the same id. */
export interface Sent {
  ref: string;
  /** How many messages its sender had sent, with this one. */
  count: number;
  at: number;
  salt: string;
  hash: string;
  hops?: number;
}

export type LedgerEntry =
  | 'completed'
  | 'failed'
  | 'rejected'
  | 'overdue'
  | 'cut'
  | 'verification_passed'
  | 'verification_failed'
  | 'disputed';

export type ReputationCounters = Record<
  LedgerEntry | 'claims' | 'delegated' | 'finalized' | 'response_ms' | 'pickups' | 'pickup_ms',
  number
>;

export interface Membership {
  channel: string;
  /** Whose channel of that name. */
  team?: string;
  agent: string;
}

/** Each team has its own channel names. No name holds a newline. */
export const channelKey = ({ channel, team }: Omit<Membership, 'agent'>): string =>
  team === undefined ? channel : `${channel}\n${team}`;

/** One sender's messages to an agent, which the agent's next ones count as following from. See `mail/chains.ts`. */
export interface ChainLink {
  from: string;
  /** How many the agent has not followed with one of its own. */
  count: number;
  /** Of the latest. */
  hops: number;
  at: number;
  delivered?: true;
}

export interface PolicyState
  extends
    WithIdentities,
    WithUsage,
    WithPauses,
    WithPushAhead,
    WithInstructions,
    ArtifactState,
    ErasureState,
    BudgetState,
    HumansState,
    TaskState,
    TaskSearchState {
  /** By hash: every token that has ever been good. */
  tokenOwners: Table<string>;
  senders: Table<Sender>;
  inboxes: Table<Inbox>;
  /** By identity: about how much memory the tasks and conflicts that it opened take. */
  openBytes: Table<number>;
  sent: ArchiveTable<Sent>;
  /** For replies alone: by ref, and by `receivedKey`. */
  hops: ArchiveTable<number>;
  /** By recipient. */
  chains: Table<readonly ChainLink[]>;
  /** By agent: whether it is connected. One that has never been has no row. */
  connections: Table<boolean>;
  capabilities: Table<{ agent: string; capability: string }, 'agent' | 'capability'>;
  /** A row for each entry of each identity's `accepts_from`. */
  consents: Table<{ agent: string; from: string }, 'agent' | 'from'>;
  /** By `replyKey`: when a message came whose recipient could not otherwise write to its sender. */
  replyRights: ArchiveTable<number>;
  /** By task id: the tasks that cross teams, or that have one below them that does. */
  sharedTasks: ArchiveTable<true>;
  /** The ids that a task or a conflict gave a part to before they were registered. */
  reservedIds: ArchiveTable<true>;
  /** By team that has a `rate_limit`: when it sent its latest messages. */
  teamWindows: Table<RateWindow>;
  reputations: Table<ReputationCounters>;
  ledger: ArchiveIndex<LedgerEntry>;

  /** By `channelKey`: the channels that are by invitation. They stay so when their last member leaves. */
  privateChannels: Table<true>;
  memberships: Table<Membership, 'channel' | 'agent' | 'team'>;
  /** Memberships that an admin or a human ended, and that the agent may therefore not renew. */
  removals: Table<Membership, 'agent'>;
  /** When each identity joined or left a channel by itself. */
  channelChanges: Table<RateWindow>;
  broadcasts: ArchiveIndex<0>;

  /** By sender: its last drop-box message that has been dealt with. */
  dropBox: Table<number>;
  dropRefusals: Table<RateWindow>;
}

export function createState(store: Store): PolicyState {
  return {
    identities: identitiesTable(store),
    usage: usageTable(store),
    teamQuotas: teamQuotasTable(store),
    ...pauseTables(store),
    instructions: instructionsTable(store),
    pushAhead: pushAheadTable(store),
    ...createArtifactState(store),
    ...createTaskSearchState(store),
    ...createErasureState(store),
    ...createBudgetState(store),
    ...createHumansState(store),
    ...createTaskState(store),
    tokenOwners: store.table('tokenOwners'),
    senders: store.table('senders'),
    inboxes: store.table('inboxes'),
    openBytes: store.table('openBytes'),
    sent: store.archiveTable('s', { filtered: true, cached: () => true }),
    hops: store.archiveTable('h', { filtered: true, cached: () => true }),
    chains: store.table('chains'),
    connections: store.table('connections'),
    capabilities: store.table('capabilities', {
      agent: ({ agent }) => agent,
      capability: ({ capability }) => capability,
    }),
    consents: store.table('consents', { agent: ({ agent }) => agent, from: ({ from }) => from }),
    replyRights: store.archiveTable('rr', { filtered: true }),
    sharedTasks: store.archiveTable('st', { filtered: true }),
    reservedIds: store.archiveTable('ri', { filtered: true }),
    teamWindows: store.table('teamWindows'),
    privateChannels: store.table('privateChannels'),
    reputations: store.table('standings'),
    ledger: store.index('l'),
    memberships: store.table('memberships', {
      channel: channelKey,
      team: ({ team }: Membership) => team,
      agent: ({ agent }: Membership) => agent,
    }),
    removals: store.table('removals', { agent: ({ agent }: Membership) => agent }),
    channelChanges: store.table('channelChanges'),
    broadcasts: store.index('b'),
    dropBox: store.table('dropBox'),
    dropRefusals: store.table('dropRefusals'),
  };
}
