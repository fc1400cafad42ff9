import { buffer } from 'node:stream/consumers';
import { ProcessGroup } from '../processes/process-group';

/** The user's hooks and signing key are for the user's own commits, and a task may have written the hooks. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.sparseCheckout=false',
  'commit.gpgSign=false',
  'merge.verifySignatures=false',
  'rerere.enabled=false',
  'submodule.recurse=false',
  'maintenance.auto=false',
].flatMap((setting) => ['-c', setting]);

/** The variables that put an identity's name on commits. */
export function commitAuthor(id: string): Record<string, string> {
  const email = `${id}@remit.invalid`;
  return { GIT_AUTHOR_NAME: id, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: id, GIT_COMMITTER_EMAIL: email };
}

export const COMMIT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

export class GitError extends Error {
  override readonly name = 'GitError';

  constructor(
    message: string,
    readonly exitCode: number,
  ) {
    super(message);
  }
}

/** Runs git in one folder. */
export class Git {
  constructor(
    private readonly cwd: string,
    private readonly env: Record<string, string> = {},
    private readonly signal?: AbortSignal,
  ) {}

  with(env: Record<string, string>, cwd = this.cwd): Git {
    return new Git(cwd, { ...this.env, ...env });
  }

  until(signal: AbortSignal): Git {
    return new Git(this.cwd, this.env, signal);
  }

  /** Resolves to its output, without the last line feed. */
  async run(...args: string[]): Promise<string> {
    const env = { GIT_NO_REPLACE_OBJECTS: '1', GIT_TERMINAL_PROMPT: '0', ...this.env };
    const options = { cwd: this.cwd, env, signal: this.signal };
    const { child, exited } = new ProcessGroup('git', [...SETTINGS, ...args], options);
    child.stdin.end();
    const [stdout, stderr, exitCode] = await Promise.all([
      buffer(child.stdout),
      buffer(child.stderr),
      exited,
    ]);
    if (exitCode === 0) return stdout.toString().replace(/\n$/, '');
    throw new GitError(`git ${args[0]} exited ${exitCode}: ${stderr.toString().trim()}`, exitCode);
  }

  /** For a command that answers "no" by exiting 1. */
  async ask(...args: string[]): Promise<string | undefined> {
    return this.run(...args).catch((error: unknown) => {
      if (error instanceof GitError && error.exitCode === 1) return undefined;
      throw error;
    });
  }

  /** The commit that a name or an id stands for, if this repository has it. */
  commitOf(revision: string): Promise<string | undefined> {
    return this.ask('rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`);
  }

  async isAncestor(ancestor: string, commit: string): Promise<boolean> {
    return ancestor === commit || (await this.ask('merge-base', '--is-ancestor', ancestor, commit)) === '';
  }
}
