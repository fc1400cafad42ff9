/** Roughly how long the bus takes, under load, to fill a slot that has come free. */
const REFILL_MS = 20;
const MAX_TASKS = 512;
/** So that the first instance to start does not take a short queue for itself. */
const FINISHED_PER_TASK = 8;
const STALL_MS = 200;

/**
 * How many tasks a worker claims beyond its free slots. Handlers that take longer than a trip to the bus get none,
 * so that a pool shares work evenly. Quicker ones get enough not to sit idle between tasks.
 */
export class Prefetch {
  /** A moving average. */
  private handlerMs = 0;
  private finished = 0;
  private finishedAtMs = 0;
  private tasks = 0;

  record(handlerMs: number): void {
    this.finished++;
    this.handlerMs += (handlerMs - this.handlerMs) / Math.min(this.finished, 16);
    this.finishedAtMs = performance.now();
  }

  /** It changes in steps of a factor of two, since each change is a message to the bus. */
  tasksFor(concurrency: number): number {
    const perSlot = Math.floor(REFILL_MS / this.handlerMs);
    const wanted = Math.min(concurrency * perSlot, this.finished / FINISHED_PER_TASK, MAX_TASKS);
    if (wanted >= Math.max(1, 2 * this.tasks) || wanted < this.tasks / 2)
      this.tasks = wanted < 1 ? 0 : 2 ** Math.floor(Math.log2(wanted));
    return this.tasks;
  }

  /** Whether no handler has finished for a while. What was learnt of their speed is then forgotten. */
  isStalled(): boolean {
    const stalled = performance.now() - this.finishedAtMs > STALL_MS;
    if (stalled) this.finished = 0;
    return stalled;
  }
}
