import { isDeepStrictEqual } from 'node:util';
import { Role, type StreamResponse, type Task, TaskState } from '@a2a-js/sdk';
import { TaskNotFoundError } from '@a2a-js/sdk/errors';
import { pause } from '#util';
import { label, LIMITS, type PastMessage, quote, type TaskView, unavailable } from '#protocol';
import { isRefusal, malformed, onRefusal, undefinedIfNotFound } from './errors';
import { type TaskDetails, needsInput } from './task-view';
import type { A2aRequestContext } from './request-context';

/** Reading a task, once or as it changes. */

/** Of a task's messages, so that a read stays bounded. */
const MAX_MAIL_PAGES = 10;
/** Long enough for a service to be taken over or restarted. */
const OUTAGE_MS = 60_000;
const RETRY_MS = 500;

export async function findTask({ call, agent }: A2aRequestContext, id: string): Promise<TaskView> {
  if (!id) throw malformed('id is required.');
  const missing = (): Error => new TaskNotFoundError(`${agent} has no task ${quote(id)} that you may see.`);
  if (!label.safeParse(id).success) throw missing();
  const task = await call('getTask', { id }).catch(onRefusal('NOT_FOUND', missing));
  if (task.to !== agent) throw missing();
  return task;
}

async function mailOf({ call }: A2aRequestContext, id: string): Promise<PastMessage[]> {
  const mail: PastMessage[] = [];
  let after: string | undefined;
  for (let pages = 0; pages < MAX_MAIL_PAGES; pages++) {
    const { messages, next } = await call('listTaskMessages', { id, after, limit: LIMITS.page });
    mail.push(...messages);
    if (next === null) break;
    after = next;
  }
  return mail;
}

export async function readTaskDetails(requestContext: A2aRequestContext, id: string): Promise<TaskDetails> {
  const task = await findTask(requestContext, id);
  if (task.status === 'pending' && task.turn === 1) return { task, mail: [] };
  const [mail, contract] = await Promise.all([
    mailOf(requestContext, id),
    // A task that ends with nothing written leaves no contract.
    requestContext.call('getContract', { contract_id: task.contract_id }).catch(undefinedIfNotFound),
  ]);
  return { task, mail, contract };
}

/** Whether it has ended, or goes no further without the caller. */
export const isSettled = (task: TaskView): boolean => task.closed_at !== null || needsInput(task);

/** Reads through an outage, for as long as one may last. Undefined if the caller has gone. */
async function retryOnOutage(
  read: () => Promise<TaskDetails>,
  gone: AbortSignal,
): Promise<TaskDetails | undefined> {
  for (const since = Date.now(); !gone.aborted; await pause(RETRY_MS, gone)) {
    try {
      return await read();
    } catch (error) {
      const passes = isRefusal(error, 'UNAVAILABLE') || isRefusal(error, 'RATE_LIMITED');
      if (!passes || Date.now() - since > OUTAGE_MS) throw error;
    }
  }
  return undefined;
}

/** Sends the message that starts or continues a task, and resolves to whether it created the task. */
export type Beginning = () => Promise<boolean>;

/** A task now, and again after each change, until the caller has gone. */
export async function* follow(
  requestContext: A2aRequestContext,
  id: string,
  begin?: Beginning,
): AsyncGenerator<TaskDetails> {
  const { gone } = requestContext;
  const watch = requestContext.watch(id);
  // A stream that no one has begun to read never gets to its `finally`.
  gone.addEventListener('abort', watch.end);
  try {
    await begin?.();
    for (let details; (details = await retryOnOutage(() => readTaskDetails(requestContext, id), gone));) {
      yield details;
      watch.filter = details.task.status === 'in_progress' ? 'progress' : 'any';
      await watch.changed(gone);
    }
  } finally {
    watch.end();
  }
}

/**
 * The task once it has ended or needs input. A new task that ends with no progress messages takes a single
 * read.
 */
export async function waitUntilSettled(
  requestContext: A2aRequestContext,
  id: string,
  begin: Beginning,
): Promise<TaskDetails> {
  const { gone } = requestContext;
  const watch = requestContext.watch(id);
  watch.filter = 'rest';
  try {
    const isNew = await begin();
    const read = async (): Promise<TaskDetails> =>
      isNew && watch.closedQuietly
        ? { task: await findTask(requestContext, id), mail: [] }
        : readTaskDetails(requestContext, id);
    if (isNew) {
      requestContext.expect(id, watch);
      await watch.changed(gone);
    }
    for (let details; (details = await retryOnOutage(read, gone)); await watch.changed(gone)) {
      if (isSettled(details.task)) return details;
    }
    throw unavailable('The caller has gone.');
  } finally {
    watch.end();
  }
}

/** The events that take a subscriber from one view of a task to the next, its new status last. */
export function* changesBetween(before: Task, after: Task): Generator<StreamResponse> {
  const about = { taskId: after.id, contextId: after.contextId, metadata: after.metadata };
  const known = new Set(before.history.map(({ messageId }) => messageId));
  const { state, message, timestamp } = after.status ?? {};
  for (const each of after.history) {
    if (known.has(each.messageId) || each.role !== Role.ROLE_AGENT || each.messageId === message?.messageId)
      continue;
    const status = { state: TaskState.TASK_STATE_WORKING, message: each, timestamp };
    yield { payload: { $case: 'statusUpdate', value: { ...about, status } } };
  }
  const had = new Map(before.artifacts.map((artifact) => [artifact.artifactId, artifact]));
  for (const artifact of after.artifacts) {
    if (isDeepStrictEqual(had.get(artifact.artifactId), artifact)) continue;
    yield {
      payload: { $case: 'artifactUpdate', value: { ...about, artifact, append: false, lastChunk: true } },
    };
  }
  if (state !== before.status?.state || message?.messageId !== before.status?.message?.messageId)
    yield { payload: { $case: 'statusUpdate', value: { ...about, status: after.status } } };
}
