import { hash } from 'node:crypto';
import type { DependencyResult } from '#protocol';
import { shorten } from '#protocol/text';
import type { TaskContext } from '#sdk';
import { obtainCommits } from '../git/dependencies';
import type { Repository } from '../git/repository';
import { setUp } from '../git/setup';
import type { FileChange, Worktree } from '../git/worktree';
import type { Runtime } from '../runtime';
import { arbitrate } from './merge-conflicts';
import type { TaskRecord } from './task-record';

const SUBJECT_LENGTH = 72;
const MAX_LISTED_FILES = 1000;

export interface Snapshot {
  commit: string;
  /** Since the task's base. */
  changes: FileChange[];
}

/** What a result says of the work in the repository. */
export interface BranchResult {
  commit: string;
  branch: string;
  files: string[];
  files_left_out?: number;
  base: string;
  bundle?: string;
  diff?: string;
}

/** The hash keeps apart ids that differ only in what a branch name cannot hold, and one id used on two buses. */
export function branchFor(taskId: string, contractId: string): string {
  const name = taskId.replace(/[^\w-]+/g, '-').slice(0, 48);
  return `remit/${name}-${hash('sha256', contractId).slice(0, 8)}`;
}

/** One task's branch and worktree, from its first commit to the one that is handed in. */
export class TaskBranch {
  readonly name: string;
  private worktree?: Worktree;
  /** Set once the worktree is the agent's to change. */
  private start?: { root: string; base: string };

  constructor(
    private readonly runtime: Runtime,
    private readonly repository: Repository,
    private readonly context: TaskContext,
    private readonly record: TaskRecord,
    private readonly signal: AbortSignal,
  ) {
    this.name = branchFor(context.delegation.task.id, context.contract.id);
  }

  /** Checks out the work of an earlier run if there is any, and resolves to the folder. */
  async open(dependencies: DependencyResult[]): Promise<string> {
    const earlier = await this.earlierWork();
    const head = earlier ?? (await this.repository.baseCommit());
    const worktree = (this.worktree = await this.repository.addWorktree(head, this.name));
    if (!earlier) await this.begin(worktree, head, dependencies);
    const { root, base } = this.record.saved as { root: string; base: string };
    await setUp(this.runtime, worktree, earlier ?? base, this.signal);
    this.start = { root, base };
    return worktree.path;
  }

  async commit(): Promise<Snapshot> {
    const { worktree, start } = this.opened();
    const { id, description } = this.context.delegation.task;
    const firstLine = (description.trim().split('\n')[0] as string).replace(/\p{Cc}/gu, ' ').trim();
    const commit = await worktree.commit(
      `${shorten(firstLine, SUBJECT_LENGTH)}\n\nRemit-Task: ${id}`,
      start.base,
    );
    return { commit, changes: await worktree.changes(start.base, commit) };
  }

  /** Undoes what the checks did to the files. */
  restore({ commit }: Snapshot): Promise<void> {
    return this.opened().worktree.restore(commit);
  }

  async handIn({ commit, changes }: Snapshot): Promise<BranchResult> {
    const { root, base } = this.opened().start;
    // It has the dependencies' commits too, so that it is all that another clone needs.
    const [bundle, diff] = await Promise.all([
      commit === root ? undefined : this.repository.storeBundle(root, this.name),
      changes.length === 0 ? undefined : this.repository.storeDiff(base, commit),
    ]);
    await this.record.save({ commit, bundle });
    const files = changes.slice(0, MAX_LISTED_FILES).map(({ path }) => path);
    const files_left_out = changes.length - files.length || undefined;
    return { commit, branch: this.name, files, files_left_out, base, bundle, diff };
  }

  /** Commits the files of a run that ended early, so that a retry or a person can continue from them. */
  async saveUnfinished(): Promise<void> {
    if (this.start) await this.worktree?.commit('Save unfinished work', this.start.base);
  }

  async close(): Promise<void> {
    await this.worktree?.remove();
  }

  private opened(): { worktree: Worktree; start: { root: string; base: string } } {
    if (!this.worktree || !this.start) throw new Error('The worktree is not open.');
    return { worktree: this.worktree, start: this.start };
  }

  private async earlierWork(): Promise<string | undefined> {
    const { base, commit, bundle } = this.record.saved;
    if (base === undefined) return undefined;
    const { repository } = this;
    await repository.recoverWorktrees(this.runtime.onError, this.name);
    // A clone that lacks the bundle's starting point begins afresh.
    if (commit) await repository.obtain({ commit, bundle }).catch(this.runtime.onError);
    const handedIn = commit && (await repository.git.commitOf(commit));
    const local = await repository.git.commitOf(`refs/heads/${this.name}`);
    const latestKnown = handedIn || (await repository.git.commitOf(base));
    // The branch here is out of date if another machine has worked on the task since.
    return local && latestKnown && (await repository.git.isAncestor(latestKnown, local)) ? local : handedIn;
  }

  private async begin(worktree: Worktree, root: string, results: DependencyResult[]): Promise<void> {
    const { bus } = this.runtime;
    const dependencies = await obtainCommits(results, this.repository);
    const unresolved: string[] = [];
    let base = root;
    for (const [at, incoming] of dependencies.entries())
      base = await worktree.merge(incoming.commit, async (files) => {
        const conflict = { merged: dependencies.slice(0, at), incoming, files };
        const decision = await arbitrate(bus, this.context, conflict, this.signal);
        if (decision === 'both') unresolved.push(...files);
        return decision;
      });
    await this.record.save({ root, base, unresolved, commit: undefined, bundle: undefined });
  }
}
