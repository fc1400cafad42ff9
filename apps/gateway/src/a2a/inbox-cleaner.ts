import { LRUCache } from 'lru-cache';
import { coalesce, type Logger } from '#util';
import type { TaskSummary } from '#protocol';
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

  constructor(private readonly logger: Logger) {}

  /** Never fails: the answer matters more than a tidy inbox. */
  async collect(caller: string, call: CallOperation, tasks: TaskSummary[]): Promise<void> {
    const fresh = tasks.filter((task) => task.from === caller && !this.collected.has(versionOf(task)));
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

  private async drop(call: CallOperation, tasks: TaskSummary[]): Promise<void> {
    await ackMailAboutTasks(call, tasks);
    for (const task of tasks) this.collected.set(versionOf(task), true);
  }
}
