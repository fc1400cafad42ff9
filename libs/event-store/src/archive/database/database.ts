import type { Worker } from 'node:worker_threads';
import { type RemitError, unavailable } from '#protocol/errors';
import type { Logger } from '#util';
import { startThread } from '#util/thread';
import type { HistoryFile } from './history-file';
import type { Answer, AsOf, DatabasePlace } from './messages';

type Method = Exclude<keyof HistoryFile, 'sequence'>;

interface Waiting {
  resolve(answer: AsOf<never>): void;
  reject(error: Error): void;
  timer: NodeJS.Timeout;
}

/** A caller waits for these. Nobody waits for the others, which may have much to write. */
const READS: readonly Method[] = ['rows', 'runs', 'search', 'count'];
export const READ_TIMEOUT_MS = 2000;
const WRITE_TIMEOUT_MS = 60_000;

/** Node resolves the name to the compiled file, also where this one is run from source. */
const THREAD = `require('node:module').createRequire(${JSON.stringify(__filename)})('#event-store/archive/database/thread')`;

/** A replica's SQLite file, on a thread of its own so that the disk never holds up a send. */
export class Database {
  /** How far into the log it was when it last answered. */
  sequence = 0;
  /** Why its last call failed, if it did. */
  failure?: Error;

  private thread?: { worker: Worker; exited: Promise<unknown> };
  /** The thread answers in the order that it is asked. */
  private readonly waiting: Waiting[] = [];
  /** A call has timed out and the thread has not answered since, so others fail at once. */
  private stall?: Error;
  private closed = false;

  constructor(
    private readonly place: DatabasePlace,
    private readonly logger: Logger,
  ) {}

  call<Name extends Method>(
    method: Name,
    ...args: Parameters<HistoryFile[Name]>
  ): Promise<AsOf<ReturnType<HistoryFile[Name]>>> {
    if (this.closed) return Promise.reject(new Error('it is closed'));
    if (this.stall) return Promise.reject(this.stall);
    return new Promise((resolve, reject) => {
      const timeoutMs = READS.includes(method) ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS;
      const timeOut = (): void => {
        this.stall = this.fail(new Error(`it has not answered for ${timeoutMs} ms`));
        reject(this.stall);
      };
      this.waiting.push({ resolve, reject, timer: setTimeout(timeOut, timeoutMs).unref() });
      (this.thread ??= this.start()).worker.postMessage({ method, args });
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    this.thread?.worker.postMessage(undefined);
    if (!this.stall) await this.thread?.exited;
  }

  private start(): NonNullable<Database['thread']> {
    const worker = startThread(THREAD, { eval: true, workerData: this.place });
    let cause = new Error('its thread ended');
    worker.on('error', (error) => (cause = error));
    worker.on('message', (answer: Answer) => {
      if (!('error' in answer)) return this.settle(answer);
      if (!answer.fatal) return this.settle(new Error(answer.error));
      // The call fails when the thread has ended, so that the next one starts another.
      cause = new Error(answer.error);
      this.sequence = 0;
      this.logger.warn({ why: answer.error }, 'the history database is made anew');
    });
    const exited = new Promise((resolve) => worker.once('exit', resolve)).then(() => {
      this.thread = undefined;
      while (this.waiting.length > 0) this.settle(cause);
    });
    return { worker, exited };
  }

  private fail(error: Error): Error {
    if (error.message !== this.failure?.message)
      this.logger.warn({ why: error.message }, 'the history database cannot be used');
    return (this.failure = error);
  }

  private settle(outcome: AsOf<unknown> | Error): void {
    const waiting = this.waiting.shift() as Waiting;
    clearTimeout(waiting.timer);
    this.stall = undefined;
    if (outcome instanceof Error) return waiting.reject(this.fail(outcome));
    this.failure = undefined;
    this.sequence = outcome.sequence;
    waiting.resolve(outcome as AsOf<never>);
  }
}

/** What a caller is told. The cause may name the server's files, so only the log has it. */
export const databaseUnusable = (): RemitError =>
  unavailable("The history database cannot be used. The service's log has the cause.");
