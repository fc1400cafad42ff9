import type { Delivered, Notice } from '#protocol';
import { isTransient, quote, RemitError } from '#protocol/errors';
import type { CallOperation } from '#protocol/calls';
import type { Outcome } from '../contracts/contract';
import { RecentSet } from './recent-set';
import type { DelegateOptions, TaskResponse } from '../types';

const FIRST_LOOK_MS = 3000;
const MAX_LOOK_MS = 30_000;
const LOOKS_AT_ONCE = 32;
const REMEMBERED_IDS = 4096;

/** The end of a task or of a question, which somebody awaits. */
export interface PendingReply<Value> {
  onProgress?: DelegateOptions['onProgress'];
  resolve(value: Value): void;
  reject(error: unknown): void;
  /** The turn that waits, if it is one. */
  owner?: object;
  /** A task's assignee: nobody else's word closes it. */
  from?: string;
  /** False until the bus has accepted the message. */
  accepted: boolean;
  waitedMs: number;
  lookAtMs?: number;
}

const isOpen = (status: string): boolean =>
  ['accepted', 'pending', 'in_progress', 'waiting'].includes(status);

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

/** Waits of one kind, by id. */
export class PendingById<Value> {
  readonly open = new Map<string, PendingReply<Value>>();
  /** Mail about these is late, and no news. */
  private readonly ended = new RecentSet(REMEMBERED_IDS);

  knows(id: string): boolean {
    return this.open.has(id) || this.ended.has(id);
  }

  /** Ends the wait, and returns it to be settled. */
  take(id: string): PendingReply<Value> | undefined {
    const expected = this.open.get(id);
    if (this.open.delete(id)) this.ended.add(id);
    return expected;
  }
}

/**
 * Matches mail to those who await it. Mail can go to another instance during a reconnect, so a wait that
 * lasts also looks at the bus's own record now and then.
 */
export class PendingReplies {
  readonly tasks = new PendingById<TaskResponse>();
  readonly answers = new PendingById<string>();
  /** By contract id. */
  readonly resumptions = new PendingById<Outcome>();
  /** Set once nothing can arrive any more. */
  stopped?: RemitError;
  private looks = 0;

  constructor(
    private readonly call: CallOperation,
    private readonly onError: (error: unknown) => void,
  ) {}

  get isEmpty(): boolean {
    return this.tasks.open.size + this.answers.open.size + this.resumptions.open.size === 0;
  }

  /** Whether the message was one that is, or was, awaited. */
  claim(message: Delivered): boolean {
    if (message.type === 'notice') return this.claimNotice(message);
    if (message.type !== 'task_response') return false;
    const expected = this.tasks.open.get(message.task_id);
    if (!expected) return this.tasks.knows(message.task_id);
    if (expected.from !== message.from) return false;
    try {
      if (isOpen(message.status)) expected.onProgress?.(message as TaskResponse);
      else this.tasks.take(message.task_id)?.resolve(message as TaskResponse);
    } catch (error) {
      this.onError(error);
    }
    return true;
  }

  /** Rejects every wait, or those of one turn. What then arrives for them is ordinary mail. */
  abandon(reason: RemitError, owner?: object): void {
    if (!owner) this.stopped ??= reason;
    for (const waits of [this.tasks, this.answers, this.resumptions]) {
      for (const [id, expected] of waits.open) {
        if (owner && expected.owner !== owner) continue;
        // The tasks and questions of a closed task close with it, which is no news either.
        if (reason.code === 'TASK_CLOSED') waits.take(id);
        else waits.open.delete(id);
        expected.reject(reason);
      }
    }
  }

  /** After a reconnect. */
  recheckSoon(): void {
    for (const { open } of [this.tasks, this.answers, this.resumptions])
      for (const each of open.values()) each.lookAtMs = 0;
  }

  tick(elapsedMs: number): void {
    this.lookAtDue(this.tasks, elapsedMs, (id) => this.lookAtTask(id));
    this.lookAtDue(this.answers, elapsedMs, (id) => this.lookAtQuestion(id));
    this.lookAtDue(this.resumptions, elapsedMs, (id) => this.lookAtContract(id));
  }

  private async lookAtTask(id: string): Promise<void> {
    const { status, ref, reason } = await this.call('getTask', { id });
    if (status === 'pending') {
      const mail = await this.call('getMessage', { ref });
      const lost = mail.status === 'dead_lettered' || mail.status === 'expired';
      if (lost) this.tasks.take(id)?.reject(undelivered(id, mail.status));
    }
    if (isOpen(status)) return;
    const response = status === 'cancelled' ? undefined : await this.closingResponse(id, status);
    if (response) this.tasks.take(id)?.resolve(response);
    else this.tasks.take(id)?.reject(taskClosed(id, status, reason));
  }

  private claimNotice(notice: Notice): boolean {
    const { event, task_id = '', escalation_id, answer, reason, to } = notice;
    const question = escalation_id as string;
    switch (event) {
      case 'escalation.answered':
        this.answers.take(question)?.resolve(answer as string);
        return this.answers.knows(question);
      case 'escalation.closed':
        this.answers.take(question)?.reject(unanswered(reason));
        return this.answers.knows(question);
      case 'contract.resumed': {
        // It may be about an earlier wait of the same contract, so it is only a cue to look.
        const id = notice.contract_id as string;
        if (notice.waited_in === 'NEEDS_VERIFICATION' || !this.resumptions.knows(id)) return false;
        this.lookAtContract(id).catch(() => this.recheckSoon());
        return true;
      }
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

  private lookAtDue(
    waits: PendingById<unknown>,
    elapsedMs: number,
    look: (id: string) => Promise<void>,
  ): void {
    for (const [id, expected] of waits.open) {
      if (!expected.accepted) continue;
      expected.waitedMs += elapsedMs;
      if (expected.waitedMs < (expected.lookAtMs ?? FIRST_LOOK_MS) || this.looks >= LOOKS_AT_ONCE) continue;
      expected.lookAtMs =
        expected.waitedMs + Math.min(MAX_LOOK_MS, Math.max(FIRST_LOOK_MS, expected.waitedMs));
      this.looks++;
      look(id)
        .catch((error: RemitError) => {
          if (isTransient(error.code)) expected.lookAtMs = 0;
          else if (error.code !== 'UNAUTHENTICATED') this.onError(error);
        })
        .finally(() => this.looks--);
    }
  }

  private async lookAtQuestion(id: string): Promise<void> {
    const { status, answer } = await this.call('getEscalation', { id });
    if (status === 'answered') this.answers.take(id)?.resolve(answer ?? '');
    if (status === 'closed') this.answers.take(id)?.reject(unanswered(undefined));
  }

  private async lookAtContract(contract_id: string): Promise<void> {
    const expected = this.resumptions.open.get(contract_id);
    if (!expected) return;
    const { status, history, task_id, task_status } = await this.call('getContract', {
      contract_id,
      timeline_before: 0,
    });
    if (status === 'waiting' || this.resumptions.open.get(contract_id) !== expected) return;
    this.resumptions.take(contract_id);
    const outcome = history.at(-1)?.outcome;
    if (status === 'open' && outcome) expected.resolve(outcome);
    else expected.reject(taskClosed(task_id ?? '', task_status ?? 'closed', undefined));
  }

  private async closingResponse(id: string, status: string): Promise<TaskResponse | undefined> {
    let after: string | undefined;
    do {
      const page = await this.call('listTaskMessages', { id, after });
      const found = page.messages.find((each) => each.type === 'task_response' && each.status === status);
      if (found) return found as TaskResponse;
      after = page.next ?? undefined;
    } while (after !== undefined);
    return undefined;
  }
}
