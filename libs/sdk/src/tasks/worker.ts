import { AsyncLocalStorage } from 'node:async_hooks';
import type { MessageOf, Notice } from '#protocol';
import { type ErrorCode, quote, RemitError } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import type { Lease, Leases } from '../inbox/leases';
import { Prefetch } from './prefetch';
import { Turn, type TurnHost } from './turn';
import type { Delegation, TaskHandler } from '../types';

/** Work shorter than this costs the bus nothing but its result. */
const FIRST_BEAT_MS = 500;
const MAX_BEAT_MS = 60_000;

/** Refusals that say nothing against the response itself, so the task is tried again and not failed. */
const NO_VERDICT: ErrorCode[] = [
  'UNAVAILABLE',
  'RATE_LIMITED',
  'INBOX_FULL',
  'STORAGE_FULL',
  'INTERNAL',
  'UNAUTHENTICATED',
];

const isGone = (error: unknown): error is RemitError =>
  error instanceof RemitError && (error.code === 'TASK_CLOSED' || error.code === 'LEASE_LOST');

// One for the process, since every store in use adds to the cost of each promise. It is off until a task runs.
const turns = new AsyncLocalStorage<Turn>();

export interface WorkerParts {
  host: TurnHost;
  leases: Leases;
  /** Tells the bus how many tasks this instance may hold at once. */
  claim(maxTasks: number): void;
  /** Ends whatever the turn is waiting for. */
  onAbort(turn: Turn, reason: RemitError): void;
  onError(error: unknown): void;
}

/** Runs the task handler. A delegation stays unacked until its response is stored, so a crash loses no task. */
export class Worker {
  /** Both by task id. */
  private readonly waiting = new Map<string, Turn>();
  private readonly started = new Map<string, Turn>();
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
    this.stateCapacity();
  }

  /** The turn whose handler is calling. */
  get current(): Turn | undefined {
    const turn = turns.getStore();
    return turn?.host === this.parts.host ? turn : undefined;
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
    const turn = new Turn(lease, delegation, this.parts.host);
    this.withdraw(turn.taskId, 'LEASE_LOST', 'was delivered again');
    this.waiting.set(turn.taskId, turn);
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

  tick(elapsedMs: number, idleMs: number): void {
    this.returnPrefetched();
    for (const turn of this.started.values()) {
      const dueMs = turn.beatAtMs + Math.min(turn.beatAtMs ? MAX_BEAT_MS : FIRST_BEAT_MS, idleMs / 4);
      if ((turn.ageMs += elapsedMs) <= Math.max(dueMs, elapsedMs) || turn.aborted) continue;
      turn.beatAtMs = Infinity;
      void this.heartbeat(turn).then(() => (turn.beatAtMs = turn.ageMs));
    }
  }

  /** Starts no more, and resolves when the running tasks are answered. */
  stop(): Promise<void> {
    return new Promise((resolve) => {
      this.onStopped = resolve;
      this.stateCapacity();
      if (this.unfinished === 0) resolve();
    });
  }

  abortAll(reason: RemitError): void {
    this.onStopped ??= () => undefined;
    for (const turn of this.started.values()) this.abort(turn, reason);
  }

  private stateCapacity(): void {
    const wanted = this.concurrency + this.prefetch.tasksFor(this.concurrency);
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
    this.stateCapacity();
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

  private abort(turn: Turn, reason: RemitError): void {
    turn.abort(reason);
    this.parts.onAbort(turn, reason);
  }

  /** The bus has moved on from this turn, so its delegation must not come again. */
  private abandon(turn: Turn, reason: RemitError): void {
    if (turn.lease.state === 'started') this.parts.leases.ack(turn.lease);
    this.abort(turn, reason);
  }

  private async heartbeat(turn: Turn): Promise<void> {
    try {
      await this.parts.host.call('heartbeat', { id: turn.taskId, turn: turn.delegation.turn });
    } catch (error) {
      // The turn's own response may be what closed the task.
      if (isGone(error) && !turn.answering) this.abandon(turn, error);
    }
  }

  private fillSlots(): void {
    for (const turn of this.waiting.values()) {
      if (this.busySlots >= this.concurrency || this.onStopped) return;
      this.waiting.delete(turn.taskId);
      if (turn.lease.state === 'waiting') void this.run(turn);
    }
  }

  private async run(turn: Turn): Promise<void> {
    const { lease, delegation, taskId } = turn;
    lease.state = 'started';
    lease.onLost = () => {
      this.parts.leases.forget(lease);
      this.abort(turn, new RemitError('LEASE_LOST', `Task ${quote(taskId)} is no longer this instance's.`));
    };
    this.started.set(taskId, turn);
    this.busySlots++;
    this.unfinished++;
    // It may be closed already: cancelled, or answered by an instance that died before it could ack.
    if (!turn.isFirstRun) await this.heartbeat(turn);
    if (!turn.isFirstRun && (await turn.isWithVerifier().catch(() => false))) {
      this.abandon(turn, new RemitError('LEASE_LOST', `Task ${quote(taskId)} is with its verifier.`));
    }

    const startedAtMs = performance.now();
    let outcome: { result: unknown } | { error: unknown };
    try {
      outcome = { result: await (turn.aborted ?? turns.run(turn, this.handler, delegation.task, turn)) };
    } catch (error) {
      outcome = { error };
    }
    const answered = turn.aborted ? undefined : this.answer(turn, outcome);
    this.busySlots--;
    this.prefetch.record(performance.now() - startedAtMs);
    this.stateCapacity();
    this.fillSlots();
    await answered;
    if (this.started.get(taskId) === turn) this.started.delete(taskId);
    if (--this.unfinished === 0) this.onStopped?.();
  }

  private async answer(turn: Turn, outcome: { result: unknown } | { error: unknown }): Promise<void> {
    const { leases } = this.parts;
    turn.answering = true;
    try {
      await ('result' in outcome ? turn.complete(outcome.result) : turn.fail(outcome.error));
    } catch (error) {
      if (isGone(error)) return leases.ack(turn.lease);
      if (turn.aborted) return;
      this.parts.onError(error);
      const resultRefused = 'result' in outcome && !NO_VERDICT.includes((error as RemitError).code);
      return resultRefused ? this.answer(turn, { error }) : leases.nack([turn.lease]);
    }
    leases.ack(turn.lease);
    // The task stays open while it is judged, so only the ack frees its slot.
    if (turn.hasVerifier) void leases.flush();
  }
}
