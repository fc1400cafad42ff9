import { hash } from 'node:crypto';
import { Artifact, Message, Part, Role, type Task, TaskState } from '@a2a-js/sdk';
import { z } from 'zod';
import {
  type ContractView,
  ExactNumber,
  isJsonObject,
  type PastMessage,
  stringifyJson,
  type TaskSummary,
  type TaskView,
} from '#protocol';
import { ARTIFACTS_PATH, artifactUrl, citedIn } from '#protocol/citations';
import { cameThroughA2a } from '#protocol/a2a-ids';
import type { A2aRequestContext } from './request-context';
import { explainWait } from './wait-reasons';

/** The bus's tasks, as A2A's. */

/** An A2A message without its text, as an assignee finds it under `a2a`. */
export interface TaskMessage {
  messageId: string;
  contextId: string;
  parts?: unknown[];
  metadata?: object;
  referenceTaskIds?: string[];
}

/** All that the bus has on a task. */
export interface TaskDetails {
  task: TaskView;
  mail: PastMessage[];
  /** Read only if it has asked something. */
  contract?: ContractView;
}

const STATES = {
  pending: TaskState.TASK_STATE_SUBMITTED,
  in_progress: TaskState.TASK_STATE_WORKING,
  waiting: TaskState.TASK_STATE_WORKING,
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  rejected: TaskState.TASK_STATE_REJECTED,
  cancelled: TaskState.TASK_STATE_CANCELED,
};

/** The shapes by which a worker chooses how its result looks in A2A. */
const parts = z
  .array(
    z.union([
      z.looseObject({ text: z.string() }),
      z.looseObject({ url: z.string() }),
      z.looseObject({ raw: z.base64() }),
      z.looseObject({ data: z.unknown().refine((data) => data !== undefined && data !== null) }),
    ]),
  )
  .min(1);
const withParts = z.strictObject({ parts });
const withArtifacts = z.strictObject({ artifacts: z.array(z.looseObject({ parts })) });
const withReply = z.strictObject({
  reply: z.unknown().refine((reply) => reply !== undefined && reply !== null),
});
const withError = z.strictObject({ error: z.string() });
const file = z.object({
  url: z.string().startsWith(ARTIFACTS_PATH),
  media_type: z.string(),
  name: z.string().optional(),
});
const stored = z.strictObject({ stored_result: file });

/** Most results have none of these shapes, and a failed parse is slow, so the first field is looked for first. */
function read<Shape extends z.ZodObject>(shape: Shape, value: unknown): z.output<Shape> | undefined {
  const [field = ''] = Object.keys(shape.shape);
  return isJsonObject(value) && field in value ? shape.safeParse(value).data : undefined;
}

export const needsInput = ({ waiting_for }: TaskSummary): boolean => waiting_for.includes('NEEDS_INPUT');

export function stateOf(task: TaskSummary): TaskState {
  if (needsInput(task)) return TaskState.TASK_STATE_INPUT_REQUIRED;
  // A task that is queued for another turn does not go back to being new.
  return STATES[task.status === 'pending' && task.turn > 1 ? 'in_progress' : task.status];
}

export const isDirectReply = ({ status, result }: TaskView): boolean =>
  status === 'completed' && read(withReply, result) !== undefined;

const taskMessagesIn = ({ id, context }: TaskView): TaskMessage | undefined =>
  cameThroughA2a(id) ? (context as { a2a?: TaskMessage } | null)?.a2a : undefined;

export const contextIdOf = (task: TaskView): string => taskMessagesIn(task)?.contextId ?? task.root_task_id;

function partsOf(value: unknown): object[] {
  if (value === undefined || value === null) return [];
  const text = typeof value === 'string' ? value : read(withError, value)?.error;
  const chosen = read(withParts, value);
  if (chosen) return chosen.parts;
  const whole = read(file, value) ?? read(stored, value)?.stored_result;
  if (whole) return [{ url: whole.url, mediaType: whole.media_type, filename: whole.name }];
  const cited = citedIn(stringifyJson(value)) ?? [];
  return [
    text === undefined ? { data: value, mediaType: 'application/json' } : { text },
    ...cited.map((sha256) => ({ url: artifactUrl(sha256) })),
  ];
}

/** What the bus knows of a task and A2A has no field for. A2A's JSON is camelCase. */
const metadataOf = (task: TaskView): object => ({
  contractId: task.contract_id,
  assurance: task.assurance,
  verifiedBy: task.verified_by,
  openGaps: task.open_gaps,
  confidence: task.confidence,
  waitingFor: task.waiting_for,
  checks: task.checks,
  turn: task.turn,
  retriesLeft: task.retries_left,
  usage: task.usage,
});

interface TaskReport {
  ref: string;
  accepted_at: string;
  status: string;
  result?: unknown;
}

/** Shows one task to one caller. */
export class Presentation {
  private readonly task: TaskView;
  private readonly contextId: string;

  constructor(
    private readonly details: TaskDetails,
    private readonly caller: Pick<A2aRequestContext, 'origin' | 'version'>,
  ) {
    this.task = details.task;
    this.contextId = contextIdOf(details.task);
  }

  whole(historyLength: number): Task {
    const { task, contextId } = this;
    // An open task's status message comes from its history.
    const history = historyLength === 0 && task.closed_at ? [] : this.history();
    return {
      id: task.id,
      contextId,
      status: { state: stateOf(task), message: this.statusMessage(history), timestamp: task.updated_at },
      artifacts: this.artifacts(),
      history: history.slice(Math.max(0, history.length - historyLength)),
      metadata: { remit: metadataOf(task) },
    };
  }

  private statusMessage(history: Message[]): Message | undefined {
    const { task } = this;
    if (task.status === 'waiting' && !needsInput(task)) {
      const text = explainWait(task);
      const id = `${task.ref}-waits-${hash('sha256', text, 'hex').slice(0, 8)}`;
      return this.message(id, Role.ROLE_AGENT, [{ text }]);
    }
    if (!task.closed_at) return history.at(-1)?.role === Role.ROLE_AGENT ? history.at(-1) : undefined;
    if (task.status === 'completed' && !isDirectReply(task)) return undefined;
    const last = partsOf(read(withReply, task.result)?.reply ?? task.result ?? task.reason);
    return last.length > 0 ? this.message(`${task.ref}-end`, Role.ROLE_AGENT, last) : undefined;
  }

  /** The responses that did not end the task: its progress, and each failure that was retried. */
  private reports(): TaskReport[] {
    let retried = this.task.retries - this.task.retries_left;
    return this.details.mail.flatMap((each) => {
      if (each.type !== 'task_response') return [];
      const goesOn =
        each.status === 'failed' ? retried-- > 0 : ['accepted', 'in_progress'].includes(each.status);
      return goesOn ? [each] : [];
    });
  }

  /** A later artifact takes the place of an earlier one with the same id. */
  private artifacts(): Artifact[] {
    const { task } = this;
    const byId = new Map<string, Artifact>();
    const add = (artifactId: string, json: object): void => {
      const artifact = Artifact.fromJSON({ artifactId, ...json });
      if (artifact.parts.length > 0)
        byId.set(artifact.artifactId, { ...artifact, parts: artifact.parts.map(this.adapt) });
    };
    const addListed = (prefix: string, result: unknown): boolean => {
      const data = read(withArtifacts, result);
      data?.artifacts.forEach((json, i) => add(`${prefix}-${i + 1}`, json));
      return data !== undefined;
    };
    const reports = this.reports();
    // What a failed attempt produced is no part of the outcome.
    const lastFailure = reports.findLastIndex(({ status }) => status === 'failed');
    for (const { ref, result } of reports.slice(lastFailure + 1)) addListed(ref, result);
    if (task.status === 'completed' && !isDirectReply(task) && !addListed('result', task.result))
      add('result', { name: 'result', parts: partsOf(task.result) });
    return [...byId.values()];
  }

  private history(): Message[] {
    const { task, details } = this;
    const said = taskMessagesIn(task);
    const opening = Array.isArray(said?.parts) ? said.parts : [{ text: task.description }];
    const timed: [string, Message][] = [
      [task.created_at, this.message(said?.messageId ?? task.ref, Role.ROLE_USER, opening, said)],
    ];
    for (const { ref, accepted_at, status, result } of this.reports()) {
      const told = read(withArtifacts, result) !== undefined ? [] : partsOf(result);
      if (status === 'failed') told.unshift({ text: 'This attempt failed, and another follows.' });
      if (told.length > 0) timed.push([accepted_at, this.message(ref, Role.ROLE_AGENT, told)]);
    }
    details.contract?.history.forEach(({ state, at, next_action, outcome }, i, all) => {
      if (state !== 'NEEDS_INPUT') return;
      // A contract keeps only its latest question whole.
      const request =
        all.findLastIndex((each) => each.state === state) === i
          ? details.contract?.envelope.input_request
          : undefined;
      const question = [{ text: request?.question ?? next_action }, ...partsOf(request)];
      timed.push([at, this.message(`${task.ref}-question-${i + 1}`, Role.ROLE_AGENT, question)]);
      if (outcome?.answer !== undefined)
        timed.push([
          outcome.at,
          this.message(`${task.ref}-answer-${i + 1}`, Role.ROLE_USER, [{ text: outcome.answer }]),
        ]);
    });
    return timed.sort(([a], [b]) => Date.parse(a) - Date.parse(b)).map(([, message]) => message);
  }

  private message(messageId: string, role: Role, json: unknown[], said?: TaskMessage): Message {
    const { contextId, task } = this;
    const more = Message.fromJSON({ metadata: said?.metadata, referenceTaskIds: said?.referenceTaskIds });
    const parts = json.map((part) => this.adapt(Part.fromJSON(part ?? {})));
    return { ...more, messageId, role, contextId, taskId: task.id, parts };
  }

  /** An artifact's URL is stored without a host, and 0.3's adapter cannot carry a bare number beyond a double. */
  private readonly adapt = (part: Part): Part => {
    const { content } = part;
    const { origin, version } = this.caller;
    if (content?.$case === 'url' && content.value.startsWith(ARTIFACTS_PATH))
      return { ...part, content: { $case: 'url', value: origin + content.value } };
    if (version === '0.3' && (typeof content?.value === 'bigint' || content?.value instanceof ExactNumber))
      return { ...part, content: { $case: 'text', value: stringifyJson(content.value) } };
    return part;
  };
}
