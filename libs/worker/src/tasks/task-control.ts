import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TaskView, UsageReport } from '#protocol';
import type { TaskContext } from '#sdk';
import type { AgentSession } from '../agents/hosted-agent';
import type { Runtime } from '../runtime';
import { untilAborted } from './abort';

const FIRST_POLL_MS = 100;
const MAX_POLL_MS = 3000;

export type Instruction = Pick<TaskView['instructions'][number], 'from' | 'body'>;
type Hold = 'pause' | 'budget';

/**
 * What others do to a running task: instructions, pauses and budgets. It reads the task and not the mail, which
 * would lose what came before a crash.
 */
export class TaskControl {
  private instructionsTaken = 0;
  private reports: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly runtime: Runtime,
    private readonly context: TaskContext,
    private readonly signal: AbortSignal,
  ) {}

  /** Those that no earlier call has returned. */
  async takeInstructions(): Promise<Instruction[]> {
    const fresh = (await untilAborted(this.context.instructions(), this.signal)).slice(
      this.instructionsTaken,
    );
    this.instructionsTaken += fresh.length;
    return fresh;
  }

  reportUsage(usage: UsageReport): void {
    this.reports = this.reports.then(() => this.context.reportUsage(usage));
  }

  /** Resolves once the task is held for none of these reasons. */
  async untilResumed(holds: Hold[] = ['pause', 'budget']): Promise<void> {
    for (let pauseMs = FIRST_POLL_MS; ; pauseMs *= 1.5) {
      const { waiting_for } = await this.read();
      if (!holds.some((hold) => waiting_for.includes(hold))) return;
      await sleep(Math.min(pauseMs, MAX_POLL_MS), undefined, { signal: this.signal });
    }
  }

  /** Prompts the agent, and suspends its processes for as long as the task is paused or out of budget. */
  async prompt(session: AgentSession, text: string): Promise<string> {
    const answered = new AbortController();
    const answer = session.prompt(text);
    this.suspendWhilePaused(session, answered.signal).catch(() => undefined);
    return answer.finally(() => answered.abort());
  }

  private async suspendWhilePaused(session: AgentSession, answered: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([answered, this.signal]);
    while (!signal.aborted) {
      const paused = this.context.pauseSignal();
      if (!paused.aborted) await once(paused, 'abort', { signal });
      const resume = session.process?.suspend();
      await untilAborted(this.context.untilResumed(), signal).finally(resume);
    }
  }

  /** Behind the usage reports, any of which may use up a budget. */
  private read(): Promise<TaskView> {
    return untilAborted(
      this.reported().then(() => this.runtime.bus.call('getTask', { id: this.context.delegation.task.id })),
      this.signal,
    );
  }

  /** A task that its worker has closed takes no more reports. */
  async reported(): Promise<void> {
    await this.reports;
  }
}
