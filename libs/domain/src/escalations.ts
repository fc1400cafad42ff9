import { type MessageOf, stringifyJson } from '#protocol';
import type { Context, Proposal } from './decider-types';
import type { EscalationCause } from './events';

export type Question = MessageOf<'human_escalation'>['escalation'];

/** The bus asks the humans, on behalf of `agent`. */
export function escalate(
  context: Context,
  agent: string,
  cause: EscalationCause,
  escalation: Question,
  escalation_path?: string,
): Proposal & { escalation_id: string } {
  return {
    type: 'escalation.opened',
    escalation_id: context.newRef(),
    agent,
    urgency: escalation.urgency ?? 'medium',
    blocking: escalation.blocking ?? false,
    task_id: escalation.task_id,
    escalation_path,
    matter: cause,
    announce: context.config.hasWebhook ? true : undefined,
    body: { text: stringifyJson({ escalation }) },
  };
}
