import { isDeepStrictEqual } from 'node:util';
import { type Message, Part, Role } from '@a2a-js/sdk';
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
} from '#protocol';
import { isRefusal, malformed, SignatureNeeded, undefinedIfNotFound } from './errors';
import { messageIdOf, taskIdOf } from '#protocol/a2a-ids';
import type { TaskMessage } from './task-view';
import type { A2aRequestContext } from './request-context';

/** What an A2A caller says, as the bus's messages. */

const MAX_PARTS = 100;
const NO_TEXT = 'See context.a2a.parts: the request came with no text.';

/** The adapter for 0.3 passes a part's fields on unchecked. */
const isWellFormed = (content: Part['content']): boolean =>
  content?.$case === 'text' || content?.$case === 'url'
    ? typeof content.value === 'string'
    : content?.value !== undefined;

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
  const empty = parts.findIndex(({ content }) => !isWellFormed(content));
  if (empty >= 0) throw malformed(`message.parts.${empty} needs one of text, data, url and raw.`);
}

/** The id of the task that this message starts, if it starts one. */
export const taskIdFor = (
  { caller, agent }: A2aRequestContext,
  { messageId, contextId }: Message,
): string => {
  const id = messageIdOf(caller.id, agent, messageId);
  return taskIdOf(id, contextId || id);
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
export async function readMessage(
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
    metadata: metadata ?? undefined,
    referenceTaskIds: referenceTaskIds.length > 0 ? referenceTaskIds : undefined,
  };
  return { text, said };
}

export function textOf(value: unknown): string {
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

const TERMS = new Map(
  [
    'success_criteria',
    'not_before',
    'depends_on',
    'retry_of',
    'escalation_path',
    'parent_task_id',
    'scope_reviewer',
    'plan_task_id',
  ].map((name) => [name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()), name]),
);

/** A term may be named in A2A's camelCase, or as the bus names it. */
const termsIn = (terms: object): Partial<MessageOf<'task_delegation'>['task']> =>
  Object.fromEntries(Object.entries(terms).map(([name, value]) => [TERMS.get(name) ?? name, value]));

/** False if the message is a repeat, and its task was there already. */
export async function delegate(requestContext: A2aRequestContext, message: Message): Promise<boolean> {
  const { text, said } = await readMessage(requestContext, message);
  const terms = message.metadata?.remit as object | undefined;
  if (!isJsonObject(terms ?? {}))
    throw malformed("message.metadata.remit must be an object of a task's terms, such as successCriteria.");
  const task = {
    ...termsIn(terms ?? {}),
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
    const earlier = await requestContext.call('getTask', { id: task.id }).catch(undefinedIfNotFound);
    const same =
      earlier?.from === requestContext.caller.id &&
      earlier.description === task.description &&
      textOf(earlier.context) === textOf(context);
    const conflict = `You have sent another message with the messageId ${quote(message.messageId)}. Give this one a new one.`;
    if (!same) throw new RemitError('ID_REUSED', conflict);
    return false;
  }
}
