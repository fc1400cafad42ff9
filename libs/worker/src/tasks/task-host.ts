import type { UsageReport } from '#protocol';
import type { Artifacts, TaskContext } from '#sdk';
import type { Action, ActionOutcome, AgentHost, Permission, ToolServerAddress } from '../agents/hosted-agent';
import { commitAuthor } from '../git/git';
import { decide, describeAction, type Rules } from '../rules/permissions';
import type { Runtime } from '../runtime';
import type { Approvals } from './approvals';
import type { ProgressReporter } from './progress';
import type { TaskControl } from './task-control';
import type { TaskRecord } from './task-record';

export interface HostParts {
  runtime: Runtime;
  context: TaskContext;
  record: TaskRecord;
  approvals: Approvals;
  control: TaskControl;
  reporter: ProgressReporter;
  rules: Rules;
  tools: ToolServerAddress;
  signal: AbortSignal;
  log(text: string): void;
}

/** Stands between a hosted agent and its task: it rules on the agent's steps, and puts them on record. */
export class TaskHost implements AgentHost {
  readonly cwd: string;
  readonly env: Record<string, string>;
  readonly signal: AbortSignal;
  readonly artifacts: Artifacts;
  readonly tools: ToolServerAddress;
  readonly savedSession?: string;
  private readonly refusals = new Set<string>();

  constructor(private readonly parts: HostParts) {
    this.cwd = parts.rules.scope.root;
    // With no git identity, an agent that commits would write one into the repository's shared settings.
    const author = parts.runtime.repository && commitAuthor(parts.runtime.bus.id);
    this.env = {
      ...author,
      REMIT_TASK_ID: parts.context.delegation.task.id,
      REMIT_MCP_CONFIG: parts.tools.configFile,
    };
    this.signal = parts.signal;
    this.artifacts = parts.runtime.bus.artifacts;
    this.tools = parts.tools;
    this.savedSession = parts.record.saved.session;
  }

  saveSession(session: string): Promise<void> {
    return this.parts.record.save({ session });
  }

  async permit(action: Action): Promise<Permission> {
    await this.parts.control.untilResumed();
    const permission = await this.rule(action);
    if (permission.allowed) return permission;
    const refusal = `Refused \`${describeAction(action)}\`: ${permission.reason}`;
    this.refusals.add(refusal);
    this.parts.log(refusal);
    this.parts.record.observe({ open_gaps: [refusal] });
    return permission;
  }

  /** ACP has no place for the reason of a refusal, so the next prompt gives it. */
  takeRefusals(): string[] {
    const refusals = [...this.refusals];
    this.refusals.clear();
    return refusals;
  }

  observe(action: Action, outcome: ActionOutcome): void {
    if (!this.signal.aborted) this.parts.record.observeAction(action, outcome, this.parts.rules.scope);
  }

  progress(text: string): void {
    this.parts.reporter.report(text);
  }

  reportUsage(usage: UsageReport): void {
    this.parts.control.reportUsage(usage);
  }

  askDelegator(question: string): Promise<string> {
    return this.parts.record.inTurn((contract) => contract.needsInput(question, ['any answer']));
  }

  private async rule(action: Action): Promise<Permission> {
    const decision = decide(action, this.parts.rules);
    switch (decision.is) {
      case 'allowed':
        return { allowed: true };
      case 'refused':
        return { allowed: false, reason: decision.reason };
      case 'approval': {
        const place = action.paths.filter((path) => this.parts.rules.scope.locate(path) === undefined);
        const where = place.length > 0 ? `, outside the task's folder (${place.join(', ')})` : '';
        const rationale = `The agent asks to run this${where}. In its words: ${action.title}`;
        const permission = await this.parts.approvals.request(decision.command, rationale);
        if (!permission.allowed) return permission;
        return {
          allowed: true,
          settle: async (outcome) => permission.settle?.(outcome).catch(this.parts.runtime.onError),
        };
      }
      case 'question': {
        const question = `May the agent do this? ${describeAction(action)}`;
        const asked = { reason: 'permission', question, options: ['allow', 'refuse'] };
        this.parts.log(`asks a human: ${question}`);
        const answer = await this.parts.context.ask(asked, { signal: this.signal });
        return /^\s*allow\s*(:|$)/i.test(answer)
          ? { allowed: true }
          : { allowed: false, reason: `a human said: ${answer}` };
      }
    }
  }
}
