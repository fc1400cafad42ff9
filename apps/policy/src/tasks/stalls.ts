import { type Context, escalate, type Evolutions, iso, lastResumeAt, type Proposal } from '#domain';
import { quote } from '#protocol';
import { tell } from '../mail/plan';
import { mayEscalate } from '../open-limits';
import { isReady, type OpenTask } from './state';
import type { PolicyState } from '../state';
import { delegatorOf } from './closure';
import { pauseOf } from './holds';
import type { TaskTimer } from './task-timer';
import { CANCEL, idleMsOf } from './timers';

/** A task that no one claims is reported to its delegator, and then to the humans. */

/** Long enough for an instance with a free slot to claim the task. */
const DEADLOCK_GRACE_MS = 5000;
/** How many tasks the search for a deadlock may visit. One that is larger is reported as a stall. */
const MAX_SEARCHED = 1000;

/**
 * The agents in a deadlock with this queued sub-task, if it is in one: every task that they hold waits for
 * sub-tasks, and each of those is queued for one of them.
 */
function deadlockedWith(state: PolicyState, task: OpenTask): string[] | undefined {
  if (task.parent_task_id === undefined) return undefined;
  const agents = new Set([task.to]);
  let searched = 0;
  const isStuck = (waiting: OpenTask): boolean => {
    if (++searched > MAX_SEARCHED) return false;
    if (isReady(waiting)) return agents.add(waiting.to).size > 0;
    if (waiting.open_children === 0) return false;
    for (const child of state.tasks.where('parent', waiting.task_id)) if (!isStuck(child)) return false;
    return true;
  };
  for (const agent of agents) {
    let holdsAny = false;
    for (const held of state.tasks.where('holder', agent)) if (!(holdsAny = isStuck(held))) return undefined;
    if (!holdsAny) return undefined;
  }
  return [...agents];
}

function askHumans(
  state: PolicyState,
  task: OpenTask,
  reason: string,
  situation: string,
  context: Context,
): Proposal[] {
  const { task_id, from, to, escalation_path } = task;
  // One question stands for the whole backlog between two agents.
  for (const { cause } of state.escalations.where('agent', from))
    if (cause?.kind === 'unclaimed' && cause.assignee === to) return [];
  if (!mayEscalate(state, from)) return [];
  const question = `${situation} Wait, or cancel ${quote(task_id)}?`;
  const asked = { reason, question, task_id, options: ['wait', CANCEL], urgency: 'high' as const };
  return [escalate(context, from, { kind: 'unclaimed', assignee: to }, asked, escalation_path)];
}

export const stalls: TaskTimer = {
  dueAt: (task, state, context) => {
    if (!isReady(task) || task.stalled === 'humans' || pauseOf(state, task)) return undefined;
    const since = Math.max(task.active_at, context.leadingSince, lastResumeAt(state));
    const idleMs = idleMsOf(state, task.to, context);
    const stalledAt = since + (task.stalled ? 2 : 1) * idleMs;
    return deadlockedWith(state, task) ? Math.min(stalledAt, since + DEADLOCK_GRACE_MS) : stalledAt;
  },
  fire: (task, state, context) => {
    const { task_id, from, to: agent } = task;
    const deadlocked = deadlockedWith(state, task)?.sort();
    const told = deadlocked || task.stalled ? 'humans' : 'delegator';
    const facts = { task_id, assignee: agent, queued_at: iso(task.active_at), deadlocked };
    const events: Proposal[] = [{ type: 'task.stalled', task_id, agent, told }];
    if (!task.stalled || deadlocked)
      events.push(...tell(state, context, delegatorOf(task), 'task.unclaimed', facts));
    if (told === 'delegator') return events;
    const asked = deadlocked
      ? askHumans(
          state,
          task,
          'deadlock',
          `${deadlocked.join(' and ')} each wait for a task that another of them has no free slot for. Another instance of one would end that.`,
          context,
        )
      : askHumans(
          state,
          task,
          'task_unclaimed',
          `${agent} has not taken ${from}'s task, queued since ${facts.queued_at}.`,
          context,
        );
    return [...events, ...asked];
  },
};

/** It comes before the evolutions of tasks, since a closing takes the task's row away. */
export const stallEvolutions: Evolutions<PolicyState> = {
  // The parent may now wait for queued tasks only. Timers look again only at a row that is written, and any of
  // those tasks would show the deadlock.
  'task.closed': ({ tasks }, { task_id }) => {
    const firstChild = (id: string | undefined): OpenTask | undefined => {
      if (id !== undefined)
        for (const child of tasks.where('parent', id)) if (child.task_id !== task_id) return child;
      return undefined;
    };
    let below = firstChild(tasks.get(task_id)?.parent_task_id);
    while (below && !isReady(below)) below = firstChild(below.task_id);
    if (below) tasks.update(below.task_id, {});
  },
};
