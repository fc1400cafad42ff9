import { type Entry, teamTerms } from '#domain';
import { type ArchiveIndex, type SearchIndex, type Store, type Table, UNCOMMITTED } from '#event-store';
import type { ClosedStatus } from '#protocol';
import { contextKeyOfTask } from '#protocol/a2a-ids';
import type { ClosedTask, TaskRecord } from './state';
import type { PolicyState } from '../state';

/**
 * Each task is one search document: at its delegation's position while it is open, and at its closing's once it
 * is closed. So a search comes back in the order of those times. The leader's overlay, where positions are negative,
 * has no use for documents.
 */

/** Leaders' clocks differ, so times do not quite rise. The latest yet, and the furthest any fell behind it. */
interface Clock {
  second: number;
  skew_seconds: number;
}

export interface TaskSearchState {
  taskSearch: SearchIndex;
  /** By each second that the clock reached: the order of the task that was opened or closed then. */
  taskTimes: ArchiveIndex<number>;
  taskClock: Table<Clock>;
}

export const createTaskSearchState = (store: Store): TaskSearchState => ({
  taskSearch: store.searchIndex(),
  taskTimes: store.index('w'),
  taskClock: store.table('taskClock'),
});

/** The one row of `taskClock`, and the one term of `taskTimes`. */
const ONLY = '';

export const searchTerm = {
  status: (status: ClosedStatus | 'open' | 'closed'): string => status,
  from: (agent: string): string => `from ${agent}`,
  to: (agent: string): string => `to ${agent}`,
  party: (agent: string): string => `party ${agent}`,
  context: (key: string): string => `in ${key}`,
  /** With none, the tasks that have no parent. */
  parent: (id?: string): string => (id === undefined ? 'roots' : `parent ${id}`),
};

const termsOf = ({
  task_id,
  from,
  to,
  parent_task_id,
  root_task_id,
  team,
  from_team,
}: TaskRecord): string[] => [
  ...teamTerms({ team, from_team }),
  searchTerm.from(from),
  searchTerm.to(to),
  searchTerm.party(from),
  searchTerm.party(to),
  searchTerm.parent(parent_task_id),
  searchTerm.context(contextKeyOfTask(task_id, root_task_id)),
];

const secondOf = (ms: number): number => Math.floor(ms / 1000);

function noteTime({ taskClock, taskTimes }: PolicyState, at: number, order: number): void {
  const second = secondOf(at);
  const clock = taskClock.get(ONLY) ?? { second: 0, skew_seconds: 0 };
  if (second > clock.second) {
    taskClock.set(ONLY, { second, skew_seconds: clock.skew_seconds });
    taskTimes.add(ONLY, second, order);
  } else if (clock.second - second > clock.skew_seconds) {
    taskClock.update(ONLY, { skew_seconds: clock.second - second });
  }
}

/** The orders between which lies all that happened in a period: from the first, and below the second. */
export async function ordersWithin(
  { taskClock, taskTimes }: PolicyState,
  sinceMs: number,
  untilMs: number,
): Promise<[from: number, before: number]> {
  const firstAfter = async (second: number): Promise<number> => {
    for await (const { value: order } of taskTimes.scan(ONLY, { after: second })) return order;
    return Number.MAX_SAFE_INTEGER;
  };
  const skew = taskClock.get(ONLY)?.skew_seconds ?? 0;
  return Promise.all([
    sinceMs === -Infinity ? 0 : firstAfter(secondOf(sinceMs) - 1),
    untilMs === Infinity ? Number.MAX_SAFE_INTEGER : firstAfter(secondOf(untilMs) + skew),
  ]);
}

const SEARCHED_FIELD: Record<string, string[] | undefined> = {
  task_delegation: ['task', 'description'],
  task_response: ['result'],
};

/** `entry` holds the text of a message of that kind. */
export function indexText({ taskSearch }: PolicyState, kind: string, entry: Entry): void {
  const path = SEARCHED_FIELD[kind];
  const json = path && entry.position !== UNCOMMITTED && entry.body?.text;
  if (json) taskSearch.addText({ position: entry.position, json, path });
}

export function indexOpened(state: PolicyState, task: TaskRecord): void {
  const { position: order, task_id: id } = task;
  if (order > 0) {
    const terms = [searchTerm.status('open'), ...termsOf(task)];
    state.taskSearch.add({ order, id, terms, positions: [order] });
  }
  noteTime(state, task.created_at, order);
}

/** `result` is the position of the entry that holds its result. */
export function indexClosed(state: PolicyState, task: ClosedTask, order: number, result?: number): void {
  const { position, task_id: id } = task;
  if (order > 0) {
    const terms = [searchTerm.status('closed'), searchTerm.status(task.status), ...termsOf(task)];
    const positions = result === undefined ? [position] : [position, result];
    state.taskSearch.add({ order, id, terms, positions, replaces: position });
  }
  noteTime(state, task.closed_at, order);
}
