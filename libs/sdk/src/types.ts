import type { Delivered, MessageOf, Notice, Stamped, TaskView, UsageReport } from '#protocol';
import type { Contract } from './contracts/contract';

/** The shapes that an agent's own code meets. */

/** An object of the protocol without the index signature that lets it carry the user's own fields. */
type Declared<Loose> = { [Key in keyof Loose as string extends Key ? never : Key]: Loose[Key] };
type WithOptional<Loose, Keys extends keyof Declared<Loose>> = Omit<Declared<Loose>, Keys> &
  Partial<Pick<Declared<Loose>, Keys>> &
  Record<string, unknown>;

export type Task = MessageOf<'task_delegation'>['task'];
export type Delegation = Delivered<MessageOf<'task_delegation'>>;

/** A task to hand on. It gets an `id` if it has none. */
export type NewTask = WithOptional<Task, 'id'>;

export type TaskResponse<Result = unknown> = Omit<Stamped<MessageOf<'task_response'>>, 'result'> & {
  /** What the handler returned. If it threw, `status` is `failed` and this is `{ error }`. */
  result: Result;
};

/** A completed task that this one waited for. */
export interface Dependency {
  task_id: string;
  result: unknown;
}

/** What a delegator or a human has told a task since it was delegated. */
export type Instruction = TaskView['instructions'][number];

export interface DelegateOptions {
  /** Background for the assignee, beside the task. */
  context?: unknown;
  /** Aborting it cancels the task and all below it. `AbortSignal.timeout(ms)` makes a time limit. */
  signal?: AbortSignal;
  /** Gets each `accepted` and `in_progress` response. */
  onProgress?: (response: TaskResponse) => void;
  /** Gets the notices that leave the task open: `task.retrying`, `task.unclaimed` and those of its budget. */
  onNotice?: (notice: Notice) => void;
}

/** By default it is blocking, and is about the task whose handler asks it. */
export type Question = WithOptional<MessageOf<'human_escalation'>['escalation'], 'reason'>;

export interface AskOptions {
  /** Aborting it ends the wait. The question stays in the humans' queue. */
  signal?: AbortSignal;
}

/** What a task's handler can do. Every member may be destructured. */
export interface TaskContext {
  /** The whole message: `from`, `turn`, `depth`, `scope` and the rest. */
  readonly delegation: Delegation;
  /** The delegator's background for the task. */
  readonly context: unknown;
  /** The record of this turn, which returning finalizes. */
  readonly contract: Omit<Contract, 'deliver' | 'flushed' | 'recordCheck' | 'claimsVerification'>;
  /** Aborted when the task is cancelled or its lease is lost. The handler's result is then dropped. */
  readonly signal: AbortSignal;
  /** Hands on a part of this task, and resolves to its closing response. */
  readonly delegate: <Result = unknown>(
    to: string,
    task: NewTask,
    options?: DelegateOptions,
  ) => Promise<TaskResponse<Result>>;
  /** Asks the humans about this task, and resolves to the answer. */
  readonly ask: (question: string | Question, options?: AskOptions) => Promise<string>;
  /** The results of the tasks in `depends_on`, in that order. */
  readonly dependencies: Dependency[];
  /** All of the task's instructions so far, oldest first. A handler that returns before it has read one runs again. */
  readonly instructions: () => Promise<Instruction[]>;
  /** Tells the delegator how the work stands. Of reports that come faster than they can be sent, the latest counts. */
  readonly progress: (result?: unknown) => Promise<void>;
  /** Adds to what the task has cost. A refused report goes to `onError`. */
  readonly reportUsage: (usage: UsageReport) => Promise<void>;
  /** Gives a signal that is aborted once a human or a budget pauses the task. After a resume it gives a new one. */
  readonly pauseSignal: () => AbortSignal;
  /** Resolves once the task is not paused, which is usually at once. Rejects if `signal` is aborted. */
  readonly untilResumed: () => Promise<void>;
}

/** What it returns completes the task, and what it throws fails it. */
export type TaskHandler = (task: Task, context: TaskContext) => unknown;

/** Thrown by a handler that will not take its task, which then closes as `rejected` and not as `failed`. */
export class TaskRejection extends Error {
  override readonly name = 'TaskRejection';
}
