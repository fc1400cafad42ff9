import { shorten } from '#protocol/text';

const TEXT_LENGTH = 500;
const FIRST_REPORT_MS = 500;

/** Passes on the latest line of an agent's activity, seldom enough to stay within the rate limit for messages. */
export class ProgressReporter {
  private latest?: string;
  private sent?: string;
  private timer?: NodeJS.Timeout;
  private sending: Promise<unknown> = Promise.resolve();
  private sentAtMs = -Infinity;
  private stopped = false;

  constructor(
    private readonly send: (text: string) => Promise<void>,
    private readonly intervalMs: number,
  ) {}

  report(text: string): void {
    const trimmed = text.trimEnd();
    const line = trimmed.slice(trimmed.lastIndexOf('\n') + 1);
    if (!line || this.stopped) return;
    this.latest = line;
    const waitMs = Math.max(FIRST_REPORT_MS, this.sentAtMs + this.intervalMs - performance.now());
    this.timer ??= setTimeout(() => this.flush(), waitMs);
  }

  /** Resolves once no report can come after the task's result. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.sending;
  }

  private flush(): void {
    this.timer = undefined;
    if (this.latest === undefined || this.latest === this.sent) return;
    this.sent = this.latest;
    this.sentAtMs = performance.now();
    // A lost report costs nothing, and what refused it will refuse the result too.
    this.sending = this.send(shorten(this.latest, TEXT_LENGTH)).catch(() => undefined);
  }
}
