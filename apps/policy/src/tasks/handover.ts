import type { Copy, Entry, EventOf, Evolutions } from '#domain';
import type { OpenTask, PolicyState } from '../state';

/**
 * Follows the router's leases, to know which tasks an agent has been handed before it acks them. Anyone can
 * queue a task for an agent, so one that is only queued must bind it to nothing.
 */

/** The router's queue from one sender to one agent. */
export const laneOf = (agent: string, from: string): string => `${agent} ${from}`;

const copyKey = ({ agent, ref }: Copy): string => `${agent} ${ref}`;

/** The open task whose current turn a copy of a message is. */
export function delegatedBy({ tasks }: PolicyState, { task_id, ref }: Copy): OpenTask | undefined {
  const task = task_id === undefined ? undefined : tasks.get(task_id);
  return task?.turn_ref === ref ? task : undefined;
}

const leasedIn = ({ tasks }: PolicyState, { agent, from }: Copy): Iterable<OpenTask> =>
  tasks.where('leasedIn', laneOf(agent, from));

function noteDelivery(state: PolicyState, copy: Copy, { position }: Entry): void {
  const task = delegatedBy(state, copy);
  if (task && !task.started) return state.tasks.update(task.task_id, { leased_at: position });
  const [ahead] = leasedIn(state, copy);
  if (ahead) state.leasedBehindTask.set(copyKey(copy), { agent: copy.agent, leased_at: position });
}

/** A message goes back with all that its sender sent after it. */
function noteRelease(state: PolicyState, event: EventOf<'message.released'>): void {
  // An agent that is slow to ack has given nothing back, and may well be at work.
  if (event.cause === 'timeout') return;
  const from =
    delegatedBy(state, event)?.leased_at ?? state.leasedBehindTask.get(copyKey(event))?.leased_at ?? 0;
  for (const { task_id, leased_at = 0 } of [...leasedIn(state, event)])
    if (leased_at >= from) state.tasks.update(task_id, { leased_at: undefined });
}

function forgetLease(state: PolicyState, copy: Copy): void {
  const { tasks, leasedBehindTask } = state;
  const task = delegatedBy(state, copy);
  if (task?.leased_at !== undefined) tasks.update(task.task_id, { leased_at: undefined });
  if (leasedBehindTask.size > 0) leasedBehindTask.delete(copyKey(copy));
}

export const handoverEvolutions: Evolutions<PolicyState> = {
  'message.delivered': noteDelivery,
  'message.released': noteRelease,
  'message.acked': forgetLease,
  'message.dead_lettered': forgetLease,
  'message.expired': forgetLease,
  'agent.revoked': ({ leasedBehindTask }, { agent }) => {
    for (const key of [...leasedBehindTask.keysWhere('agent', agent)]) leasedBehindTask.delete(key);
  },
};
