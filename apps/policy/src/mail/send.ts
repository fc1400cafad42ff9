import {
  type Context,
  DAY_MS,
  type DecisionOf,
  iso,
  type MessageOutline,
  type Proposal,
  quotasOf,
  type RateWindow,
  waitMs,
} from '#domain';
import { Fifo } from '#util';
import { hashBody, type Payload } from '#event-store';
import { type Message, quote, RemitError } from '#protocol';
import { planBroadcast } from '../agents/channels';
import { planCitations } from '../artifacts/citations';
import { planArbitration, planResolution } from '../humans/conflicts';
import { planEscalation } from '../humans/escalations';
import { assertRoomToOpen } from '../open-limits';
import type { PolicyState, Sent } from '../state';
import { planDelegation } from '../tasks/delegation';
import { planCancel, planResponse } from '../tasks/responses';
import { HASH_LENGTH, sentKey } from './accounts';
import { hasRoom, type Plan, type Planner, type Sending } from './plan';
import { planMessage, replyPrefetchKeys } from './replies';

/** An id is remembered for a week, well past the longest wait that a refusal advises, which ends at midnight. */
const DEDUPE_MS = 7 * DAY_MS;
/** And for so many of its sender's messages, however old. */
const DEDUPE_MESSAGES = 256;

const PLANNERS: { [Type in Message['type']]: Planner<Type> } = {
  task_delegation: planDelegation,
  task_response: planResponse,
  task_cancel: planCancel,
  context_broadcast: planBroadcast,
  conflict_arbitration: planArbitration,
  conflict_resolution: planResolution,
  human_escalation: planEscalation,
  message: planMessage,
};

export interface Submission extends Pick<Sending, 'message' | 'sender' | 'instance' | 'traceparent'> {
  body: Payload;
  /** For mail from the drop box: its place there, and when it was stored. */
  dropped?: { sequence: number; at: number };
}

/** These pass the rate limit and a full inbox. Each ends, or reports on, something that was opened within those limits. */
const isAboutOpenWork = ({ type }: MessageOutline): boolean =>
  type === 'task_response' || type === 'task_cancel' || type === 'conflict_resolution';

function earlierWithSameId(
  state: PolicyState,
  { sender, message }: Submission,
  time: number,
): Sent | undefined {
  const earlier = message.id === undefined ? undefined : state.sent.get(sentKey(sender.id, message.id));
  if (!earlier) return undefined;
  const since = (state.senders.get(sender.id)?.sent ?? 0) - earlier.count;
  return since < DEDUPE_MESSAGES || time - earlier.at <= DEDUPE_MS ? earlier : undefined;
}

/**
 * The time at which a message counts against the rate limit. For mail from the drop box that is the first time
 * since it was stored at which the limit allowed it, so that an outage of the bus uses up no one's rate.
 */
function countAgainstRate(state: PolicyState, submission: Submission, context: Context): number {
  const { id, team, rate_limit } = submission.sender;
  const ownLimit = rate_limit ?? context.config.rateLimit;
  const own = allowedAt(state.senders.get(id)?.window, ownLimit, id, submission, context);
  const teamLimit = quotasOf(state, team).rate_limit;
  if (!team || teamLimit === null) return own;
  return Math.max(
    own,
    allowedAt(state.teamWindows.get(team), teamLimit, `The team ${team}`, submission, context),
  );
}

function allowedAt(
  window: RateWindow = Fifo.empty,
  limit: number,
  who: string,
  { dropped }: Submission,
  { now }: Context,
): number {
  const earliest = dropped ? Math.max(dropped.at, Fifo.at(window, Fifo.size(window) - 1) ?? 0) : now;
  const allowed = earliest + waitMs(window, earliest, limit);
  if (allowed <= Math.max(earliest, now)) return allowed;
  const retry_after_ms = allowed - now;
  const advice = `Retry in ${Math.ceil(retry_after_ms / 1000)} s, or have an admin raise its rate_limit.`;
  throw new RemitError('RATE_LIMITED', `${who} may send ${limit} messages a minute. ${advice}`, {
    retry_after_ms,
  });
}

function assertRoom(state: PolicyState, { recipients }: Plan, context: Context): void {
  const full = recipients.find((agent) => !hasRoom(state, agent, context));
  if (full === undefined) return;
  const message = `${full} has ${context.config.inboxLimit} unacked messages, the most. Send again once it has caught up.`;
  throw new RemitError('INBOX_FULL', message, { retry_after_ms: 5000 });
}

/** The one way in for an identity's message, from every door and the drop box. */
export function accept(
  state: PolicyState,
  submission: Submission,
  context: Context,
): DecisionOf<PolicyState, 'send'> {
  const { message, sender, body, dropped } = submission;
  const time = dropped?.at ?? context.now;

  const earlier = earlierWithSameId(state, submission, time);
  if (earlier) {
    const { ref, salt, hash } = earlier;
    const id = message.id as string;
    // An erased message has no hash left, and a retry must not bring its text back.
    if (hash === '' || hashBody({ ...body, salt }).slice(0, HASH_LENGTH) === hash)
      return { events: [], reply: { id, ref, duplicate: true } };
    throw new RemitError(
      'ID_REUSED',
      `You have sent another message with the id ${quote(id)}. Give this one a new id.`,
    );
  }

  const bytes = Buffer.byteLength(body.text);
  const countedAt = isAboutOpenWork(message) ? time : countAgainstRate(state, submission, context);
  const ref = context.newRef();
  const traceparent = message.traceparent ?? submission.traceparent;
  const sending: Sending = {
    message,
    text: body.text,
    sender,
    ref,
    instance: submission.instance,
    traceparent,
  };
  const plan = (PLANNERS[message.type] as Planner<Message['type']>)(state, sending, context);
  if (!isAboutOpenWork(message)) assertRoom(state, plan, context);
  if (plan.events) assertRoomToOpen(state, sender.id, plan.events);

  const id = message.id ?? ref;
  const { stamps = {} } = plan;
  if (message.id === undefined) stamps.id = id;
  if (message.from === undefined) stamps.from = sender.id;
  stamps.traceparent = message.traceparent ? undefined : (traceparent ?? stamps.traceparent);
  const accepted: Proposal = {
    type: 'message.accepted',
    ref,
    kind: message.type,
    from: sender.id,
    id,
    recipients: plan.recipients,
    bytes,
    auth: body.signature ? 'signature' : 'token',
    task_id: plan.task_id,
    instance: plan.instance,
    channel: plan.channel,
    hops: plan.hops,
    chain: plan.chain,
    gaps_at: plan.gaps_at,
    dependencies: plan.dependencies,
    attached_bytes: plan.attached_bytes,
    stamps: Object.values(stamps).some((stamp) => stamp !== undefined) ? stamps : undefined,
    drop_sequence: dropped?.sequence,
    stored_at: dropped && iso(dropped.at),
    counted_at: dropped && countedAt > dropped.at ? iso(countedAt) : undefined,
    body,
  };
  const warnings = plan.warnings?.length ? plan.warnings : undefined;
  const events = [accepted, ...(plan.events ?? []), ...planCitations(body.text, sender.id, plan)];
  return { events, reply: { id, ref, duplicate: false, warnings }, confirm: plan.confirm };
}

/** The archived rows that deciding a message will surely need. */
export function sendPrefetchKeys(state: PolicyState, sender: string, message: MessageOutline): string[] {
  const keys: string[] = [];
  if (message.id !== undefined) keys.push(state.sent.keyOf(sentKey(sender, message.id)));
  if (message.type === 'task_delegation') {
    const { id, depends_on = [] } = message.task;
    for (const each of [id, ...depends_on])
      if (!state.tasks.has(each)) keys.push(state.closedTasks.keyOf(each));
  }
  if (message.type === 'message' && message.in_reply_to !== undefined && message.to !== undefined) {
    keys.push(...replyPrefetchKeys(state, message.in_reply_to, sender, message.to));
  }
  return keys;
}
