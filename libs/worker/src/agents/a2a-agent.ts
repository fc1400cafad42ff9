import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Artifact,
  CancelTaskRequest,
  GetTaskRequest,
  type Part,
  SendMessageRequest,
  type StreamResponse,
  type Task,
  TaskState,
  type TaskStatus,
} from '@a2a-js/sdk';
import {
  type Client,
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { RemitError } from '#protocol/errors';
import { TaskRejection } from '#sdk/types';
import { ConfigurationError, messageOf } from '../errors';
import { type AgentHost, type AgentSession, captureAnswer, type HostedAgent } from './hosted-agent';

const FIRST_POLL_MS = 50;
const MAX_POLL_MS = 5000;
/** With the pauses between them, about two minutes of a server being away. */
const MAX_FAILED_POLLS = 30;
const CANCEL_MS = 5000;
const CARD_MS = 10_000;

const RUNNING = [TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING];
const INTERRUPTED = [TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED];

const textOf = (parts: Part[] = []): string =>
  parts.flatMap(({ content }) => (content?.$case === 'text' ? [content.value] : [])).join('\n');

/** One conversation with a remote A2A server. Each prompt is a remote task. */
class A2aSession implements AgentSession {
  private taskId = '';
  private contextId = '';
  private status?: TaskStatus;
  private readonly artifacts = new Map<string, Part[]>();
  /** The remote task of a run that was cut short. It is followed, and not started again. */
  private earlierTaskId?: string;

  constructor(
    private readonly client: Client,
    private readonly streams: boolean,
    private readonly host: AgentHost,
  ) {
    this.earlierTaskId = host.savedSession;
  }

  private get state(): TaskState {
    return this.status?.state ?? TaskState.TASK_STATE_SUBMITTED;
  }

  async prompt(text: string): Promise<string> {
    this.taskId = '';
    this.artifacts.clear();
    if (!(await this.rejoin())) await this.send(text);
    await this.pollWhileRunning();
    while (this.state === TaskState.TASK_STATE_INPUT_REQUIRED) {
      const question = textOf(this.status?.message?.parts).trim() || 'The agent needs more input.';
      await this.send(await this.host.askDelegator(question));
      await this.pollWhileRunning();
    }
    if (this.state === TaskState.TASK_STATE_COMPLETED) return this.answer();
    const state = TaskState[this.state].replace('TASK_STATE_', '').toLowerCase();
    const message = `The A2A task ended as ${state}. ${textOf(this.status?.message?.parts)}`.trim();
    throw this.state === TaskState.TASK_STATE_REJECTED ? new TaskRejection(message) : new Error(message);
  }

  /** A task that only moves to another worker keeps its remote task, which that worker rejoins. */
  async close(): Promise<void> {
    const { signal } = this.host;
    const movesOn =
      signal.aborted && !(signal.reason instanceof RemitError && signal.reason.code === 'TASK_CLOSED');
    if (movesOn || !this.taskId || ![...RUNNING, ...INTERRUPTED].includes(this.state)) return;
    const request = CancelTaskRequest.fromJSON({ id: this.taskId });
    await this.client.cancelTask(request, { signal: AbortSignal.timeout(CANCEL_MS) });
  }

  private async rejoin(): Promise<boolean> {
    const id = this.earlierTaskId;
    this.earlierTaskId = undefined;
    // A server that has forgotten the task gets the prompt again.
    const task = id ? await this.readTask(id).catch(() => undefined) : undefined;
    if (task) this.adopt(task);
    return task !== undefined;
  }

  private async send(text: string): Promise<void> {
    const { taskId, contextId } = this;
    const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], taskId, contextId };
    // A blocking call would not give the task's id, which a cancel needs, until the end.
    const request = SendMessageRequest.fromJSON({
      message,
      configuration: { returnImmediately: !this.streams },
    });
    this.status = undefined;
    try {
      for await (const event of this.client.sendMessageStream(request, { signal: this.host.signal })) {
        const known = this.taskId;
        this.apply(event);
        if (this.taskId !== known) await this.host.saveSession(this.taskId);
        // The first event of a follow-up may be the task as it stood, still asking.
        const isStale = taskId !== '' && event.payload?.$case === 'task' && INTERRUPTED.includes(this.state);
        if (isStale) this.status = undefined;
        else if (!RUNNING.includes(this.state)) return;
      }
    } catch (error) {
      this.host.signal.throwIfAborted();
      // A stream may break while its task goes on.
      if (!this.status) throw new Error(`The A2A server failed: ${messageOf(error)}`, { cause: error });
    }
    if (!this.taskId) throw new Error('The A2A server answered with neither a task nor a message.');
  }

  private apply({ payload }: StreamResponse): void {
    switch (payload?.$case) {
      case 'task':
        return this.adopt(payload.value);
      case 'message':
        this.contextId ||= payload.value.contextId;
        return this.setStatus({
          state: TaskState.TASK_STATE_COMPLETED,
          message: payload.value,
          timestamp: undefined,
        });
      case 'statusUpdate':
        this.taskId ||= payload.value.taskId;
        return this.setStatus(payload.value.status);
      case 'artifactUpdate':
        return payload.value.artifact && this.addArtifact(payload.value.artifact, payload.value.append);
    }
  }

  private adopt({ id, contextId, status, artifacts }: Task): void {
    [this.taskId, this.contextId] = [id, contextId];
    for (const artifact of artifacts) this.addArtifact(artifact, false);
    this.setStatus(status);
  }

  private setStatus(status: TaskStatus | undefined): void {
    this.status = status;
    if (RUNNING.includes(this.state)) this.host.progress(textOf(status?.message?.parts));
  }

  private addArtifact({ artifactId, parts }: Artifact, append: boolean): void {
    const earlier = append ? this.artifacts.get(artifactId) : undefined;
    if (earlier) earlier.push(...parts);
    else this.artifacts.set(artifactId, [...parts]);
  }

  private readTask(id: string): Promise<Task> {
    return this.client.getTask(GetTaskRequest.fromJSON({ id, historyLength: 0 }), {
      signal: this.host.signal,
    });
  }

  private async pollWhileRunning(): Promise<void> {
    let failures = 0;
    for (let pauseMs = FIRST_POLL_MS; RUNNING.includes(this.state); pauseMs *= 1.5) {
      await sleep(Math.min(pauseMs, MAX_POLL_MS), undefined, { signal: this.host.signal });
      try {
        this.adopt(await this.readTask(this.taskId));
        failures = 0;
      } catch (error) {
        if (++failures === MAX_FAILED_POLLS)
          throw new Error(`The A2A server no longer answers: ${messageOf(error)}`, { cause: error });
      }
    }
  }

  /** Its artifacts, or else its last message. */
  private async answer(): Promise<string> {
    const answer = captureAnswer(this.host.artifacts);
    const lists =
      this.artifacts.size > 0 ? [...this.artifacts.values()] : [this.status?.message?.parts ?? []];
    for (const [at, parts] of lists.entries()) {
      if (at > 0) answer.write('\n\n');
      for (const part of parts) answer.write(await this.render(part));
    }
    return answer.text();
  }

  private async render({ content, filename, mediaType }: Part): Promise<string> {
    if (!content) return '';
    if (content.$case === 'text') return content.value;
    if (content.$case === 'data') return `${JSON.stringify(content.value)}\n`;
    if (content.$case === 'url') return `\n${content.value}\n`;
    const options = { name: filename || undefined, mediaType: mediaType || undefined };
    return `\n${(await this.host.artifacts.put(content.value, options)).url}\n`;
  }
}

/** A remote server of the Agent2Agent protocol. `url` is its base or its card, and `token` goes to that origin alone. */
export async function a2aAgent(url: string, token?: string): Promise<HostedAgent> {
  try {
    const { origin, pathname, href } = new URL(url);
    const fetchImpl: typeof fetch = (target, init) => {
      const headers = new Headers(init?.headers);
      const address = new URL(target instanceof Request ? target.url : target);
      if (token && address.origin === origin) headers.set('authorization', `Bearer ${token}`);
      return fetch(target, { ...init, headers });
    };
    const legacyCompat = { enabled: true };
    const cardResolver = new DefaultAgentCardResolver({
      fetchImpl: (target, init) => fetchImpl(target, { ...init, signal: AbortSignal.timeout(CARD_MS) }),
      legacyCompat,
    });
    const card = await (pathname.endsWith('.json')
      ? cardResolver.resolve(href, '')
      : cardResolver.resolve(href.replace(/\/?$/, '/')));
    const transports = [JsonRpcTransportFactory, RestTransportFactory].map(
      (Transport) => new Transport({ fetchImpl, legacyCompat }),
    );
    const client = await new ClientFactory({ transports, cardResolver }).createFromAgentCard(card);
    return (host) => new A2aSession(client, card.capabilities?.streaming === true, host);
  } catch (error) {
    throw new ConfigurationError(`Cannot use the A2A server at ${url}: ${messageOf(error)}`);
  }
}
