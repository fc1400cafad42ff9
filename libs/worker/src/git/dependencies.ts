import type { DependencyResult } from '#protocol';
import type { Agent } from '#sdk';
import { type HandedInCommit, handedInCommit, type Repository } from './repository';

export interface DependencyCommit extends HandedInCommit {
  task_id: string;
}

/** Read from the bus, since a delegation leaves out large results and a verifier gets none. */
export async function readDependencies(
  bus: Agent,
  { id, depends_on }: { id: string; depends_on?: string[] },
): Promise<DependencyResult[]> {
  const results: DependencyResult[] = [];
  if (!depends_on?.length) return results;
  let after: string | undefined;
  do {
    const { dependencies, next } = await bus.call('listDependencies', { id, after });
    for (const { task_id, result } of dependencies)
      results.push(await bus.artifacts.unpack({ task_id, result }));
    after = next ?? undefined;
  } while (after !== undefined);
  return results;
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
