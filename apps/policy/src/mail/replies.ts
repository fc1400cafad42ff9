import {
  acceptsFrom,
  bodyOf,
  type Context,
  escalate,
  type Identity,
  type MailEvent,
  type Proposal,
  relay,
} from '#domain';
import type { Escalation } from '../humans/state';
import type { PolicyState } from '../state';
import { receivedKey, sentKey } from './accounts';
import { chainOf } from './chains';
import { planInstruction } from '../tasks/instructions';
import { absenceWarnings, addressee, type Planner, reachable } from './plan';
import { mayReply } from './consent';

export const CONTINUE = 'continue';

/** The replies that lead up to a message, named by its ref or by its sender's id for it. */
function hopsOf(state: PolicyState, name: string, replier: string, to: string): number {
  const byRef = state.hops.get(name);
  if (byRef !== undefined) return byRef;
  const answered = state.sent.get(sentKey(to, name));
  if (answered) return answered.hops ?? 0;
  // In a ring of three or more, a reply goes to someone other than the sender of what it answers.
  return state.hops.get(receivedKey(replier, name)) ?? 0;
}

export const replyPrefetchKeys = (
  state: PolicyState,
  name: string,
  replier: string,
  to: string,
): string[] => [
  state.hops.keyOf(name),
  state.sent.keyOf(sentKey(to, name)),
  state.hops.keyOf(receivedKey(replier, name)),
];

function recipientOf(
  state: PolicyState,
  sender: Identity,
  to: string,
  inReplyTo: string | undefined,
  { now }: Context,
): Identity {
  const identity = inReplyTo === undefined ? undefined : state.identities.get(to);
  const repliesAcross =
    identity?.revoked === false &&
    !acceptsFrom(identity, sender) &&
    mayReply(state, sender.id, to, inReplyTo as string, now);
  return repliesAcross ? identity : addressee(state, sender, to);
}

/** Agents that keep each other going for ever are stopped here: past the limit, a message waits for a human. */
export const planMessage: Planner<'message'> = (state, { message, sender, ref }, context) => {
  const { in_reply_to, task_id } = message;
  if (task_id !== undefined) return planInstruction(state, sender, task_id, message.to);
  const recipient = recipientOf(state, sender, message.to as string, in_reply_to, context);
  const to = recipient.id;
  const warnings = absenceWarnings(state, recipient);
  if (sender.role === 'human' || recipient.role === 'human') return { recipients: [to], warnings };

  const { replyHops, chainHops } = context.config;
  if (in_reply_to === undefined) {
    const chain = chainOf(state, sender.id, context.now);
    if (chain <= chainHops) return { recipients: [to], chain: chain || undefined, warnings };
  } else {
    const hops = 1 + hopsOf(state, in_reply_to, sender.id, to);
    if (hops <= replyHops) return { recipients: [to], hops, warnings };
  }

  const length = in_reply_to === undefined ? `${chainHops} messages` : `${replyHops} replies`;
  const question = `${sender.id} and ${to} are ${length} into one exchange. May it go on?`;
  const asked = escalate(
    context,
    sender.id,
    { kind: 'reply_loop', ref },
    { reason: 'reply_loop', question, options: [CONTINUE, 'stop'], message_ref: ref },
  );
  warnings.push(`This exchange is past ${length}, so this one is held for a human (${asked.escalation_id}).`);
  // It counts no hops: the limit starts again if it is let through.
  return { recipients: [], events: [asked], warnings };
};

/** Lets the held reply through. It stands just before its escalation in the log. */
export function continueExchange(state: PolicyState, escalation: Escalation, context: Context): Proposal[] {
  const held = context.entry(escalation.position - 1);
  const { to } = bodyOf<{ to: string }>(held);
  return [{ ...relay(context, held, reachable(state, [to])), ref: (held.event as MailEvent).ref }];
}
