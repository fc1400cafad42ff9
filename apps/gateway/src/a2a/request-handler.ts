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
  awaitRest,
  type Beginning,
  changesBetween,
  findTask,
  follow,
  isAtRest,
  readDossier,
} from './task-reader';
import { findTasks } from './task-list';
import { messageIdOf } from './ids';
import { type Dossier, isDirectReply, Presentation } from './task-view';
import { checkMessage, delegate, followUp, send, taskIdFor } from './messages';
import type { A2aRequestContext } from './request-context';

const READS_AT_ONCE = 10;

const noPush = (): Error =>
  new PushNotificationNotSupportedError('There are no push notifications. Use SubscribeToTask.');

function checkHistoryLength(length: number | undefined): void {
  if (length !== undefined && !(Number.isInteger(length) && length >= 0))
    throw malformed('historyLength must be a whole number, 0 or more.');
}

/** A2A's methods over the bus's tasks, for one request. It keeps nothing: the log is the task store. */
export class RequestHandler implements A2ARequestHandler {
  /** What a method threw, for the door to explain. */
  failure?: Error;

  constructor(private readonly visit: A2aRequestContext) {}

  getAgentCard(): Promise<AgentCard> {
    return Promise.resolve(AgentCard.fromJSON(cardOf(this.visit.origin, this.visit.agent)));
  }

  getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    const { origin, agent: id, call } = this.visit;
    return this.run(async () => AgentCard.fromJSON(cardOf(origin, id, await call('getAgent', { id }))));
  }

  sendMessage(request: SendMessageRequest): Promise<Message | Task> {
    return this.run(async () => {
      const { id, begin } = this.prepare(request);
      const { returnImmediately, historyLength } = request.configuration ?? {};
      if (returnImmediately) {
        await begin();
        return this.hand(await readDossier(this.visit, id), historyLength);
      }
      const dossier = await awaitRest(this.visit, id, begin);
      const task = await this.hand(dossier, historyLength);
      return (isDirectReply(dossier.task) && task.status?.message) || task;
    });
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const { id, begin } = this.prepare(request);
    yield* this.stream(follow(this.visit, id, begin), isAtRest, request.configuration?.historyLength);
  }

  async *resubscribe({ id }: SubscribeToTaskRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const { closed_at, status } = await findTask(this.visit, id);
    if (closed_at)
      throw new UnsupportedOperationError(`The task ${quote(id)} is ${status}. Read it with GetTask.`);
    yield* this.stream(follow(this.visit, id), (task) => task.closed_at !== null);
  }

  getTask({ id, historyLength }: GetTaskRequest): Promise<Task> {
    return this.run(async () => {
      checkHistoryLength(historyLength);
      return this.hand(await readDossier(this.visit, id), historyLength);
    });
  }

  listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    return this.run(async () => {
      const { historyLength, includeArtifacts } = request;
      checkHistoryLength(historyLength);
      const { ids, ...paging } = await findTasks(this.visit, request);
      const dossiers: Dossier[] = [];
      for (let at = 0; at < ids.length; at += READS_AT_ONCE)
        dossiers.push(
          ...(await Promise.all(ids.slice(at, at + READS_AT_ONCE).map((id) => readDossier(this.visit, id)))),
        );
      if (includeArtifacts) await this.visit.collect(dossiers.map(({ task }) => task));
      const tasks = dossiers.map((dossier) => this.present(dossier, historyLength));
      return {
        ...paging,
        tasks: includeArtifacts ? tasks : tasks.map((task) => ({ ...task, artifacts: [] })),
      };
    });
  }

  cancelTask({ id, metadata }: CancelTaskRequest): Promise<Task> {
    return this.run(async () => {
      const { visit } = this;
      if ((await findTask(visit, id)).status !== 'cancelled') {
        const reason = metadata?.reason as string | undefined;
        const cancelId = `${messageIdOf(visit.caller.id, visit.agent, id)}-cancel`;
        await send(visit, { type: 'task_cancel', id: cancelId, task_id: id, reason }).catch(
          onRefusal('TASK_CLOSED', (message) => new TaskNotCancelableError(message)),
        );
      }
      return this.hand(await readDossier(visit, id));
    });
  }

  createTaskPushNotificationConfig = (): Promise<never> => Promise.reject(noPush());
  getTaskPushNotificationConfig = this.createTaskPushNotificationConfig;
  listTaskPushNotificationConfigs = this.createTaskPushNotificationConfig;
  deleteTaskPushNotificationConfig = this.createTaskPushNotificationConfig;

  private prepare({ message, configuration }: SendMessageRequest): {
    id: string;
    begin: Beginning;
  } {
    const { visit } = this;
    checkMessage(message);
    checkHistoryLength(configuration?.historyLength);
    if (configuration?.taskPushNotificationConfig) throw noPush();
    const id = taskIdFor(visit, message);
    const begin: Beginning = async () => {
      if (!message.taskId) return delegate(visit, message);
      await followUp(visit, message, await findTask(visit, id));
      return false;
    };
    return { id, begin };
  }

  private async *stream(
    dossiers: AsyncGenerator<Dossier>,
    isLast: (task: TaskView) => boolean,
    historyLength?: number,
  ): AsyncGenerator<StreamResponse, void, undefined> {
    let before: Task | undefined;
    for await (const dossier of dossiers) {
      if (isAtRest(dossier.task)) await this.visit.collect([dossier.task]);
      const now = this.present(dossier);
      if (before) yield* changesBetween(before, now);
      else yield { payload: { $case: 'task', value: this.present(dossier, historyLength) } };
      if (isLast(dossier.task)) return;
      before = now;
    }
  }

  private present(dossier: Dossier, historyLength?: number): Task {
    return new Presentation(dossier, this.visit.origin).whole(historyLength);
  }

  private async hand(dossier: Dossier, historyLength?: number): Promise<Task> {
    if (isAtRest(dossier.task)) await this.visit.collect([dossier.task]);
    return this.present(dossier, historyLength);
  }

  private run<Result>(method: () => Promise<Result>): Promise<Result> {
    return method().catch((error: Error) => {
      throw (this.failure = error);
    });
  }
}
