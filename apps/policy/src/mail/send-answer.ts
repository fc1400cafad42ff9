import type { DecisionOf } from '#domain';
import type { Message } from '#protocol';
import { nearMisses } from '#protocol/near-misses';
import type { PolicyState } from '../state';
import { findTask } from '../tasks/task-chain';

type Accepted = DecisionOf<PolicyState, 'send'>;

function parentIn(state: PolicyState, message: Message, { events, reply }: Accepted): string | undefined {
  if (message.type !== 'task_delegation') return undefined;
  const task = reply.duplicate
    ? findTask(state, message.task.id)
    : events.find((event) => event.type === 'task.opened');
  return task?.parent_task_id;
}

/** Tells the sender how the bus read its message. A retry is told too, since its first answer was probably lost. */
export function explainToSender(state: PolicyState, message: Message, accepted: Accepted): Accepted {
  const { reply } = accepted;
  const slips = nearMisses(message);
  if (slips.length > 0) reply.warnings = [...slips, ...(reply.warnings ?? [])];
  reply.parent_task_id = parentIn(state, message, accepted);
  return accepted;
}
