import {
  type Context,
  type MessageIssued,
  type Pause,
  pauseOfAgent,
  pauseOfTree,
  type Proposal,
  relay,
} from '#domain';
import { reachable } from '../mail/plan';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { attachResults, dependenciesOf } from './dependencies';
import type { TaskTimer } from './task-timer';

/**
 * A hold keeps a task from its assignee: a scope review, a dependency, a start time, a retry's back-off, a pause or
 * an exhausted budget. A task is `held` while it has no delegation out, and is released when no hold is left.
 */

const treePauseOf = (state: PolicyState, task_id: string | undefined): Pause | undefined =>
  pauseOfTree(state, task_id, (id) => state.tasks.get(id)?.parent_task_id);

export const pauseOf = (state: PolicyState, task: OpenTask): Pause | undefined =>
  pauseOfAgent(state, task.to) ?? treePauseOf(state, task.task_id);

/** Whether a task that is about to open must be held. The router itself holds the tasks of a paused agent. */
export const startsHeld = (
  state: PolicyState,
  task: Pick<OpenTask, 'reviewer' | 'unmet' | 'not_before' | 'parent_task_id'>,
  now: number,
): boolean =>
  task.reviewer !== undefined ||
  Boolean(task.unmet) ||
  startTimeOf(task) > now ||
  treePauseOf(state, task.parent_task_id) !== undefined;

const startTimeOf = ({ retry_at, not_before }: Pick<OpenTask, 'retry_at' | 'not_before'>): number =>
  retry_at ?? (not_before === undefined ? 0 : Math.max(0, Date.parse(not_before)));

/** When a held task goes out, or undefined if that takes more than time. */
function releaseTime(state: PolicyState, task: OpenTask): number | undefined {
  if (!task.held || task.reviewer || task.unmet || treePauseOf(state, task.task_id)) return undefined;
  return startTimeOf(task);
}

/** The names of a task's holds, as `waiting_for` shows them. */
export function holdsOn(state: PolicyState, task: OpenTask, now: number): string[] {
  const holds = task.reviewer ? ['scope_review'] : [];
  if (task.unmet)
    for (const { on, status } of dependenciesOf(state, task)) if (!status) holds.push(`dependency:${on}`);
  if (task.held && startTimeOf(task) > now) holds.push(task.retry_at ? 'retry' : 'not_before');
  const pause = pauseOf(state, task);
  return pause ? [...holds, pause.cause] : holds;
}

/** Sends a task's delegation for one turn. The delegation is the first event. */
export function sendTurn(
  state: PolicyState,
  task: OpenTask,
  turn: number,
  context: Context,
): [MessageIssued, ...Proposal[]] {
  const delegation = relay(context, context.entry(task.position), reachable(state, [task.to]), { turn });
  // The first copy keeps the ref that its sender was given.
  if (task.held === 'unsent') delegation.ref = task.ref;
  const { attached, citations } = attachResults(dependenciesOf(state, task), task, context);
  return [{ ...delegation, ...attached }, ...citations];
}

/** Releases a task unless something still holds it. */
export function releaseIfFree(state: PolicyState, task: OpenTask, context: Context): Proposal[] {
  const isFree = (releaseTime(state, task) ?? Infinity) <= context.now;
  return isFree ? sendTurn(state, task, task.turn, context) : [];
}

export const releases: TaskTimer = {
  dueAt: (task, state) => releaseTime(state, task),
  fire: (task, state, context) => releaseIfFree(state, task, context),
};
