import {
  bodyOf,
  type Entry,
  type EventOf,
  type Evolutions,
  type MailEvent,
  recordAct,
  teamTerms,
} from '#domain';
import { BUS } from '#protocol';
import { Fifo } from '#util';
import { tally } from '../agents/reputation';
import { exists } from '../mail/plan';
import type { OpenTask, TaskRecord } from './state';
import type { PolicyState } from '../state';
import { delegatedBy } from './handover';
import { indexClosed, indexOpened, indexText } from './search-index';
import type { Complete } from './terms';

export const taskTerm = {
  all: '',
  roots: 'roots',
  party: (agent: string): string => `party ${agent}`,
  parent: (id: string): string => `parent ${id}`,
};

type Terms = Omit<TaskRecord, 'position' | 'created_at' | 'turn'>;

/** Named field by field, since an event and an open task both carry more. */
function recordOf(terms: Terms): Complete<Terms> {
  return {
    task_id: terms.task_id,
    ref: terms.ref,
    from: terms.from,
    to: terms.to,
    team: terms.team,
    from_team: terms.from_team,
    depth: terms.depth,
    contract_id: terms.contract_id,
    parent_task_id: terms.parent_task_id,
    root_task_id: terms.root_task_id,
    scope: terms.scope,
    repository: terms.repository,
    deadline: terms.deadline,
    escalation_path: terms.escalation_path,
    scope_reviewer: terms.scope_reviewer,
    plan_task_id: terms.plan_task_id,
    verifier: terms.verifier,
    checks: terms.checks,
    traceparent: terms.traceparent,
    reviewer: terms.reviewer,
    overdue: terms.overdue,
    branched: terms.branched,
    priority: terms.priority,
    not_before: terms.not_before,
    retries: terms.retries,
    retry_of: terms.retry_of,
    budget: terms.budget,
    gaps_at: terms.gaps_at,
    progress_at: terms.progress_at,
    depends: terms.depends,
    retried: terms.retried,
    raised: terms.raised,
  };
}

/** A child opening or closing is a sign of life in its parent, whose clock starts again from there. */
function countBelow({ tasks }: PolicyState, task: TaskRecord, change: number, at: number): void {
  if (task.parent_task_id === undefined) return;
  const parent = tasks.get(task.parent_task_id);
  if (parent)
    tasks.update(parent.task_id, {
      open_children: parent.open_children + change,
      branched: true,
      active_at: at,
    });
  const root = tasks.get(task.root_task_id as string);
  if (root)
    tasks.update(root.task_id, {
      open_below: root.open_below + change,
      opened_below: (root.opened_below ?? 0) + Math.max(0, change),
    });
}

function open(state: PolicyState, event: EventOf<'task.opened'>, { position, at }: Entry): void {
  const task: OpenTask = Object.assign(recordOf(event), {
    position: position - 1,
    created_at: at,
    turn: 1,
    turn_ref: event.ref,
    held: event.held || event.reviewer ? ('unsent' as const) : undefined,
    started: false,
    taken: false,
    active_at: at,
    from_instance: event.instance,
    open_children: 0,
    open_below: 0,
    blockers: 0,
  });
  const { task_id, parent_task_id } = task;
  state.tasks.set(task_id, task);
  countBelow(state, task, 1, at);
  const place = parent_task_id === undefined ? taskTerm.roots : taskTerm.parent(parent_task_id);
  for (const term of [
    taskTerm.all,
    place,
    taskTerm.party(task.from),
    taskTerm.party(task.to),
    ...teamTerms(task),
  ]) {
    state.taskLists.add(term, task.position, task_id);
  }
  indexOpened(state, task);
}

function close(
  state: PolicyState,
  { task_id, status, assurance, responded }: EventOf<'task.closed'>,
  entry: Entry,
): void {
  const task = state.tasks.get(task_id);
  if (!task) return;
  state.tasks.delete(task_id);
  countBelow(state, task, -1, entry.at);
  const spend = state.spend.get(task_id);
  if (spend) state.spend.delete(task_id);
  if (state.progressWindows.has(task_id)) state.progressWindows.delete(task_id);
  const { position, created_at, turn } = task;
  const verified_by = assurance === 'verified' ? task.contract?.verified_by : undefined;
  const response = responded && entry.position - 1;
  const reason = entry.bodyHash && bodyOf<{ reason: string }>(entry).reason;
  const ending = {
    position,
    created_at,
    turn,
    status,
    closed_at: entry.at,
    assurance,
    verified_by,
    spend,
    response,
    reason,
    unsent: task.held === 'unsent' || undefined,
  };
  const closed = Object.assign(recordOf(task), ending);
  state.closedTasks.put(task_id, closed);
  // The response that the bus makes from a contract only points to that contract's text.
  const result = status === 'completed' && task.contract?.responds ? task.contract.position : response;
  indexClosed(state, closed, entry.position, result);
}

export function take(
  state: PolicyState,
  task: OpenTask | undefined,
  instance: string | undefined,
  at: number,
): void {
  if (!task) return;
  if (!task.started) tally(state, task.to, { pickups: 1, pickup_ms: at - task.active_at });
  state.tasks.update(task.task_id, {
    started: true,
    taken: true,
    leased: undefined,
    dead: undefined,
    active_at: at,
    to_instance: instance ?? task.to_instance,
  });
}

function beginTurn(
  { tasks }: PolicyState,
  { task_id, resume_ref }: { task_id: string; resume_ref?: string },
  { at }: Entry,
): void {
  const task = tasks.get(task_id);
  if (!task || resume_ref === undefined) return;
  tasks.update(task_id, {
    turn: task.turn + 1,
    turn_ref: resume_ref,
    taken: false,
    to_instance: undefined,
    active_at: at,
  });
}

function holdForRetry(
  { tasks }: PolicyState,
  { task_id, retry_at }: EventOf<'task.retrying'>,
  { at }: Entry,
): void {
  const task = tasks.get(task_id);
  if (!task) return;
  tasks.update(task_id, {
    turn: task.turn + 1,
    retried: (task.retried ?? 0) + 1,
    retry_at: Date.parse(retry_at),
    held: 'again',
    started: false,
    taken: false,
    active_at: at,
    turn_ref: undefined,
    leased: undefined,
    dead: undefined,
    stalled: undefined,
    told_paused: undefined,
    to_instance: undefined,
  });
}

const failure = (reason: string): OpenTask['ending'] => ({ status: 'failed', by: BUS, reason });

/** Its delegation will never come, so it fails, unless its assignee is at work on it anyway. */
function lose(state: PolicyState, task: OpenTask | undefined, reason: string): void {
  if (task && (!task.taken || task.dead)) state.tasks.update(task.task_id, { ending: failure(reason) });
}

function updateHeld({ tasks }: PolicyState, agent: string, change: Partial<OpenTask>): void {
  for (const id of [...tasks.keysWhere('assignee', agent)]) tasks.update(id, change);
}

/** The delegation and the closing response are found from the task's row, so most tasks file nothing here. */
function fileMail(state: PolicyState, { task_id, kind }: MailEvent, entry: Entry): void {
  indexText(state, kind, entry);
  if (task_id !== undefined && kind !== 'task_delegation' && kind !== 'task_response')
    state.taskMail.add(task_id, entry.position, 0);
}

export const taskEvolutions: Evolutions<PolicyState> = {
  'task.opened': open,
  'task.closed': close,
  'task.reviewed': (state, { task_id, verdict }, { at }) => {
    const task = state.tasks.get(task_id);
    if (!task || verdict !== 'approve') return;
    const ending = exists(state, task.to) ? task.ending : failure(`${task.to} was revoked`);
    state.tasks.update(task_id, { reviewer: undefined, active_at: at, ending });
  },
  'task.progressed': (state, { task_id, instance, accepted }, { at, position }) => {
    take(state, state.tasks.get(task_id), instance, at);
    if (!accepted) state.tasks.update(task_id, { progress_at: position - 1 });
    state.progressWindows.set(task_id, recordAct(state.progressWindows.get(task_id) ?? Fifo.empty, at));
    state.taskMail.add(task_id, position - 1, 0);
  },
  'task.heartbeat': (state, { task_id, instance }, { at }) =>
    take(state, state.tasks.get(task_id), instance, at),
  'task.cut': beginTurn,
  'task.resumed': beginTurn,
  'task.retrying': (state, event, entry) => {
    holdForRetry(state, event, entry);
    state.taskMail.add(event.task_id, entry.position - 1, 0);
  },
  'task.stalled': ({ tasks }, { task_id, told }) => tasks.update(task_id, { stalled: told }),
  'task.overdue': ({ tasks }, { task_id }) => tasks.update(task_id, { overdue: true }),

  'message.accepted': fileMail,
  'message.issued': fileMail,
  'message.acked': (state, event, { at }) => take(state, delegatedBy(state, event), event.instance, at),
  'message.expired': (state, event) =>
    lose(state, delegatedBy(state, event), 'its delegation expired undelivered'),
  'message.discarded': (state, event) =>
    lose(state, delegatedBy(state, event), 'its dead letter was discarded'),

  'agent.updated': (state, { agent, changes }) => {
    // Timers look again only at a row that is written.
    if (changes.idle_ms !== undefined) updateHeld(state, agent, {});
  },
  'agent.revoked': (state, { agent }) =>
    updateHeld(state, agent, { ending: failure(`${agent} was revoked`) }),
};
