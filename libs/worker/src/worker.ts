import { type TaskContext, TaskRejection } from '#sdk';
import type { CommandLine, HostedAgent } from './agents/hosted-agent';
import { ConfigurationError, messageOf } from './errors';
import { findProgram, findScripts } from './processes/environment';
import { Reviewer } from './reviews/reviewer';
import { Runtime, type RuntimeOptions } from './runtime';
import { type JobSettings, TaskJob, type WorkerResult } from './tasks/task-job';

const DEFAULT_ROUNDS = 3;
/** For each task that may run at once, so that all of them together send at most 20 reports a minute. */
const PROGRESS_INTERVAL_MS = 3000;

export type AgentChoice =
  { kind: 'command' | 'acp'; command: CommandLine } | { kind: 'a2a'; url: string; token?: string };

export interface WorkerOptions extends RuntimeOptions {
  agent: AgentChoice;
  /** How many times an agent's work may fall short before its task fails. Default: 3. */
  rounds?: number;
}

/** Each kind's library is loaded only when that kind is used. */
async function loadAgent(choice: AgentChoice): Promise<HostedAgent> {
  if (choice.kind === 'a2a')
    return (await import('./agents/a2a-agent.js')).a2aAgent(choice.url, choice.token);
  const [name, ...args] = choice.command;
  const program = findProgram(name);
  const agentOf =
    choice.kind === 'acp'
      ? (await import('./agents/acp-agent.js')).acpAgent
      : (await import('./agents/command-agent.js')).commandAgent;
  return (host) => agentOf([program, ...findScripts(args, host.cwd)])(host);
}

async function runTask(runtime: Runtime, settings: JobSettings, context: TaskContext): Promise<WorkerResult> {
  const { task, from, turn } = context.delegation;
  runtime.log(`${task.id}: started, from ${from}, turn ${turn}`);
  try {
    const result = await new TaskJob(runtime, settings, context, await context.contract.view()).run();
    runtime.log(`${task.id}: done${result.branch ? `, on ${result.branch}` : ''}`);
    return result;
  } catch (error) {
    runtime.log(`${task.id}: ${messageOf(error)}`);
    throw error;
  }
}

/** Hosts an agent: it gets this identity's tasks, scope reviews and verifications as prompts. */
export async function startWorker(options: WorkerOptions): Promise<Runtime> {
  const { concurrency = 1, rounds = DEFAULT_ROUNDS } = options;
  if (rounds < 1) throw new ConfigurationError('--rounds must be 1 or more.');
  if (options.agent.kind === 'a2a' && options.repo !== undefined)
    throw new ConfigurationError(
      '--repo does not go with --a2a: a remote server cannot work in a local worktree.',
    );
  const agent = await loadAgent(options.agent);
  const runtime = await Runtime.start(options);
  const settings = { agent, rounds, progressIntervalMs: PROGRESS_INTERVAL_MS * concurrency };
  const reviewer = new Reviewer(runtime, agent);
  runtime.bus
    .onTask((_task, context) => runtime.run(() => runTask(runtime, settings, context)), { concurrency })
    .onMessage((message) => reviewer.handle(message));
  return runtime;
}

/** Judges the tasks that name this identity as their verifier, by their scope and their checks. */
export async function startVerifier(options: RuntimeOptions & { repo: string }): Promise<Runtime> {
  const runtime = await Runtime.start(options);
  const reviewer = new Reviewer(runtime);
  runtime.bus
    .onTask(() => {
      throw new TaskRejection(
        'This identity is a verifier. Name it as the `verifier` of a task for another agent.',
      );
    })
    .onMessage((message) => reviewer.handle(message));
  return runtime;
}
