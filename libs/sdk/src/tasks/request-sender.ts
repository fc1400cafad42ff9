import { randomUUID } from 'node:crypto';
import { quote, RemitError } from '#protocol/errors';
import { merge } from '#protocol/json';
import type { CallOperation } from '#protocol/calls';
import type { Outcome } from '../contracts/contract';
import type { PendingReplies, PendingReply, PendingById } from '../inbox/pending-replies';
import type { TaskRun, TaskRunHost } from './task-run';
import type { AskOptions, DelegateOptions, NewTask, Question, TaskResponse } from '../types';

type Bus = Pick<TaskRunHost, 'call' | 'artifacts' | 'send' | 'record' | 'keepsContracts' | 'onError'> & {
  listen(): void;
};

const awaitedAlready = (id: string): RemitError =>
  new RemitError('TASK_EXISTS', `Task ${quote(id)} is being awaited already. Give a new task another id.`);

/** Makes the requests whose answers come as mail: tasks for agents, and questions for humans. */
export class RequestSender implements TaskRunHost {
  readonly call: CallOperation;
  readonly artifacts: TaskRunHost['artifacts'];
  readonly send: TaskRunHost['send'];
  readonly record: TaskRunHost['record'];
  readonly keepsContracts: TaskRunHost['keepsContracts'];
  readonly onError: TaskRunHost['onError'];

  constructor(
    private readonly bus: Bus,
    private readonly pending: PendingReplies,
  ) {
    this.call = bus.call;
    this.artifacts = bus.artifacts;
    this.send = bus.send;
    this.record = bus.record;
    this.keepsContracts = bus.keepsContracts;
    this.onError = bus.onError;
  }

  delegate(to: string, given: NewTask, options: DelegateOptions = {}, turn?: TaskRun): Promise<TaskResponse> {
    const { context, signal, onProgress } = options;
    const { tasks } = this.pending;
    const id = given.id ?? randomUUID();
    const parent_task_id = given.parent_task_id === undefined ? turn?.taskId : given.parent_task_id;
    const response = new Promise<TaskResponse>((resolve, reject) => {
      signal?.throwIfAborted();
      if (turn?.aborted) throw turn.aborted;
      if (tasks.open.has(id)) throw awaitedAlready(id);
      // Awaited before it is sent, since after a reconnect the response can come ahead of the send's answer.
      const expected = { resolve, reject, onProgress, owner: turn, from: to, accepted: false, waitedMs: 0 };
      this.expect(tasks, id, expected);
      this.send({ type: 'task_delegation', to, task: merge(given, { id, parent_task_id }), context }).then(
        () => (expected.accepted = true),
        (error: Error) => {
          if (tasks.open.get(id) === expected) tasks.open.delete(id);
          reject(error);
        },
      );
    }).then(this.whole);
    if (!signal) return response;
    return whileWanted(response, signal, () => {
      const expected = tasks.take(id);
      const reject = (): void => expected?.reject(signal.reason);
      // Rejected only once the cancel is stored, so that the caller's own task can then complete.
      this.send({ type: 'task_cancel', task_id: id, reason: 'Its delegator stopped waiting.' }).then(
        reject,
        reject,
      );
    });
  }

  async responseTo(id: string, turn?: TaskRun): Promise<TaskResponse> {
    const { to } = await this.call('getTask', { id });
    const { tasks } = this.pending;
    if (tasks.open.has(id)) throw awaitedAlready(id);
    return new Promise<TaskResponse>((resolve, reject) => {
      this.expect(tasks, id, {
        resolve,
        reject,
        owner: turn,
        from: to,
        accepted: true,
        waitedMs: 0,
        lookAtMs: 0,
      });
    }).then(this.whole);
  }

  async ask(asked: string | Question, { signal }: AskOptions = {}, turn?: TaskRun): Promise<string> {
    signal?.throwIfAborted();
    if (turn?.aborted) throw turn.aborted;
    const question = typeof asked === 'string' ? { question: asked } : asked;
    const escalation = {
      blocking: true,
      task_id: turn?.taskId,
      ...question,
      reason: question.reason ?? 'needs_input',
    };
    const { ref } = await this.send({ type: 'human_escalation', escalation });
    const { answers } = this.pending;
    const answer = new Promise<string>((resolve, reject) => {
      signal?.throwIfAborted();
      if (turn?.aborted) throw turn.aborted;
      this.expect(answers, ref, { resolve, reject, owner: turn, accepted: true, waitedMs: 0 });
    });
    if (!signal) return answer;
    return whileWanted(answer, signal, () => {
      answers.open.get(ref)?.reject(signal.reason);
      answers.open.delete(ref);
    });
  }

  resumption(turn: TaskRun): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      if (turn.aborted) throw turn.aborted;
      const expected = { resolve, reject, owner: turn, accepted: true, waitedMs: 0, lookAtMs: 0 };
      this.expect(this.pending.resumptions, turn.contract.id, expected);
    });
  }

  private readonly whole = (response: TaskResponse): Promise<TaskResponse> => this.artifacts.unpack(response);

  private expect<Value>(waits: PendingById<Value>, id: string, expected: PendingReply<Value>): void {
    if (this.pending.stopped) throw this.pending.stopped;
    waits.open.set(id, expected);
    this.bus.listen();
  }
}

function whileWanted<Value>(wait: Promise<Value>, signal: AbortSignal, onAbort: () => void): Promise<Value> {
  signal.addEventListener('abort', onAbort, { once: true });
  return wait.finally(() => signal.removeEventListener('abort', onAbort));
}
