import type { Delivered, MessageOf, Params, TaskSummary } from './index';
import { RemitError } from './errors';
import { LIMITS } from './limits';
import type { CallOperation } from './calls';

/** Reading an inbox for clients that cannot keep a lease alive while they work: A2A and MCP. */

/** A session that claims tasks from its identity's pool. It holds those, and no other mail. */
export type PoolMember = Pick<Params<'receive'>, 'untimed'> & { instance: string };

/** For readers with no name of their own, so that what one held when it died is the first thing that the next sees. */
const SHARED_INSTANCE = 'peek';
const FIRST_PAGE = 32;
const MAX_ROUNDS = 4;

const receiptsOf = (messages: Delivered[]): string[] => messages.map(({ delivery }) => delivery.receipt);

/** False if some lease had ended, as when another request peeks at the same inbox. */
async function settle(
  call: CallOperation,
  operation: 'ack' | 'nack',
  messages: Delivered[],
): Promise<boolean> {
  if (messages.length === 0) return true;
  const receipts = receiptsOf(messages);
  try {
    const settled =
      operation === 'ack' ? call('ack', { receipts }) : call('nack', { receipts, unhandled: true });
    return (await settled).stale.length === 0;
  } catch (error) {
    if (error instanceof RemitError && error.code === 'LEASE_LOST') return false;
    throw error;
  }
}

export interface Peeked {
  acked: Delivered[];
  /** Still claimed, or back in the inbox, in order and with no attempt spent. */
  left: Delivered[];
  /** Some of `acked` may not have been. */
  raced: boolean;
}

/** Reads the next mail, acks what `isDone`, and gives the rest back at once. A pool's member keeps its tasks. */
export async function peekInbox(
  call: CallOperation,
  page: Pick<Params<'receive'>, 'max' | 'max_tasks' | 'wait'>,
  isDone: (message: Delivered) => boolean | Promise<boolean>,
  member?: PoolMember,
): Promise<Peeked> {
  const reader = member ? { max_tasks: 0, ...member } : { instance: SHARED_INSTANCE };
  const { messages } = await call('receive', { ...reader, ...page, repeat_tasks: true });
  const done = new Set<Delivered>();
  const left = (): Delivered[] => messages.filter((message) => !done.has(message));
  try {
    for (const message of messages) if (await isDone(message)) done.add(message);
    const acked = [...done];
    return { acked, left: left(), raced: !(await settle(call, 'ack', acked)) };
  } finally {
    await settle(
      call,
      'nack',
      left().filter(({ type }) => !member || type !== 'task_delegation'),
    );
  }
}

/** Gives a member's unacked tasks back to the pool, with no attempt spent. */
export async function leavePool(call: CallOperation, { instance }: PoolMember): Promise<void> {
  if ((await call('whoami', {})).agent.auto_ack) return;
  const { messages } = await call('receive', { instance, max_tasks: 0, repeat_tasks: true });
  await settle(call, 'nack', messages);
}

/**
 * Acks the mail that `matches`. It looks past the first few only while it has not met the last message for
 * each of `keys`, which `matches` marks by returning that key. An identity with `auto_ack` is left alone,
 * since a look would cost it its other mail.
 */
export async function ackMatching(
  call: CallOperation,
  keys: string[],
  matches: (message: Delivered) => string | boolean,
  member?: PoolMember,
): Promise<void> {
  if (keys.length === 0) return;
  const { backlog, auto_ack } = (await call('whoami', {})).agent;
  if (backlog === 0 || auto_ack) return;
  const missing = new Set<string | boolean>(keys);
  const firstPage = Math.min(FIRST_PAGE + keys.length, LIMITS.receipts);
  for (let round = 0, max = firstPage; round < MAX_ROUNDS; round++, max = LIMITS.receipts) {
    const { acked, left, raced } = await peekInbox(
      call,
      { max },
      (message) => matches(message) !== false,
      member,
    );
    if (raced) continue;
    for (const message of acked) missing.delete(matches(message));
    const sawAll = round === 0 && acked.length + left.length >= backlog;
    if (missing.size === 0 || sawAll || (round > 0 && acked.length === 0)) return;
  }
}

/**
 * Acks the responses and notices about tasks that their delegator has just been shown, up to that moment. It returns
 * the instructions that it met on the way, which stay in the inbox.
 */
export async function ackMailAboutTasks(
  call: CallOperation,
  tasks: TaskSummary[],
  member?: PoolMember,
  /** Other notices and responses to ack in the same pass, as `ackMatching` takes them. */
  others?: { keys: string[]; matches: (message: Delivered) => string | boolean },
): Promise<Delivered<MessageOf<'message'>>[]> {
  const shown = new Map(tasks.map((task) => [task.id, task]));
  const instructions = new Map<string, Delivered<MessageOf<'message'>>>();
  await ackMatching(
    call,
    [...shown.keys(), ...(others?.keys ?? [])],
    (message) => {
      if (message.type === 'message' && message.task_id !== undefined)
        instructions.set(message.delivery.ref, message);
      if (message.type !== 'task_response' && message.type !== 'notice') return false;
      const task = shown.get(message.task_id ?? '');
      if (!task) return others?.matches(message) ?? false;
      if (!task.closed_at && message.delivery.accepted_at > task.updated_at) return false;
      return message.type === 'task_response' && message.status === task.status && task.closed_at
        ? task.id
        : true;
    },
    member,
  );
  return [...instructions.values()];
}
