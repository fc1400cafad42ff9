import { LRUCache } from 'lru-cache';
import { coalesce, type Logger } from '#util';
import type { Delivered, TaskSummary } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import { ackMailAboutTasks } from '#protocol/inbox-peek';

const REMEMBERED = 10_000;

const versionOf = ({ id, updated_at, status }: TaskSummary): string => `${id} ${updated_at} ${status}`;

interface Round {
  tasks: TaskSummary[];
  waiting: number;
  run: () => Promise<void>;
}

/**
 * Acks the inbox messages that a caller has already been shown through A2A. Its concurrent requests share one
 * pass over the inbox.
 */
export class InboxCleaner {
  private readonly rounds = new Map<string, Round>();
  /** Tasks already cleaned up, so that reading one again does not search the inbox again. */
  private readonly collected = new LRUCache<string, true>({ max: REMEMBERED });
  private readonly awaited = new Map<string, { isOnlyMail: () => boolean; acked: boolean }>();

  constructor(private readonly logger: Logger) {}

  /**
   * Says that a request waits for this new task. If its final response is its only mail, a pass that meets that
   * acks it, and does not give it back for the next pass to fetch again. Returns the function that ends the wait.
   */
  expect(taskId: string, isOnlyMail: () => boolean): () => void {
    this.awaited.set(taskId, { isOnlyMail, acked: false });
    return () => void this.awaited.delete(taskId);
  }

  /** Never fails: the answer matters more than a tidy inbox. */
  async collect(caller: string, call: CallOperation, tasks: TaskSummary[]): Promise<void> {
    const fresh = tasks.filter((task) => task.from === caller && !this.isClean(task));
    if (fresh.length === 0) return;
    const round: Round = this.rounds.get(caller) ?? {
      tasks: [],
      waiting: 0,
      run: coalesce(() => this.drop(call, round.tasks.splice(0))),
    };
    this.rounds.set(caller, round);
    round.tasks.push(...fresh);
    round.waiting++;
    await round
      .run()
      .catch((err: unknown) => this.logger.warn({ err, caller }, 'responses stay in an inbox'));
    if (--round.waiting === 0) this.rounds.delete(caller);
  }

  private isClean(task: TaskSummary): boolean {
    return this.awaited.get(task.id)?.acked === true || this.collected.has(versionOf(task));
  }

  private async drop(call: CallOperation, tasks: TaskSummary[]): Promise<void> {
    const met: { acked: boolean }[] = [];
    const isAwaited = (message: Delivered): boolean => {
      const awaited = message.type === 'task_response' ? this.awaited.get(message.task_id) : undefined;
      return awaited?.isOnlyMail() === true && met.push(awaited) > 0;
    };
    const due = tasks.filter((task) => !this.isClean(task));
    await ackMailAboutTasks(call, due, undefined, { keys: [], matches: isAwaited });
    for (const awaited of met) awaited.acked = true;
    for (const task of tasks) this.collected.set(versionOf(task), true);
  }
}
