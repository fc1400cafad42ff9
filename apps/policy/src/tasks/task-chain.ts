import { quote, RemitError } from '#protocol';
import type { ClosedTask, OpenTask } from './state';
import type { PolicyState } from '../state';

export type AnyTask = OpenTask | ClosedTask;

export const isClosed = (task: AnyTask): task is ClosedTask => 'closed_at' in task;

/** A task that its scope reviewer has not let through has been given to no one. */
export const assigneeOf = (task: AnyTask): string | undefined => (task.reviewer ? undefined : task.to);

/** For decisions. A query uses `loadTasks`. */
export const findTask = (state: PolicyState, id: string): AnyTask | undefined =>
  state.tasks.get(id) ?? state.closedTasks.get(id);

export async function loadTasks(state: PolicyState, ids: string[]): Promise<(AnyTask | undefined)[]> {
  const open = ids.map((id) => state.tasks.get(id));
  if (!open.includes(undefined)) return open;
  const closed = await state.closedTasks.loadAll(ids);
  return open.map((task, i) => task ?? closed[i]);
}

/** Above an open task all are open. */
export const parentOf = (state: PolicyState, { parent_task_id }: OpenTask): OpenTask | undefined =>
  parent_task_id === undefined ? undefined : state.tasks.get(parent_task_id);

/** A task and those above it, nearest first. */
export function chainOf(state: PolicyState, task: OpenTask | undefined): OpenTask[] {
  const chain: OpenTask[] = [];
  for (let at = task; at; at = parentOf(state, at)) chain.push(at);
  return chain;
}

/** The open tasks below one, each before its parent. */
export function openBelow(state: PolicyState, task: OpenTask): OpenTask[] {
  if (task.open_children === 0) return [];
  return [...state.tasks.where('parent', task.task_id)].flatMap((child) => [
    ...openBelow(state, child),
    child,
  ]);
}

export function closedError({ task_id, status, reason }: ClosedTask): RemitError {
  const how = reason ? `${status}: ${reason}` : status;
  return new RemitError(
    'TASK_CLOSED',
    `The task ${quote(task_id)} is ${how}. A closed task stays closed; stop work on it.`,
  );
}

/** The refusal says how it closed, so check the caller's permission first. */
export function requireOpen(task: AnyTask): OpenTask {
  if (isClosed(task)) throw closedError(task);
  return task;
}
