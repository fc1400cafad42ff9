import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MessageOf, Notice } from '#protocol';
import { type ErrorCode, quote, RemitError } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import { isPaused } from '#protocol/task-status';
import type { Lease, Leases } from '../inbox/leases';
import { backoffMs } from '../transport/calls';
import { readDependencies } from './dependencies';
import { Prefetch } from './prefetch';
import { isRetryable } from './retryable-errors';
import { TaskRun, type TaskRunHost } from './task-run';
import type { Delegation, TaskHandler } from '../types';

/** A handler that finishes sooner than this sends no heartbeat. */
const FIRST_HEARTBEAT_MS = 500;
const MAX_HEARTBEAT_MS = 60_000;
/** How often a result is offered again while an instruction that its handler has read is still in the mail. */
const MAX_OFFERS = 10;

type HandlerOutcome = { result: unknown } | { error: unknown };

const isGone = (error: unknown): error is RemitError =>
  error instanceof RemitError && (error.code === 'TASK_CLOSED' || error.code === 'LEASE_LOST');

// One for the process, since every store in use adds to the cost of each promise. It is off until a task runs.
const currentRun = new AsyncLocalStorage<TaskRun>();

export interface WorkerParts {
  host: TaskRunHost;
  leases: Leases;
  /** Tells the bus how many tasks this instance may hold at once. */
  claim(maxTasks: number): void;
  /** Ends whatever the run is waiting for. */
  onAbort(run: TaskRun, reason: RemitError): void;
  onError(error: unknown): void;
}

/** Runs the task handler. A delegation stays unacked until its response is stored, so a crash loses no task. */
export class Worker {
  /** Both by task id. */
  private readonly waiting = new Map<string, TaskRun>();
  private readonly started = new Map<string, TaskRun>();
  private readonly prefetch = new Prefetch();
  private busySlots = 0;
  private unfinished = 0;
  private scheduled = false;
  private onStopped?: () => void;

  constructor(
    private readonly handler: TaskHandler,
    private readonly concurrency: number,
    private readonly parts: WorkerParts,
  ) {
    this.reportCapacity();
  }

  /** The run whose handler is calling. */
  get current(): TaskRun | undefined {
    const run = currentRun.getStore();
    return run?.host === this.parts.host ? run : undefined;
  }

  /** Runs the handler again, on a task that its verifier has sent back. */
  async rework(lease: Lease<Notice>): Promise<void> {
    const { task_id, turn, delivery } = lease.message;
    try {
      const { messages } = await this.parts.host.call('listTaskMessages', {
        id: task_id as string,
        limit: 1,
      });
      this.add(lease, { ...(messages[0] as MessageOf<'task_delegation'>), turn, delivery } as Delegation);
    } catch (error) {
      this.parts.onError(error);
      await this.parts.leases.nack([lease]);
    }
  }

  add(lease: Lease, delegation: Delegation): void {
    const run = new TaskRun(lease, delegation, this.parts.host);
    this.withdraw(run.taskId, 'LEASE_LOST', 'was delivered again');
    this.waiting.set(run.taskId, run);
    if (this.scheduled) return;
    this.scheduled = true;
    // After the rest of the frame, which may hold this task's cancel.
    process.nextTick(() => {
      this.scheduled = false;
      this.fillSlots();
    });
  }

  cancel(taskId: string, reason: string | undefined): void {
    this.withdraw(taskId, 'TASK_CLOSED', `was cancelled${reason ? `: ${reason}` : ''}`);
  }

  /** A task that was claimed ahead goes back, so that it takes no slot while it is paused. */
  pause(taskId: string): void {
    const queued = this.waiting.get(taskId);
    if (queued && queued.lease.message === queued.delegation && !this.parts.leases.terms.autoAck) {
      this.waiting.delete(taskId);
      void this.parts.leases.nack([queued.lease], { unhandled: true });
    } else (queued ?? this.started.get(taskId))?.pause.pause();
  }

  unpause(taskId: string): void {
    const run = this.waiting.get(taskId) ?? this.started.get(taskId);
    if (run?.isPaused) run.pause.recheck();
  }

  /** Counts an instruction that the message handler is given. */
  noteInstruction(taskId: string): void {
    const run = this.started.get(taskId);
    if (run && !run.answering) run.instructionsAsMail++;
  }

  tick(elapsedMs: number, idleMs: number): void {
    this.returnPrefetched();
    for (const run of this.started.values()) {
      const dueMs =
        run.heartbeatAtMs + Math.min(run.heartbeatAtMs ? MAX_HEARTBEAT_MS : FIRST_HEARTBEAT_MS, idleMs / 4);
      if ((run.ageMs += elapsedMs) <= Math.max(dueMs, elapsedMs) || run.aborted) continue;
      run.heartbeatAtMs = Infinity;
      void this.heartbeat(run).then(() => (run.heartbeatAtMs = run.ageMs));
    }
  }

  /** Starts no more, and resolves when the running tasks are answered. */
  stop(): Promise<void> {
    return new Promise((resolve) => {
      this.onStopped = resolve;
      this.reportCapacity();
      if (this.unfinished === 0) resolve();
    });
  }

  abortAll(reason: RemitError): void {
    this.onStopped ??= () => undefined;
    for (const run of this.started.values()) this.abort(run, reason);
  }

  private reportCapacity(): void {
    // With auto_ack, a task that was claimed ahead could not be given back.
    const ahead = this.parts.leases.terms.autoAck ? 0 : this.prefetch.tasksFor(this.concurrency);
    const wanted = this.concurrency + ahead;
    this.parts.claim(this.onStopped ? 0 : Math.min(Math.ceil(wanted), LIMITS.receipts));
  }

  /** Tasks that were claimed ahead and are stuck behind a slow one go back, for another instance to take. */
  private returnPrefetched(): void {
    const [oldest] = this.waiting.values();
    if (!oldest || this.parts.leases.terms.autoAck || !this.prefetch.isStalled()) return;
    const claimed = [...this.waiting.values()].filter(
      ({ lease, delegation }) => lease.message === delegation,
    );
    for (const { taskId } of claimed) this.waiting.delete(taskId);
    this.reportCapacity();
    const leases = claimed.map(({ lease }) => lease).filter(({ state }) => state === 'waiting');
    if (leases.length > 0) void this.parts.leases.nack(leases, { unhandled: true });
  }

  private withdraw(taskId: string, code: ErrorCode, what: string): void {
    const queued = this.waiting.get(taskId);
    this.waiting.delete(taskId);
    if (queued?.lease.state === 'waiting') this.parts.leases.ack(queued.lease);
    const running = this.started.get(taskId);
    if (running) this.abandon(running, new RemitError(code, `Task ${quote(taskId)} ${what}.`));
  }

  private abort(run: TaskRun, reason: RemitError): void {
    run.abort(reason);
    this.parts.onAbort(run, reason);
  }

  /** The bus has moved on from this run, so its delegation must not come again. */
  private abandon(run: TaskRun, reason: RemitError): void {
    if (run.lease.state === 'started') this.parts.leases.ack(run.lease);
    this.abort(run, reason);
  }

  private async heartbeat(run: TaskRun): Promise<void> {
    try {
      await this.parts.host.call('heartbeat', { id: run.taskId, turn: run.delegation.turn });
    } catch (error) {
      // The run's own response may be what closed the task.
      if (isGone(error) && !run.answering) this.abandon(run, error);
    }
  }

  private fillSlots(): void {
    for (const run of this.waiting.values()) {
      if (this.busySlots >= this.concurrency || this.onStopped) return;
      this.waiting.delete(run.taskId);
      if (run.lease.state === 'waiting') void this.execute(run);
    }
  }

  private async execute(run: TaskRun): Promise<void> {
    const { lease, delegation, taskId } = run;
    lease.state = 'started';
    lease.onLost = () => {
      this.parts.leases.forget(lease);
      this.abort(run, new RemitError('LEASE_LOST', `Task ${quote(taskId)} is no longer this instance's.`));
    };
    this.started.set(taskId, run);
    this.busySlots++;
    this.unfinished++;
    // It may be closed already: cancelled, or answered by an instance that died before it could ack.
    if (!run.isFirstRun) await this.heartbeat(run);
    if (!run.isFirstRun && (await run.readVerdicts().catch(() => undefined))?.isWithVerifier) {
      this.abandon(run, new RemitError('LEASE_LOST', `Task ${quote(taskId)} is with its verifier.`));
    }

    const startedAtMs = performance.now();
    let outcome: HandlerOutcome;
    try {
      if (delegation.task.depends_on?.length)
        run.dependencies = await readDependencies(run.host, taskId, delegation.dependencies);
      if (run.isPaused) await run.untilResumed();
      outcome = { result: await (run.aborted ?? currentRun.run(run, this.handler, delegation.task, run)) };
    } catch (error) {
      outcome = { error };
    }
    const answered = run.aborted ? undefined : this.answer(run, outcome);
    this.busySlots--;
    this.prefetch.record(performance.now() - startedAtMs);
    this.reportCapacity();
    this.fillSlots();
    await answered;
    if (this.started.get(taskId) === run) this.started.delete(taskId);
    if (--this.unfinished === 0) this.onStopped?.();
  }

  private async answer(run: TaskRun, outcome: HandlerOutcome, offers = 0): Promise<void> {
    const { leases } = this.parts;
    if (!run.answering && 'result' in outcome) run.noteIgnoredInstructions();
    run.answering = true;
    try {
      await ('result' in outcome ? run.complete(outcome.result) : run.fail(outcome.error));
    } catch (error) {
      if (isGone(error)) return leases.ack(run.lease);
      if (run.aborted) return;
      if ((error as RemitError).code === 'INSTRUCTION_UNREAD' && offers < MAX_OFFERS)
        return this.catchUp(run, outcome, offers);
      this.parts.onError(error);
      const resultRefused = 'result' in outcome && !isRetryable(error);
      return resultRefused ? this.answer(run, { error }) : leases.nack([run.lease]);
    }
    leases.ack(run.lease);
    // The task stays open while it is judged, so only the ack frees its slot.
    if (run.hasVerifier) void leases.flush();
  }

  /** After a result was refused for an instruction: runs the handler again, unless it has read them all. */
  private async catchUp(run: TaskRun, outcome: HandlerOutcome, offers: number): Promise<void> {
    const { lease, delegation, host, taskId } = run;
    const task = await host.call('getTask', { id: taskId }).catch(() => undefined);
    const count = task?.instructions.length ?? 0;
    if (count <= run.instructionsSettled) {
      await sleep(backoffMs(offers));
      return run.aborted ? undefined : this.answer(run, outcome, offers + 1);
    }
    if (run.aborted) return;
    this.abort(run, new RemitError('LEASE_LOST', `Task ${quote(taskId)} runs again for a new instruction.`));
    const again = new TaskRun(lease, delegation, host, count);
    if (task && isPaused(task)) again.pause.pause();
    this.started.delete(taskId);
    lease.state = 'waiting';
    this.waiting.set(taskId, again);
    this.fillSlots();
  }
}
