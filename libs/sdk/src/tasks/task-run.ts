import type { Message, Output, UsageReport } from '#protocol';
import type { RemitError } from '#protocol/errors';
import { isPaused } from '#protocol/task-status';
import { shorten } from '#protocol/text';
import type { Artifacts } from '../artifacts';
import type { CallOperation } from '#protocol/calls';
import { Contract, type Outcome } from '../contracts/contract';
import type { Lease } from '../inbox/leases';
import type { Write } from '../contracts/recorder';
import { PauseState } from './pause-state';
import { ProgressSender } from './progress-sender';
import { RunHistory } from './run-history';
import { UsageReporter } from './usage-reporter';
import {
  type AskOptions,
  type DelegateOptions,
  type Delegation,
  type Dependency,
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
  dependencies: Dependency[] = [];
  /** How many of the task's instructions `onMessage` has been given during this run. */
  instructionsAsMail = 0;
  /** Since it started, and at its last heartbeat. */
  ageMs = 0;
  heartbeatAtMs = 0;
  private controller?: AbortController;
  private record?: Contract;
  private earlier?: RunHistory;
  private pauseState?: PauseState;
  private progressSender?: ProgressSender;
  private usageReporter?: UsageReporter;
  private instructionsListed?: number;

  /**
   * `lease` is on the delegation, or on the notice that sent the work back. `instructionsOwed` is how many
   * instructions the task had when the run before this one returned without reading them all.
   */
  constructor(
    readonly lease: Lease,
    readonly delegation: Delegation,
    readonly host: TaskRunHost,
    private readonly instructionsOwed = 0,
  ) {}

  get taskId(): string {
    return this.delegation.task.id;
  }

  get isFirstRun(): boolean {
    const { turn, delivery } = this.delegation;
    return (
      turn === 1 && delivery.attempt === 1 && this.lease.message === this.delegation && !this.instructionsOwed
    );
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

  get instructions(): TaskContext['instructions'] {
    return async () => {
      const { instructions } = await this.host.call('getTask', { id: this.taskId });
      // What is read after the handler has returned cannot have shaped its result.
      if (!this.answering)
        this.instructionsListed = Math.max(this.instructionsListed ?? 0, instructions.length);
      return instructions;
    };
  }

  /** A handler that asks for its instructions is held to what it was told then, whatever `onMessage` got. */
  get instructionsRead(): number {
    return this.instructionsListed ?? this.instructionsAsMail;
  }

  /** A handler that was run again for an instruction, and still did not read it, never will. */
  get instructionsSettled(): number {
    return Math.max(this.instructionsRead, this.instructionsOwed);
  }

  get progress(): TaskContext['progress'] {
    this.progressSender ??= new ProgressSender(async (result) => {
      if (this.record) await this.record.flushed();
      if (!this.answering) await this.respond('in_progress', result);
    });
    return (result) => (this.progressSender as ProgressSender).report(result);
  }

  get reportUsage(): TaskContext['reportUsage'] {
    this.usageReporter ??= new UsageReporter(
      async (usage) => {
        const { paused } = await this.host.call('reportUsage', { ...usage, id: this.taskId });
        if (paused) this.pause.pause();
      },
      (error) => this.host.onError(error),
    );
    return (usage) => (this.usageReporter as UsageReporter).report(usage);
  }

  get pause(): PauseState {
    return (this.pauseState ??= new PauseState(async () => {
      return !this.answering && isPaused(await this.host.call('getTask', { id: this.taskId }));
    }, this.signal));
  }

  get isPaused(): boolean {
    return this.pauseState?.signal.aborted ?? false;
  }

  get pauseSignal(): TaskContext['pauseSignal'] {
    return () => this.pause.signal;
  }

  get untilResumed(): TaskContext['untilResumed'] {
    return async () => {
      // A report that is on its way may use up a budget.
      await this.usageFlushed();
      await this.pause.untilResumed();
    };
  }

  async usageFlushed(): Promise<void> {
    await this.usageReporter?.flushed();
  }

  abort(reason: RemitError): void {
    this.aborted ??= reason;
    this.progressSender?.stop();
    this.controller?.abort(this.aborted);
  }

  /** The one place where a handler's return value becomes the call that closes its task. */
  complete(result: unknown): Promise<unknown> {
    const finalizes =
      this.hasVerifier || this.hasChecks || this.host.keepsContracts() || this.record?.claimsVerification;
    const close = (value: unknown): Promise<unknown> =>
      this.closeWith((usage) =>
        finalizes
          ? this.contract.deliver(value, this.hasVerifier, usage)
          : this.respond('completed', value, usage),
      );
    return close(result).catch(async (error: RemitError) => {
      if (error.code !== 'TOO_LARGE') throw error;
      return close(await this.host.artifacts.pack(result));
    });
  }

  fail(error: unknown): Promise<unknown> {
    const message = shorten(error instanceof Error ? error.message : String(error), 10_000);
    const status = error instanceof TaskRejection ? 'rejected' : 'failed';
    return this.closeWith((usage) => this.respond(status, { error: message }, usage));
  }

  /** Tells the delegator, through the open gaps, of instructions that the result does not take into account. */
  noteIgnoredInstructions(): void {
    const ignored = this.instructionsOwed - this.instructionsRead;
    if (ignored > 0)
      void this.contract.add('open_gaps', `The handler did not read ${ignored} of the task's instructions.`);
  }

  private closeWith(close: (usage?: UsageReport) => Promise<unknown>): Promise<unknown> {
    this.progressSender?.stop();
    this.pauseState?.recheck();
    return this.usageReporter ? this.usageReporter.closeWith(close) : close();
  }

  private async respond(
    status: TaskResponse['status'],
    result: unknown,
    usage?: UsageReport,
  ): Promise<unknown> {
    if (this.record) await this.record.flushed();
    const { task, turn } = this.delegation;
    return this.host.send({
      type: 'task_response',
      task_id: task.id,
      status,
      result,
      turn,
      usage,
      instructions_read: status === 'completed' ? this.instructionsSettled : undefined,
    });
  }
}
