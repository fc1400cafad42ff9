import {
  bodyOf,
  type Caller,
  type Command,
  type Context,
  type Decision,
  type ErasureRequest,
  iso,
  type MailEvent,
  notFound,
  overseesAny,
  type Proposal,
  type Queries,
  teamOf,
} from '#domain';
import { BUS, invalid, RemitError } from '#protocol';
import type { PolicyState } from '../state';
import { closeTree } from '../tasks/closure';
import { findTask } from '../tasks/task-chain';
import type { Erasure } from './state';
import { assertMayEraseTask } from '../permissions';

/** Each reads the log from its target on, one after another, so a longer queue would only time out. */
const MAX_IN_PROGRESS = 100;

/** Events whose text may belong to no message and no task. No service keeps it in its state. */
const ERASABLE_RECORDS = ['work.paused', 'work.resumed', 'task.cancel_requested', 'request.refused'];

/** Where the text begins, and the task that cannot go on without it. */
function targetOf(
  state: PolicyState,
  { task_id, record, position = 0 }: ErasureRequest,
  context: Context,
): { start: number; cancels?: string } {
  if (task_id !== undefined) {
    const task = findTask(state, task_id);
    if (!task) throw notFound('task', task_id);
    return { start: task.position, cancels: task_id };
  }
  const { event } = context.entry(position);
  if (record !== undefined) {
    if (ERASABLE_RECORDS.includes(event.type)) return { start: position };
    const message = `record ${record} is ${event.type}, and must be one of ${ERASABLE_RECORDS.join(', ')}. Erase a message by ref, and a task's other texts by task_id`;
    throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'record', message }]);
  }
  const message = event as MailEvent;
  const start = ('source' in message ? message.source : undefined) ?? position;
  return { start, cancels: message.kind === 'task_delegation' ? message.task_id : undefined };
}

/** A team's admin erases only what no one outside the team wrote or was sent. */
function assertMayErase(
  state: PolicyState,
  caller: Caller,
  { task_id, ref, record, position }: ErasureRequest,
  context: Context,
): void {
  if (!caller.team) return;
  if (record !== undefined)
    throw new RemitError('FORBIDDEN', 'Only an admin with no team may erase a record.');
  if (task_id !== undefined) return assertMayEraseTask(state, caller, task_id);
  const message = context.entry(position as number).event as MailEvent;
  const parties = [message.from, ...message.recipients].filter((id) => id !== BUS);
  if (!overseesAny(state, caller, parties, position)) throw notFound('message', ref as string);
  if (parties.some((id) => teamOf(state, id, position) !== caller.team))
    throw new RemitError('FORBIDDEN', 'This message crossed teams, so an admin with no team must erase it.');
  if (message.task_id !== undefined) assertMayEraseTask(state, caller, message.task_id);
}

/** Puts the erasure on record and cancels what is open. `Eraser` does the rest. A repeat joins the first. */
export function requestErasure(
  state: PolicyState,
  { caller, input, idempotencyKey: key }: Command<ErasureRequest>,
  context: Context,
): Decision<PolicyState, { id: string }> {
  assertMayErase(state, caller, input, context);
  const by = caller.id;
  const { task_id, ref, record, reason } = input;
  const isSame = (erasure: Erasure): boolean =>
    erasure.task_id === task_id && erasure.ref === ref && erasure.record === record;
  const keyed = key === undefined ? undefined : (state.erasures.get(key) ?? state.completedErasures.get(key));
  if (keyed && !isSame(keyed))
    throw new RemitError(
      'ID_REUSED',
      'This Idempotency-Key was used for another erasure. Give each its own.',
    );
  const earlier = keyed ?? [...state.erasures.values()].find(isSame);
  if (earlier) return { events: [], reply: { id: earlier.id } };
  if (state.erasures.size >= MAX_IN_PROGRESS) {
    const message = `${MAX_IN_PROGRESS} erasures are in progress, the most. Ask again once some are done.`;
    throw new RemitError('RATE_LIMITED', message, { retry_after_ms: 5000 });
  }

  const { start, cancels } = targetOf(state, input, context);
  const id = key ?? context.newRef();
  const body = { text: JSON.stringify({ reason }) };
  const events: Proposal[] = [
    { type: 'erasure.requested', erasure_id: id, by, task_id, ref, record, start, body },
  ];
  const open = cancels === undefined ? undefined : state.tasks.get(cancels);
  const closing = open
    ? closeTree(state, open, { status: 'cancelled', by, reason: `${by} erased it` }, context)
    : [];
  return { events: events.concat(closing), reply: { id }, privileged: true };
}

export const erasureQueries: Queries<PolicyState, 'getErasure'> = {
  getErasure: async ({ state, entry }, { caller, input: { id } }) => {
    const erasure = state.erasures.get(id) ?? (await state.completedErasures.load(id));
    if (!erasure || !overseesAny(state, caller, [erasure.by], erasure.position))
      throw notFound('erasure', id);
    const { by, task_id = null, ref = null, record = null, bodies, artifacts, completed_at } = erasure;
    return {
      id,
      status: completed_at === undefined ? 'in_progress' : 'completed',
      task_id,
      ref,
      record,
      by,
      reason: bodyOf<{ reason: string }>(await entry(erasure.position)).reason,
      requested_at: iso(erasure.requested_at),
      completed_at: completed_at === undefined ? null : iso(completed_at),
      bodies,
      artifacts,
    };
  },
};
