import type { Message } from '@a2a-js/sdk';
import { UnsupportedOperationError } from '@a2a-js/sdk/errors';
import { digestOfKey } from '#event-store';
import { quote, type TaskSummary } from '#protocol';
import { messageIdOf } from '#protocol/a2a-ids';
import { malformed, onRefusal, undefinedIfNotFound } from './errors';
import { readMessage, send, taskIdFor, textOf } from './messages';
import type { A2aRequestContext } from './request-context';
import { listOwnTasks } from './task-list';
import { findTask } from './task-reader';
import { contextIdOf, needsInput } from './task-view';

/** A2A messages that continue a task. */

/** How far back in a context a repeated answer is looked for. */
const RECENT_TASKS = 3;
const MAX_IDS_SHOWN = 10;

const busIdOf = ({ caller, agent }: A2aRequestContext, { messageId }: Message): string =>
  messageIdOf(caller.id, agent, messageId);

/** Whether this very message has answered the task before. */
async function hasAnswered(
  requestContext: A2aRequestContext,
  message: Message,
  { contract_id }: TaskSummary,
): Promise<boolean> {
  const key = digestOfKey(busIdOf(requestContext, message));
  const contract = await requestContext.call('getContract', { contract_id }).catch(undefinedIfNotFound);
  return contract?.history.some(({ outcome }) => outcome?.key === key) ?? false;
}

/** The task that a message with a context and no task id answers. Undefined if it starts one of its own. */
export async function taskAnsweredBy(
  requestContext: A2aRequestContext,
  message: Message,
): Promise<string | undefined> {
  const { call, caller, agent } = requestContext;
  const context_id = message.contextId;
  const [open, { tasks: recent }] = await Promise.all([
    listOwnTasks(requestContext, { context_id, status: 'waiting' }),
    call('listTasks', { from: caller.id, to: agent, context_id, limit: RECENT_TASKS }),
  ]);
  for (const task of recent) if (await hasAnswered(requestContext, message, task)) return task.id;
  const waiting = open.filter(needsInput);
  if (waiting.length === 0) return undefined;
  // The repeat of a message that started a task is no answer to that task's question.
  const started = await call('getTask', { id: taskIdFor(requestContext, message) }).catch(
    undefinedIfNotFound,
  );
  if (started) return undefined;
  if (waiting.length === 1) return waiting[0]?.id;
  const ids = waiting.slice(0, MAX_IDS_SHOWN).map(({ id }) => id);
  throw malformed(
    `${waiting.length} tasks in this context wait for an answer. Set message.taskId to one of them: ${ids.join(', ')}.`,
  );
}

/** Answers the question that a task waits on, or else gives its assignee an instruction. */
export async function continueTask(
  requestContext: A2aRequestContext,
  message: Message,
  task_id: string,
): Promise<void> {
  const task = await findTask(requestContext, task_id);
  const contextId = contextIdOf(task);
  if (message.contextId && message.contextId !== contextId)
    throw malformed(
      `The task ${quote(task_id)} is in the context ${quote(contextId)}, not ${quote(message.contextId)}.`,
    );
  if (await hasAnswered(requestContext, message, task)) return;
  if (task.closed_at)
    throw new UnsupportedOperationError(
      `The task ${quote(task_id)} is ${task.status}. Leave out taskId to start another.`,
    );
  const id = busIdOf(requestContext, message);
  const { text, said } = await readMessage(requestContext, { ...message, contextId });
  if (needsInput(task)) {
    const others = said.parts?.filter((part) => !Object.hasOwn(part as object, 'text')) ?? [];
    const answer = [text, ...others.map(textOf)].filter(Boolean).join('\n\n');
    await requestContext.call(
      'answerContract',
      { contract_id: task.contract_id, answer },
      { idempotencyKey: id },
    );
    return;
  }
  const body = { task_id, text, a2a: said };
  await send(requestContext, {
    type: 'message',
    id,
    to: task.to,
    task_id,
    in_reply_to: task.ref,
    body,
  }).catch(onRefusal('CONTRACT_CLOSED', (why) => new UnsupportedOperationError(why)));
}
