import type { DecisionOf, MessageOutline } from '#domain';
import { CAPABILITY_PREFIX } from '#protocol';
import { nearMisses } from '#protocol/near-misses';
import type { PolicyState } from '../state';
import { findTask } from '../tasks/task-chain';

type Accepted = DecisionOf<PolicyState, 'send'>;

/** Tells the sender how the bus read its message. A retry is told too, since its first answer was probably lost. */
export function explainToSender(state: PolicyState, message: MessageOutline, accepted: Accepted): Accepted {
  const { events, reply } = accepted;
  const typos = nearMisses(message);
  if (typos.length > 0) reply.warnings = [...typos, ...(reply.warnings ?? [])];
  if (message.type !== 'task_delegation') return accepted;
  const task = reply.duplicate
    ? findTask(state, message.task.id)
    : events.find((event) => event.type === 'task.opened');
  reply.parent_task_id = task?.parent_task_id;
  if (message.to.startsWith(CAPABILITY_PREFIX)) reply.to = task?.to;
  return accepted;
}
