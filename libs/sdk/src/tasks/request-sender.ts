import { randomUUID } from 'node:crypto';
import { quote, RemitError } from '#protocol/errors';
import { merge, stringifyJson } from '#protocol/json';
import { CAPABILITY_PREFIX } from '#protocol/names';
import { contentDigest, delegationDigest } from '#protocol/request-ids';
import type { CallOperation } from '#protocol/calls';
import type { Outcome } from '../contracts/contract';
import type { PendingReplies, PendingReply, PendingById } from '../inbox/pending-replies';
import type { Place } from './run-history';
import type { TaskRun, TaskRunHost } from './task-run';
import type { AskOptions, DelegateOptions, NewTask, Question, Task, TaskResponse } from '../types';

type Bus = Pick<TaskRunHost, 'call' | 'artifacts' | 'send' | 'record' | 'keepsContracts' | 'onError'> & {
  listen(): void;
};

/** `id` is its message's. */
interface RunRequest extends Place {
  run: TaskRun;
}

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

  /** Within a task, it joins the sub-task that an earlier run started with the same request. */
  async delegate(
    to: string,
    given: NewTask,
    options: DelegateOptions = {},
    run?: TaskRun,
  ): Promise<TaskResponse> {
    options.signal?.throwIfAborted();
    if (!run) return this.delegateOnce(to, merge(given, { id: given.id ?? randomUUID() }), options);
    const digest =
      given.id === undefined
        ? delegationDigest(to, given, options.context)
        : contentDigest({ task_id: given.id });
    const parent_task_id = given.parent_task_id === undefined ? run.taskId : given.parent_task_id;
    for (;;) {
      const request = run.history.next(digest);
      const task = merge(given, { id: given.id ?? request.id, parent_task_id });
      const response = this.delegateOnce(to, task, options, { run, ...request });
      if (given.id !== undefined || !(await this.failedBeforeRetry(run, task.id, response))) return response;
    }
  }

  async responseTo(id: string, run?: TaskRun): Promise<TaskResponse> {
    const { to } = await this.call('getTask', { id });
    const { tasks } = this.pending;
    if (tasks.open.has(id)) throw awaitedAlready(id);
    const response = this.expect(tasks, id, { run, from: to });
    tasks.recheck(id);
    return this.artifacts.unpack(await response);
  }

  /** Within a task, it joins the same question of an earlier run, answered or not. */
  async ask(asked: string | Question, options: AskOptions = {}, run?: TaskRun): Promise<string> {
    const { signal } = options;
    signal?.throwIfAborted();
    if (run?.aborted) throw run.aborted;
    const question = typeof asked === 'string' ? { question: asked } : asked;
    const escalation = {
      blocking: true,
      task_id: run?.taskId,
      ...question,
      reason: question.reason ?? 'needs_input',
    };
    // As text, because the bus takes a message for a repeat only if its bytes are the same.
    const { id, giveUp } = run?.history.next(contentDigest({ escalation: stringifyJson(escalation) })) ?? {};
    const earlier = run && id && !run.isFirstRun ? await run.history.escalationId(id) : undefined;
    const { ref, duplicate } = earlier
      ? { ref: earlier, duplicate: true }
      : await this.send({ type: 'human_escalation', id, escalation }).catch(giveUp);
    // One that was closed with no answer is asked again.
    if (duplicate && (await this.call('getEscalation', { id: ref })).status === 'closed')
      return this.ask(asked, options, run);
    signal?.throwIfAborted();
    const { answers } = this.pending;
    const answer = this.expect(answers, ref, { run });
    if (duplicate) answers.recheck(ref, { rejoined: true });
    return untilAborted(answer, signal, () => answers.forget(ref)?.reject(signal?.reason));
  }

  async resumption(run: TaskRun): Promise<Outcome> {
    const { resumptions } = this.pending;
    const outcome = this.expect(resumptions, run.contract.id, { run });
    resumptions.recheck(run.contract.id);
    return outcome;
  }

  private async delegateOnce(
    to: string,
    task: Task,
    { context, signal, onProgress, onNotice }: DelegateOptions,
    request?: RunRequest,
  ): Promise<TaskResponse> {
    const { tasks } = this.pending;
    const { id } = task;
    signal?.throwIfAborted();
    if (tasks.open.has(id)) throw awaitedAlready(id);
    // Awaited before it is sent, since after a reconnect the response can come ahead of the send's answer.
    const from = to.startsWith(CAPABILITY_PREFIX) ? undefined : to;
    const response = this.expect(tasks, id, {
      run: request?.run,
      from,
      onProgress,
      onNotice,
      accepted: false,
    });
    const reply = tasks.open.get(id) as PendingReply<TaskResponse>;
    this.send({ type: 'task_delegation', id: request?.id, to, task, context })
      .catch(async (error: RemitError) => {
        if (!request || !(await this.wasSentEarlier(id, request, error))) throw error;
        return { duplicate: true, to: from };
      })
      .catch(request?.giveUp)
      .then(
        ({ duplicate, to: assignee = from }) => {
          reply.from = assignee;
          reply.accepted = true;
          if (duplicate && request) tasks.recheck(id, { rejoined: true });
        },
        (error: unknown) => {
          if (tasks.open.get(id) === reply) tasks.forget(id);
          reply.reject(error);
        },
      );
    const cancel = (): void => {
      // The task goes on in another run, which will want this sub-task.
      if (request?.run.aborted && request.run.aborted.code !== 'TASK_CLOSED') return;
      tasks.take(id);
      const reject = (): void => reply.reject(signal?.reason);
      // Rejected only once the cancel is stored, so that the caller's own task can then complete.
      this.send({ type: 'task_cancel', task_id: id, reason: 'Its delegator stopped waiting.' }).then(
        reject,
        reject,
      );
    };
    return this.artifacts.unpack(await untilAborted(response, signal, cancel));
  }

  /** An earlier run's delegation may differ in its bytes, or be older than the bus's memory of message ids. */
  private async wasSentEarlier(id: string, request: RunRequest, { code }: RemitError): Promise<boolean> {
    if (code === 'ID_REUSED') return true;
    // A handler that gives two of its tasks one id has made a mistake, and is told so.
    if (code !== 'TASK_EXISTS' || (request.occurrence > 1 && id !== request.id)) return false;
    const task = await this.call('getTask', { id }).catch(() => undefined);
    return task?.parent_task_id === request.run.taskId;
  }

  private async failedBeforeRetry(
    run: TaskRun,
    id: string,
    response: Promise<TaskResponse>,
  ): Promise<boolean> {
    const failed = await response.then(
      ({ status }) => status !== 'completed',
      (error: RemitError) => error?.code === 'TASK_CLOSED',
    );
    if (!failed || run.isFirstRun || run.aborted) return false;
    const task = await this.call('getTask', { id }).catch(() => undefined);
    return run.history.endedBeforeRetry(task?.closed_at ?? null);
  }

  private expect<Value>(
    replies: PendingById<Value>,
    id: string,
    {
      run,
      ...details
    }: { run?: TaskRun } & Partial<
      Pick<PendingReply<Value>, 'from' | 'onProgress' | 'onNotice' | 'accepted'>
    >,
  ): Promise<Value> {
    const stopped = run?.aborted ?? this.pending.stopped;
    if (stopped) throw stopped;
    this.bus.listen();
    return new Promise((resolve, reject) =>
      replies.open.set(id, { resolve, reject, owner: run, accepted: true, waitedMs: 0, ...details }),
    );
  }
}

function untilAborted<Value>(
  wait: Promise<Value>,
  signal: AbortSignal | undefined,
  onAbort: () => void,
): Promise<Value> {
  if (!signal) return wait;
  signal.addEventListener('abort', onAbort, { once: true });
  return wait.finally(() => signal.removeEventListener('abort', onAbort));
}
