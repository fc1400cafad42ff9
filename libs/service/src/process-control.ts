import { setMaxListeners } from 'node:events';
import { LogDamagedError } from '#event-store';
import { pause } from '#util';
import type { ServiceLogger } from './logger';
import { SettingsError } from './settings';

export const RETRY_MS = 250;

/** Says whether the process is ready or stopping, and ends it on a fatal error. */
export class ProcessControl {
  /** Each check returns a reason not to take traffic, or undefined. */
  readonly readiness: (() => string | undefined)[] = [];
  private readonly stopping = new AbortController();
  /** Aborts when the process begins to stop. */
  readonly signal: AbortSignal = this.stopping.signal;

  constructor(private readonly logger: ServiceLogger) {
    setMaxListeners(0, this.signal);
  }

  /** Tries until it works, since on Kubernetes what a service needs may come up after it. */
  async retryUntilReady<Result>(what: string, attempt: () => Promise<Result>): Promise<Result> {
    for (;;) {
      this.signal.throwIfAborted();
      try {
        return await attempt();
      } catch (err) {
        this.logger.warn({ err }, `waiting for ${what}`);
        await pause(RETRY_MS, this.signal);
      }
    }
  }

  /** Ends the process. Continuing could give wrong answers, and a restart loses nothing. */
  fail(error: unknown): void {
    if (this.signal.aborted) return;
    this.logger.fatal({ err: error }, 'stopping');
    // These are written for an operator, who may not be reading the log.
    if (error instanceof LogDamagedError || error instanceof SettingsError) console.error(error.message);
    process.exit(error instanceof SettingsError ? 2 : 1);
  }

  beginStopping(): void {
    this.stopping.abort();
  }
}
