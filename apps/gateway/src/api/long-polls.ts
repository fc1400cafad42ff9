import { Inject, Injectable } from '@nestjs/common';
import type { BusEvent, Command, CommandOf } from '#domain';
import { isTransient, type Output, RemitError, unavailable } from '#protocol';
import { needsActionBy } from '#protocol/task-status';
import { ProcessControl } from '#service';
import { pause } from '#util';
import { EventWatches, type Topic, Watch } from './event-watches';
import { resultValue } from './raw-json';

const RETRY_MS = 200;

interface WaitRule<View, Read> {
  isOver(view: View, read: Read): boolean;
  topic(view: View): Topic;
  /** Whether an event of that topic can end the wait. */
  wakesOn(event: BusEvent, read: Read): boolean;
}

/** The reads that take `wait`. */
const RULES: {
  [Name in 'getTask' | 'getEscalation' | 'getApproval']: WaitRule<Output<Name>, CommandOf<Name>>;
} = {
  getTask: {
    isOver: (task, { caller, input }) =>
      task.closed_at !== null || (input.until === 'actionable' && needsActionBy(task, caller.id)),
    topic: ({ id }) => ['task_id', id],
    wakesOn: ({ type }, { input }) =>
      type === 'task.closed' || (input.until === 'actionable' && type === 'contract.finalized'),
  },
  getEscalation: {
    isOver: ({ status }) => status !== 'open',
    topic: ({ id }) => ['escalation_id', id],
    wakesOn: () => true,
  },
  getApproval: {
    isOver: ({ status }) => status !== 'pending',
    // An approval also ends with its contract, and then has no event of its own.
    topic: ({ contract_id }) => ['contract_id', contract_id],
    wakesOn: ({ type }) => type !== 'contract.written',
  },
};

/**
 * Serves `?wait=`: reads again whenever the log has news, until the outcome is there or the time is up. Between
 * reads nothing is held at a service, so a wait delays no one and outlives a change of leader.
 */
@Injectable()
export class LongPolls {
  constructor(
    @Inject(EventWatches) private readonly watches: EventWatches,
    @Inject(ProcessControl) private readonly control: ProcessControl,
  ) {}

  /** A command that asks for no wait is read once. */
  read(command: Command, read: () => Promise<unknown>, gone?: () => AbortSignal): Promise<unknown> {
    const rule = (RULES as Record<string, WaitRule<unknown, Command> | undefined>)[command.operation];
    const { wait } = command.input as { wait?: number };
    return rule && wait ? this.waitFor(rule, command, wait * 1000, read, gone?.()) : read();
  }

  private async waitFor(
    rule: WaitRule<unknown, Command>,
    command: Command,
    waitMs: number,
    read: () => Promise<unknown>,
    gone?: AbortSignal,
  ): Promise<unknown> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const timer = setTimeout(end, waitMs);
    const closing = [this.control.signal, gone];
    for (const signal of closing) signal?.addEventListener('abort', end);
    let watch: Watch | undefined;
    try {
      while (!closing.some((signal) => signal?.aborted)) {
        const isLast = ended.signal.aborted;
        const result = await read().catch((error: unknown) => {
          if (isLast || !(error instanceof RemitError && isTransient(error.code))) throw error;
        });
        if (result === undefined) {
          await pause(RETRY_MS, ended.signal);
          continue;
        }
        const view = resultValue(result);
        if (isLast || rule.isOver(view, command)) return result;
        if (watch) await watch.changed(ended.signal);
        // The next read follows at once, since an event may have passed before the watch began.
        else
          watch = this.watches.add(
            command.caller.id,
            rule.topic(view),
            new Watch((event) => rule.wakesOn(event, command)),
          );
      }
      throw unavailable('The connection is closing.');
    } finally {
      watch?.end();
      clearTimeout(timer);
      for (const signal of closing) signal?.removeEventListener('abort', end);
    }
  }
}
