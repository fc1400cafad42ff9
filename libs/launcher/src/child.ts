import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { LaunchError } from './errors';
import { eventually } from './eventually';

export interface ChildSpec {
  name: string;
  file: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  logFile: string;
  /** Open files that it should hold while it lives, such as a lock. */
  holds?: number[];
  /** Runs before each start. */
  prepare?(): void;
  /** Throws until the process answers. */
  probe(): Promise<unknown>;
}

const STOP_GRACE_MS = 20_000;
const LOG_TAIL_LINES = 12;

/**
 * Makes `child` die with this process, even on SIGKILL, which runs no handler: a shell waits on a pipe from
 * us, and kills the child if the pipe closes with nothing written.
 */
function killWithParent(child: ChildProcess): void {
  const watcher = spawn(
    '/bin/sh',
    ['-c', 'read -r _ || kill -KILL "$1"', 'remit-tether', String(child.pid)],
    {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    },
  );
  // Writing fails if the watcher was killed, which is harmless.
  watcher.stdin.on('error', () => undefined);
  child.once('exit', () => watcher.stdin.end('\n'));
}

/** A server or service process that can be killed and started again, always with the same settings. */
export class Child {
  private process?: ChildProcess;
  private ended: Promise<string> = Promise.resolve('never started');

  constructor(private readonly spec: ChildSpec) {}

  get name(): string {
    return this.spec.name;
  }

  get logFile(): string {
    return this.spec.logFile;
  }

  /** Undefined while it is not running. */
  get pid(): number | undefined {
    return this.process?.pid;
  }

  /** Resolves, with how it ended, once it is not running. */
  exited(): Promise<string> {
    return this.ended;
  }

  /** Starts it unless it is running, and waits until it answers. */
  async start(): Promise<void> {
    if (!this.process) this.spawn();
    await this.until(() => this.spec.probe());
  }

  /** Waits for `condition`, and fails with the end of the log if the process exits or time runs out. */
  async until(condition: () => Promise<unknown>): Promise<void> {
    const exit = new AbortController();
    void this.ended.then((how) => exit.abort(new Error(how)));
    try {
      await eventually(condition, { signal: exit.signal });
    } catch (error) {
      const tail = readFileSync(this.logFile, 'utf8').trimEnd().split('\n').slice(-LOG_TAIL_LINES).join('\n');
      throw new LaunchError(
        `${this.name} did not get ready: ${(error as Error).message}. ${this.logFile} ends:\n${tail}`,
      );
    }
  }

  /** Waits for the exit, unless the signal only pauses or resumes. */
  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.process?.kill(signal);
    if (signal !== 'SIGSTOP' && signal !== 'SIGCONT') await this.ended;
  }

  /** Asks it to stop, and kills it if it has not done so in time. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => void this.kill(), STOP_GRACE_MS);
    await this.kill('SIGCONT');
    await this.kill('SIGTERM');
    clearTimeout(timer);
  }

  private spawn(): void {
    const { file, args, cwd, env, logFile, holds = [] } = this.spec;
    this.spec.prepare?.();
    const log = openSync(logFile, 'a', 0o600);
    // In a process group of its own, so that Ctrl-C does not stop a server before the services that use it.
    const child = spawn(file, args, { cwd, env, detached: true, stdio: ['ignore', log, log, ...holds] });
    closeSync(log);
    if (child.pid) killWithParent(child);
    this.process = child;
    this.ended = new Promise<string>((resolve) => {
      child.once('error', (error) => resolve(error.message));
      child.once('exit', (code, signal) =>
        resolve(signal ? `killed by ${signal}` : `exited with code ${code}`),
      );
    }).finally(() => (this.process = undefined));
  }
}
