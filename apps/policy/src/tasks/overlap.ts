import { type Identity, isOnEitherSide, type TaskOpened } from '#domain';
import { quote } from '#protocol';
import { seesTask } from '../permissions';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { comparablePath } from './paths';
import { isCovered } from './terms';

/** How many of the other tasks' paths one delegation is compared with. */
const MAX_PATHS_COMPARED = 2000;
const MAX_WARNINGS = 3;

/** Warns of open tasks in the same repository that may change the same files. Those that run before it do not count. */
export function overlapWarnings(
  state: PolicyState,
  sender: Identity,
  { repository, scope, dependencies }: TaskOpened,
  chain: OpenTask[],
): string[] {
  if (repository === undefined || !scope?.paths) return [];
  const own = new Set(scope.paths.map(comparablePath));
  const before = new Set(chain.map(({ task_id }) => task_id));
  const unvisited = (dependencies ?? []).map(({ on }) => on);
  for (const id of unvisited) {
    if (before.has(id) || before.size > MAX_PATHS_COMPARED) continue;
    before.add(id);
    for (const { on } of state.dependencies.where('task', id)) unvisited.push(on);
  }

  const warnings: string[] = [];
  let compared = 0;
  for (const other of state.tasks.where('repository', repository)) {
    if (before.has(other.task_id) || !isOnEitherSide(sender, other)) continue;
    const theirs = new Set(other.scope?.paths?.map(comparablePath));
    const shared =
      [...theirs].find((path) => isCovered(path, own)) ?? [...own].find((path) => isCovered(path, theirs));
    if (shared !== undefined) {
      const which = seesTask(state, sender, other)
        ? `the open task ${quote(other.task_id)} at ${quote(shared)}`
        : "another agent's open task";
      warnings.push(`task.scope.paths overlaps ${which} in ${quote(repository)}.`);
    }
    compared += theirs.size + own.size;
    if (warnings.length === MAX_WARNINGS || compared > MAX_PATHS_COMPARED) break;
  }
  return [...new Set(warnings)];
}
