import {
  type Context,
  type Identity,
  type MessageAccepted,
  type MessageOutline,
  notify,
  type OutlineOf,
  type Proposal,
} from '#domain';
import { type Message, type NoticeEvent, type NoticeFacts, quote, RemitError } from '#protocol';
import type { PolicyState } from '../state';

/** A message on its way in. */
export interface Sending<Sent extends MessageOutline = MessageOutline> {
  message: Sent;
  /** Its exact text, which alone has all that the sender wrote. */
  text: string;
  sender: Identity;
  ref: string;
  /** The sender's running copy, where the door knows it. */
  instance?: string;
  traceparent?: string;
}

/** Where a message goes and what it sets off, by the rules of its type. */
export interface Plan extends Pick<
  MessageAccepted,
  | 'recipients'
  | 'task_id'
  | 'instance'
  | 'stamps'
  | 'gaps_at'
  | 'channel'
  | 'hops'
  | 'chain'
  | 'dependencies'
  | 'attached_bytes'
> {
  /** They follow the message in the log. */
  events?: Proposal[];
  warnings?: string[];
  /** As in a `Decision`. */
  confirm?: (state: PolicyState) => void;
}

export type Planner<Type extends Message['type']> = (
  state: PolicyState,
  sending: Sending<OutlineOf<Type>>,
  context: Context,
) => Plan;

export const hasRoom = (state: PolicyState, agent: string, { config }: Context): boolean =>
  (state.inboxes.get(agent)?.backlog ?? 0) < config.inboxLimit;

export const exists = (state: PolicyState, agent: string): boolean =>
  state.identities.get(agent)?.revoked === false;

/** Those among some identities who can still get mail, each once. */
export const reachable = (state: PolicyState, agents: string[]): string[] =>
  agents.filter((agent, i) => exists(state, agent) && agents.indexOf(agent) === i);

/** A notice, unless its recipient has been revoked. */
export function tell<Event extends NoticeEvent>(
  state: PolicyState,
  context: Context,
  { agent, instance }: { agent: string; instance?: string },
  event: Event,
  facts: NoticeFacts[Event],
): Proposal[] {
  return exists(state, agent) ? [notify(context, agent, event, facts, { instance })] : [];
}

export function addressee(state: PolicyState, to: string): Identity {
  const identity = state.identities.get(to);
  if (identity && !identity.revoked) return identity;
  const why = identity ? 'has been revoked' : 'is not registered';
  throw new RemitError(
    'UNKNOWN_RECIPIENT',
    `to is ${quote(to)}, which ${why}. GET /api/v1/agents lists who is.`,
    {
      details: [{ code: 'UNKNOWN_RECIPIENT', field: 'to', message: `to ${why}` }],
    },
  );
}

/** Warns that mail for this identity may wait for long. */
export function absenceWarnings(state: PolicyState, { id, role, disabled }: Identity): string[] {
  if (disabled) return [`${id} is disabled, and gets this once it is enabled.`];
  const wasSeen =
    state.connections.has(id) || state.senders.has(id) || Boolean(state.inboxes.get(id)?.seen_at);
  return wasSeen || role !== 'agent' ? [] : [`${id} has never connected. This waits until it does.`];
}

/** Warns about identities that a message only mentions. */
export function unknownAgents(state: PolicyState, mentions: Record<string, string | undefined>): string[] {
  const warnings: string[] = [];
  for (const field in mentions) {
    const agent = mentions[field];
    if (agent !== undefined && !exists(state, agent))
      warnings.push(`${field} names ${quote(agent)}, who is not registered.`);
  }
  return warnings;
}

/** For a message whose recipient the bus decides, but whose sender named one too. */
export function misaddressed(state: PolicyState, to: string | undefined, recipients: string[]): string[] {
  if (to === undefined || recipients.includes(to)) return [];
  addressee(state, to);
  return [`to names ${to}, but this message goes to ${recipients.join(' and ') || 'no one'}.`];
}
