import type { MessageCopy, Evolutions } from '#domain';
import { RecordPending } from '#event-store';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';

/**
 * Follows the router's leases, to know which tasks an agent has been handed before it acks them. Anyone can
 * queue a task for an agent, so one that is only queued must bind it to nothing.
 */

/** The open task whose current turn a copy of a message is. */
export function delegatedBy({ tasks }: PolicyState, { task_id, ref }: MessageCopy): OpenTask | undefined {
  const task = task_id === undefined ? undefined : tasks.get(task_id);
  return task?.turn_ref === ref ? task : undefined;
}

/**
 * For a rule that must know which tasks an agent has been handed. If its tasks are pushed ahead, it may have one
 * that seems queued. The router records within milliseconds either the delivery or that pushing has stopped.
 */
export function assertHandoverRecorded(
  { tasks, pushAhead, unheardCancels }: PolicyState,
  agent: string,
): void {
  if (pushAhead.get(agent)?.scope !== 'tasks') return;
  if (tasks.count('ready', agent) > 0 || unheardCancels.count('queuedFor', agent) > 0)
    throw new RecordPending(`The router has yet to record which tasks ${agent} has been handed.`);
}

function endLease(state: PolicyState, copy: MessageCopy): void {
  const task = delegatedBy(state, copy);
  if (task?.leased) state.tasks.update(task.task_id, { leased: undefined });
}

export const handoverEvolutions: Evolutions<PolicyState> = {
  'message.delivered': (state, event) => {
    const task = delegatedBy(state, event);
    if (!task) return;
    state.tasks.update(task.task_id, { leased: true, to_instance: event.instance });
    if (task.stalled !== 'humans') return;
    for (const { id, cause } of state.escalations.where('task', task.task_id))
      if (cause?.kind === 'unclaimed') state.mootQuestions.set(id, { id, reason: `${task.to} has taken it` });
  },
  'message.released': (state, event) => {
    // An agent that is slow to ack has given nothing back, and may well be at work.
    if (event.cause !== 'timeout') endLease(state, event);
  },
  'message.acked': endLease,
  'message.dead_lettered': (state, event) => {
    const task = delegatedBy(state, event);
    if (task) state.tasks.update(task.task_id, { leased: undefined, dead: true });
  },
  'message.replayed': (state, event, { at }) => {
    const task = delegatedBy(state, event);
    if (task) state.tasks.update(task.task_id, { dead: undefined, active_at: at });
  },
  // The current turn is withdrawn only when its tree is paused.
  'message.withdrawn': (state, event) => {
    const task = delegatedBy(state, event);
    if (task) state.tasks.update(task.task_id, { leased: undefined, held: 'again' });
  },
  'message.issued': ({ tasks }, { kind, task_id, ref }, { at }) => {
    if (kind === 'task_delegation' && tasks.get(task_id as string)?.held)
      tasks.update(task_id as string, { held: undefined, retry_at: undefined, turn_ref: ref, active_at: at });
  },
  'message.expired': endLease,
};
