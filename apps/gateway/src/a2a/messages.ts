import { isDeepStrictEqual } from 'node:util';
import { type Message, Part, Role } from '@a2a-js/sdk';
import { UnsupportedOperationError } from '@a2a-js/sdk/errors';
import {
  merge,
  isJsonObject,
  label,
  type Message as BusMessage,
  type MessageOf,
  type Output,
  quote,
  RemitError,
  stringifyJson,
  type TaskView,
} from '#protocol';
import { isRefusal, malformed, SignatureNeeded } from './errors';
import { messageIdOf, taskIdOf } from './ids';
import { contextIdOf, needsInput, type TaskMessage } from './task-view';
import type { A2aRequestContext } from './request-context';

/** What an A2A caller says, as the bus's messages. */

const MAX_PARTS = 100;
const NO_TEXT = 'See context.a2a.parts: the request came with no text.';

export function checkMessage(message: Message | undefined): asserts message is Message {
  if (!message) throw malformed('message is required.');
  const { messageId, contextId, role, parts } = message;
  if (!label.safeParse(messageId).success)
    throw malformed('message.messageId must be 1 to 200 printable characters.');
  if (contextId && !label.safeParse(contextId).success)
    throw malformed('message.contextId must be 1 to 200 printable characters.');
  if (role !== Role.ROLE_USER) throw malformed('message.role must be ROLE_USER.');
  if (parts.length === 0 || parts.length > MAX_PARTS)
    throw malformed(`message.parts must have 1 to ${MAX_PARTS} parts.`);
  const empty = parts.findIndex(({ content }) => !content);
  if (empty >= 0) throw malformed(`message.parts.${empty} needs one of text, data, url and raw.`);
}

export const taskIdFor = (
  { caller, agent }: A2aRequestContext,
  { messageId, contextId, taskId }: Message,
): string => {
  const id = messageIdOf(caller.id, agent, messageId);
  return taskId || taskIdOf(id, contextId || id);
};

/** A file that came inline is stored as an artifact, and goes on as its URL. */
async function carry(requestContext: A2aRequestContext, part: Part): Promise<unknown> {
  if (part.content?.$case !== 'raw') return Part.toJSON(part);
  const { value } = part.content;
  const fields = {
    name: part.filename || undefined,
    media_type: part.mediaType || 'application/octet-stream',
  };
  const { url } = await requestContext.store({ fields, bytes: value.length, content: [value] });
  return Part.toJSON({ ...part, content: { $case: 'url', value: url } });
}

/** A message's text, and the rest of it. One plain text part is not carried twice. */
async function read(
  requestContext: A2aRequestContext,
  message: Message,
): Promise<{ text: string; said: TaskMessage }> {
  const { messageId, contextId, metadata, referenceTaskIds } = message;
  const text = message.parts
    .flatMap(({ content }) => (content?.$case === 'text' ? [content.value] : []))
    .join('\n\n');
  const parts: unknown[] = [];
  for (const part of message.parts) parts.push(await carry(requestContext, part));
  const said: TaskMessage = {
    messageId,
    contextId: contextId || messageIdOf(requestContext.caller.id, requestContext.agent, messageId),
    parts: text.trim() && isDeepStrictEqual(parts, [{ text }]) ? undefined : parts,
    metadata,
    referenceTaskIds: referenceTaskIds.length > 0 ? referenceTaskIds : undefined,
  };
  return { text, said };
}

function textOf(value: unknown): string {
  try {
    return stringifyJson(value);
  } catch {
    throw malformed('The message nests too deep. Flatten it.');
  }
}

export async function send(
  { caller, call, signature }: A2aRequestContext,
  message: BusMessage,
): Promise<Output<'send'>> {
  const sent = merge(message, { from: caller.id });
  const text = textOf(sent);
  if (caller.public_key && !signature) throw new SignatureNeeded(caller.id, text);
  return call('send', sent, { text, signature });
}

/** False if the message is a repeat, and its task was there already. */
export async function delegate(requestContext: A2aRequestContext, message: Message): Promise<boolean> {
  const { text, said } = await read(requestContext, message);
  const terms = message.metadata?.remit as Partial<MessageOf<'task_delegation'>['task']> | undefined;
  if (!isJsonObject(terms ?? {}))
    throw malformed("message.metadata.remit must be an object of a task's terms, such as success_criteria.");
  const task = {
    ...terms,
    id: taskIdFor(requestContext, message),
    description: text.trim() ? text : NO_TEXT,
  };
  const id = messageIdOf(requestContext.caller.id, requestContext.agent, message.messageId);
  const context = { a2a: said };
  try {
    return !(
      await send(requestContext, { type: 'task_delegation', id, to: requestContext.agent, task, context })
    ).duplicate;
  } catch (error) {
    if (!isRefusal(error, 'TASK_EXISTS') && !isRefusal(error, 'ID_REUSED')) throw error;
    // The bus remembers a message's id for a while, but a task for good.
    const earlier = await requestContext.call('getTask', { id: task.id }).catch((cause: unknown) => {
      if (!isRefusal(cause, 'NOT_FOUND')) throw cause;
    });
    const same =
      earlier?.from === requestContext.caller.id &&
      earlier.description === task.description &&
      textOf(earlier.context) === textOf(context);
    const way = `You have sent another message with the messageId ${quote(message.messageId)}. Give this one a new one.`;
    if (!same) throw new RemitError('ID_REUSED', way);
    return false;
  }
}

/** Answers the question that a task waits on, or else passes the message to its assignee. */
export async function followUp(
  requestContext: A2aRequestContext,
  message: Message,
  task: TaskView,
): Promise<void> {
  const contextId = contextIdOf(task);
  if (message.contextId && message.contextId !== contextId)
    throw malformed(
      `The task ${quote(task.id)} is in the context ${quote(contextId)}, not ${quote(message.contextId)}.`,
    );
  if (task.closed_at)
    throw new UnsupportedOperationError(
      `The task ${quote(task.id)} is ${task.status}. Leave out taskId to start another.`,
    );
  const id = messageIdOf(requestContext.caller.id, requestContext.agent, message.messageId);
  const { text, said } = await read(requestContext, { ...message, contextId });
  const others = said.parts?.filter((part) => !Object.hasOwn(part as object, 'text')) ?? [];
  const answer = [text, ...others.map(textOf)].filter(Boolean).join('\n\n');
  const { contract_id } = task;
  if (needsInput(task))
    return void (await requestContext.call(
      'answerContract',
      { contract_id, answer },
      { idempotencyKey: id },
    ));
  // It may be the retry of an answer that has already resumed the task.
  const { history } = await requestContext.call('getContract', { contract_id });
  if (history.at(-1)?.outcome?.answer === answer) return;
  const body = { task_id: task.id, text, a2a: said };
  await send(requestContext, { type: 'message', id, to: requestContext.agent, in_reply_to: task.ref, body });
}
