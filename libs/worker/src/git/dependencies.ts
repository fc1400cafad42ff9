import type { Artifacts } from '#sdk';
import { type HandedInCommit, handedInCommit, type Repository } from './repository';

export interface DependencyCommit extends HandedInCommit {
  task_id: string;
}

/** The commits that a task's dependencies handed in, in their order, once the repository has them. */
export async function obtainDependencies(
  { dependencies = [] }: { id: string; dependencies?: { task_id: string; result?: unknown }[] },
  repository: Repository,
  artifacts: Artifacts,
): Promise<DependencyCommit[]> {
  const commits: DependencyCommit[] = [];
  for (const dependency of dependencies) {
    const handedIn = handedInCommit((await artifacts.unpack(dependency)).result);
    if (!handedIn) continue;
    await repository.obtain(handedIn);
    commits.push({ task_id: dependency.task_id, ...handedIn });
  }
  return commits;
}
