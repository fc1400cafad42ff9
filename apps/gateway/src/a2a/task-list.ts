import { type ListTasksRequest, TaskState } from '@a2a-js/sdk';
import { label, LIMITS, type Params, type TaskStatus, type TaskSummary, time } from '#protocol';
import { malformed } from './errors';
import { stateOf } from './task-view';
import type { A2aRequestContext } from './request-context';

const CLOSED_STATUSES: Partial<Record<TaskState, TaskStatus | 'closed'>> = {
  [TaskState.TASK_STATE_UNSPECIFIED]: 'closed',
  [TaskState.TASK_STATE_COMPLETED]: 'completed',
  [TaskState.TASK_STATE_FAILED]: 'failed',
  [TaskState.TASK_STATE_REJECTED]: 'rejected',
  [TaskState.TASK_STATE_CANCELED]: 'cancelled',
};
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
  if (!time.safeParse(/^(\S+) \S+$/.exec(cursor)?.[1]).success)
    throw malformed("pageToken must be a page's nextPageToken.");
  return cursor;
}

type Filter = Params<'listTasks'>;

/** The caller's tasks for the agent, page by page until there are no more or `isEnough`. */
export async function listOwnTasks(
  { call, caller, agent }: A2aRequestContext,
  filter: Filter,
  isEnough?: (tasks: TaskSummary[]) => boolean,
): Promise<TaskSummary[]> {
  const all: TaskSummary[] = [];
  for (let after: string | null | undefined; after !== null && !isEnough?.(all);) {
    const page = await call('listTasks', {
      from: caller.id,
      to: agent,
      limit: LIMITS.page,
      ...filter,
      after,
    });
    all.push(...page.tasks);
    after = page.next;
  }
  return all;
}

/**
 * At least `count` closed tasks past a cursor, if there are that many. The bus lists them by when they closed,
 * but orders those of one millisecond in its own way, so each millisecond is read whole.
 */
function closedTasks(
  requestContext: A2aRequestContext,
  filter: Filter,
  before: string,
  count: number,
): Promise<TaskSummary[]> {
  const until = before.split(' ')[0] || undefined;
  return listOwnTasks(requestContext, { ...filter, until, limit: 2 * count + 1 }, (tasks) => {
    const last = tasks.filter((task) => !before || cursorOf(task) < before)[count - 1];
    return last !== undefined && last.updated_at !== tasks.at(-1)?.updated_at;
  });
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
  if (contextId && !label.safeParse(contextId).success)
    throw malformed('contextId must be 1 to 200 printable characters.');
  const before = pageToken && cursorIn(pageToken);

  const { call, caller, agent } = requestContext;
  const context_id = contextId || undefined;
  const closed = { context_id, status: CLOSED_STATUSES[status], since: since || undefined };
  // Open tasks are read first, so one that closes meanwhile is seen twice and not missed.
  const open =
    status && closed.status ? [] : await listOwnTasks(requestContext, { context_id, status: 'open' });
  const [ended, counted] = closed.status
    ? await Promise.all([
        closedTasks(requestContext, closed, before, pageSize + 1),
        call('listTasks', { ...closed, from: caller.id, to: agent, count: true, limit: 1 }),
      ])
    : [[]];
  const endedIds = new Set(ended.map(({ id }) => id));
  const running = open
    .filter((task) => !endedIds.has(task.id) && (!status || stateOf(task) === status))
    .filter((task) => !since || Date.parse(task.updated_at) >= Date.parse(since));
  const rest = [...running, ...ended]
    .filter((task) => !before || cursorOf(task) < before)
    .sort((a, b) => (cursorOf(a) < cursorOf(b) ? 1 : -1));
  const last = rest.length > pageSize ? rest[pageSize - 1] : undefined;
  return {
    ids: rest.slice(0, pageSize).map(({ id }) => id),
    nextPageToken: last ? Buffer.from(cursorOf(last)).toString('base64url') : '',
    pageSize,
    totalSize: running.length + (counted?.total ?? 0),
  };
}
