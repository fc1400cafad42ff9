import type { PastMessage, TaskView } from '#protocol';
import { stringifyJson } from '#protocol/json';
import type { Session } from '../session';
import { briefLine, line, printable } from '../terminal';
import { amounts, taskStatus, taskView } from '../views';
import { endWait, LOOK_SECONDS, NEWS_WIDTH, waitUntil } from '../waits';

/** Small, since the last page is read again at each look. */
const PAGE = 25;

/** Prints what happens to a task, a line for each thing. It takes no mail, so anyone who can see the task may follow it. */
class Follower {
  private after?: string;
  /** The refs on the page that follows `after`. */
  private readonly printed = new Set<string>();
  private readonly lastSaid = new Map<string, string>();
  private failures = 0;

  constructor(
    private readonly session: Session,
    private readonly id: string,
  ) {}

  async look(wait: number): Promise<TaskView> {
    const task = await this.session.call('getTask', { id: this.id, wait: Math.min(wait, LOOK_SECONDS) });
    await this.printMessages(task);
    const { status, waiting_for, usage, closed_at } = task;
    if (usage.usd > 0 || usage.tokens > 0) this.printChange('usage', amounts(usage), { usage });
    if (closed_at === null) this.printChange('status', taskStatus(task), { status, waiting_for });
    return task;
  }

  print(event: string, text: string, facts: object): void {
    const output = this.session.asJson ? stringifyJson({ event, ...facts }) : text;
    process.stdout.write(`${printable(output)}\n`);
  }

  private printChange(event: string, text: string, facts: object): void {
    if (this.lastSaid.get(event) !== text) this.print(event, `${event}: ${line(text)}`, facts);
    this.lastSaid.set(event, text);
  }

  private async printMessages(task: TaskView): Promise<void> {
    for (;;) {
      const page = await this.session.call('listTaskMessages', {
        id: this.id,
        after: this.after,
        limit: PAGE,
      });
      for (const message of page.messages) {
        if (!this.printed.has(message.ref)) this.printMessage(message, task);
        this.printed.add(message.ref);
      }
      if (page.next === null) return;
      this.after = page.next;
      this.printed.clear();
    }
  }

  private printMessage(message: PastMessage, { retries }: TaskView): void {
    const brief = (value: unknown): string => briefLine(value, NEWS_WIDTH);
    if (message.type === 'message') {
      const { from, body } = message;
      this.print('instruction', `instruction from ${from}: ${brief(body)}`, { from, body });
    } else if (message.type === 'task_response') {
      const { status, result } = message;
      if (status === 'in_progress')
        this.print('progress', `progress: ${brief(result)}`, { progress: result });
      if (status === 'failed' && ++this.failures <= retries)
        this.print('retry', `retry ${this.failures} of ${retries}, after: ${brief(result)}`, {
          retry: this.failures,
          result,
        });
    }
  }
}

export async function follow(session: Session, id: string, { timeout }: { timeout?: number }): Promise<void> {
  const follower = new Follower(session, id);
  const task = await waitUntil(
    (wait) => follower.look(wait),
    ({ closed_at }) => closed_at !== null,
    timeout,
  );
  follower.print('outcome', `\n${taskView(task)}`, task);
  endWait(session, task, timeout);
}
