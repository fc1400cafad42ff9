import type { Message, Output } from '#protocol';
import type { RemitError } from '#protocol/errors';
import { shorten } from '#protocol/text';
import type { Artifacts } from '../artifacts';
import type { CallOperation } from '#protocol/calls';
import { Contract, type Outcome } from '../contracts/contract';
import type { Lease } from '../inbox/leases';
import type { Write } from '../contracts/recorder';
import { RunHistory } from './run-history';
import {
  type AskOptions,
  type DelegateOptions,
  type Delegation,
  type NewTask,
  type Question,
  type TaskContext,
  TaskRejection,
  type TaskResponse,
} from '../types';

/** What a run needs of its agent. */
export interface TaskRunHost {
  call: CallOperation;
  artifacts: Artifacts;
  send(message: Message): Promise<Output<'send'>>;
  /** Stores contract writes in the order of the calls. */
  record(operation: Write[0], params: object): Promise<unknown>;
  /** Whether the bus asks this agent for a contract with each task. */
  keepsContracts(): boolean;
  onError(error: unknown): void;
  /** Resolves when the run's finalized contract is open again. */
  resumption(run: TaskRun): Promise<Outcome>;
  delegate(
    to: string,
    task: NewTask,
    options: DelegateOptions | undefined,
    run: TaskRun,
  ): Promise<TaskResponse>;
  ask(question: string | Question, options: AskOptions | undefined, run: TaskRun): Promise<string>;
}

/** One run of a handler on a task. Its members are made on first use, since most handlers use few. */
export class TaskRun implements TaskContext {
  /** Why the work is no longer wanted. */
  aborted?: RemitError;
  /** The handler is done and its response is on the way. */
  answering = false;
  instructionsRead?: number;
  /** Since it started, and at its last heartbeat. */
  ageMs = 0;
  heartbeatAtMs = 0;
  private controller?: AbortController;
  private record?: Contract;
  private earlier?: RunHistory;

  /** `lease` is on the delegation, or on the notice that sent the work back. */
  constructor(
    readonly lease: Lease,
    readonly delegation: Delegation,
    readonly host: TaskRunHost,
  ) {}

  get taskId(): string {
    return this.delegation.task.id;
  }

  get isFirstRun(): boolean {
    const { turn, delivery } = this.delegation;
    return turn === 1 && delivery.attempt === 1 && this.lease.message === this.delegation;
  }

  get contract(): Contract {
    return (this.record ??= new Contract(this));
  }

  get hasVerifier(): boolean {
    const { verifier, plan_task_id } = this.delegation.task;
    return verifier !== undefined || plan_task_id !== undefined;
  }

  get hasChecks(): boolean {
    return Boolean(this.delegation.task.checks?.length);
  }

  get history(): RunHistory {
    return (this.earlier ??= new RunHistory(this.host.call, this.delegation));
  }

  /** `isWithVerifier`: an earlier run handed the work in, and died before it could ack. */
  async readVerdicts(): Promise<{ isWithVerifier: boolean }> {
    if (!this.hasVerifier) return { isWithVerifier: false };
    const { state, history } = await this.contract.view();
    this.history.reworks = history.filter(({ outcome }) => outcome?.cause === 'verification.failed').length;
    return { isWithVerifier: state === 'NEEDS_VERIFICATION' };
  }

  get context(): unknown {
    return this.delegation.context;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.aborted) this.controller.abort(this.aborted);
    return this.controller.signal;
  }

  get delegate(): TaskContext['delegate'] {
    return (to, task, options) => this.host.delegate(to, task, options, this) as Promise<never>;
  }

  get ask(): TaskContext['ask'] {
    return (question, options) => this.host.ask(question, options, this);
  }

  get markInstructionsRead(): TaskContext['markInstructionsRead'] {
    return (count) => void (this.instructionsRead = count);
  }

  get progress(): TaskContext['progress'] {
    return async (result) => void (await this.respond('in_progress', result));
  }

  abort(reason: RemitError): void {
    this.aborted ??= reason;
    this.controller?.abort(this.aborted);
  }

  /** The one place where a handler's return value becomes the call that closes its task. */
  complete(result: unknown): Promise<unknown> {
    const finalizes =
      this.hasVerifier || this.hasChecks || this.host.keepsContracts() || this.record?.claimsVerification;
    const close = (value: unknown): Promise<unknown> =>
      finalizes ? this.contract.deliver(value, this.hasVerifier) : this.respond('completed', value);
    return close(result).catch(async (error: RemitError) => {
      if (error.code !== 'TOO_LARGE') throw error;
      return close(await this.host.artifacts.pack(result));
    });
  }

  fail(error: unknown): Promise<unknown> {
    const message = shorten(error instanceof Error ? error.message : String(error), 10_000);
    return this.respond(error instanceof TaskRejection ? 'rejected' : 'failed', { error: message });
  }

  async respond(status: TaskResponse['status'], result?: unknown): Promise<unknown> {
    if (this.record) await this.record.flushed();
    const { task, turn } = this.delegation;
    const instructions_read = this.instructionsRead;
    return this.host.send({
      type: 'task_response',
      task_id: task.id,
      status,
      result,
      turn,
      instructions_read,
    });
  }
}
