import type { Delivered, Notice } from '#protocol';
import { isTransient, quote, RemitError } from '#protocol/errors';
import type { CallOperation } from '#protocol/calls';
import { taskMessages } from '#protocol/task-history';
import type { Outcome } from '../contracts/contract';
import { RecentSet } from './recent-set';
import type { DelegateOptions, TaskResponse } from '../types';

const FIRST_CHECK_MS = 3000;
const MAX_CHECK_MS = 30_000;
const CHECKS_AT_ONCE = 32;
/** Well below what a gateway allows one identity, which may have several instances. */
const LONG_POLLS_AT_ONCE = 64;
const REMEMBERED_IDS = 4096;

/** The end of a task or of a question, which somebody awaits. */
export interface PendingReply<Value> {
  onProgress?: DelegateOptions['onProgress'];
  onNotice?: DelegateOptions['onNotice'];
  resolve(value: Value): void;
  reject(error: unknown): void;
  /** The handler's run that waits, if there is one. */
  owner?: object;
  /** A task's assignee, once it is known. A response from anyone else is ignored. */
  from?: string;
  /** False until the bus has accepted the message. */
  accepted: boolean;
  waitedMs: number;
  /** The value of `waitedMs` at which the bus's record is next read. */
  checkAtMs?: number;
  /** An earlier run of the handler made the request. */
  rejoined?: boolean;
}

const isOpen = (status: string): boolean =>
  ['accepted', 'pending', 'in_progress', 'waiting'].includes(status);

const STATUS_EVENTS = ['task.retrying', 'task.unclaimed', 'budget.warning', 'budget.exhausted'];

/** Tells a delegator how a task stands that is still open. */
export const isStatusNotice = ({ event }: Notice): boolean => STATUS_EVENTS.includes(event);

const why = (reason: unknown): string => (typeof reason === 'string' && reason ? `: ${reason}` : '.');

export const taskClosed = (id: string, status: string, reason: unknown): RemitError =>
  new RemitError('TASK_CLOSED', `Task ${quote(id)} was ${status}${why(reason)}`);

const undelivered = (id: string, status: string): RemitError =>
  new RemitError(
    'UNAVAILABLE',
    `Task ${quote(id)} was never taken: its delegation is ${status}. The task stays open until it is cancelled.`,
  );

const unanswered = (reason: unknown): RemitError =>
  new RemitError('TASK_CLOSED', `The question was closed with no answer${why(reason)}`);

/** Pending replies of one kind, by id. `read` settles one from the bus's record, if that shows its end. */
export class PendingById<Value> {
  readonly open = new Map<string, PendingReply<Value>>();
  /** Waits that already resolved. Late mail for one is acked and ignored. */
  private readonly ended = new RecentSet(REMEMBERED_IDS);
  private checks = 0;
  private longPolls = 0;

  constructor(
    private readonly read: (id: string, wait?: number) => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  knows(id: string): boolean {
    return this.open.has(id) || this.ended.has(id);
  }

  /** Ends the wait, and returns it to be settled. */
  take(id: string): PendingReply<Value> | undefined {
    if (this.open.has(id)) this.ended.add(id);
    return this.forget(id);
  }

  /** Like `take`, but what arrives for it later is ordinary mail. */
  forget(id: string): PendingReply<Value> | undefined {
    const reply = this.open.get(id);
    this.open.delete(id);
    return reply;
  }

  /** Reads the bus's record now. The mail for a `rejoined` request may go to any instance, so that read long-polls. */
  recheck(id: string, { rejoined = false } = {}): void {
    const reply = this.open.get(id);
    if (!reply) return;
    reply.rejoined ||= rejoined;
    reply.checkAtMs = 0;
    this.checkIfDue(id, reply);
  }

  tick(elapsedMs: number): void {
    for (const [id, reply] of this.open) {
      if (reply.accepted) reply.waitedMs += elapsedMs;
      this.checkIfDue(id, reply);
    }
  }

  private checkIfDue(id: string, reply: PendingReply<Value>): void {
    const { accepted, waitedMs, checkAtMs = FIRST_CHECK_MS } = reply;
    if (!accepted || waitedMs < checkAtMs) return;
    const longPolls = reply.rejoined && this.longPolls < LONG_POLLS_AT_ONCE;
    if (!longPolls && this.checks >= CHECKS_AT_ONCE) return;
    const counter = longPolls ? 'longPolls' : 'checks';
    reply.checkAtMs =
      waitedMs + (longPolls ? MAX_CHECK_MS : Math.min(MAX_CHECK_MS, Math.max(FIRST_CHECK_MS, waitedMs)));
    this[counter]++;
    this.read(id, longPolls ? MAX_CHECK_MS / 1000 : undefined)
      .catch((error: RemitError) => {
        if (isTransient(error.code)) reply.checkAtMs = 0;
        else if (error.code !== 'UNAUTHENTICATED') this.onError(error);
      })
      .finally(() => this[counter]--);
  }
}

/**
 * Matches mail to those who await it. Mail can go to another instance during a reconnect, so a wait that
 * lasts is also checked against the bus's own record now and then.
 */
export class PendingReplies {
  readonly tasks: PendingById<TaskResponse>;
  readonly answers: PendingById<string>;
  /** By contract id. */
  readonly resumptions: PendingById<Outcome>;
  /** Set once nothing can arrive any more. */
  stopped?: RemitError;

  constructor(
    private readonly call: CallOperation,
    private readonly onError: (error: unknown) => void,
  ) {
    this.tasks = new PendingById((id, wait) => this.readTask(id, wait), onError);
    this.answers = new PendingById((id, wait) => this.readQuestion(id, wait), onError);
    this.resumptions = new PendingById((id) => this.readContract(id), onError);
  }

  get isEmpty(): boolean {
    return this.tasks.open.size + this.answers.open.size + this.resumptions.open.size === 0;
  }

  /** Whether the message was one that is, or was, awaited. */
  claim(message: Delivered): boolean {
    if (message.type === 'notice') return this.claimNotice(message);
    if (message.type !== 'task_response') return false;
    const reply = this.tasks.open.get(message.task_id);
    if (!reply) return this.tasks.knows(message.task_id);
    if ((reply.from ?? message.from) !== message.from) return false;
    try {
      if (isOpen(message.status)) reply.onProgress?.(message as TaskResponse);
      else this.tasks.take(message.task_id)?.resolve(message as TaskResponse);
    } catch (error) {
      this.onError(error);
    }
    return true;
  }

  /** Rejects every wait, or those of one run. What then arrives for them is ordinary mail. */
  abandon(reason: RemitError, owner?: object): void {
    if (!owner) this.stopped ??= reason;
    for (const replies of [this.tasks, this.answers, this.resumptions]) {
      for (const [id, reply] of replies.open) {
        if (owner && reply.owner !== owner) continue;
        // The tasks and questions of a closed task close with it, so mail that says so is ignored too.
        if (reason.code === 'TASK_CLOSED') replies.take(id);
        else replies.forget(id);
        reply.reject(reason);
      }
    }
  }

  /** After a reconnect. */
  recheckSoon(): void {
    for (const { open } of [this.tasks, this.answers, this.resumptions])
      for (const each of open.values()) each.checkAtMs = 0;
  }

  tick(elapsedMs: number): void {
    for (const replies of [this.tasks, this.answers, this.resumptions]) replies.tick(elapsedMs);
  }

  private async readTask(id: string, wait?: number): Promise<void> {
    const { status, ref, reason } = await this.call('getTask', { id, wait });
    if (status === 'pending') {
      const mail = await this.call('getMessage', { ref });
      const lost = mail.status === 'dead_lettered' || mail.status === 'expired';
      if (lost) this.tasks.take(id)?.reject(undelivered(id, mail.status));
    }
    if (isOpen(status) || !this.tasks.open.has(id)) return;
    // With a reason it was not the assignee that failed it, and any failed response is an earlier turn's.
    const isUnanswered = status === 'cancelled' || (status === 'failed' && reason !== null);
    const response = isUnanswered ? undefined : await this.closingResponse(id, status);
    if (response) this.tasks.take(id)?.resolve(response);
    else this.tasks.take(id)?.reject(taskClosed(id, status, reason));
  }

  private claimNotice(notice: Notice): boolean {
    const { event, task_id = '', escalation_id, answer, reason, to } = notice;
    const question = escalation_id as string;
    if (isStatusNotice(notice)) {
      try {
        this.tasks.open.get(task_id)?.onNotice?.(notice);
      } catch (error) {
        this.onError(error);
      }
      return this.tasks.knows(task_id);
    }
    switch (event) {
      case 'escalation.answered':
        this.answers.take(question)?.resolve(answer as string);
        return this.answers.knows(question);
      case 'escalation.closed':
        this.answers.take(question)?.reject(unanswered(reason));
        return this.answers.knows(question);
      case 'contract.resumed': {
        // It may be about an earlier wait of the same contract, so the contract itself is read.
        const id = notice.contract_id as string;
        if (notice.waited_in === 'NEEDS_VERIFICATION' || !this.resumptions.knows(id)) return false;
        this.resumptions.recheck(id);
        return true;
      }
      case 'task.failed':
        this.tasks.recheck(task_id);
        return this.tasks.knows(task_id);
      case 'task.cancelled':
      case 'task.rejected':
        this.tasks.take(task_id)?.reject(taskClosed(task_id, event.slice('task.'.length), reason));
        return this.tasks.knows(task_id);
      case 'message.dead_lettered':
      case 'message.expired':
        if (this.tasks.open.get(task_id)?.from !== to) return false;
        this.tasks.take(task_id)?.reject(undelivered(task_id, event.slice('message.'.length)));
        return true;
      default:
        return false;
    }
  }

  private async readQuestion(id: string, wait?: number): Promise<void> {
    const { status, answer } = await this.call('getEscalation', { id, wait });
    if (status === 'answered') this.answers.take(id)?.resolve(answer ?? '');
    if (status === 'closed') this.answers.take(id)?.reject(unanswered(undefined));
  }

  private async readContract(contract_id: string): Promise<void> {
    const reply = this.resumptions.open.get(contract_id);
    if (!reply) return;
    const { status, history, task_id, task_status } = await this.call('getContract', {
      contract_id,
      timeline_before: 0,
    });
    if (status === 'waiting' || this.resumptions.open.get(contract_id) !== reply) return;
    this.resumptions.take(contract_id);
    const outcome = history.at(-1)?.outcome;
    if (status === 'open' && outcome) reply.resolve(outcome);
    else reply.reject(taskClosed(task_id ?? '', task_status ?? 'closed', undefined));
  }

  private async closingResponse(id: string, status: string): Promise<TaskResponse | undefined> {
    let last: TaskResponse | undefined;
    // A task with retries has a failed response for each of them.
    for await (const message of taskMessages(this.call, id))
      if (message.type === 'task_response' && message.status === status) last = message as TaskResponse;
    return last;
  }
}
