import type { ContractView } from '#protocol';
import { requestsSoFar } from '#protocol/briefing';
import { RemitError } from '#protocol/errors';
import { shorten, tailOf } from '#protocol/text';
import type { TaskContext } from '#sdk';
import type { AgentSession, HostedAgent } from '../agents/hosted-agent';
import { runWithin } from '../processes/time-limit';
import { isFinalFailure } from '../reviews/verdict';
import { FileScope } from '../rules/file-scope';
import type { Runtime } from '../runtime';
import { startToolServer } from '../tools/tool-server';
import { Approvals } from './approvals';
import { ProgressReporter } from './progress';
import { firstPrompt, nextPrompt } from './prompts';
import { type BranchResult, type Snapshot, TaskBranch } from './task-branch';
import { TaskControl } from './task-control';
import { TaskHost } from './task-host';
import { TaskRecord } from './task-record';

const OUTPUT_LENGTH = 6000;
const SHOWN_FILES = 50;
const RECORDED_FILES = 1000;

export interface JobSettings {
  agent: HostedAgent;
  /** How many times the agent's work may fall short in one turn. */
  rounds: number;
  progressIntervalMs: number;
}

export type WorkerResult = { output: string } & Partial<BranchResult>;

/** One run of one task: prompt the agent, inspect its work, and give it what falls short until nothing does. */
export class TaskJob {
  private readonly signal: AbortSignal;
  private readonly record: TaskRecord;
  private readonly approvals: Approvals;
  private readonly control: TaskControl;
  private readonly branch?: TaskBranch;
  /** Each ends something that this run started. They run last first. */
  private readonly cleanUps: (() => Promise<void>)[] = [];
  private hasDelegated: boolean;

  constructor(
    private readonly runtime: Runtime,
    private readonly settings: JobSettings,
    private readonly context: TaskContext,
    private readonly contract: ContractView,
  ) {
    const { bus, repository } = runtime;
    this.signal = AbortSignal.any([context.signal, runtime.stopping]);
    this.record = new TaskRecord(context.contract, contract, bus.artifacts, this.signal);
    this.control = new TaskControl(runtime, context, this.signal);
    this.approvals = new Approvals(bus, context, this.record, this.control, this.log);
    this.branch = repository && new TaskBranch(runtime, repository, context, this.record, this.signal);
    this.hasDelegated = contract.adopted;
  }

  private get taskId(): string {
    return this.context.delegation.task.id;
  }

  async run(): Promise<WorkerResult> {
    try {
      const result = await this.work().finally(() => this.cleanUp());
      await this.forgetSession();
      return result;
    } catch (error) {
      // After a lost lease the branch may be another worker's.
      const { reason } = this.context.signal as { reason?: unknown };
      if (!(reason instanceof RemitError && reason.code === 'LEASE_LOST'))
        await this.branch?.saveUnfinished().catch(this.runtime.onError);
      if (!this.signal.aborted) await this.forgetSession();
      throw error;
    } finally {
      await this.branch?.close().catch(this.runtime.onError);
    }
  }

  private async work(): Promise<WorkerResult> {
    const { context, contract, record, control, branch } = this;
    this.giveUpAfterFinalVerdict();
    record.enter('framing');
    const { dependencies } = context;
    const cwd = (await branch?.open(dependencies)) ?? this.runtime.cwd;
    const { unresolved = [] } = record.saved;
    const scope = new FileScope(cwd, contract.scope.paths?.concat(unresolved));
    const host = await this.startHost(scope);
    // An agent that rejoins its earlier session is not sent the first prompt again.
    const instructions = host.savedSession ? [] : await control.takeInstructions();
    const session = this.startSession(host);

    let prompt = firstPrompt({
      delegation: context.delegation,
      contract,
      dependencies,
      requests: await requestsSoFar(
        (operation, params) => this.runtime.bus.call(operation, params),
        contract,
      ),
      instructions,
      branch: branch?.name,
      unresolved,
    });
    for (let shortfalls = 0; ;) {
      const output = await control.prompt(session, prompt);
      if (output.trim())
        await record.claim('key_outputs', `The agent said: ${shorten(output.trim(), OUTPUT_LENGTH)}`);
      const snapshot = await branch?.commit();
      const problems = await this.inspect(scope, snapshot);
      const instructions = await control.takeInstructions();
      if (instructions.length === 0) {
        if (problems.length === 0) return this.finish(output, snapshot);
        if (++shortfalls >= this.settings.rounds) throw this.outOfRounds(problems);
        this.log(`round ${shortfalls} fell short. ${problems.map((each) => each.split(':\n')[0]).join(' ')}`);
      }
      if (snapshot) await branch?.restore(snapshot);
      await control.untilResumed();
      instructions.push(...(await control.takeInstructions()));
      prompt = nextPrompt({ problems, instructions, refusals: host.takeRefusals() });
    }
  }

  private readonly log = (text: string): void => this.runtime.log(`${this.taskId}: ${text}`);

  private async startHost(scope: FileScope): Promise<TaskHost> {
    const { runtime, context, record, approvals, control, signal, log } = this;
    const { bus, allowed, credentialsFile } = runtime;
    const tools = await startToolServer(
      {
        id: this.taskId,
        note: (kind, text) => record.claim(kind === 'gap' ? 'open_gaps' : 'key_outputs', text),
        bus: {
          call: (operation, params, options) => {
            this.hasDelegated ||= operation === 'send';
            return bus.call(operation, params, options);
          },
          download: (sha256) => Promise.resolve(bus.artifacts.stream(sha256)),
        },
      },
      runtime.onError,
    );
    const reporter = new ProgressReporter(context.progress, this.settings.progressIntervalMs);
    this.cleanUps.push(
      () => control.reported(),
      () => tools.close(),
      () => reporter.stop(),
    );
    const rules = { scope, allowed, credentialsFile };
    return new TaskHost({
      runtime,
      context,
      record,
      approvals,
      control,
      reporter,
      rules,
      tools,
      signal,
      log,
    });
  }

  private startSession(host: TaskHost): AgentSession {
    const session = this.settings.agent(host);
    this.cleanUps.push(() => session.close());
    return session;
  }

  private async cleanUp(): Promise<void> {
    for (const end of this.cleanUps.splice(0).reverse()) await end().catch(this.runtime.onError);
  }

  /** A retry, or work that is sent back, is a new request to the agent. */
  private async forgetSession(): Promise<void> {
    if (this.record.saved.session !== undefined) await this.record.save({ session: undefined });
  }

  /** After any other verdict the agent tries again, until the bus asks a human whether to go on. */
  private giveUpAfterFinalVerdict(): void {
    const { by, evidence } = this.contract.history.at(-1)?.outcome ?? {};
    if (isFinalFailure(evidence)) throw new Error(`${by} failed the work. ${evidence.summary}`);
  }

  /** What keeps the work from being handed in, in words for the agent. */
  private async inspect(scope: FileScope, snapshot: Snapshot | undefined): Promise<string[]> {
    const changes = snapshot?.changes ?? [];
    if (changes.length > 0)
      this.record.observe({
        files_checked: changes.slice(0, RECORDED_FILES).map(({ path }) => ({ path, changed: true })),
      });
    const problems = await this.openSubTasks();
    const outside = scope.violations(changes);
    if (outside.length > 0) {
      const [mistake] = scope.mistakes();
      if (mistake !== undefined)
        throw new Error(
          `The scope does not cover ${outside[0]}. Its path \`${mistake}\` must name one file, or a folder as dir/**.`,
        );
      const files = outside.slice(0, SHOWN_FILES).join('\n');
      problems.push(
        `These changes are outside the task's scope. Put them back as in ${this.record.saved.base}:\n${files}`,
      );
    }
    // A check could run what was changed outside the scope, and its result would prove nothing.
    return problems.length > 0 ? problems : this.runChecks(scope.root, snapshot?.commit);
  }

  private async openSubTasks(): Promise<string[]> {
    if (!this.hasDelegated) return [];
    const { tasks } = await this.runtime.bus.call('listTasks', {
      parent_task_id: this.taskId,
      status: 'open',
    });
    return tasks.map(({ id }) => `Your sub-task ${id} is still open. Wait for it, or cancel it.`);
  }

  private async runChecks(cwd: string, commit: string | undefined): Promise<string[]> {
    const { runtime, record, signal } = this;
    const problems: string[] = [];
    for (const command of this.contract.checks) {
      // A check costs no model anything, so work that used up its budget can still be handed in.
      await this.control.untilResumed(['pause']);
      record.enter('verifying');
      const permission = runtime.allowed.covers(command)
        ? ({ allowed: true } as const)
        : await this.approvals.request(
            command,
            "A check of this task, which the worker's --allow does not cover.",
            { commit, mustRun: true },
          );
      if (!permission.allowed) throw new Error(`The check \`${command}\` was not run: ${permission.reason}`);
      // Not raced with the abort, so that the check's processes have ended before its folder is removed.
      await record.inTurn(() => undefined);
      const { exitCode, output } = await runWithin(runtime.checkTimeoutMs, { cwd, signal }, (options) =>
        this.context.contract.check(command, { ...options, withCommit: commit !== undefined }),
      );
      if ('settle' in permission) await permission.settle?.({ succeeded: exitCode === 0, exitCode });
      if (exitCode !== 0)
        problems.push(
          `The check \`${command}\` exited with ${exitCode}:\n${tailOf(output, OUTPUT_LENGTH)}`.trimEnd(),
        );
    }
    return problems;
  }

  private async finish(output: string, snapshot: Snapshot | undefined): Promise<WorkerResult> {
    const handedIn = snapshot && (await this.branch?.handIn(snapshot));
    this.record.observe({
      key_outputs: [handedIn ? `Committed ${handedIn.commit} to ${handedIn.branch}.` : 'The agent finished.'],
    });
    await this.record.inTurn((contract) =>
      this.contract.checks.length > 0
        ? undefined
        : void contract.reviewed('Only that the agent ended without an error. The task names no checks.'),
    );
    return { output, ...handedIn };
  }

  private outOfRounds(problems: string[]): Error {
    const where = this.branch ? ` The work is on the branch ${this.branch.name}.` : '';
    return new Error(
      `The task was not done after ${this.settings.rounds} round(s).${where}\n${problems.join('\n')}`,
    );
  }
}
