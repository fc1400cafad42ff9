import type { DependencyResult } from '#protocol';
import { type HandedInCommit, handedInCommit, type Repository } from './repository';

export interface DependencyCommit extends HandedInCommit {
  task_id: string;
}

/** The commits that these results name, in their order, once the repository has them. */
export async function obtainCommits(
  dependencies: DependencyResult[],
  repository: Repository,
): Promise<DependencyCommit[]> {
  const commits: DependencyCommit[] = [];
  for (const { task_id, result } of dependencies) {
    const handedIn = handedInCommit(result);
    if (!handedIn) continue;
    await repository.obtain(handedIn);
    commits.push({ task_id, ...handedIn });
  }
  return commits;
}
