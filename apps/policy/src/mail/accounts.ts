import { type Evolutions, type MailEvent, recordAct } from '#domain';
import { Fifo } from '#util';
import type { Inbox, PolicyState, Sender, Sent } from '../state';

/** What each identity has sent and has waiting: for limits, dedupe and discovery. */

/** Of a salted hash in base64: 96 bits tell a retry from another message. */
export const HASH_LENGTH = 16;

const NEW_SENDER: Sender = { window: Fifo.empty, sent: 0, seen_at: 0 };
const NEW_INBOX: Inbox = { backlog: 0, received: 0, seen_at: 0 };

export const sentKey = (sender: string, id: string): string => `${sender} ${id}`;
export const receivedKey = (recipient: string, id: string): string => `>${recipient} ${id}`;

function changeInbox(
  { inboxes }: PolicyState,
  agent: string,
  backlog: number,
  received = 0,
  seenAt = 0,
): void {
  const old = inboxes.get(agent) ?? NEW_INBOX;
  inboxes.set(agent, {
    backlog: old.backlog + backlog,
    received: old.received + received,
    seen_at: Math.max(old.seen_at, seenAt),
  });
}

function fillInboxes(state: PolicyState, { recipients }: MailEvent): void {
  for (const agent of recipients) changeInbox(state, agent, 1, 1);
}

export const accountEvolutions: Evolutions<PolicyState> = {
  'message.accepted': (state, event, { at, salt = '', bodyHash = '' }) => {
    const { from, id, ref, hops } = event;
    const countedAt = event.counted_at ?? event.stored_at;
    const time = countedAt ? Date.parse(countedAt) : at;
    const old = state.senders.get(from) ?? NEW_SENDER;
    const sent = old.sent + 1;
    state.senders.set(from, {
      // Responses have limits of their own, so a busy worker can still delegate and ask.
      window: event.kind === 'task_response' ? old.window : recordAct(old.window, time),
      sent,
      seen_at: Math.max(old.seen_at, time),
    });
    const row: Sent = { ref, count: sent, at, salt, hash: bodyHash.slice(0, HASH_LENGTH), hops };
    if (hops) {
      state.hops.put(ref, hops);
      if (id !== ref) for (const to of event.recipients) state.hops.put(receivedKey(to, id), hops);
    }
    if (id !== ref) state.sent.put(sentKey(from, id), row);
    fillInboxes(state, event);
  },
  'message.issued': fillInboxes,
  'message.acked': (state, { agent }, { at }) => changeInbox(state, agent, -1, 0, at),
  'message.extended': (state, { agent }, { at }) => changeInbox(state, agent, 0, 0, at),
  'task.heartbeat': (state, { agent }, { at }) => changeInbox(state, agent, 0, 0, at),
  'contract.written': (state, { agent }, { at }) => changeInbox(state, agent, 0, 0, at),
  'message.expired': (state, { agent }) => changeInbox(state, agent, -1),
  'message.withdrawn': (state, { agent }) => changeInbox(state, agent, -1),
  'message.dead_lettered': (state, { agent }) => changeInbox(state, agent, -1),
  'message.replayed': (state, { agent }) => changeInbox(state, agent, 1),
};
