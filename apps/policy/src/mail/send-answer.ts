import type { DecisionOf, MessageOutline } from '#domain';
import { nearMisses } from '#protocol/near-misses';
import type { PolicyState } from '../state';
import { findTask } from '../tasks/task-chain';

type Accepted = DecisionOf<PolicyState, 'send'>;

function parentIn(
  state: PolicyState,
  message: MessageOutline,
  { events, reply }: Accepted,
): string | undefined {
  if (message.type !== 'task_delegation') return undefined;
  const task = reply.duplicate
    ? findTask(state, message.task.id)
    : events.find((event) => event.type === 'task.opened');
  return task?.parent_task_id;
}

/** Tells the sender how the bus read its message. A retry is told too, since its first answer was probably lost. */
export function explainToSender(state: PolicyState, message: MessageOutline, accepted: Accepted): Accepted {
  const { reply } = accepted;
  const typos = nearMisses(message);
  if (typos.length > 0) reply.warnings = [...typos, ...(reply.warnings ?? [])];
  reply.parent_task_id = parentIn(state, message, accepted);
  return accepted;
}
