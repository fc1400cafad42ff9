import type { UsageReport } from '#protocol';
import type { Artifacts } from '#sdk';
import { OutputCapture } from '#sdk/contracts/output-capture';
import type { ProcessGroup } from '../processes/process-group';

/** What the worker and the agent that it hosts need of each other. */

/** One step of an agent, as far as its protocol shows it. */
export interface Action {
  kind: 'read' | 'search' | 'edit' | 'command' | 'other';
  /** In the agent's words. */
  title: string;
  paths: string[];
  /** A command's shell text, or what a search looks for. */
  text?: string;
}

export interface ActionOutcome {
  succeeded: boolean;
  exitCode?: number;
  output?: string;
}

export type Permission =
  | { allowed: false; reason: string }
  | {
      allowed: true;
      /** Set if a human approved the action. Call it in place of `observe` once the action has ended. */
      settle?: (outcome: ActionOutcome) => Promise<void>;
    };

/** How an agent starts the MCP server that has Remit's tools for its task. */
export interface ToolServerAddress {
  command: string;
  args: string[];
  /** The same as a JSON file with `mcpServers`. */
  configFile: string;
}

/** The worker's side of one session. */
export interface AgentHost {
  readonly cwd: string;
  /** For the agent's process, beside what the worker inherited. */
  readonly env: Record<string, string>;
  /** Aborted when the work is no longer wanted here. Its reason has the code TASK_CLOSED if it is wanted nowhere. */
  readonly signal: AbortSignal;
  readonly artifacts: Artifacts;
  readonly tools?: ToolServerAddress;
  /** What an earlier run of this task passed to `saveSession`. */
  readonly savedSession?: string;
  saveSession(id: string): Promise<void>;
  /** Asked before a step. It may wait for a human, or for a pause to end. */
  permit(action: Action): Promise<Permission>;
  /** Told after a step. */
  observe(action: Action, outcome: ActionOutcome): void;
  progress(text: string): void;
  /** What was spent since the last report. */
  reportUsage(usage: UsageReport): void;
  askDelegator(question: string): Promise<string>;
}

export interface AgentSession {
  /** The processes of an agent that runs on this machine. */
  readonly process?: ProcessGroup;
  /** Resolves to the agent's answer, and rejects if it failed. A later prompt continues from the earlier ones. */
  prompt(text: string): Promise<string>;
  /** Resolves once all that it started has ended. */
  close(): Promise<void>;
}

/** A kind of agent. It starts one session for each task. */
export type HostedAgent = (host: AgentHost) => AgentSession;

/** A program and its arguments. */
export type CommandLine = readonly [program: string, ...args: string[]];

/** An answer of up to 128 Ki characters fits in a message. Of a longer one, an artifact has the whole. */
export const captureAnswer = (artifacts: Artifacts): OutputCapture =>
  new OutputCapture(artifacts, { headLength: 32 * 1024, tailLength: 96 * 1024 });
