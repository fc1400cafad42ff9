import type { Message, MessageOf } from '#protocol';

/** Drops the index signature of a loose object too, which would let any field be read as `unknown`. */
type Without<Fields, Name extends keyof Fields> = {
  [Key in keyof Fields as string extends Key ? never : Exclude<Key, Name>]: Fields[Key];
};

type Delegation = MessageOf<'task_delegation'>;

/**
 * A message without its bulky content, which is what the rules decide on. A rule that needs the content parses
 * the exact text, which travels beside the outline.
 */
export type MessageOutline =
  | (Without<Delegation, 'task' | 'context'> & {
      task: Without<Delegation['task'], 'description' | 'success_criteria'>;
    })
  | Without<MessageOf<'task_response'>, 'result'>
  | Without<MessageOf<'context_broadcast'>, 'context'>
  | Without<MessageOf<'message'>, 'body'>
  | Exclude<Message, { type: 'task_delegation' | 'task_response' | 'context_broadcast' | 'message' }>;

export type OutlineOf<Type extends Message['type']> = Extract<MessageOutline, { type: Type }>;

/** Blanks the content in place, so that it is not sent to policy twice. */
export function cutToOutline(message: Message): MessageOutline {
  if (message.type === 'task_delegation') {
    message.task.description = '';
    message.task.success_criteria &&= undefined;
    message.context &&= undefined;
  } else if (message.type === 'task_response') message.result &&= undefined;
  else if (message.type === 'context_broadcast') message.context = null;
  else if (message.type === 'message') message.body = null;
  return message;
}
