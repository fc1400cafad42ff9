import {
  AgentCard,
  type CancelTaskRequest,
  type GetTaskRequest,
  type ListTasksRequest,
  type ListTasksResponse,
  type Message,
  type SendMessageRequest,
  type StreamResponse,
  type SubscribeToTaskRequest,
  type Task,
} from '@a2a-js/sdk';
import {
  PushNotificationNotSupportedError,
  TaskNotCancelableError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { quote, type TaskView } from '#protocol';
import { cardOf } from './card';
import { malformed, onRefusal } from './errors';
import {
  waitUntilSettled,
  type Beginning,
  changesBetween,
  findTask,
  follow,
  isSettled,
  readTaskDetails,
} from './task-reader';
import { continueTask, taskAnsweredBy } from './follow-ups';
import { findTasks } from './task-list';
import { messageIdOf } from '#protocol/a2a-ids';
import { type TaskDetails, isDirectReply, Presentation } from './task-view';
import { checkMessage, delegate, send, taskIdFor } from './messages';
import type { A2aRequestContext } from './request-context';

const READS_AT_ONCE = 10;

const noPush = (): Error =>
  new PushNotificationNotSupportedError('There are no push notifications. Use SubscribeToTask.');

function checkHistoryLength(length: number | undefined): void {
  if (!Number.isInteger(length ?? 0) || (length ?? 0) < 0)
    throw malformed('historyLength must be a whole number, 0 or more.');
}

/** A2A's methods over the bus's tasks, for one request. It keeps nothing: the log is the task store. */
export class RequestHandler implements A2ARequestHandler {
  /** What a method threw, for the door to explain. */
  failure?: Error;

  constructor(private readonly requestContext: A2aRequestContext) {}

  getAgentCard(): Promise<AgentCard> {
    return Promise.resolve(AgentCard.fromJSON(cardOf(this.requestContext.origin, this.requestContext.agent)));
  }

  getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    const { origin, agent: id, call } = this.requestContext;
    return this.run(async () => AgentCard.fromJSON(cardOf(origin, id, await call('getAgent', { id }))));
  }

  sendMessage(request: SendMessageRequest): Promise<Message | Task> {
    return this.run(async () => {
      const { id, begin } = await this.prepare(request);
      const { returnImmediately, historyLength } = request.configuration ?? {};
      if (returnImmediately) {
        await begin();
        return this.hand(await readTaskDetails(this.requestContext, id), historyLength);
      }
      const details = await waitUntilSettled(this.requestContext, id, begin);
      const task = await this.hand(details, historyLength);
      return (isDirectReply(details.task) && task.status?.message) || task;
    });
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const { id, begin } = await this.prepare(request);
    yield* this.stream(
      follow(this.requestContext, id, begin),
      isSettled,
      request.configuration?.historyLength,
    );
  }

  async *resubscribe({ id }: SubscribeToTaskRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const { closed_at, status } = await findTask(this.requestContext, id);
    if (closed_at)
      throw new UnsupportedOperationError(`The task ${quote(id)} is ${status}. Read it with GetTask.`);
    yield* this.stream(follow(this.requestContext, id), (task) => task.closed_at !== null);
  }

  getTask({ id, historyLength }: GetTaskRequest): Promise<Task> {
    return this.run(async () => {
      checkHistoryLength(historyLength);
      return this.hand(await readTaskDetails(this.requestContext, id), historyLength);
    });
  }

  listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    return this.run(async () => {
      const { historyLength, includeArtifacts } = request;
      checkHistoryLength(historyLength);
      const { ids, ...paging } = await findTasks(this.requestContext, request);
      const allDetails: TaskDetails[] = [];
      for (let at = 0; at < ids.length; at += READS_AT_ONCE)
        allDetails.push(
          ...(await Promise.all(
            ids.slice(at, at + READS_AT_ONCE).map((id) => readTaskDetails(this.requestContext, id)),
          )),
        );
      if (includeArtifacts) await this.requestContext.collect(allDetails.map(({ task }) => task));
      const tasks = allDetails.map((details) => this.present(details, historyLength));
      return {
        ...paging,
        tasks: includeArtifacts ? tasks : tasks.map((task) => ({ ...task, artifacts: [] })),
      };
    });
  }

  cancelTask({ id, metadata }: CancelTaskRequest): Promise<Task> {
    return this.run(async () => {
      const { requestContext } = this;
      if ((await findTask(requestContext, id)).status !== 'cancelled') {
        const reason = metadata?.reason as string | undefined;
        const cancelId = `${messageIdOf(requestContext.caller.id, requestContext.agent, id)}-cancel`;
        await send(requestContext, { type: 'task_cancel', id: cancelId, task_id: id, reason }).catch(
          onRefusal('TASK_CLOSED', (message) => new TaskNotCancelableError(message)),
        );
      }
      return this.hand(await readTaskDetails(requestContext, id));
    });
  }

  createTaskPushNotificationConfig = (): Promise<never> => Promise.reject(noPush());
  getTaskPushNotificationConfig = this.createTaskPushNotificationConfig;
  listTaskPushNotificationConfigs = this.createTaskPushNotificationConfig;
  deleteTaskPushNotificationConfig = this.createTaskPushNotificationConfig;

  private async prepare({
    message,
    configuration,
  }: SendMessageRequest): Promise<{ id: string; begin: Beginning }> {
    const { requestContext } = this;
    checkMessage(message);
    checkHistoryLength(configuration?.historyLength);
    if (configuration?.taskPushNotificationConfig) throw noPush();
    const id = message.taskId || (message.contextId && (await taskAnsweredBy(requestContext, message)));
    if (!id)
      return { id: taskIdFor(requestContext, message), begin: () => delegate(requestContext, message) };
    return { id, begin: () => continueTask(requestContext, message, id).then(() => false) };
  }

  private async *stream(
    allDetails: AsyncGenerator<TaskDetails>,
    isLast: (task: TaskView) => boolean,
    historyLength?: number,
  ): AsyncGenerator<StreamResponse, void, undefined> {
    let before: Task | undefined;
    for await (const details of allDetails) {
      if (isSettled(details.task)) await this.requestContext.collect([details.task]);
      const now = this.present(details);
      if (before) yield* changesBetween(before, now);
      else yield { payload: { $case: 'task', value: this.present(details, historyLength) } };
      if (isLast(details.task)) return;
      before = now;
    }
  }

  private present(details: TaskDetails, historyLength?: number): Task {
    return new Presentation(details, this.requestContext).whole(historyLength ?? Infinity);
  }

  private async hand(details: TaskDetails, historyLength?: number): Promise<Task> {
    if (isSettled(details.task)) await this.requestContext.collect([details.task]);
    return this.present(details, historyLength);
  }

  private run<Result>(method: () => Promise<Result>): Promise<Result> {
    return method().catch((error: Error) => {
      throw (this.failure = error);
    });
  }
}
