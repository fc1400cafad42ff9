import type { Call, ContractSummary, Message, Notice, OperationName, Output, Params } from '#protocol';
import { quote, RemitError } from '#protocol/errors';
import { merge, stringifyJson } from '#protocol/json';
import { LIMITS } from '#protocol/limits';
import { tooLarge } from '#protocol/validation';
import { createSigner, type Signer } from '#protocol/signatures';
import { Artifacts } from './artifacts';
import type { CallOperation, CallOptions } from '#protocol/calls';
import { isSigned } from './transport/calls';
import { Connection } from './transport/connection';
import type { LiveCredentials } from './credentials';
import { PendingReplies, taskClosed } from './inbox/pending-replies';
import { GIVE_BACK, Inbox, instructedTask } from './inbox/inbox';
import { MessageQueues, type MessageHandler } from './inbox/message-queues';
import { Leases } from './inbox/leases';
import { randomId } from './transport/ids';
import { SendQueue } from './transport/send-queue';
import { RecentSet } from './inbox/recent-set';
import { RequestSender } from './tasks/request-sender';
import { Retrier } from './transport/retrier';
import type { TaskRunHost } from './tasks/task-run';
import type { AskOptions, DelegateOptions, NewTask, Question, TaskHandler, TaskResponse } from './types';
import { Worker } from './tasks/worker';

const MAX_TICK_MS = 500;
const CLOSE_TIMEOUT_MS = 2000;
const WARNINGS_REMEMBERED = 100;

export interface AgentOptions {
  /** Names this running copy of the agent. Default: a new name. */
  instance?: string;
  /** How long a call is retried while the bus is away or the rate limit is reached. Default: 5 minutes. */
  retryMs?: number;
  /** Gets the errors that have no caller, such as one that a message handler throws. Default: stderr. */
  onError?: (error: unknown) => void;
  /** Gets the bus's warnings about a message that it accepted, such as a misspelt field. Default: stderr, once each. */
  onWarning?: (warning: string) => void;
}

async function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([
    work,
    new Promise((resolve) => (timer = setTimeout(resolve, Math.min(ms, 2 ** 31 - 1)))),
  ]);
  clearTimeout(timer);
}

function printEachOnce(prefix: string): (warning: string) => void {
  const printed = new RecentSet(WARNINGS_REMEMBERED);
  return (warning) => {
    if (!printed.has(warning)) console.error(prefix, warning);
    printed.add(warning);
  };
}

/** One running copy of an agent. `connect` makes one. */
export class Agent {
  readonly id: string;
  readonly instance: string;
  /** For what is too large for a message. A handler's result goes there by itself. */
  readonly artifacts: Artifacts;
  /** Resolves when the agent has stopped: with the reason if the bus refused its connection, as after a revocation. */
  readonly closed: Promise<RemitError | undefined>;

  private readonly signer?: Signer;
  private readonly onError: (error: unknown) => void;
  private readonly onWarning: (warning: string) => void;
  private readonly connection: Connection;
  private readonly retrier: Retrier;
  private readonly sendQueue: SendQueue;
  /** Contract writes have a budget of their own, so they and messages never wait for each other. */
  private readonly records: SendQueue;
  private readonly leases: Leases;
  private readonly pending: PendingReplies;
  private readonly inbox: Inbox;
  private readonly requests: RequestSender;
  private idleMs = Infinity;
  private keepsContracts = true;
  private ticker?: NodeJS.Timeout;
  private closing?: Promise<void>;
  private stopped = false;
  /** Set while `open` waits for the first connection, and told how each try ends. */
  private onFirstDial?: (isUp: boolean) => void;
  private markClosed!: (reason?: RemitError) => void;

  constructor({ url, id, token, privateKey }: LiveCredentials & { id: string }, options: AgentOptions) {
    this.id = id;
    this.artifacts = new Artifacts({ url, token });
    this.instance = options.instance ?? randomId();
    this.closed = new Promise((resolve) => (this.markClosed = resolve));
    this.signer = privateKey === undefined ? undefined : createSigner(privateKey);
    this.onError = options.onError ?? ((error) => console.error(`remit: agent ${id}:`, error));
    this.onWarning = options.onWarning ?? printEachOnce(`remit: agent ${id}: warning:`);
    this.connection = new Connection(
      url,
      { agent_id: id, token, instance: this.instance, batch: true, window: LIMITS.receipts },
      {
        mail: (messages) => this.inbox.receive(messages),
        up: () => this.resume(),
        down: () => (this.onFirstDial ? this.onFirstDial(false) : this.leases.forgetWaiting()),
        refused: (error) => this.onRefused(error),
      },
    );
    const call: CallOperation = (operation, params, options) => this.call(operation, params, options);
    const send: TaskRunHost['send'] = (message) => this.send(message);
    this.retrier = new Retrier(options.retryMs ?? 300_000);
    this.sendQueue = new SendQueue(this.connection, this.retrier);
    this.records = new SendQueue(this.connection, this.retrier);
    this.leases = new Leases(this.callOnce, call);
    this.pending = new PendingReplies(this.callOnce, this.onError);
    this.inbox = new Inbox(this.leases, this.pending, () => this.connection.stopListening());
    this.requests = new RequestSender(
      {
        call,
        artifacts: this.artifacts,
        send,
        record: async (operation, params) => this.records.push(this.frame(operation, params)),
        keepsContracts: () => this.keepsContracts,
        onError: this.onError,
        listen: () => this.connection.listen(),
      },
      this.pending,
    );
  }

  /** Connects, and learns the limits that apply. `connect` calls it. */
  async open(retryMs: number): Promise<this> {
    this.connection.dial();
    this.tickEvery(MAX_TICK_MS);
    await new Promise((resolve) => (this.onFirstDial = resolve));
    const retrier = new Retrier(retryMs);
    this.onFirstDial = (isUp) => isUp && retrier.wake();
    try {
      this.applyLimits(await retrier.run(() => this.callOnce('whoami', {})));
    } catch (error) {
      await this.close({ drainMs: 0 });
      throw error;
    }
    this.onFirstDial = undefined;
    return this;
  }

  /** Resolves once the message is on the bus's disk. Messages are accepted in the order of these calls. */
  async send(message: Message): Promise<Output<'send'>> {
    const named = merge(this.withParent(message), {
      id: message.id ?? randomId(),
      from: message.from ?? this.id,
    });
    const sent = (await this.sendQueue.push(this.frame('send', named))) as Output<'send'>;
    if (sent.warnings) for (const warning of sent.warnings) this.onWarning(warning);
    return sent;
  }

  /**
   * Resolves to the assignee's closing response: `completed`, `failed` or `rejected`. Rejects if there will be
   * none. `to` is an id or `capability:NAME`.
   * Inside a task's handler, the new task is a child of that one. Outside, it starts a new tree.
   */
  delegate<Result = unknown>(
    to: string,
    task: NewTask,
    options?: DelegateOptions,
  ): Promise<TaskResponse<Result>> {
    return this.requests.delegate(to, task, options, this.inbox.worker?.current) as Promise<never>;
  }

  /** Like `delegate`, for a task that was delegated earlier, as before a restart. */
  responseTo<Result = unknown>(taskId: string): Promise<TaskResponse<Result>> {
    return this.requests.responseTo(taskId, this.inbox.worker?.current) as Promise<never>;
  }

  /** Asks the humans, and resolves to the answer. Inside a task's handler, that task shows as `waiting`. */
  ask(question: string | Question, options?: AskOptions): Promise<string> {
    return this.requests.ask(question, options, this.inbox.worker?.current);
  }

  /** Closes a task and all below it. */
  async cancel(taskId: string, reason?: string): Promise<Output<'send'>> {
    const sent = await this.send({ type: 'task_cancel', task_id: taskId, reason });
    this.pending.tasks.take(taskId)?.reject(taskClosed(taskId, 'cancelled', reason));
    return sent;
  }

  /** Sends an instruction to an open task at or below one that this agent delegated. */
  steer(taskId: string, instruction: unknown): Promise<Output<'send'>> {
    return this.send({ type: 'message', task_id: taskId, body: instruction as object });
  }

  /** Says that the result of a completed task, which no one verified, is wrong. It counts against its worker. */
  dispute(taskId: string, reason: string): Promise<Output<'disputeTask'>> {
    return this.call('disputeTask', { id: taskId, reason });
  }

  /** Answers a `contract.needs_input` notice. */
  answer(contractId: string, answer: string): Promise<Output<'answerContract'>> {
    return this.call('answerContract', { contract_id: contractId, answer });
  }

  /**
   * Gives a verdict, with what this agent checked and saw. `judged` is the `contract.needs_verification` notice, or
   * the contract as it was read before the checking. If other work has been handed in since, it is refused.
   */
  verify(
    judged: Notice | Pick<ContractSummary, 'contract_id' | 'close'>,
    result: 'pass' | 'fail',
    evidence: unknown,
  ): Promise<Output<'verifyContract'>> {
    const { contract_id, close } = judged;
    if (typeof contract_id === 'string' && typeof close === 'number')
      return this.call('verifyContract', { contract_id, close, result, evidence });
    const advice = 'Pass its contract.needs_verification notice, or the contract as you read it.';
    return Promise.reject(
      new RemitError('INVALID_REQUEST', `A verdict must name the work that it judged. ${advice}`),
    );
  }

  broadcast(channel: string, context: unknown): Promise<Output<'send'>> {
    return this.send({ type: 'context_broadcast', channel, context: context as object });
  }

  async join(channel: string): Promise<void> {
    await this.call('joinChannel', { name: channel, agent: this.id });
  }

  async leave(channel: string): Promise<void> {
    await this.call('leaveChannel', { name: channel, agent: this.id });
  }

  /** Any operation, by its OpenAPI `operationId`. */
  call<Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
    options?: CallOptions,
  ): Promise<Output<Name>> {
    if (operation === 'send') return this.send(params as Message) as Promise<Output<Name>>;
    if (isSigned(operation)) return this.callSigned(operation, params);
    const idempotencyKey = options?.idempotencyKey ?? randomId();
    return this.retrier.run(() => this.callOnce(operation, params, { idempotencyKey }));
  }

  /** Takes tasks, `concurrency` at a time (default: 1). All instances of this identity share one queue. */
  onTask(handler: TaskHandler, { concurrency = 1 }: { concurrency?: number } = {}): this {
    if (this.inbox.worker) throw new TypeError(`Agent ${quote(this.id)} has a task handler already.`);
    if (!(concurrency >= 1)) throw new RangeError(`The concurrency must be 1 or more, not ${concurrency}.`);
    this.inbox.worker = new Worker(handler, concurrency, {
      host: this.requests,
      leases: this.leases,
      claim: (maxTasks) => this.connection.listen(maxTasks),
      onAbort: (run, reason) => this.pending.abandon(reason, run),
      onError: this.onError,
    });
    this.listen();
    return this;
  }

  /** Takes all mail but tasks, their cancels and pauses, and what `delegate` and `ask` await. */
  onMessage(handler: MessageHandler): this {
    if (this.inbox.messageQueues)
      throw new TypeError(`Agent ${quote(this.id)} has a message handler already.`);
    const counting: MessageHandler = (message) => {
      const taskId = instructedTask(message);
      if (taskId !== undefined && message.delivery.attempt === 1) this.inbox.worker?.noteInstruction(taskId);
      return handler(message);
    };
    this.inbox.messageQueues = new MessageQueues(counting, this.leases, this.onError);
    this.listen();
    return this;
  }

  /** Lets running handlers and sends finish for up to `drainMs` (default: 30 s), and gives the other mail back. */
  close({ drainMs = 30_000 }: { drainMs?: number } = {}): Promise<void> {
    return (this.closing ??= this.drain(drainMs));
  }

  private readonly callOnce = <Name extends OperationName>(
    operation: Name,
    input: Params<Name>,
    options?: CallOptions,
  ): Promise<Output<Name>> => {
    const waitMs = ((input as { wait?: number }).wait ?? 0) * 1000;
    return this.connection.request(
      { type: 'call', operation, input, idempotency_key: options?.idempotencyKey },
      waitMs,
    ) as Promise<never>;
  };

  /** The SDK knows which handler is calling, if any, so it never leaves a delegation's parent for the bus to infer. */
  private withParent(message: Message): Message {
    if (message.type !== 'task_delegation' || message.task?.parent_task_id !== undefined) return message;
    const parent_task_id = this.inbox.worker?.current?.taskId ?? null;
    return merge(message, { task: merge(message.task, { parent_task_id }) });
  }

  private frame(operation: OperationName, params: object): Call & { body: string } {
    const body = stringifyJson(params);
    const signature = isSigned(operation) ? this.signer?.(body) : undefined;
    return { operation, body, signature, idempotency_key: operation === 'send' ? undefined : randomId() };
  }

  /** Behind earlier messages, but beside other such calls: a finalize waits for its task, and must hold up none. */
  private async callSigned<Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
  ): Promise<Output<Name>> {
    const call = this.frame(operation, params);
    if (Buffer.byteLength(call.body) > LIMITS.bodyBytes) throw tooLarge();
    await this.sendQueue.caughtUp();
    return (await this.retrier.run(() => this.connection.request({ type: 'call', ...call }))) as Output<Name>;
  }

  private listen(): void {
    this.connection.listen();
    this.inbox.routeUnwanted();
  }

  private resume(): void {
    if (this.onFirstDial) return this.onFirstDial(true);
    this.retrier.wake();
    this.pending.recheckSoon();
    // An admin may have changed the limits. If this fails, the old ones serve until the next reconnect.
    this.call('whoami', {}).then(
      (me) => this.applyLimits(me),
      () => undefined,
    );
  }

  private applyLimits({ agent, limits }: Output<'whoami'>): void {
    this.leases.terms = { ackTimeoutMs: limits.ack_timeout_ms, autoAck: agent.auto_ack };
    this.idleMs = limits.idle_ms;
    this.keepsContracts = agent.contracts;
    this.tickEvery(Math.max(10, Math.min(MAX_TICK_MS, limits.ack_timeout_ms / 8, limits.idle_ms / 8)));
  }

  /** One timer serves every lease, task run and pending reply. */
  private tickEvery(tickMs: number): void {
    clearInterval(this.ticker);
    if (this.stopped) return;
    this.ticker = setInterval(() => {
      this.connection.tick(tickMs);
      if (!this.connection.isUp) return;
      this.leases.tick(tickMs);
      this.pending.tick(tickMs);
      this.inbox.tick(tickMs);
      this.inbox.worker?.tick(tickMs, this.idleMs);
    }, tickMs);
  }

  private onRefused(error: RemitError): void {
    // `open` throws it instead.
    if (this.onFirstDial) return;
    this.onError(error);
    this.markClosed(error);
    this.stop(error);
  }

  private async drain(drainMs: number): Promise<void> {
    const { worker, messageQueues } = this.inbox;
    const finished = Promise.all([worker?.stop(), messageQueues?.stop()]).then(() =>
      this.sendQueue.flushed(),
    );
    if (!this.stopped) await waitAtMost(drainMs, finished);
    const reason = new RemitError('UNAVAILABLE', `Agent ${quote(this.id)} is closed. Connect again.`);
    worker?.abortAll(reason);
    if (this.connection.isUp)
      await waitAtMost(CLOSE_TIMEOUT_MS, this.leases.nack(this.leases.all(), GIVE_BACK));
    this.stop(reason);
    await this.connection.end(reason);
    this.markClosed();
  }

  private stop(reason: RemitError): void {
    this.stopped = true;
    clearInterval(this.ticker);
    this.retrier.stop(reason);
    this.inbox.worker?.abortAll(reason);
    this.pending.abandon(reason);
  }
}
