import {
  acceptsFrom,
  type Context,
  type Identity,
  type MessageAccepted,
  type MessageOutline,
  notify,
  type OutlineOf,
  type Proposal,
  seesIdentity,
} from '#domain';
import { type Message, type NoticeEvent, type NoticeFacts, quote, RemitError } from '#protocol';
import type { PolicyState } from '../state';
import { assertAccepts } from '../permissions';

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

/** The identity that a field names. One that the sender may not see is refused like one that does not exist. */
function knownTo(state: PolicyState, sender: Identity, to: string, field: string): Identity {
  const identity = state.identities.get(to);
  const isVisible = identity !== undefined && seesIdentity(sender, identity);
  if (isVisible && !identity.revoked) return identity;
  const absent = sender.team ? 'is not in your team, nor accepts work from you' : 'is not registered';
  const why = isVisible ? 'has been revoked' : absent;
  throw new RemitError(
    'UNKNOWN_RECIPIENT',
    `${field} is ${quote(to)}, which ${why}. GET /api/v1/agents lists who is.`,
    {
      details: [{ code: 'UNKNOWN_RECIPIENT', field, message: `${field} ${why}` }],
    },
  );
}

/** The identity that a field names, if the sender may start a task or a conversation with it. */
export function addressee(state: PolicyState, sender: Identity, to: string, field = 'to'): Identity {
  const identity = knownTo(state, sender, to, field);
  assertAccepts(identity, sender);
  return identity;
}

/** Whether a message may draw in an identity that it only mentions. A global sender may name one that is yet to come. */
export function mayMention(state: PolicyState, sender: Identity, id: string): boolean {
  const identity = state.identities.get(id);
  return identity ? id === sender.id || acceptsFrom(identity, sender) : !sender.team;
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
export function misaddressed(
  state: PolicyState,
  sender: Identity,
  to: string | undefined,
  recipients: string[],
): string[] {
  if (to === undefined || recipients.includes(to)) return [];
  knownTo(state, sender, to, 'to');
  return [`to names ${to}, but this message goes to ${recipients.join(' and ') || 'no one'}.`];
}
