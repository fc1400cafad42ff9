import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConflictDecision } from '#protocol';
import type { Agent, TaskContext } from '#sdk';
import type { DependencyCommit } from '../git/dependencies';
import { untilAborted } from './abort';

const FIRST_POLL_MS = 100;
const MAX_POLL_MS = 5000;
const MAX_FILES = 1000;

export interface MergeConflict {
  /** Those that are merged already. With none, the other side is the repository's own history. */
  merged: DependencyCommit[];
  incoming: DependencyCommit;
  files: string[];
}

const describe = (dependencies: DependencyCommit[]): string =>
  dependencies.map(({ task_id, commit }) => `task ${task_id} (commit ${commit})`).join(', ') ||
  'the base branch';

/** Asks the task's delegator which side of a merge conflict stands, and waits for the ruling. */
export async function arbitrate(
  bus: Agent,
  context: TaskContext,
  { merged, incoming, files }: MergeConflict,
  signal: AbortSignal,
): Promise<ConflictDecision> {
  const { from, task } = context.delegation;
  const conflict = {
    change_a: { description: describe(merged) },
    change_b: { description: describe([incoming]) },
    files_in_conflict: files.slice(0, MAX_FILES),
    agent_analysis: `Task ${task.id} starts from both. With "both", its agent resolves the conflict.`,
    task_id: task.id,
  };
  // The same id after a restart, so that the same ruling is awaited.
  const id = `merge-${hash('sha256', JSON.stringify(conflict))}`;
  const { ref } = await bus.send({ type: 'conflict_arbitration', id, to: from, conflict });
  await context.progress(`Waiting for a ruling on the merge conflict ${ref}.`);
  for (let pauseMs = FIRST_POLL_MS; ; pauseMs *= 1.5) {
    const { status, decision } = await untilAborted(bus.call('getConflict', { id: ref }), signal);
    if (decision) return decision;
    if (status !== 'open') throw new Error(`The merge conflict ${ref} was closed with no ruling.`);
    await sleep(Math.min(pauseMs, MAX_POLL_MS), undefined, { signal });
  }
}
