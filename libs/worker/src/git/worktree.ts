import { existsSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ConflictDecision } from '#protocol';
import type { Git } from './git';

const LINK_MODE = '120000';

export interface FileChange {
  path: string;
  isLink: boolean;
}

const splitAtNul = (output: string): string[] => output.split('\0').slice(0, -1);

/** The index that commits are made from. It exists only while the checkout is whole, and its branch is its own. */
export const privateIndexIn = (gitDir: string): string => join(gitDir, 'remit-index');

/** Git compares a file's time with its index's, to catch an edit made within the same second. */
const copyIndex = (from: string, to: string): Promise<void> => cp(from, to, { preserveTimestamps: true });

/** One task's own checkout. */
export class Worktree {
  private readonly git: Git;
  private readonly index: string;
  private readonly privateIndex: string;

  /** Without a `branch`, its HEAD is detached. */
  constructor(
    repository: Git,
    readonly path: string,
    private readonly gitDir: string,
    readonly branch?: string,
  ) {
    // Named outright, since the `.git` file in the checkout is the task's to damage.
    this.git = repository.with({ GIT_DIR: gitDir, GIT_WORK_TREE: path }, path);
    this.index = join(gitDir, 'index');
    this.privateIndex = privateIndexIn(gitDir);
  }

  /** Makes the files and the branch those of `commit`. Ignored files stay. */
  async checkOut(commit: string): Promise<void> {
    const head = this.branch ? ['--ignore-other-worktrees', '-B', this.branch] : ['--detach'];
    await this.git.run('checkout', '--quiet', '--force', ...head, commit);
    await copyIndex(this.index, this.privateIndex);
  }

  /** Also removes the files that a check left behind, or they would be committed with the next change. */
  async restore(commit: string): Promise<void> {
    this.assertOwnsBranch();
    await this.checkOut(commit);
    await this.git.run('clean', '--quiet', '--force', '-d');
  }

  /**
   * Commits the files as they are to the branch, on top of any commits that the agent made. A private index keeps
   * an agent from hiding an edit with `git update-index --assume-unchanged`.
   */
  async commit(message: string, base?: string): Promise<string> {
    this.assertOwnsBranch();
    const staging = this.git.with({ GIT_INDEX_FILE: this.privateIndex });
    const [tree, heads] = await Promise.all([
      staging.run('add', '--all').then(() => staging.run('write-tree')),
      this.git.run('rev-parse', 'HEAD', 'HEAD^{tree}', '--symbolic-full-name', 'HEAD'),
    ]);
    const [head, headTree, headRef] = heads.split('\n') as [string, string, string];
    const parent = base === undefined || (await this.git.isAncestor(base, head)) ? head : base;
    const isCommitted = parent === head && tree === headTree;
    const commit = isCommitted ? head : await this.git.run('commit-tree', tree, '-p', parent, '-m', message);
    const ref = this.branch ? `refs/heads/${this.branch}` : 'HEAD';
    await this.git.run('update-ref', ref, commit);
    // So that a check which runs git sees this commit, and a clean checkout.
    if (this.branch && headRef !== ref) await this.git.run('symbolic-ref', 'HEAD', ref);
    await copyIndex(this.privateIndex, this.index);
    return commit;
  }

  /** A rename is listed as both of its paths. */
  async changes(from: string, to: string): Promise<FileChange[]> {
    const options = ['-r', '-z', '--raw', '--no-renames', '--ignore-submodules=none'];
    const fields = splitAtNul(await this.git.run('diff-tree', ...options, from, to));
    return fields.flatMap((path, at) =>
      at % 2 === 1 ? [{ path, isLink: fields[at - 1]?.split(' ')[1] === LINK_MODE }] : [],
    );
  }

  /**
   * Merges `commit` in, and resolves to the new HEAD. `decide` rules on a conflict: `change_a` is what was here,
   * `change_b` is `commit`, `neither` puts those files back, and `both` commits the conflict markers.
   */
  async merge(commit: string, decide: (files: string[]) => Promise<ConflictDecision>): Promise<string> {
    const conflicts = await this.tryMerge(commit);
    if (conflicts.length > 0) {
      await this.resolve(commit, conflicts, await decide(conflicts));
      await this.git.run('add', '--all');
      await this.git.run('commit', '--quiet', '--no-edit', '--cleanup=strip');
    }
    await copyIndex(this.index, this.privateIndex);
    return this.git.run('rev-parse', 'HEAD');
  }

  async remove(): Promise<void> {
    // First, so that a crash from here on cannot pass half-removed files off as unsaved work.
    await rm(this.privateIndex, { force: true });
    await rm(this.path, { recursive: true, force: true, maxRetries: 3 });
    await rm(this.gitDir, { recursive: true, force: true });
  }

  private assertOwnsBranch(): void {
    if (!existsSync(this.privateIndex))
      throw new Error(`Another worker has taken over the branch ${this.branch}.`);
  }

  /** Resolves to the files in conflict. */
  private async tryMerge(commit: string, ...options: string[]): Promise<string[]> {
    const merged = await this.git.ask('merge', '--quiet', '--ff', '--no-edit', ...options, commit);
    if (merged !== undefined) return [];
    const conflicts = splitAtNul(await this.git.run('diff', '--name-only', '-z', '--diff-filter=U'));
    if (conflicts.length === 0) throw new Error(`Git could not merge ${commit}.`);
    return conflicts;
  }

  private async resolve(commit: string, conflicts: string[], decision: ConflictDecision): Promise<void> {
    if (decision === 'both') return;
    if (decision === 'neither')
      return this.takeFiles(await this.git.run('merge-base', 'HEAD', commit), conflicts);
    const [side, source] = decision === 'change_a' ? ['ours', 'HEAD'] : ['theirs', commit];
    await this.git.run('merge', '--abort');
    // This keeps the loser's other edits to the same files. It cannot settle a deletion or a rename.
    await this.takeFiles(source, await this.tryMerge(commit, '--no-commit', `--strategy-option=${side}`));
  }

  private async takeFiles(source: string, files: string[]): Promise<void> {
    const git = this.git.with({ GIT_LITERAL_PATHSPECS: '1' });
    for (const file of files) {
      const exists = await git.run('ls-tree', source, '--', file);
      await (exists ? git.run('checkout', source, '--', file) : git.run('rm', '--quiet', '-f', '--', file));
    }
  }
}
