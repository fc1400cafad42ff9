import type { Message } from '#protocol';

/**
 * Takes the bulk out of a checked message. Policy decides on what is left, and stores the exact text, which
 * travels beside it.
 */
export function cutToOutline(message: Message): void {
  if (message.type === 'task_delegation') {
    message.task.description = '';
    message.task.success_criteria &&= undefined;
    message.context &&= undefined;
  } else if (message.type === 'task_response') message.result &&= undefined;
  else if (message.type === 'context_broadcast') message.context = null;
  else if (message.type === 'message') message.body = null;
}
