import {
  type Ceilings,
  type ClosingState,
  type Dependency,
  type RateWindow,
  type Spend,
  type TaskTerms,
  type TeamGroup,
  teamGroups,
} from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';
import type { Assurance, ClosedStatus } from '#protocol';

/** Times are in ms. A `position` points into the log, where the words are. */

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
  /** The ref of its delegation, until the router records whether that went out. */
  queued?: string;
}

export interface TaskState {
  tasks: Table<OpenTask, 'assignee' | 'holder' | 'ready' | 'parent' | 'repository' | TeamGroup>;
  dependencies: Table<DependencyRow, 'task' | 'on'>;
  /** By task id: when its latest progress came. */
  progressWindows: Table<RateWindow>;
  closedTasks: ArchiveTable<ClosedTask>;
  /** By task id. */
  disputes: ArchiveTable<{ by: string; position: number }>;
  /** By the ref of the cancel. */
  unheardCancels: Table<UnheardCancel, 'agent' | 'queuedFor' | 'delegation'>;
  /** Task ids, under the terms of `taskTerm`. */
  taskLists: ArchiveIndex<string>;
  /** By task id: the messages between its delegation and its closing response. */
  taskMail: ArchiveIndex<0>;
}

export const createTaskState = (store: Store): TaskState => ({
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
  unheardCancels: store.table('unheardCancels', {
    agent: ({ agent, queued }: UnheardCancel) => (queued ? undefined : agent),
    queuedFor: ({ agent, queued }: UnheardCancel) => queued && agent,
    delegation: ({ queued }: UnheardCancel) => queued,
  }),
  taskLists: store.index('t'),
  taskMail: store.index('m'),
});
