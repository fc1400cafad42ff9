import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { tailOf } from '#protocol/text';
import { VERSION } from '#protocol/version';
import type { OutputCapture } from '#sdk/contracts/output-capture';
import { TaskRejection } from '#sdk/types';
import { messageOf } from '../errors';
import { ProcessGroup } from '../processes/process-group';
import { followLinks } from '../rules/file-scope';
import { actionOf, outcomeOf, withUpdate } from './acp-tool-calls';
import {
  type Action,
  type ActionOutcome,
  type AgentHost,
  type AgentSession,
  captureAnswer,
  type CommandLine,
  type HostedAgent,
} from './hosted-agent';

const STDERR_LENGTH = 4000;
/** For `session/cancel` to reach the agent before its process is ended. */
const CANCEL_GRACE_MS = 200;
/** A program that does not speak ACP never answers, and heartbeats would keep its task open for good. */
const HANDSHAKE_MS = 120_000;
const NOT_PERMITTED = -32001;

/** How agents name the tools of the MCP server `remit`. */
const OWN_TOOL = /^(mcp__)?remit(__|[_./])[a-z_]+$/;

const { agent: agentMethods, client: clientMethods } = acp.methods;

/** The tokens of one prompt. ACP has this field in a draft only, so the library does not check it. */
const withTokens = z.object({
  usage: z.object({ totalTokens: z.int().min(0), inputTokens: z.int().min(0), outputTokens: z.int().min(0) }),
});

/** One process of a coding agent, with one ACP session. */
class AcpSession implements AgentSession {
  readonly process: ProcessGroup;
  private readonly connection: acp.ClientConnection;
  /** The tool calls that have not ended, and how to settle those that a human approved. Both by id. */
  private readonly calls = new Map<string, acp.ToolCallUpdate>();
  private readonly approved = new Map<string, (outcome: ActionOutcome) => Promise<void>>();
  private readonly refused = new Set<string>();
  private readonly settling: Promise<void>[] = [];
  private answer: OutputCapture;
  private needsBreak = false;
  private hasSpoken = false;
  private sessionId?: string;
  private stderr = '';
  private reportedUsd = 0;

  constructor(
    [program, ...args]: CommandLine,
    private readonly host: AgentHost,
  ) {
    host.signal.throwIfAborted();
    this.answer = captureAnswer(host.artifacts);
    this.process = new ProcessGroup(program, args, { cwd: host.cwd, env: host.env });
    const { stdin, stdout, stderr } = this.process.child;
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = tailOf(this.stderr + text, STDERR_LENGTH);
    });
    this.connection = acp
      .client({ name: 'remit' })
      .onNotification(clientMethods.session.update, ({ params }) => this.onUpdate(params.update))
      .onRequest(clientMethods.session.requestPermission, ({ params }) => this.onPermissionRequest(params))
      .onRequest(clientMethods.fs.readTextFile, ({ params }) => this.onRead(params))
      .onRequest(clientMethods.fs.writeTextFile, ({ params }) => this.onWrite(params))
      .connect(acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>));
    host.signal.addEventListener('abort', this.cancel);
  }

  async prompt(text: string): Promise<string> {
    const stopReason = await this.send(text).catch((error: unknown) => this.explain(error));
    this.host.signal.throwIfAborted();
    // The last updates may still be on their way through the library's handlers.
    await nextTurn();
    for (const call of [...this.calls.values()]) if (this.approved.has(call.toolCallId)) this.endCall(call);
    await Promise.all(this.settling.splice(0));

    const said = this.answer;
    this.answer = captureAnswer(this.host.artifacts);
    this.hasSpoken = false;
    const answer = await said.text();
    if (stopReason === 'end_turn') return answer;
    const last = tailOf(answer, STDERR_LENGTH);
    if (stopReason === 'refusal') throw new TaskRejection(`The agent refused the task. ${last}`.trim());
    throw new Error(`The agent stopped early (${stopReason}). ${last}`.trim());
  }

  async close(): Promise<void> {
    this.host.signal.removeEventListener('abort', this.cancel);
    await this.process.end();
    this.connection.close();
    await this.answer.discard();
  }

  private async send(text: string): Promise<acp.StopReason> {
    this.sessionId ??= await this.startSession();
    const request: acp.PromptRequest = { sessionId: this.sessionId, prompt: [{ type: 'text', text }] };
    const response = await this.connection.agent.request(agentMethods.session.prompt, request);
    const { usage } = withTokens.safeParse(response).data ?? {};
    if (usage)
      this.host.reportUsage({
        // Agents differ on whether `inputTokens` counts the cached ones.
        input_tokens: Math.max(usage.inputTokens, usage.totalTokens - usage.outputTokens),
        output_tokens: usage.outputTokens,
      });
    return response.stopReason;
  }

  private async startSession(): Promise<string> {
    const { agent } = this.connection;
    const { cwd, tools } = this.host;
    const giveUp = (): void => this.connection.close(new Error('It did not answer. Does it speak ACP?'));
    const timer = setTimeout(giveUp, HANDSHAKE_MS);
    try {
      const { protocolVersion } = await agent.request(agentMethods.initialize, {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientInfo: { name: 'remit', version: VERSION },
        clientCapabilities: { fs: { readTextFile: true, writeTextFile: true } },
      });
      if (protocolVersion !== acp.PROTOCOL_VERSION)
        throw new Error(`It speaks ACP version ${protocolVersion}, not ${acp.PROTOCOL_VERSION}.`);
      const mcpServers: acp.McpServer[] = tools
        ? [{ name: 'remit', command: tools.command, args: tools.args, env: [] }]
        : [];
      return (await agent.request(agentMethods.session.new, { cwd, mcpServers })).sessionId;
    } finally {
      clearTimeout(timer);
    }
  }

  private async explain(error: unknown): Promise<never> {
    this.host.signal.throwIfAborted();
    const hasGone = this.connection.signal.aborted;
    await this.process.end();
    const exitCode = await this.process.exited;
    const details = error instanceof acp.RequestError && error.data ? ` ${JSON.stringify(error.data)}` : '';
    const what = hasGone ? `exited with ${exitCode}` : 'failed';
    throw new Error(`The agent ${what}: ${messageOf(error)}${details}\n${this.stderr}`.trim(), {
      cause: error,
    });
  }

  private readonly cancel = (): void => {
    const { sessionId } = this;
    if (sessionId)
      this.connection.agent.notify(agentMethods.session.cancel, { sessionId }).catch(() => undefined);
    void sleep(CANCEL_GRACE_MS).then(() => this.close());
  };

  private onUpdate(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type !== 'text') return;
        this.answer.write((this.needsBreak && this.hasSpoken ? '\n\n' : '') + update.content.text);
        [this.needsBreak, this.hasSpoken] = [false, true];
        return;
      case 'tool_call':
      case 'tool_call_update': {
        this.needsBreak = true;
        const call = this.track(update);
        if (call.status === 'completed' || call.status === 'failed') this.endCall(call);
        else if (call.title) this.host.progress(call.title);
        return;
      }
      case 'plan': {
        const current = update.entries.find(({ status }) => status === 'in_progress');
        return current && this.host.progress(current.content);
      }
      case 'usage_update': {
        // The cost is a running total. `used` is the size of the context, and not what was spent.
        const { cost } = update;
        if (cost?.currency.toUpperCase() !== 'USD' || !(cost.amount > this.reportedUsd)) return;
        this.host.reportUsage({ usd: cost.amount - this.reportedUsd });
        this.reportedUsd = cost.amount;
      }
    }
  }

  private track(update: acp.ToolCallUpdate): acp.ToolCallUpdate {
    const call = withUpdate(this.calls.get(update.toolCallId), update);
    this.calls.set(call.toolCallId, call);
    return call;
  }

  private endCall(call: acp.ToolCallUpdate): void {
    const id = call.toolCallId;
    const settle = this.approved.get(id);
    this.calls.delete(id);
    this.approved.delete(id);
    if (this.refused.delete(id) && call.status === 'failed') return;
    if (settle) this.settling.push(settle(outcomeOf(call)));
    else this.host.observe(actionOf(call), outcomeOf(call));
  }

  private async onPermissionRequest({
    toolCall,
    options,
  }: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    // The update that gave the call its input may still be on its way through the library's handlers.
    await nextTurn();
    const call = this.track(toolCall);
    // Never `allow_always`: the agent would stop asking.
    const allow = options.find(({ kind }) => kind === 'allow_once');
    const reject = options.find(({ kind }) => kind === 'reject_once');
    const isAllowed = allow !== undefined && (await this.isPermitted(call));
    if (!isAllowed) this.refused.add(call.toolCallId);
    const chosen = this.host.signal.aborted ? undefined : isAllowed ? allow : reject;
    return {
      outcome: chosen ? { outcome: 'selected', optionId: chosen.optionId } : { outcome: 'cancelled' },
    };
  }

  private async isPermitted(call: acp.ToolCallUpdate): Promise<boolean> {
    const action = actionOf(call);
    if (call.kind === 'think' || (action.kind === 'other' && OWN_TOOL.test(call.name ?? action.title)))
      return true;
    const permission = await this.host.permit(action);
    if (permission.allowed && permission.settle) this.approved.set(call.toolCallId, permission.settle);
    return permission.allowed;
  }

  private async onRead({ path, line, limit }: acp.ReadTextFileRequest): Promise<acp.ReadTextFileResponse> {
    const text = await this.useFile('read', path, (file) => readFile(file, 'utf8'));
    const start = Math.max(0, (line ?? 1) - 1);
    const lines = text.split(/(?<=\n)/).slice(start, limit ? start + limit : undefined);
    return { content: lines.join('') };
  }

  private async onWrite({ path, content }: acp.WriteTextFileRequest): Promise<acp.WriteTextFileResponse> {
    await this.useFile('edit', path, async (file) => {
      await mkdir(dirname(file), { recursive: true });
      await writeFile(file, content);
    });
    return {};
  }

  private async useFile<Result>(
    kind: 'read' | 'edit',
    path: string,
    use: (file: string) => Promise<Result>,
  ): Promise<Result> {
    const action: Action = { kind, title: `${kind} ${path}`, paths: [path] };
    const permission = await this.host.permit(action);
    if (!permission.allowed) throw new acp.RequestError(NOT_PERMITTED, permission.reason);
    const result = await use(followLinks(this.host.cwd, path) as string).catch(
      (error: NodeJS.ErrnoException) => {
        throw error.code === 'ENOENT' ? acp.RequestError.resourceNotFound(path) : error;
      },
    );
    this.host.observe(action, { succeeded: true });
    return result;
  }
}

/** A coding agent that speaks the Agent Client Protocol on its standard streams. */
export const acpAgent =
  (command: CommandLine): HostedAgent =>
  (host) =>
    new AcpSession(command, host);
