import { taskDependencies } from '#protocol/task-history';
import type { Dependency } from '../types';
import type { TaskRunHost } from './task-run';

/** The whole results of a task's dependencies. They are read from the bus unless `delivered` has them all. */
export async function readDependencies(
  bus: Pick<TaskRunHost, 'call' | 'artifacts'>,
  taskId: string,
  delivered?: (Dependency & { omitted?: true })[],
): Promise<Dependency[]> {
  const source =
    delivered && !delivered.some(({ omitted }) => omitted)
      ? delivered
      : taskDependencies((operation, params) => bus.call(operation, params), taskId);
  const results: Dependency[] = [];
  for await (const { task_id, result } of source)
    results.push(await bus.artifacts.unpack({ task_id, result }));
  return results;
}
