import {
  type Ceilings,
  type ClosingState,
  type Dependency,
  type EscalationCause,
  identitiesTable,
  instructionsTable,
  pauseTables,
  pushAheadTable,
  type RateWindow,
  type Spend,
  type TaskTerms,
  type TeamGroup,
  teamGroups,
  type TeamOwned,
  teamQuotasTable,
  usageTable,
  type WithIdentities,
  type WithInstructions,
  type WithPauses,
  type WithPushAhead,
  type WithUsage,
} from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';
import type { Assurance, ClosedStatus, ConflictDecision, Urgency } from '#protocol';
import { type ArtifactState, createArtifactState } from './artifacts/state';
import { createTaskSearchState, type TaskSearchState } from './tasks/search-index';
import { createErasureState, type ErasureState } from './erasure/state';
import { type BudgetState, createBudgetState } from './budgets/state';

/** Times are in ms. A `position` points into the log, where the words are. */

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

/** What stays true of a task, open or closed. */
export interface TaskRecord extends TaskTerms {
  position: number;
  created_at: number;
  turn: number;
  overdue?: true;
  /** It has had a sub-task. Most never do, and so need no look at the index. */
  branched?: true;
  /** Its assignee has not been given it: this reviewer has not approved it. */
  reviewer?: string;
  /** The positions of the entries that hold its contract's open gaps. */
  gaps_at?: readonly number[];
  /** The position of its latest `in_progress` response. */
  progress_at?: number;
  /** It has dependencies. */
  depends?: true;
  /** How many of its `retries` it has used. */
  retried?: number;
  /** Ceilings that a human has set in place of its own. */
  raised?: Ceilings;
}

export interface Finalized {
  state: ClosingState;
  position: number;
  responds?: true;
  commit?: string;
  verified_by?: string;
  /** Sub-tasks were open at the time, so it cannot hold what they returned. */
  early?: true;
}

export interface OpenTask extends TaskRecord {
  /** The ref under which the current turn went out. */
  turn_ref?: string;
  /** It has no delegation out. `unsent`: it never had one. See `tasks/holds.ts`. */
  held?: 'unsent' | 'again';
  /** For a task with dependencies: how many have not completed. */
  unmet?: number;
  /** The end of its back-off. */
  retry_at?: number;
  /** Its delegation is a dead letter. */
  dead?: true;
  /** Who has last been told that no one claims it. */
  stalled?: 'delegator' | 'humans';
  /** Its handler has been told that it is paused. */
  told_paused?: true;
  budget_level?: 'warned' | 'exhausted';
  /** Whether any turn has been taken, and whether this one has. */
  started: boolean;
  taken: boolean;
  /** Its assignee has been handed the delegation, and has neither acked it nor given it back. */
  leased?: true;
  active_at: number;
  /** The running copies of the delegator and of the assignee that its mail should go to. */
  from_instance?: string;
  to_instance?: string;
  open_children: number;
  /** On a root: the open tasks below it. */
  open_below: number;
  /** On a root: all the tasks that it has ever had below it. */
  opened_below?: number;
  /** How many blocking escalations it waits for. */
  blockers: number;
  /** The approvals of its contract that no human has decided yet. */
  pending_approvals?: readonly string[];
  /** How its contract was last finalized, until it is resumed. */
  contract?: Finalized;
  /** A timer is about to close it in this way. `request` is the position of a request that gives the reason. */
  ending?: { status: 'failed' | 'cancelled'; by: string; reason?: string; request?: number };
}

/** Whether it is queued, and waits only for an instance to claim it. */
export const isReady = ({ held, started, leased, dead, ending }: OpenTask): boolean =>
  !(held || started || leased || dead || ending);

/** One edge of a plan: `task_id` waits for `on`, which is at `index` in its `depends_on`. */
export interface DependencyRow extends Dependency {
  task_id: string;
  index: number;
}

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

export interface ClosedTask extends TaskRecord {
  status: ClosedStatus;
  closed_at: number;
  assurance?: Assurance;
  verified_by?: string;
  /** The position of the closing response. */
  response?: number;
  reason?: string;
  spend?: Spend;
  /** It closed before its delegation went out. */
  unsent?: true;
}

/** A task that was closed under its assignee, who has yet to ack the news and may still be at work. */
export interface UnheardCancel {
  agent: string;
  task_id: string;
}

export interface Escalation extends TeamOwned {
  id: string;
  agent: string;
  position: number;
  created_at: number;
  urgency: Urgency;
  blocking: boolean;
  task_id?: string;
  escalation_path?: string;
  instance?: string;
  cause?: EscalationCause;
  closed_at?: number;
  answer?: { by: string; position: number };
}

/** An open escalation that is about to be closed. */
export interface MootQuestion {
  id: string;
  reason: string;
}

export interface Conflict {
  id: string;
  position: number;
  created_at: number;
  from: string;
  resolver: string;
  parties: string[];
  files: string[];
  deadline: string;
  escalation_id?: string;
  /** The identity that raised it was revoked, so it closes without a ruling. */
  moot?: true;
  ruling?: { by: string; decision: ConflictDecision };
}

/** News that the operator's webhook has not yet got. */
export interface Announcement {
  subject: string;
  position: number;
  created_at: number;
  failures: number;
  failed_at: number;
  /** The receiver asked for no call until then. */
  not_before?: number;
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

  tasks: Table<OpenTask, 'assignee' | 'holder' | 'ready' | 'parent' | 'repository' | TeamGroup>;
  dependencies: Table<DependencyRow, 'task' | 'on'>;
  /** By task id: when its latest progress came. */
  progressWindows: Table<RateWindow>;
  closedTasks: ArchiveTable<ClosedTask>;
  /** By task id. */
  disputes: ArchiveTable<{ by: string; position: number }>;
  /** By the ref of the cancel. */
  unheardCancels: Table<UnheardCancel, 'agent'>;
  /** Task ids, under the terms of `taskTerm`. */
  taskLists: ArchiveIndex<string>;
  /** By task id: the messages between its delegation and its closing response. */
  taskMail: ArchiveIndex<0>;

  escalations: Table<Escalation, 'task' | 'agent' | TeamGroup>;
  mootQuestions: Table<MootQuestion>;
  closedEscalations: ArchiveTable<Escalation>;
  escalationHistory: ArchiveIndex<string>;
  conflicts: Table<Conflict, 'from'>;
  resolvedConflicts: ArchiveTable<Conflict>;
  announcements: Table<Announcement>;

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
    tasks: store.table('tasks', {
      ...teamGroups((task: OpenTask) => task),
      assignee: (task: OpenTask) => (task.reviewer ? undefined : task.to),
      holder: (task: OpenTask) => (task.started || task.leased ? task.to : undefined),
      ready: (task: OpenTask) => (isReady(task) ? task.to : undefined),
      parent: (task: OpenTask) => task.parent_task_id,
      repository: (task: OpenTask) => task.scope?.paths && task.repository,
    }),
    dependencies: store.table('dependencies', { task: ({ task_id }) => task_id, on: ({ on }) => on }),
    progressWindows: store.table('progressWindows'),
    closedTasks: store.archiveTable('t', { filtered: true, cached: (task: ClosedTask) => !task.reason }),
    disputes: store.archiveTable('d', { filtered: true }),
    unheardCancels: store.table('unheardCancels', { agent: ({ agent }: UnheardCancel) => agent }),
    taskLists: store.index('t'),
    taskMail: store.index('m'),
    escalations: store.table('escalations', {
      ...teamGroups((escalation: Escalation) => escalation),
      task: ({ task_id }: Escalation) => task_id,
      // The contracts service limits and closes its own.
      agent: ({ agent, cause }: Escalation) => (cause?.kind === 'contract' ? undefined : agent),
    }),
    mootQuestions: store.table('mootQuestions'),
    closedEscalations: store.archiveTable('e'),
    escalationHistory: store.index('e'),
    conflicts: store.table('conflicts', { from: ({ from }: Conflict) => from }),
    resolvedConflicts: store.archiveTable('c'),
    announcements: store.table('announcements'),
    dropBox: store.table('dropBox'),
    dropRefusals: store.table('dropRefusals'),
  };
}
