import { randomUUID } from 'node:crypto';
import { existsSync, openAsBlob } from 'node:fs';
import { mkdir, readdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { hashIn } from '#protocol/citations';
import type { Artifacts } from '#sdk';
import { ConfigurationError, messageOf } from '../errors';
import { signalProcess } from '../processes/process-tree';
import { temporaryFolder } from '../processes/watchdog';
import { COMMIT_ID, commitAuthor, Git } from './git';
import { privateIndexIn, Worktree } from './worktree';

const WORKTREE_PREFIX = 'remit-worktree-';
/** `git worktree add` fails if it meets a worktree that another task is just adding or removing. */
const ADD_ATTEMPTS = 5;
/** Tells this process from an earlier one with the same id, as in a restarted container. */
const THIS_RUN = randomUUID();

/** Kept as the reason of the worktree's lock. */
interface Owner {
  host: string;
  pid: number;
  run: string;
  branch?: string;
}

/** A commit as a worker's result names it. */
export interface HandedInCommit {
  commit: string;
  /** The URL of the artifact that holds it. */
  bundle?: string;
}

export function handedInCommit(result: unknown): HandedInCommit | undefined {
  const { commit, bundle } = (result ?? {}) as Record<string, unknown>;
  if (typeof commit !== 'string' || !COMMIT_ID.test(commit)) return undefined;
  return { commit, bundle: typeof bundle === 'string' ? bundle : undefined };
}

const hasDied = ({ host, pid, run }: Owner): boolean =>
  host === hostname() && (pid === process.pid ? run !== THIS_RUN : !signalProcess(pid, 0));

/** The user's repository. Tasks add objects, worktrees and `remit/…` branches to it, and touch nothing else. */
export class Repository {
  private constructor(
    readonly git: Git,
    /** The top folder of the user's own files, unless the repository is bare. */
    readonly checkout: string | undefined,
    private readonly worktreesDir: string,
    /** The revision that tasks start from. */
    readonly base: string,
    private readonly artifacts: Artifacts,
  ) {}

  /** `author` is the name on the commits that it makes. */
  static async open(folder: string, base: string, author: string, artifacts: Artifacts): Promise<Repository> {
    try {
      const git = new Git(await realpath(folder), commitAuthor(author));
      const gitDir = await git.run('rev-parse', '--path-format=absolute', '--git-common-dir');
      const isBare = (await git.run('rev-parse', '--is-inside-work-tree')) === 'false';
      const checkout = isBare ? undefined : await git.run('rev-parse', '--show-toplevel');
      const repository = new Repository(git, checkout, join(gitDir, 'worktrees'), base, artifacts);
      await repository.baseCommit();
      return repository;
    } catch (error) {
      throw new ConfigurationError(`Cannot use the repository ${folder}: ${messageOf(error)}`);
    }
  }

  async baseCommit(): Promise<string> {
    const commit = await this.git.commitOf(this.base);
    if (commit) return commit;
    throw new Error(`${this.base} names no commit.`);
  }

  /** The ignored `node_modules` folders of the user's checkout, relative to it. */
  async packageFolders(): Promise<string[]> {
    if (!this.checkout) return [];
    const options = ['-z', '--others', '--ignored', '--exclude-standard', '--directory'];
    const ignored = await this.git.with({}, this.checkout).run('ls-files', ...options);
    return ignored.split('\0').flatMap((path) => /^(.*\/)?node_modules(?=\/$)/s.exec(path)?.[0] ?? []);
  }

  /** It is outside the repository, where the user's tools do not find it and it finds none of the user's files. */
  async addWorktree(commit: string, branch?: string): Promise<Worktree> {
    const owner: Owner = { host: hostname(), pid: process.pid, run: THIS_RUN, branch };
    const options = ['--quiet', '--detach', '--no-checkout', '--lock', '--reason', JSON.stringify(owner)];
    for (let attempt = 1; ; attempt++) {
      const name = WORKTREE_PREFIX + randomUUID();
      const path = join(await realpath(tmpdir()), name);
      const worktree = new Worktree(this.git, path, join(this.worktreesDir, name), branch);
      try {
        await mkdir(path, { mode: 0o700 });
        await this.git.run('worktree', 'add', ...options, path, commit);
        await worktree.checkOut(commit);
        return worktree;
      } catch (error) {
        await worktree.remove();
        if (attempt === ADD_ATTEMPTS) throw error;
      }
    }
  }

  /**
   * Removes the worktrees of processes that died on this host. Their unsaved work goes to their branches. A live
   * worktree of `takenBranch` loses the right to move it, since its worker may not know yet that its lease is lost.
   */
  async recoverWorktrees(onError: (error: unknown) => void, takenBranch?: string): Promise<void> {
    const names = existsSync(this.worktreesDir) ? await readdir(this.worktreesDir) : [];
    for (const name of names.filter((each) => each.startsWith(WORKTREE_PREFIX)))
      await this.recover(join(this.worktreesDir, name), takenBranch).catch((error: NodeJS.ErrnoException) => {
        // Its owner removed it meanwhile, or another process is recovering it.
        if (error.code !== 'ENOENT') onError(error);
      });
  }

  /** Stores the commits that `branch` has beyond `since` as a git bundle, and resolves to its URL. */
  async storeBundle(since: string, branch: string): Promise<string> {
    return withTemporaryFile('change.bundle', async (file) => {
      await this.git.run('bundle', 'create', '--quiet', file, `${since}..refs/heads/${branch}`);
      const options = { name: basename(file), mediaType: 'application/x-git-bundle' };
      return (await this.artifacts.put(await openAsBlob(file), options)).url;
    });
  }

  /** Stores what changed between two commits as a unified diff, for a person to read, and resolves to its URL. */
  async storeDiff(from: string, to: string): Promise<string> {
    return withTemporaryFile('change.diff', async (file) => {
      await this.git.run(
        '-c',
        'core.quotePath=false',
        'diff-tree',
        '--patch',
        '--find-renames',
        `--output=${file}`,
        from,
        to,
      );
      const options = { name: basename(file), mediaType: 'text/x-diff' };
      return (await this.artifacts.put(await openAsBlob(file), options)).url;
    });
  }

  /** Makes sure that the repository has this commit. A bundle adds objects only, and moves no branch. */
  async obtain({ commit, bundle }: HandedInCommit): Promise<void> {
    // The id of a tag resolves to another id.
    const isHere = async (): Promise<boolean> => (await this.git.commitOf(commit)) === commit;
    if (await isHere()) return;
    if (bundle)
      await withTemporaryFile('change.bundle', async (file) => {
        await writeFile(file, this.artifacts.stream(hashIn(bundle)));
        await this.git.run('bundle', 'unbundle', file);
      });
    if (!(await isHere()))
      throw new Error(
        `The commit ${commit} is neither in this repository nor in a bundle that came with it.`,
      );
  }

  private async recover(gitDir: string, takenBranch?: string): Promise<void> {
    const lock = join(gitDir, 'locked');
    const owner = JSON.parse(await readFile(lock, 'utf8')) as Owner;
    if (!hasDied(owner)) {
      if (takenBranch && owner.branch === takenBranch) await rm(privateIndexIn(gitDir), { force: true });
      return;
    }
    // Only one process can win the rename.
    await rename(lock, `${lock}.stale`);
    const path = dirname((await readFile(join(gitDir, 'gitdir'), 'utf8')).trim());
    if (basename(path) !== basename(gitDir))
      throw new Error(`The worktree ${path} was moved, so it is kept.`);
    const worktree = new Worktree(this.git, path, gitDir, owner.branch);
    if (owner.branch && existsSync(privateIndexIn(gitDir)) && existsSync(join(path, '.git')))
      await worktree.commit('Save the work of a worker that crashed');
    await worktree.remove();
  }
}

async function withTemporaryFile<Result>(
  name: string,
  use: (file: string) => Promise<Result>,
): Promise<Result> {
  const folder = temporaryFolder();
  try {
    return await use(join(folder.path, name));
  } finally {
    await folder.remove();
  }
}
