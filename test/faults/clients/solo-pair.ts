import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivered } from '#protocol';
import type { Agent } from '#sdk';
import { plannedTask, resultOf } from '../history';
import { noteResponse, readBack } from './planner';
import { repeat, type RunState, whenThereIsRoom } from './run-state';

const REST_MS = 250;

/**
 * Two agents with one socket each, so that their mail is pushed ahead of its record. One gives the other a task
 * at a time.
 */
export class SoloPair {
  finishedTasks = 0;
  private hurryUntil = 0;
  private awaited?: { id: string; resolve: () => void };

  constructor(
    private readonly lead: Agent,
    private readonly worker: Agent,
    private readonly runState: RunState,
  ) {
    worker.onTask(({ description }, { delegation }) => {
      this.notePush(worker, delegation);
      return resultOf(description);
    });
    lead.onMessage((message) => {
      this.notePush(lead, message);
      noteResponse(runState.history, lead.id, message);
      if (message.type === 'task_response' && message.task_id === this.awaited?.id) this.awaited.resolve();
    });
  }

  /** A record follows its push within 10 ms, so a router is likely to lose one only while there is no rest. */
  hurry(forMs: number): void {
    this.hurryUntil = performance.now() + forMs;
  }

  run(): Promise<void> {
    const { lead, worker, runState } = this;
    let count = 0;
    return repeat(runState, 'The solo lead', 0, async () => {
      const id = `solo-${++count}`;
      const planned = plannedTask(id);
      runState.history.planned.push(planned);
      await runState.bookmarks.keep(async (readLater) => {
        const answered = new Promise<void>((resolve) => (this.awaited = { id, resolve }));
        const task = { id, description: id };
        await whenThereIsRoom(() => lead.send({ type: 'task_delegation', id, to: worker.id, task }));
        readLater(() => readBack(lead, planned));
        await answered;
      });
      this.finishedTasks++;
      if (performance.now() > this.hurryUntil) await sleep(REST_MS);
    });
  }

  private notePush({ id: agent }: Agent, { delivery: { ref, receipt, attempt } }: Delivered): void {
    this.runState.history.pushes.push({ agent, ref, receipt, attempt });
  }
}
