/** A burst and a minute of intervals stay below the bus's 600 reports a minute, so no report holds up the send queue. */
const BURST = 50;
const INTERVAL_MS = 125;

/** Sends a task's progress, one report at a time. A report that must wait is replaced by a later one. */
export class ProgressSender {
  private latest?: { result: unknown };
  private sending?: Promise<void>;
  private timer?: NodeJS.Timeout;
  private nextAtMs = -Infinity;
  private stopped = false;

  constructor(private readonly send: (result: unknown) => Promise<unknown>) {}

  /** Resolves once the report is stored, or at once if it has to wait. */
  report(result: unknown): Promise<void> {
    if (this.stopped) return Promise.resolve();
    this.latest = { result };
    return this.sendLatest() ?? Promise.resolve();
  }

  /** Drops what has not been sent, since the result supersedes it. */
  stop(): void {
    this.stopped = true;
    this.latest = undefined;
    clearTimeout(this.timer);
  }

  private sendLatest(): Promise<void> | undefined {
    if (!this.latest || this.sending || this.timer) return undefined;
    const nowMs = performance.now();
    if (nowMs < this.nextAtMs) {
      this.timer = setTimeout(() => {
        this.timer = undefined;
        void this.sendLatest();
      }, this.nextAtMs - nowMs);
      return undefined;
    }
    this.nextAtMs = Math.max(this.nextAtMs, nowMs - BURST * INTERVAL_MS) + INTERVAL_MS;
    const { result } = this.latest;
    this.latest = undefined;
    const next = (): void => {
      this.sending = undefined;
      void this.sendLatest();
    };
    const sending = this.send(result).then(() => undefined);
    // Also keeps a refusal that no one awaits from ending the process.
    sending.then(next, next);
    return (this.sending = sending);
  }
}
