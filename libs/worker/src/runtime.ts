import { realpathSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { splitCommand } from '#protocol/commands';
import { type Agent, connect, type LiveCredentials } from '#sdk';
import { ConfigurationError, messageOf } from './errors';
import { Repository } from './git/repository';
import { scrubEnvironment } from './processes/environment';
import { startWatchdog } from './processes/watchdog';
import { AllowList } from './rules/allow-list';
import { followLinks } from './rules/file-scope';

const STOP_MS = 10_000;
const DEFAULT_CHECK_TIMEOUT_SECONDS = 1800;
/** The longest that a timer can wait. */
const MAX_CHECK_TIMEOUT_SECONDS = Math.floor((2 ** 31 - 1) / 1000);

/** What a worker and a verifier are both given. */
export interface RuntimeOptions {
  credentials: LiveCredentials;
  /** Where they came from. A hosted agent is refused this file. */
  credentialsFile?: string;
  /** A git repository. Each task gets a worktree of it. */
  repo?: string;
  /** The revision that tasks start from. Default: `HEAD`. */
  base?: string;
  /** A command that prepares each new worktree, such as `npm ci`. */
  setup?: string;
  /** Patterns of the commands that may run unasked. */
  allow?: string[];
  /** Tasks at once, and verifications at once. Default: 1. */
  concurrency?: number;
  /** Seconds that a check or the setup command may take. Default: 1800. */
  checkTimeout?: number;
  /** Gets a line for each thing that an operator would want to know. */
  log(line: string): void;
}

/** The connection, the repository and the rules of one running worker or verifier. */
export class Runtime {
  private readonly stopper = new AbortController();
  private readonly jobs = new Set<Promise<unknown>>();
  readonly cwd = realpathSync('.');
  readonly checkTimeoutMs: number;
  readonly credentialsFile?: string;

  private constructor(
    readonly bus: Agent,
    readonly allowed: AllowList,
    readonly repository: Repository | undefined,
    readonly options: RuntimeOptions,
  ) {
    this.checkTimeoutMs = (options.checkTimeout ?? DEFAULT_CHECK_TIMEOUT_SECONDS) * 1000;
    this.credentialsFile = options.credentialsFile && followLinks(this.cwd, options.credentialsFile);
  }

  static async start(options: RuntimeOptions): Promise<Runtime> {
    const { credentials, repo, base = 'HEAD' } = options;
    checkOptions(options);
    const allowed = new AllowList(options.allow);
    await scrubEnvironment(credentials);
    startWatchdog();
    const onError = (error: unknown): void => options.log(`error: ${messageOf(error)}`);
    const bus = await connect({ ...credentials, onError });
    try {
      const repository =
        repo === undefined ? undefined : await Repository.open(repo, base, bus.id, bus.artifacts);
      await repository?.recoverWorktrees(onError);
      return new Runtime(bus, allowed, repository, options);
    } catch (error) {
      await bus.close();
      throw error;
    }
  }

  /** Aborted when this process begins to stop. */
  get stopping(): AbortSignal {
    return this.stopper.signal;
  }

  readonly log = (line: string): void => this.options.log(line);
  readonly onError = (error: unknown): void => this.log(`error: ${messageOf(error)}`);

  /**
   * Runs a job that `stop` waits for. One that the stop cuts short settles only once the connection is closed, so
   * that its task or notice goes back to the queue and does not count as failed.
   */
  async run<Result>(job: () => Promise<Result>): Promise<Result> {
    try {
      this.stopping.throwIfAborted();
      const running = job();
      this.jobs.add(running);
      return await running.finally(() => this.jobs.delete(running));
    } catch (error) {
      if (this.stopping.aborted) await this.bus.closed;
      throw error;
    }
  }

  /** Ends the running jobs' processes, saves their work, and gives their tasks back. */
  async stop(): Promise<void> {
    this.stopper.abort(new Error('The worker is stopping.'));
    const cleanedUp = Promise.allSettled(this.jobs);
    // A job may be waiting on the bus, which only the close interrupts.
    await Promise.race([cleanedUp, sleep(STOP_MS, undefined, { ref: false })]);
    await this.bus.close({ drainMs: 0 });
    await cleanedUp;
  }
}

function checkOptions({ repo, base, setup, concurrency = 1, checkTimeout = 1 }: RuntimeOptions): void {
  if (process.platform === 'win32')
    throw new ConfigurationError('This needs process groups. On Windows, use WSL.');
  if (repo === undefined && (base ?? setup) !== undefined)
    throw new ConfigurationError('--base and --setup need --repo.');
  if (concurrency < 1) throw new ConfigurationError('--concurrency must be 1 or more.');
  if (!(checkTimeout > 0 && checkTimeout <= MAX_CHECK_TIMEOUT_SECONDS))
    throw new ConfigurationError(
      `--check-timeout must be above 0, and at most ${MAX_CHECK_TIMEOUT_SECONDS}.`,
    );
  try {
    if (setup !== undefined) splitCommand(setup);
  } catch (error) {
    throw new ConfigurationError(`--setup ${messageOf(error)}.`);
  }
}
