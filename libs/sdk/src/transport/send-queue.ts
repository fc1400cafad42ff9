import type { Call } from '#protocol';
import { type ErrorBody, isTransient, type Outcome, RemitError } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import { tooLarge } from '#protocol/validation';
import type { Connection } from './connection';
import type { Retrier } from './retrier';

const BATCH_CALLS = 128;
// Quoting a body inside a frame can double it.
const BATCH_BYTES = LIMITS.frameBytes / 2 - 64 * 1024;
const MAX_CALLS = 100_000;
const MAX_BYTES = 256 * 1024 * 1024;

interface Queued {
  call: Call;
  bytes: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** A sender's writes. One batch is in flight at a time, so the bus accepts them in the order they were made. */
export class SendQueue {
  private queue: Queued[] = [];
  private bytes = 0;
  private draining?: Promise<void>;
  private last?: Promise<unknown>;

  constructor(
    private readonly connection: Connection,
    private readonly retrier: Retrier,
  ) {}

  push(call: Call & { body: string }): Promise<unknown> {
    const answered = new Promise((resolve, reject) => {
      const bytes = Buffer.byteLength(call.body);
      if (bytes > LIMITS.bodyBytes) throw tooLarge();
      if (this.queue.length >= MAX_CALLS || this.bytes + bytes > MAX_BYTES) {
        const message = `${this.queue.length} messages are waiting to be sent. Await some before sending more.`;
        throw new RemitError('UNAVAILABLE', message);
      }
      this.bytes += bytes;
      this.queue.push({ call, bytes, resolve, reject });
      this.draining ??= this.drain();
    });
    if (this.queue.at(-1)?.call === call) this.last = answered;
    return answered;
  }

  /** Resolves once what has been pushed so far is answered, however much follows it. */
  async caughtUp(): Promise<void> {
    if (this.queue.length > 0) await this.last?.catch(() => undefined);
  }

  /** Resolves once everything has been answered or given up. */
  async flushed(): Promise<void> {
    await this.draining;
  }

  private async drain(): Promise<void> {
    let attempt = 0;
    let sinceMs = 0;
    do {
      // Whatever is sent in this round of the event loop joins this batch.
      await new Promise((resolve) => setImmediate(resolve));
      const { answered, transientError } = await this.sendBatch();
      if (answered > 0) attempt = 0;
      if (!transientError) continue;
      if (attempt === 0) sinceMs = Date.now();
      // Giving up on one message gives up on those behind it, so that none arrives after a gap.
      await this.retrier.pause(transientError, attempt++, sinceMs).catch((error) => this.rejectAll(error));
    } while (this.queue.length > 0);
    this.draining = undefined;
  }

  private async sendBatch(): Promise<{ answered: number; transientError?: ErrorBody }> {
    let outcomes: Outcome[];
    try {
      outcomes = (await this.connection.request({ type: 'batch', calls: this.nextCalls() })) as Outcome[];
    } catch (error) {
      return { answered: 0, transientError: error as RemitError };
    }
    const stuck = outcomes.findIndex(({ error }) => error && isTransient(error.code));
    const answered = stuck < 0 ? outcomes.length : stuck;
    this.queue.splice(0, answered).forEach((queued, index) => {
      const outcome = outcomes[index] as Outcome;
      this.bytes -= queued.bytes;
      if (outcome.error) queued.reject(RemitError.from(outcome.error));
      else queued.resolve(outcome.result);
    });
    return { answered, transientError: outcomes[answered]?.error };
  }

  private nextCalls(): Call[] {
    const calls: Call[] = [];
    let bytes = 0;
    for (const queued of this.queue) {
      if (calls.length === BATCH_CALLS || (bytes += queued.bytes) > BATCH_BYTES) break;
      calls.push(queued.call);
    }
    return calls;
  }

  private rejectAll(error: unknown): void {
    for (const queued of this.queue) queued.reject(error);
    this.queue = [];
    this.bytes = 0;
  }
}
