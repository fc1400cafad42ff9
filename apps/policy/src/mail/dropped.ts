import {
  admit,
  assertQuota,
  type Context,
  type Evolutions,
  type Identity,
  isActive,
  type MessageOutline,
  notify,
  type Proposal,
  recordAct,
  type Step,
  unauthenticated,
  waitMs,
} from '#domain';
import { Fifo } from '#util';
import type { Payload } from '#event-store';
import { decodeText, type ErrorCode, LIMITS, type NoticeFacts, RemitError, shorten } from '#protocol';
import type { PolicyState } from '../state';
import { exists, hasRoom } from './plan';
import { accept, sendPrefetchKeys } from './send';

/** A message as the drop box holds it. */
export interface Dropped {
  sequence: number;
  at: number;
  agent: string;
  data: Uint8Array;
  signature?: string;
  traceparent?: string;
}

/** Past this a sender's refusals are counted, not told one by one, so that a flood cannot fill the disk. */
const REFUSALS_PER_MINUTE = 1000;

/** The refusals that pass with time. The box has acknowledged the message, so it waits there for that. */
const LIMITS_THAT_LIFT: readonly ErrorCode[] = ['RATE_LIMITED', 'INBOX_FULL', 'STORAGE_FULL', 'UNAVAILABLE'];

export const mustWait = (code: ErrorCode): boolean => LIMITS_THAT_LIFT.includes(code);

/**
 * The last of a sender's messages that has been dealt with. Format 1 kept one cursor for all senders, but its
 * events name the sender too, so they give the same answer.
 */
export const cursorOf = (state: PolicyState, agent: string): number => state.dropBox.get(agent) ?? 0;

function advance(state: PolicyState, agent: string, sequence: number | undefined): void {
  if (sequence !== undefined && sequence > cursorOf(state, agent)) state.dropBox.set(agent, sequence);
}

export const dropBoxEvolutions: Evolutions<PolicyState> = {
  'message.accepted': (state, { from, drop_sequence }) => advance(state, from, drop_sequence),
  'dropbox.skipped': (state, { agent, drop_sequence }, { at }) => {
    advance(state, agent, drop_sequence);
    state.dropRefusals.set(agent, recordAct(state.dropRefusals.get(agent) ?? Fifo.empty, at));
  },
};

export interface Skipped {
  agent: string;
  sequence: number;
  code: string;
  count?: number;
}

export function skip(
  state: PolicyState,
  skipped: Skipped,
  facts: NoticeFacts['message.refused'] | undefined,
  context: Context,
): Proposal[] {
  const { agent, sequence: drop_sequence, code, count } = skipped;
  const event: Proposal = { type: 'dropbox.skipped', agent, drop_sequence, code, count };
  const tell = facts && exists(state, agent) && hasRoom(state, agent, context);
  const events = tell ? [event, notify(context, agent, 'message.refused', facts)] : [event];
  assertQuota(state, agent, events, context);
  return events;
}

/** The sender's own id, if it can be read, so that a notice can say which message it is about. */
function idIn(data: Uint8Array): string | undefined {
  try {
    const { id } = JSON.parse(new TextDecoder().decode(data)) as { id?: unknown };
    return typeof id === 'string' ? shorten(id, LIMITS.idLength) : undefined;
  } catch {
    return undefined;
  }
}

type Checked = { message: MessageOutline; body: Payload } | RemitError;

function check(
  { data, signature }: Dropped,
  sender: Identity | undefined,
  requireSignatures: boolean,
): Checked {
  if (!isActive(sender)) return unauthenticated();
  try {
    const { input, body } = admit(
      'send',
      { text: decodeText(data, 'INVALID_MESSAGE'), signature },
      sender,
      requireSignatures,
    );
    return { message: input as MessageOutline, body: body as Payload };
  } catch (error) {
    if (error instanceof RemitError) return error;
    throw error;
  }
}

/**
 * Deals with one message from the drop box, or throws the limit that it must wait for. Its reply is set where a
 * flood kept a refusal from being recorded.
 */
export function takeFromBox(
  committed: PolicyState,
  dropped: Dropped,
  requireSignatures: boolean,
): Step<PolicyState, Skipped | undefined> {
  const { agent, sequence, traceparent } = dropped;
  const checked = check(dropped, committed.identities.get(agent), requireSignatures);

  const admitted = (state: PolicyState, context: Context): Proposal[] | RemitError => {
    const sender = state.identities.get(agent);
    if (checked instanceof RemitError) return checked;
    if (!isActive(sender)) return unauthenticated();
    try {
      const { events } = accept(state, { ...checked, sender, traceparent, dropped }, context);
      assertQuota(state, agent, events, context);
      return events;
    } catch (error) {
      if (!(error instanceof RemitError) || mustWait(error.code)) throw error;
      return error;
    }
  };

  return {
    needsPrevious: true,
    prefetchKeys:
      checked instanceof RemitError ? undefined : sendPrefetchKeys(committed, agent, checked.message),
    decide: (state, context) => {
      if (sequence <= cursorOf(state, agent)) return { events: [], reply: undefined };
      const outcome = admitted(state, context);
      const error = outcome instanceof RemitError ? outcome : undefined;
      if (Array.isArray(outcome) && outcome.length > 0) return { events: outcome, reply: undefined };
      const skipped = { agent, sequence, code: error?.code ?? 'DUPLICATE' };
      if (waitMs(state.dropRefusals.get(agent) ?? Fifo.empty, context.now, REFUSALS_PER_MINUTE) > 0) {
        return { events: [], reply: skipped };
      }
      const facts = error && { message_id: idIn(dropped.data), error: error.toJSON() };
      return { events: skip(state, skipped, facts, context), reply: undefined };
    },
  };
}
