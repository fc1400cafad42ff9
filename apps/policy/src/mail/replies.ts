import { bodyOf, type Context, escalate, type MailEvent, type Proposal, relay } from '#domain';
import type { Escalation, PolicyState } from '../state';
import { receivedKey, sentKey } from './accounts';
import { addressee, type Planner, reachable } from './plan';

export const CONTINUE = 'continue';

/** The replies that lead up to a message, named by its ref or by its sender's id for it. */
function hopsOf(state: PolicyState, name: string, replier: string, to: string): number {
  const byRef = state.hops.get(name);
  if (byRef !== undefined) return byRef;
  const answered = state.sent.get(sentKey(to, name));
  if (answered) return answered[5] ?? 0;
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

/** Agents that answer each other for ever are stopped here: past the budget, a reply waits for a human. */
export const planMessage: Planner<'message'> = (state, { message, sender, ref }, context) => {
  const { to, in_reply_to } = message;
  const recipient = addressee(state, to);
  const warnings = recipient.disabled ? [`${to} is disabled, and gets this once it is enabled.`] : [];
  if (in_reply_to === undefined || sender.role === 'human' || recipient.role === 'human')
    return { recipients: [to], warnings };

  const hops = 1 + hopsOf(state, in_reply_to, sender.id, to);
  const { replyHops } = context.config;
  if (hops <= replyHops) return { recipients: [to], hops, warnings };

  const asked = escalate(
    context,
    sender.id,
    { kind: 'reply_loop', ref },
    {
      reason: 'reply_loop',
      question: `${sender.id} and ${to} are ${replyHops} replies into one exchange. May it go on?`,
      options: [CONTINUE, 'stop'],
      message_ref: ref,
    },
  );
  warnings.push(
    `This exchange is past ${replyHops} replies, so this one is held for a human (${asked.escalation_id}).`,
  );
  // It counts no hops: the budget starts again if it is let through.
  return { recipients: [], events: [asked], warnings };
};

/** Lets the held reply through. It stands just before its escalation in the log. */
export function continueExchange(state: PolicyState, escalation: Escalation, context: Context): Proposal[] {
  const held = context.entry(escalation.position - 1);
  const { to } = bodyOf<{ to: string }>(held);
  return [{ ...relay(context, held, reachable(state, [to])), ref: (held.event as MailEvent).ref }];
}
