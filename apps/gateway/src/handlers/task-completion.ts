import { Inject, Injectable } from '@nestjs/common';
import type { Command, Entry, ServiceHost } from '#domain';
import { type Batch, Host } from '#event-store';
import { type ClosedStatus, merge, type Output, quote, RemitError, unavailable } from '#protocol';
import { CommandExecutor } from '../api/command-executor';

type Reply = Output<'finalizeContract'>;
type Watcher = (status?: ClosedStatus) => void;

const COMPLETION_MS = 5000;

/**
 * The contracts service takes a finalize or a verdict, and policy then completes the task. The caller is
 * answered when both have happened, which the gateway sees in the log that it follows anyway.
 */
@Injectable()
export class Finalizing {
  /** By contract id. */
  private readonly watchers = new Map<string, Watcher[]>();

  constructor(@Inject(CommandExecutor) executor: CommandExecutor, @Inject(Host) host: ServiceHost) {
    host.onBatch((batch) => this.observe(batch));
    executor.follow('finalizeContract', (command, reply) =>
      command.input.result === undefined ? reply : this.waitForCompletion(command, reply),
    );
    executor.follow('verifyContract', (command, reply) => this.waitForCompletion(command, reply));
  }

  private async waitForCompletion(
    command: Command<{ contract_id: string }>,
    answer: Promise<Reply>,
  ): Promise<Reply> {
    const id = command.input.contract_id;
    let watcher!: Watcher;
    // Watched from before the call, since the task may close before the service's answer is here.
    const closing = new Promise<ClosedStatus | undefined>((resolve) => this.watch(id, (watcher = resolve)));
    let timer: NodeJS.Timeout | undefined;
    try {
      const reply = await answer;
      if (reply.state !== 'COMPLETE' || reply.task_id === null) return reply;
      timer = setTimeout(watcher, COMPLETION_MS);
      const task_status = reply.task_status ?? (await closing);
      if (task_status === 'completed') return merge(reply, { task_status });
      if (!task_status) throw unavailable('The contract is COMPLETE, but its task does not show that yet.');
      throw new RemitError(
        'TASK_CLOSED',
        `The task ${quote(reply.task_id)} was ${task_status} just before this could complete it.`,
      );
    } finally {
      clearTimeout(timer);
      this.unwatch(id, watcher);
    }
  }

  private watch(id: string, watcher: Watcher): void {
    this.watchers.set(id, [...(this.watchers.get(id) ?? []), watcher]);
  }

  private unwatch(id: string, watcher: Watcher): void {
    const others = this.watchers.get(id)?.filter((each) => each !== watcher) ?? [];
    if (others.length > 0) this.watchers.set(id, others);
    else this.watchers.delete(id);
  }

  private observe(batch: Batch): void {
    if (batch.service !== 'policy' || this.watchers.size === 0) return;
    for (const { event } of batch.entries as Entry[]) {
      if (event.type === 'task.closed')
        this.watchers.get(event.contract_id)?.forEach((watcher) => watcher(event.status));
    }
  }
}
