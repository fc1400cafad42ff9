import {
  type Context,
  lastResumeAt,
  type MailEvent,
  notify,
  pauseOfAgent,
  type Proposal,
  type ReleaseCause,
  type Timer,
} from '#domain';
import { BUS, type NoticeFacts, type OwnFacts } from '#protocol';
import { hasWaiting, headOf, type Lane } from './lane';
import { copyOf, isDelegation, type Mail, type AttemptedMail } from './mail';
import { stopPushAhead } from './push-ahead';
import { readersOf } from './queue-reader';
import { heldBy, isOutdated, mustWithdraw, type RouterState } from './state';

const FIRST_BACK_OFF_MS = 1000;
const MAX_BACK_OFF_MS = 60_000;
const REMOVALS_PER_FIRING = 1000;
/** After an outage or a jump of the clock, recipients get this long to take their mail before any expires. */
const EXPIRY_GRACE_MS = 60 * 60_000;

const ackTimeoutMs = (state: RouterState, agent: string, { config }: Pick<Context, 'config'>): number =>
  state.identities.get(agent)?.ack_timeout_ms ?? config.ackTimeoutMs;

/** Tells a message's sender what became of it. The bus tells itself nothing. */
function notifySender<Event extends 'message.dead_lettered' | 'message.expired'>(
  context: Context,
  lane: Lane,
  mail: Mail,
  event: Event,
  facts: OwnFacts<Event, keyof NoticeFacts['message.expired']>,
): Proposal[] {
  const { from, id } = context.entry(mail.position).event as MailEvent;
  const about = { ref: mail.ref, message_id: id, to: lane.agent, task_id: mail.task_id, ...facts };
  return from === BUS ? [] : [notify(context, from, event, about as NoticeFacts[Event])];
}

export interface ReleaseRequest {
  cause: ReleaseCause;
  charged: boolean;
  /** Default: a back-off that doubles with each failure. */
  delayMs?: number;
}

/** Gives back a held message and the later ones in its lane. Its last attempt makes it a dead letter. */
export function giveBack(
  state: RouterState,
  lane: Lane,
  index: number,
  { cause, charged: requested, delayMs }: ReleaseRequest,
  context: Context,
): Proposal[] {
  const { mail, failures } = lane.tried[index] as AttemptedMail;
  const copy = copyOf(lane, mail);

  // Free redeliveries could go on until they had used up the storage that is kept for ending work.
  const outdated = isOutdated(state, mail);
  const charged = !outdated && (requested || context.storageFull);
  const attempts = failures + 1;
  const last = charged && attempts >= context.config.maxAttempts;
  const firstMs = Math.min(FIRST_BACK_OFF_MS, ackTimeoutMs(state, lane.agent, context) / 4);
  const delay_ms =
    last || outdated ? 0 : (delayMs ?? Math.ceil(Math.min(firstMs * 2 ** failures, MAX_BACK_OFF_MS)));
  // Each task and instruction that goes back is named, so that no other service needs to know what shared its lease.
  const named = lane.tried
    .slice(index + 1, lane.held)
    .filter((each) => isDelegation(each.mail) || each.mail.instruction);
  const released: Proposal[] = [
    { type: 'message.released', ...copy, cause, charged, delay_ms },
    ...named.map((each): Proposal => ({
      type: 'message.released',
      ...copyOf(lane, each.mail),
      cause,
      charged: false,
      delay_ms,
    })),
  ];
  if (!last) return released;
  return [
    ...released,
    { type: 'message.dead_lettered', ...copy, cause, attempts },
    ...notifySender(context, lane, mail, 'message.dead_lettered', { attempts }),
  ];
}

/** Releases the mail of a closed socket. Only its oldest message loses an attempt. */
export function disconnect(
  state: RouterState,
  agent: string,
  instance: string,
  charged: boolean,
  context: Context,
): Proposal[] {
  const oldest = (lane: Lane): number => (lane.tried[0] as AttemptedMail).mail.position;
  const lanes = heldBy(state, agent, instance).sort((a, b) => oldest(a) - oldest(b));
  const suspect = lanes.find((lane) => !isOutdated(state, (lane.tried[0] as AttemptedMail).mail));
  const released = lanes.flatMap((lane) =>
    giveBack(
      state,
      lane,
      0,
      { cause: 'disconnect', charged: charged && lane === suspect, delayMs: 0 },
      context,
    ),
  );
  const ahead = state.pushAhead.get(agent);
  return ahead?.instance === instance ? [...released, stopPushAhead(ahead)] : released;
}

export const ackTimeouts: Timer<RouterState, Lane> = {
  table: (state) => state.lanes,
  dueAt: (lane, state, context) => {
    if (lane.held === 0) return undefined;
    if (lane.untimed) return isOutdated(state, (lane.tried[0] as AttemptedMail).mail) ? 0 : undefined;
    return Math.max(lane.clock, context.leadingSince) + ackTimeoutMs(state, lane.agent, context);
  },
  fire: (lane, state, context) => giveBack(state, lane, 0, { cause: 'timeout', charged: true }, context),
};

function removalTime(
  state: RouterState,
  { agent }: Lane,
  mail: Mail,
  { config: { messageTtlMs }, leadingSince }: Pick<Context, 'config' | 'leadingSince'>,
): number {
  if (mustWithdraw(state, mail)) return 0;
  if (isDelegation(mail) && pauseOfAgent(state, agent)) return Infinity;
  const deliverableSince = Math.max(leadingSince, isDelegation(mail) ? lastResumeAt(state) : 0);
  return Math.max(mail.at + messageTtlMs, deliverableSince + Math.min(messageTtlMs, EXPIRY_GRACE_MS));
}

/** Takes out waiting mail that is outdated or too old. */
export const removals: Timer<RouterState, Lane> = {
  table: (state) => state.lanes,
  dependsOn: (state) => state.pauses,
  dueAt: (lane, state, context) => {
    if (!hasWaiting(lane)) return undefined;
    const heads =
      lane.tried.length > lane.held
        ? readersOf(lane).map(({ head }) => (head as AttemptedMail).mail)
        : lane.queues.map(headOf);
    const earliest = Math.min(...heads.map((mail) => removalTime(state, lane, mail, context)));
    return earliest === Infinity ? undefined : earliest;
  },
  fire: (lane, state, context) => {
    const events: Proposal[] = [];
    for (const queue of readersOf(lane)) {
      for (; queue.head && events.length < REMOVALS_PER_FIRING; queue.advance()) {
        const { mail } = queue.head;
        if (removalTime(state, lane, mail, context) > context.now) break;
        const copy = copyOf(lane, mail);
        if (mustWithdraw(state, mail)) events.push({ type: 'message.withdrawn', ...copy });
        else
          events.push(
            { type: 'message.expired', ...copy },
            ...notifySender(context, lane, mail, 'message.expired', {}),
          );
      }
    }
    return events;
  },
};
