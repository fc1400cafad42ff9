import { type ErrorBody, isTransient, RemitError } from '#protocol/errors';
import { backoffMs } from './calls';

/** Retries transient errors with back-off, for up to `retryMs`. `wake` ends a back-off early, as after a reconnect. */
export class Retrier {
  private readonly sleepers = new Set<() => void>();
  private stopped?: RemitError;

  constructor(
    private readonly retryMs: number,
    private readonly rateLimitRetryMs = retryMs,
  ) {}

  /** Returns when the call should be made again, and else throws. `sinceMs` is when it first failed. */
  async pause(error: ErrorBody, attempt: number, sinceMs: number): Promise<void> {
    const pauseMs = Math.max(error.retry_after_ms ?? 0, backoffMs(attempt));
    const limitMs = error.code === 'RATE_LIMITED' ? this.rateLimitRetryMs : this.retryMs;
    if (!isTransient(error.code) || Date.now() + pauseMs > sinceMs + limitMs) throw RemitError.from(error);
    if (!this.stopped) await this.sleep(pauseMs);
    if (this.stopped) throw this.stopped;
  }

  async run<Result>(call: (attempt: number) => Promise<Result>): Promise<Result> {
    let sinceMs: number | undefined;
    for (let attempt = 0; ; attempt++) {
      try {
        return await call(attempt);
      } catch (error) {
        if (!(error instanceof RemitError)) throw error;
        await this.pause(error, attempt, (sinceMs ??= Date.now()));
      }
    }
  }

  wake(): void {
    for (const wake of this.sleepers) wake();
  }

  stop(reason: RemitError): void {
    this.stopped ??= reason;
    this.wake();
  }

  private sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.sleepers.add(wake);
    });
  }
}
