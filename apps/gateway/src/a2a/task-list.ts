import { type ListTasksRequest, TaskState } from '@a2a-js/sdk';
import { LIMITS, type TaskSummary, time } from '#protocol';
import { malformed } from './errors';
import { isInContext } from './ids';
import { stateOf } from './task-view';
import type { A2aRequestContext } from './request-context';

/**
 * A2A wants a total and the order of last change, but the bus lists by age. So this many of the newest tasks
 * are read and sorted.
 */
const MAX_LISTED = 5000;
const PAGE_SIZE = { usual: 50, most: 100 };

export interface Listing {
  ids: string[];
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}

const cursorOf = ({ updated_at, ref }: TaskSummary): string => `${updated_at} ${ref}`;

function cursorIn(pageToken: string): string {
  const cursor = Buffer.from(pageToken, 'base64url').toString();
  if (!/^\d{4}-\S+Z \S+$/.test(cursor)) throw malformed("pageToken must be a page's nextPageToken.");
  return cursor;
}

async function newestTasks({ call, caller, agent }: A2aRequestContext): Promise<TaskSummary[]> {
  const all: TaskSummary[] = [];
  let after: string | undefined;
  for (let pages = 0; pages < MAX_LISTED / LIMITS.page; pages++) {
    const { tasks, next } = await call('listTasks', {
      from: caller.id,
      to: agent,
      limit: LIMITS.page,
      after,
    });
    all.push(...tasks);
    if (next === null) break;
    after = next;
  }
  return all;
}

/** One page of what the caller has delegated to the agent, the last changed first. */
export async function findTasks(
  requestContext: A2aRequestContext,
  request: ListTasksRequest,
): Promise<Listing> {
  const { contextId, status, pageSize = PAGE_SIZE.usual, pageToken, statusTimestampAfter: since } = request;
  if (!Number.isInteger(pageSize) || pageSize < 1 || pageSize > PAGE_SIZE.most)
    throw malformed(`pageSize must be 1 to ${PAGE_SIZE.most}.`);
  if (status === TaskState.UNRECOGNIZED)
    throw malformed('status must be a state such as TASK_STATE_WORKING.');
  if (since && !time.safeParse(since).success)
    throw malformed('statusTimestampAfter must be an RFC 3339 time.');
  const before = pageToken && cursorIn(pageToken);

  const found = (await newestTasks(requestContext))
    .filter((task) => !contextId || isInContext(task, contextId))
    .filter((task) => !status || stateOf(task) === status)
    .filter((task) => !since || Date.parse(task.updated_at) >= Date.parse(since))
    .sort((a, b) => (cursorOf(a) < cursorOf(b) ? 1 : -1));
  const rest = found.filter((task) => !before || cursorOf(task) < before);
  const last = rest.length > pageSize ? rest[pageSize - 1] : undefined;
  return {
    ids: rest.slice(0, pageSize).map(({ id }) => id),
    nextPageToken: last ? Buffer.from(cursorOf(last)).toString('base64url') : '',
    pageSize,
    totalSize: found.length,
  };
}
