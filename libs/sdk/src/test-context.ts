import type { ApprovalView, CommandSet, Message, UsageReport } from '#protocol';
import { joinCommand } from '#protocol/commands';
import { RemitError } from '#protocol/errors';
import { passes, type Ran } from './contracts/command-runner';
import type { Contract } from './contracts/contract';
import type { Lease } from './inbox/leases';
import { TaskRun, type TaskRunHost } from './tasks/task-run';
import {
  type Delegation,
  type Dependency,
  type Instruction,
  type NewTask,
  type Task,
  type TaskContext,
  type TaskHandler,
  TaskRejection,
  type TaskResponse,
} from './types';

/** The task, and functions that play the other parties. A handler that needs one which is missing gets an error. */
export interface TestScript {
  task?: Partial<NewTask>;
  context?: unknown;
  dependencies?: Dependency[];
  /** The bodies of the instructions that the task has from the start. */
  instructions?: unknown[];
  /** Plays a sub-task's handler: what it returns completes the sub-task, and what it throws fails it. */
  delegate?: (to: string, task: NewTask, context: unknown) => unknown;
  /** Answers `ask`, `contract.needsInput` and `contract.blocked`. */
  answer?: (question: string) => string | Promise<string>;
  /** Whether a human signs these commands. */
  approve?: (set: CommandSet) => boolean | Promise<boolean>;
  /** Plays a command of `contract.check` or `contract.runApproved`. No real one is started. */
  run?: (command: string) => Partial<Omit<Ran, 'command'>> | Promise<Partial<Omit<Ran, 'command'>>>;
}

/** What a handler has done, in order. */
export interface TestRecord {
  delegations: { to: string; task: NewTask; context: unknown }[];
  questions: string[];
  approvals: CommandSet[];
  commands: string[];
  progress: unknown[];
  usage: UsageReport[];
  /** Each write to the contract: a dotted `field` with its `value`, or a `patch`. */
  writes: { field?: string; value?: unknown; patch?: unknown }[];
}

export interface TestContext {
  task: Task;
  /** The handler's second argument. */
  context: TaskContext;
  recorded: TestRecord;
  /** Calls the handler, and settles as it does, once `recorded` has all of its writes. */
  run(handler: TaskHandler): Promise<unknown>;
  /** Aborts the handler's `signal`, as a cancel does. */
  cancel(): void;
  /** Sends the task an instruction. */
  steer(body: unknown): void;
  pause(): void;
  resume(): void;
}

/** What a run reads of its task from the bus. */
interface TaskState {
  instructions: Instruction[];
  waiting_for: string[];
}

function scripted<Name extends keyof TestScript>(
  script: TestScript,
  name: Name,
): NonNullable<TestScript[Name]> {
  const part = script[name];
  if (!part) throw new TypeError(`The handler needs \`${name}\`. Pass it to createTestContext.`);
  return part;
}

const noBus = (what: string): Promise<never> =>
  Promise.reject(new TypeError(`${what} needs a bus, and a test context has none.`));

/** For unit tests of a task handler, with no server. The bus's own rules, such as those on evidence, are not applied. */
export function createTestContext(script: TestScript = {}): TestContext {
  const recorded: TestRecord = {
    delegations: [],
    questions: [],
    approvals: [],
    commands: [],
    progress: [],
    usage: [],
    writes: [],
  };
  const task = { id: 'test-task', description: 'A test task', ...script.task } as Task;
  const delegation: Delegation = {
    type: 'task_delegation',
    id: 'test-message',
    from: 'delegator',
    to: 'agent',
    task,
    context: script.context,
    contract_id: 'test-contract',
    turn: 1,
    depth: 1,
    delivery: {
      ref: 'test-ref',
      receipt: '',
      attempt: 1,
      accepted_at: new Date().toISOString(),
      auth: 'token',
    },
  };
  const answer = async (question: string): Promise<string> => {
    recorded.questions.push(question);
    return scripted(script, 'answer')(question);
  };
  const lease: Lease = { message: delegation, receipt: '', state: 'started' };
  const state: TaskState = { instructions: [], waiting_for: [] };
  const steer = (body: unknown): void => {
    const ref = `instruction-${state.instructions.length + 1}`;
    state.instructions = [
      ...state.instructions,
      { ref, from: 'delegator', body, sent_at: new Date().toISOString() },
    ];
  };
  script.instructions?.forEach(steer);
  const run = new TaskRun(lease, delegation, testHost(script, recorded, answer, state));
  run.dependencies = script.dependencies ?? [];
  Object.assign(run.contract, testContract(run, script, recorded, answer));
  return {
    task,
    context: run,
    recorded,
    run: async (handler) => {
      run.answering = false;
      try {
        return await handler(task, run);
      } finally {
        await Promise.all([run.contract.flushed(), run.usageFlushed()]);
        run.answering = true;
      }
    },
    cancel: () => run.abort(new RemitError('TASK_CLOSED', `Task "${task.id}" was cancelled.`)),
    steer,
    pause: () => {
      state.waiting_for = ['pause'];
      run.pause.pause();
    },
    resume: () => {
      state.waiting_for = [];
      run.pause.recheck();
    },
  };
}

type Answer = (question: string) => Promise<string>;

function testHost(script: TestScript, recorded: TestRecord, answer: Answer, state: TaskState): TaskRunHost {
  return {
    call: (operation, params) => {
      if (operation === 'getTask') return Promise.resolve({ ...state } as never);
      if (operation !== 'reportUsage') return noBus(operation);
      const { id, ...usage } = params as UsageReport & { id: string };
      recorded.usage.push(usage);
      return Promise.resolve({ paused: state.waiting_for.length > 0 } as never);
    },
    artifacts: undefined as never,
    keepsContracts: () => true,
    onError: () => undefined,
    resumption: () => noBus('Waiting'),
    send: (message: Message) => {
      if (message.type === 'task_response') recorded.progress.push(message.result);
      return Promise.resolve({ id: 'test-message', ref: 'test-ref', duplicate: false });
    },
    record: (_operation, { field, value, patch }: TestRecord['writes'][number]) =>
      Promise.resolve(recorded.writes.push(field === undefined ? { patch } : { field, value })),
    ask: (question) => answer(typeof question === 'string' ? question : question.question),
    delegate: async (to, task, { context } = {}, run) => {
      if (run.aborted) throw run.aborted;
      const task_id = task.id ?? `sub-task-${recorded.delegations.length + 1}`;
      recorded.delegations.push({ to, task, context });
      const handler = scripted(script, 'delegate');
      const respond = (status: TaskResponse['status'], result: unknown): TaskResponse => ({
        type: 'task_response',
        id: task_id,
        from: to,
        task_id,
        status,
        result,
      });
      try {
        return respond('completed', await handler(to, task, context));
      } catch (error) {
        return respond(error instanceof TaskRejection ? 'rejected' : 'failed', {
          error: error instanceof Error ? error.message : String(error),
        });
      }
    },
  };
}

/** The methods of a contract that would wait for someone, or start a process. */
function testContract(
  { contract, untilResumed }: TaskRun,
  script: TestScript,
  recorded: TestRecord,
  answer: Answer,
): Partial<Contract> {
  const approved = new Map<string, string[]>();
  const runCommand = async (command: string): Promise<Ran> => {
    recorded.commands.push(command);
    return { command, exitCode: 0, output: '', ...(await scripted(script, 'run')(command)) };
  };
  return {
    needsInput: answer,
    blocked: answer,
    check: async (command, options = {}) => {
      const ran = await runCommand(typeof command === 'string' ? command : joinCommand(command));
      return contract.recordCheck({ ...ran, passed: passes(ran, options) }, options);
    },
    requestApproval: async (set) => {
      const approval_id = `approval-${recorded.approvals.push(set)}`;
      if (await scripted(script, 'approve')(set)) approved.set(approval_id, set.commands);
      return {
        ...set,
        approval_id,
        status: approved.has(approval_id) ? 'approved' : 'rejected',
      } as ApprovalView;
    },
    runApproved: async ({ approval_id }) => {
      const commands = approved.get(approval_id);
      if (!commands)
        throw new RemitError('NOT_APPROVED', `The approval ${approval_id} is not approved, or has run.`);
      approved.delete(approval_id);
      const runs: Ran[] = [];
      for (const command of commands) {
        await untilResumed();
        const ran = await runCommand(command);
        if (ran.exitCode !== 0)
          throw new RemitError('COMMAND_SET_FROZEN', `${command} exited with ${ran.exitCode}.`);
        runs.push(ran);
      }
      return runs;
    },
  };
}
