import {
  type Command,
  type Context,
  type Decision,
  iso,
  type MailEvent,
  notFound,
  orderingSenderOf,
  overseesAny,
  type Queries,
  StoredMessage,
} from '#domain';
import type { MailStatus } from '#protocol';
import { indexOfRef } from './lane';
import { mailOf } from './mail';
import { mayHandleCopy } from './permissions';
import { copyKey, isOutdated, laneOf, type RouterState } from './state';

const STATUSES_BY_PROGRESS: MailStatus[] = [
  'dead_lettered',
  'expired',
  'withdrawn',
  'queued',
  'delivered',
  'acked',
];

/** For a copy that may still be in memory. */
function liveStatus(state: RouterState, event: MailEvent, agent: string): MailStatus {
  const { ref } = event;
  if (state.deadLetters.has(copyKey(ref, agent))) return 'dead_lettered';
  const lane = laneOf(state, { agent, from: orderingSenderOf(event), ref });
  if (lane?.tried[indexOfRef(lane, ref)]?.lease) return 'delivered';
  return isOutdated(state, mailOf(event, 0, 0)) ? 'withdrawn' : 'queued';
}

export const statusQueries: Queries<RouterState, 'getMessage'> = {
  getMessage: async ({ state, entry }, { caller, input: { ref } }) => {
    const position = (await state.statuses.load(ref))?.position;
    const stored = position === undefined ? undefined : await StoredMessage.read(position, entry);
    // The key of one recipient's copy also finds a row, but is not a valid ref.
    if (stored?.event.ref !== ref) throw notFound('message', ref);
    const { event } = stored;
    const { from } = event;
    const agents = event.recipients.filter((agent) =>
      mayHandleCopy(state, caller, { from, agent, mail: stored.entry }),
    );
    if (agents.length === 0 && !overseesAny(state, caller, [from], position) && from !== caller.id)
      throw notFound('message', ref);

    const live = agents.map((agent) => liveStatus(state, event, agent));
    const ended = await state.statuses.loadAll(
      agents.map((agent) => (event.recipients.length > 1 ? copyKey(ref, agent) : ref)),
    );
    const recipients = agents.map((agent, i) => ({
      agent,
      status: ended[i]?.status ?? (live[i] as MailStatus),
    }));
    const status = STATUSES_BY_PROGRESS.find((each) =>
      recipients.some((recipient) => recipient.status === each),
    );
    return {
      ref,
      status: status ?? 'queued',
      accepted_at: iso(stored.entry.at),
      recipients,
      message: stored.message(),
    };
  },
};

/** A message's position in the log, for an erasure. */
export function locateMessage(
  state: RouterState,
  { input: { ref } }: Command<{ ref: string }>,
  context: Context,
): Decision<RouterState, number> {
  const position = state.statuses.get(ref)?.position;
  if (position === undefined || (context.entry(position).event as MailEvent).ref !== ref)
    throw notFound('message', ref);
  return { events: [], reply: position };
}
