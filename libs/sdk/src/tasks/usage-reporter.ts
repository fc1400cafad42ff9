import type { UsageReport } from '#protocol';
import { isTransient, type RemitError } from '#protocol/errors';

interface Unsent {
  usage: UsageReport;
  timer: NodeJS.Immediate;
  resolve(sent?: Promise<void>): void;
}

/** Sends a task's usage reports. One that is made just as the handler ends goes with its result. */
export class UsageReporter {
  private readonly sending = new Set<Promise<void>>();
  private unsent?: Unsent;

  constructor(
    private readonly send: (usage: UsageReport) => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** It never rejects: a refused report is no reason to lose the work that it is about. */
  report(usage: UsageReport): Promise<void> {
    this.sendUnsent();
    return new Promise((resolve) => {
      this.unsent = { usage: { ...usage }, resolve, timer: setImmediate(() => this.sendUnsent()) };
    });
  }

  /** Resolves once every report so far is stored. */
  async flushed(): Promise<void> {
    this.sendUnsent();
    await Promise.all(this.sending);
  }

  /** Ends the turn behind all reports, since a task that its worker has closed takes no more. */
  async closeWith<Answer>(close: (usage?: UsageReport) => Promise<Answer>): Promise<Answer> {
    const last = this.takeUnsent();
    last?.resolve();
    await this.flushed();
    try {
      return await close(last?.usage);
    } catch (error) {
      if (!last || isTransient((error as RemitError).code)) throw error;
      // Either the result or the report was refused, and neither may take the other with it.
      await this.sendAlone(last.usage);
      return close();
    }
  }

  private takeUnsent(): Unsent | undefined {
    const { unsent } = this;
    this.unsent = undefined;
    clearImmediate(unsent?.timer);
    return unsent;
  }

  private sendUnsent(): void {
    const unsent = this.takeUnsent();
    unsent?.resolve(this.sendAlone(unsent.usage));
  }

  private sendAlone(usage: UsageReport): Promise<void> {
    const sent: Promise<void> = this.send(usage)
      .catch(this.onError)
      .finally(() => this.sending.delete(sent));
    this.sending.add(sent);
    return sent;
  }
}
