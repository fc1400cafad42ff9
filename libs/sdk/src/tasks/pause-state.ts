import { setTimeout as sleep } from 'node:timers/promises';
import { RemitError } from '#protocol/errors';

const FIRST_CHECK_MS = 250;
const MAX_CHECK_MS = 10_000;

/**
 * Whether a running task is paused. A notice can be late, or go to another instance during a reconnect, so a pause
 * ends only when the task's own view says so.
 */
export class PauseState {
  private controller = new AbortController();
  private wakeUp = new AbortController();
  private resumed?: Promise<void>;

  /** Aborting `ended` ends every wait, with its reason. */
  constructor(
    private readonly isStillPaused: () => Promise<boolean>,
    private readonly ended: AbortSignal,
  ) {
    ended.addEventListener('abort', () => this.recheck(), { once: true });
  }

  /** Aborted while the task is paused. There is a new one after each resume. */
  get signal(): AbortSignal {
    return this.controller.signal;
  }

  pause(): void {
    if (this.signal.aborted) return;
    this.resumed = this.watch();
    this.controller.abort(new RemitError('PAUSED', 'The task is paused.'));
  }

  recheck(): void {
    this.wakeUp.abort();
  }

  async untilResumed(): Promise<void> {
    while (this.signal.aborted && !this.ended.aborted) await this.resumed;
    this.ended.throwIfAborted();
  }

  private async watch(): Promise<void> {
    for (let waitMs = FIRST_CHECK_MS; !this.ended.aborted; waitMs = Math.min(2 * waitMs, MAX_CHECK_MS)) {
      await sleep(waitMs, undefined, { signal: this.wakeUp.signal }).catch(() => undefined);
      this.wakeUp = new AbortController();
      if (this.ended.aborted || (await this.isStillPaused().catch(() => true))) continue;
      this.controller = new AbortController();
      return;
    }
  }
}
