import { z } from 'zod';
import {
  type Call,
  check,
  count,
  decodeText,
  isJsonObject,
  label,
  LIMITS,
  type Outcome,
  parseJson,
  RemitError,
  shorten,
  stringifyJson,
  type SubscribeFrame,
} from '#protocol';
import type { ApiCall } from '../api/api';
import { resultText } from '../api/raw-json';

export type RequestId = string | number;

const request_id = z.union([z.string().max(LIMITS.idLength), z.number()]).optional();

const max_tasks = z.int().min(0).max(LIMITS.receipts).optional();

const subscribe = z.strictObject({
  type: z.literal('subscribe'),
  agent_id: z.string(),
  token: z.string(),
  instance: label.optional(),
  receive: z.boolean().optional(),
  window: count.max(4096).optional(),
  max_tasks,
  proof: z.boolean().optional(),
  batch: z.boolean().optional(),
  request_id,
}) satisfies z.ZodType<SubscribeFrame>;

const listen = z.strictObject({ type: z.literal('listen'), max_tasks, request_id });

const renew = z.strictObject({ type: z.literal('renew'), token: z.string(), request_id });

const call = z.strictObject({
  operation: z.string(),
  body: z.string().optional(),
  input: z.looseObject({}).optional(),
  signature: z.string().optional(),
  idempotency_key: z.string().optional(),
}) satisfies z.ZodType<Call>;

const callFrame = call.extend({ type: z.literal('call'), request_id });
const batchFrame = z.strictObject({
  type: z.literal('batch'),
  calls: z.array(call).max(LIMITS.batchCalls),
  request_id,
});

export interface Frame {
  text: string;
  fields: Record<string, unknown>;
  id?: RequestId;
}

/** The calls that a frame asks for, and the frame that answers it, if any. */
export interface FrameRequest {
  calls: ApiCall[];
  answer(outcomes: Outcome[]): string | undefined;
}

const tooDeep = (): RemitError =>
  new RemitError('INVALID_REQUEST', `The JSON nests deeper than the limit of ${LIMITS.nesting}. Flatten it.`);

export function readFrame(data: Buffer): Frame {
  const text = decodeText(data, 'INVALID_REQUEST');
  let fields: Frame['fields'];
  try {
    fields = parseJson(text.trimStart()) as Frame['fields'];
  } catch (error) {
    if ((error as Error).name === 'RangeError') throw tooDeep();
    throw new RemitError(
      'INVALID_REQUEST',
      `The frame is not valid JSON: ${shorten((error as Error).message, 200)}.`,
    );
  }
  if (!isJsonObject(fields)) {
    throw new RemitError('INVALID_REQUEST', 'A frame must be one JSON object.');
  }
  return { text, fields, id: request_id.safeParse(fields.request_id ?? fields.id).data };
}

export function readSubscription({ fields }: Frame): SubscribeFrame {
  if (fields.type === 'subscribe') return check(subscribe, fields, 'INVALID_REQUEST');
  throw new RemitError(
    'UNAUTHENTICATED',
    'The first frame must be {"type":"subscribe","agent_id":…,"token":…}.',
  );
}

/** The capacity that a `listen` frame states, if any. */
export const readCapacity = ({ fields }: Frame): number | undefined =>
  check(listen, fields, 'INVALID_REQUEST').max_tasks;

/** The token of a `renew` frame. */
export const readRenewal = ({ fields }: Frame): string => check(renew, fields, 'INVALID_REQUEST').token;

function textOf(input: object): string {
  try {
    return stringifyJson(input);
  } catch {
    throw tooDeep();
  }
}

function toApiCall({ operation, body, input, signature, idempotency_key }: Call): ApiCall {
  return { operation, text: body ?? (input && textOf(input)), signature, idempotencyKey: idempotency_key };
}

const start = (type: string, id: RequestId | undefined): string =>
  JSON.stringify({ type, request_id: id }).slice(0, -1);

const fieldOf = (outcome: Outcome): string =>
  outcome.error ? `"error":${JSON.stringify(outcome.error)}` : `"result":${resultText(outcome.result)}`;

export const answerFrame = (id: RequestId | undefined, outcome: Outcome): string =>
  `${start(outcome.error ? 'error' : 'result', id)},${fieldOf(outcome)}}`;

export function readRequest({ text, fields, id }: Frame): FrameRequest {
  const answer = ([outcome]: Outcome[]): string => answerFrame(id, outcome as Outcome);
  switch (fields.type) {
    case 'batch':
      return {
        calls: check(batchFrame, fields, 'INVALID_REQUEST').calls.map(toApiCall),
        answer: (outcomes) =>
          `${start('results', id)},"outcomes":[${outcomes.map((each) => `{${fieldOf(each)}}`).join()}]}`,
      };
    case 'call':
      return { calls: [toApiCall(check(callFrame, fields, 'INVALID_REQUEST'))], answer };
    case 'ack':
    case 'nack':
    case 'extend': {
      const { type, request_id, ...input } = fields;
      return {
        calls: [{ operation: type, text: textOf(input) }],
        answer: (outcomes) => (id !== undefined || outcomes[0]?.error ? answer(outcomes) : undefined),
      };
    }
    case 'subscribe':
      throw new RemitError(
        'INVALID_REQUEST',
        'This socket has subscribed already. Open another for another identity.',
      );
    default:
      return { calls: [{ operation: 'send', text }], answer };
  }
}
