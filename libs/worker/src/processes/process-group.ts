import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { exitCodeOf } from '#sdk/contracts/command-runner';
import { endProcessTree, suspendProcessTree } from './process-tree';
import { watch } from './watchdog';

/** A daemon that left the group may hold the output pipes open for good. */
const PIPE_GRACE_MS = 1000;

export interface ProcessOptions {
  cwd?: string;
  /** Added to this process's own environment. */
  env?: Record<string, string>;
  /** Aborting it ends the group. */
  signal?: AbortSignal;
}

/** A program and all that it starts. They end together: when it exits, on an abort, or when this process dies. */
export class ProcessGroup {
  readonly child: ChildProcessWithoutNullStreams;
  /** The exit code as a shell reports it, once the group has ended and its output has been read. */
  readonly exited: Promise<number>;
  private ending?: Promise<void>;

  constructor(program: string, args: readonly string[], { cwd, env, signal }: ProcessOptions) {
    signal?.throwIfAborted();
    const child = spawn(program, args, { cwd, env: { ...process.env, PWD: cwd, ...env }, detached: true });
    this.child = child;
    const unwatch = child.pid === undefined ? undefined : watch({ group: child.pid });
    const end = (): void => void this.end();
    signal?.addEventListener('abort', end);
    // A program may exit without reading its input, and one that cannot start shows in its exit code.
    child.stdin.on('error', () => undefined);
    child.on('error', () => undefined);
    child.once('exit', () => void this.end().then(() => this.closePipesSoon()));
    this.exited = new Promise<number>((resolve) =>
      child.once('close', (code, killer) => resolve(exitCodeOf(code, killer))),
    ).finally(async () => {
      await this.end();
      signal?.removeEventListener('abort', end);
      unwatch?.();
    });
  }

  /** Returns what lets it go on. */
  suspend(): (() => void) | undefined {
    const { pid } = this.child;
    return pid === undefined || this.ending ? undefined : suspendProcessTree(pid);
  }

  end(): Promise<void> {
    const { pid } = this.child;
    return (this.ending ??= pid === undefined ? Promise.resolve() : endProcessTree(pid));
  }

  private closePipesSoon(): void {
    const close = (): void => [this.child.stdout, this.child.stderr].forEach((pipe) => pipe.destroy());
    // The immediate lets output that is already in the pipes be read first.
    setTimeout(() => setImmediate(close), PIPE_GRACE_MS).unref();
  }
}

/** For the SDK's command runner, which gives a command no input. */
export function spawnInGroup(
  program: string,
  args: string[],
  options: ProcessOptions,
): ChildProcessWithoutNullStreams {
  const { child } = new ProcessGroup(program, args, options);
  child.stdin.end();
  return child;
}
