import type { CheckRun, TaskView } from '#protocol';
import { isTransient, RemitError } from '#protocol/errors';
import { shorten } from '#protocol/text';
import { runCommand } from '#sdk/contracts/command-runner';
import { OutputCapture } from '#sdk/contracts/output-capture';
import { messageOf } from '../errors';
import { readDependencies } from '#sdk/tasks/dependencies';
import { obtainCommits } from '../git/dependencies';
import { COMMIT_ID } from '../git/git';
import { type HandedInCommit, handedInCommit, type Repository } from '../git/repository';
import { setUp } from '../git/setup';
import type { Worktree } from '../git/worktree';
import { runWithin } from '../processes/time-limit';
import { FileScope } from '../rules/file-scope';
import type { Runtime } from '../runtime';
import type { Verdict } from './verdict';

/** For all checks together, so that the verdict fits in a request. Longer output becomes an artifact. */
const ALL_OUTPUT_LENGTH = 32 * 1024;
const SHOWN_FILES = 40;
const PATH_LENGTH = 200;
const FETCH_MS = 120_000;

/** A reason to fail the work. Any other error is the verifier's own. */
class Shortfall extends Error {}

const listed = (paths: string[]): string[] => [
  ...paths.slice(0, SHOWN_FILES).map((path) => shorten(path, PATH_LENGTH)),
  ...(paths.length > SHOWN_FILES ? [`and ${paths.length - SHOWN_FILES} more`] : []),
];

function asShortfall(error: unknown): never {
  if (error instanceof RemitError && isTransient(error.code)) throw error;
  throw new Shortfall(messageOf(error));
}

/**
 * Judges a handed-in commit in a clean worktree. Of the worker's result it believes nothing: the commit's id
 * vouches for its content, and where the work began is found from this repository's own history.
 */
export class CommitInspection {
  private readonly found: Omit<Verdict, 'result' | 'evidence'> & { base?: string; files?: string[] } = {};
  private worktree?: Worktree;
  private tips?: Promise<string[]>;

  constructor(
    private readonly runtime: Runtime,
    private readonly repository: Repository,
    private readonly task: TaskView,
    private readonly signal: AbortSignal,
  ) {}

  /** If the commit passes, `review` may still overrule that. It gets the folder with the commit checked out. */
  async judge(
    result: unknown,
    review?: (folder: string, passed: Verdict) => Promise<Verdict>,
  ): Promise<Verdict> {
    try {
      const passed = this.verdict('pass', await this.inspect(result));
      return review ? await review((this.worktree as Worktree).path, passed) : passed;
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof Shortfall) return this.verdict('fail', error.message);
      throw error;
    } finally {
      await this.worktree?.remove().catch(this.runtime.onError);
    }
  }

  private verdict(result: Verdict['result'], summary: string): Verdict {
    const { commit, checks, base, files } = this.found;
    return { result, commit, checks, evidence: { summary, base, files } };
  }

  /** Resolves to what was found right. */
  private async inspect(result: unknown): Promise<string> {
    const handedIn = handedInCommit(result);
    if (!handedIn)
      throw new Shortfall('The result has no `commit` with a full commit id, so there is nothing to check.');
    const { commit } = handedIn;
    const root = await this.findRoot(handedIn, (result as { base?: unknown }).base);
    const { worktree, base, conflicted } = await this.checkOut(root, commit);
    await this.checkScope(worktree, base, commit, conflicted);
    await this.runChecks(worktree, commit, 'the commit');
    const current = await this.baseWhenDelegated();
    const isStale =
      current !== undefined && current !== root && !(await this.repository.git.isAncestor(current, commit));
    if (isStale) await this.checkMerged(worktree, commit, current);
    return [
      `${this.task.checks.length} check(s) passed in a clean worktree${isStale ? `, also when merged with ${current}` : ''}.`,
      this.task.scope.paths ? 'Every change is within the scope.' : 'The task limits no paths.',
      ...(conflicted.length > 0 ? [`Its dependencies conflicted in: ${listed(conflicted).join(', ')}.`] : []),
    ].join(' ');
  }

  /** The newest commit of this repository's own that the work builds on. */
  private async findRoot(handedIn: HandedInCommit, statedBase: unknown): Promise<string> {
    const { git } = this.repository;
    // The stated base is only a hint that this clone may be behind the worker's.
    const hint = typeof statedBase === 'string' && COMMIT_ID.test(statedBase) ? statedBase : undefined;
    const tips = await this.trustedTips();
    const isKnown =
      hint &&
      (tips.includes(hint) || (await git.ask('merge-base', hint, ...tips).catch(() => undefined)) === hint);
    if (!isKnown) {
      this.tips = undefined;
      await git
        .until(AbortSignal.any([this.signal, AbortSignal.timeout(FETCH_MS)]))
        .run('fetch', '--quiet', '--all')
        .catch(this.runtime.onError);
    }
    await this.repository.obtain(handedIn).catch(asShortfall);
    this.found.commit = handedIn.commit;
    const root = await git.ask('merge-base', handedIn.commit, ...(await this.trustedTips()));
    if (root) return root;
    throw new Shortfall(`The commit shares no history with the verifier's ${this.repository.base}.`);
  }

  /** The base, and what it tracks if it is a branch that does. */
  private trustedTips(): Promise<string[]> {
    const { git, base } = this.repository;
    const upstream = (): Promise<string | undefined> =>
      git.commitOf(`${base}@{upstream}`).catch(() => undefined);
    return (this.tips ??= Promise.all([this.repository.baseCommit(), upstream()]).then((tips) =>
      tips.filter((tip) => tip !== undefined),
    ));
  }

  /** Checks `commit` out. `base` is `root` with the task's dependencies, which conflict in `conflicted`. */
  private async checkOut(
    root: string,
    commit: string,
  ): Promise<{ worktree: Worktree; base: string; conflicted: string[] }> {
    const results = await readDependencies(this.runtime.bus, this.task.id);
    const dependencies = await obtainCommits(results, this.repository);
    const worktree = (this.worktree = await this.repository.addWorktree(
      dependencies.length > 0 ? root : commit,
    ));
    const conflicted: string[] = [];
    let base = root;
    for (const dependency of dependencies)
      base = await worktree.merge(dependency.commit, (files) => {
        conflicted.push(...files);
        return Promise.resolve('both');
      });
    if (dependencies.length > 0) await worktree.checkOut(commit);
    return { worktree, base, conflicted };
  }

  private async checkScope(
    worktree: Worktree,
    base: string,
    commit: string,
    conflicted: string[],
  ): Promise<void> {
    const changes = await worktree.changes(base, commit);
    Object.assign(this.found, { base, files: listed(changes.map(({ path }) => path)) });
    const outside = new FileScope(worktree.path, this.task.scope.paths?.concat(conflicted)).violations(
      changes,
    );
    if (outside.length > 0)
      throw new Shortfall(`These changes are outside the task's scope: ${listed(outside).join(', ')}`);
  }

  private async baseWhenDelegated(): Promise<string | undefined> {
    const before = `--before=${Math.floor(Date.parse(this.task.created_at) / 1000)}`;
    const tips = await this.trustedTips();
    return (await this.repository.git.run('rev-list', '-1', '--first-parent', before, ...tips)) || undefined;
  }

  /** Otherwise a worker could start from a commit so old that it lacks the test which it was to make pass. */
  private async checkMerged(worktree: Worktree, commit: string, current: string): Promise<void> {
    await worktree.restore(commit);
    const merged = await worktree.merge(current, (files) => {
      throw new Shortfall(
        `The work starts before ${current}, and conflicts with it in: ${listed(files).join(', ')}`,
      );
    });
    await this.runChecks(
      worktree,
      merged,
      `its merge with ${current}, which the base had when the task was given`,
    );
    await worktree.restore(commit);
  }

  private async runChecks(worktree: Worktree, commit: string, what: string): Promise<void> {
    await setUp(this.runtime, worktree, commit, this.signal).catch(asShortfall);
    const runs: CheckRun[] = [];
    for (const command of this.task.checks) runs.push(await this.runCheck(command, worktree.path));
    const failed = runs.filter(({ exit_code }) => exit_code !== 0);
    if (runs.length > 0 && (!this.found.checks || failed.length > 0)) this.found.checks = runs;
    if (failed.length > 0)
      throw new Shortfall(`${failed.length} of ${runs.length} check(s) failed on ${what}.`);
  }

  private async runCheck(command: string, cwd: string): Promise<CheckRun> {
    const quarter = Math.floor(ALL_OUTPUT_LENGTH / this.task.checks.length / 4);
    const capture = new OutputCapture(this.runtime.bus.artifacts, {
      headLength: quarter,
      tailLength: 3 * quarter,
    });
    try {
      const { exitCode } = await runWithin(
        this.runtime.checkTimeoutMs,
        { cwd, signal: this.signal },
        (options) => runCommand(command, { ...options, onOutput: (text) => capture.write(text) }),
      );
      return { command, exit_code: exitCode, output: await capture.text() };
    } finally {
      await capture.discard();
    }
  }
}
