import type { DecisionOf } from '#domain';
import type { Message } from '#protocol';
import { nearMisses } from '#protocol/near-misses';
import type { PolicyState } from '../state';

type Accepted = DecisionOf<PolicyState, 'send'>;

/** Tells the sender how the bus read its message. A retry is told too, since its first answer was probably lost. */
export function explainToSender(_state: PolicyState, message: Message, accepted: Accepted): Accepted {
  const { reply } = accepted;
  const slips = nearMisses(message);
  if (slips.length > 0) reply.warnings = [...slips, ...(reply.warnings ?? [])];
  return accepted;
}
