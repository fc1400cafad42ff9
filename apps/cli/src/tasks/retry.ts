import { randomUUID } from 'node:crypto';
import type { TaskView } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import { quote, RemitError } from '#protocol/errors';
import { taskDependencies } from '#protocol/task-history';
import type { Session } from '../session';
import { type Delegation, start, type StartFlags } from './delegation';

const UNMEETABLE = ['failed', 'rejected', 'cancelled'];

/** Under the same parent while that is open. A new tree keeps the limits that the task had inherited. */
async function placeOf(
  call: CallOperation,
  old: TaskView,
  changes: string[],
): Promise<Partial<Delegation['task']>> {
  const { parent_task_id, scope, repository, priority, scope_reviewer } = old;
  if (parent_task_id === null || (await call('getTask', { id: parent_task_id })).closed_at === null)
    return { parent_task_id };
  changes.push(
    `Its parent ${quote(parent_task_id)} is closed, so it starts a new tree, outside any budget above.`,
  );
  return {
    parent_task_id: null,
    scope,
    priority,
    repository: repository ?? undefined,
    scope_reviewer: scope_reviewer ?? undefined,
  };
}

async function meetableDependencies(call: CallOperation, id: string, changes: string[]): Promise<string[]> {
  const kept: string[] = [];
  for await (const { task_id, status } of taskDependencies(call, id)) {
    if (UNMEETABLE.includes(status))
      changes.push(`Dropped the dependency on ${quote(task_id)}, which ended as ${status}.`);
    else kept.push(task_id);
  }
  return kept;
}

/** Starts a closed task again, as a new one with the terms of its delegation. */
export async function retry(
  session: Session,
  id: string,
  flags: StartFlags & { to?: string },
): Promise<void> {
  const call: CallOperation = (operation, params) => session.call(operation, params);
  const old = await call('getTask', { id });
  if (old.closed_at === null)
    throw new RemitError('TASK_EXISTS', `The task ${quote(id)} is still open. Cancel it first.`);
  const [original] = (await call('listTaskMessages', { id, limit: 1 })).messages;
  if (original?.type !== 'task_delegation' || original.erased)
    throw new RemitError('NOT_FOUND', `The text of ${quote(id)} has been erased. Delegate a new task.`);

  const changes: string[] = [];
  const isLate = original.task.deadline !== undefined && Date.parse(original.task.deadline) <= Date.now();
  if (isLate) changes.push(`Dropped the deadline ${original.task.deadline}, which has passed.`);
  const dependencies = [...(await meetableDependencies(call, id, changes)), ...(flags.after ?? [])];
  const task = {
    ...original.task,
    ...(await placeOf(call, old, changes)),
    id: flags.id ?? randomUUID(),
    retry_of: id,
    deadline: isLate ? undefined : original.task.deadline,
    depends_on: dependencies.length > 0 ? dependencies : undefined,
  };
  await start(session, { to: flags.to ?? original.to, task, context: original.context }, flags, changes);
}
