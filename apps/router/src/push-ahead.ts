import type { EventOf, Poll, Proposal, PushAhead, PushAheadScope } from '#domain';
import { Fifo } from '#util';
import { type Lane, waitingCount } from './lane';
import { copyOf, isDelegation, type Mail, orderOf } from './mail';
import type { RouterState } from './state';

/** The router's side of pushing mail ahead of its record. `libs/domain/src/push-ahead.ts` has the idea. */

/** Mail goes ahead only while the log shows no more than this waiting, so a takeover need look no further. */
const MAX_BACKLOG = 256;

/** Plain messages and instructions never do, since policy's rules for them read their deliveries. */
export const mayGoAhead = (mail: Mail, { scope }: PushAhead): boolean =>
  mail.task_id !== undefined &&
  !mail.instruction &&
  !mail.shared &&
  (scope === 'tasks' || !isDelegation(mail));

export function hasShortBacklog(committed: RouterState, agent: string): boolean {
  let count = 0;
  for (const lane of committed.lanes.where('waiting', agent))
    if ((count += waitingCount(lane)) > MAX_BACKLOG) return false;
  return true;
}

export const stopPushAhead = ({ agent, instance }: PushAhead): Proposal => ({
  type: 'agent.push_ahead_stopped',
  agent,
  instance,
});

/** What a poll is about to be given. */
interface PlannedDelivery {
  events: Proposal[];
  handsOutMail: boolean;
  /** Whether `mayGoAhead` holds for each message, and each is a first attempt. */
  allMayGoAhead: boolean;
  mailIsLeft: boolean;
  /** Whether the instance could start another task afterwards. */
  takesTasks: boolean;
  isAllowed(): boolean;
}

const isDelivery = (event: Proposal): event is EventOf<'message.delivered'> =>
  event.type === 'message.delivered';

/** Adds to the events what the instance's next mail may do, and returns whether this mail goes ahead of its record. */
export function planPushAhead(
  before: PushAhead | undefined,
  { socket, instance }: Poll,
  planned: PlannedDelivery,
): boolean {
  const { events, mailIsLeft } = planned;
  const deliveries = events.filter(isDelivery);
  if (deliveries.length === 0) {
    if (before && mailIsLeft) events.push(stopPushAhead(before));
    return events.length === 0 && !planned.handsOutMail;
  }
  if (!socket || !planned.isAllowed()) return false;
  const next: PushAheadScope = planned.takesTasks ? 'tasks' : 'replies';
  if (!mailIsLeft) for (const delivery of deliveries) delivery.push_ahead = next;
  // A wider scope must be on record before it is used.
  const widens = !mailIsLeft && next === 'tasks' && before?.scope !== 'tasks';
  return socket.current && before?.instance === instance && planned.allMayGoAhead && !widens;
}

/** All that waited at the time of a push is older than what has come since, so it is among these. */
function oldestWaiting(state: RouterState, agent: string): { lane: Lane; mail: Mail }[] {
  const waiting = [...state.lanes.where('waiting', agent)].flatMap((lane) =>
    lane.queues.flatMap((queue) =>
      Array.from({ length: Math.min(Fifo.size(queue), MAX_BACKLOG) }, (_, i) => ({
        lane,
        mail: Fifo.at(queue, i) as Mail,
      })),
    ),
  );
  return waiting.sort((a, b) => orderOf(a.mail) - orderOf(b.mail)).slice(0, MAX_BACKLOG);
}

/**
 * What a new leader records first: the mail that the last one may have pushed to this socket. If there is any, the
 * log goes on saying that it is pushed ahead until it polls or is lost, so policy knows that it may hold a task.
 */
export function takeOver(state: RouterState, socket: PushAhead): Proposal[] {
  const { agent, instance } = socket;
  const doubtful = oldestWaiting(state, agent)
    .filter(({ mail }) => mayGoAhead(mail, socket))
    .map(({ lane, mail }): Proposal => ({
      type: 'message.maybe_delivered',
      ...copyOf(lane, mail),
      instance,
    }));
  return doubtful.length > 0 ? doubtful : [stopPushAhead(socket)];
}

/**
 * What a leader that stops in good order records last, so that the next one doubts none of the mail that comes in
 * between. A socket whose mail is still in doubt from an earlier failure stays as `takeOver` left it.
 */
export function handOver(state: RouterState): Proposal[] {
  const isInDoubt = ({ agent }: PushAhead): boolean =>
    oldestWaiting(state, agent).some(({ mail }) => state.maybeDelivered.has(mail.ref));
  return [...state.pushAhead.values()].filter((socket) => !isInDoubt(socket)).map(stopPushAhead);
}
