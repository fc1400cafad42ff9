import type { Context, Evolutions, Proposal, Timer } from '#domain';
import type { ClosedStatus } from '#protocol';
import { tell } from '../mail/plan';
import type { Escalation, MootQuestion } from './state';
import type { PolicyState } from '../state';

/**
 * Questions that no longer need an answer. Closing a task or revoking an agent only marks them, and a timer
 * closes those that the same commit did not, so that no number of questions can make that commit too large.
 */

/** An agent's own question stays open when its task completes, since a human should still see it. */
export const endsWithTask = ({ cause }: Escalation, status: ClosedStatus): boolean =>
  status !== 'completed' || cause !== undefined;

/** The bus's questions about a revoked delegator's tasks stay, as those tasks still need a decision. */
const endsWithAgent = ({ cause }: Escalation): boolean => cause === undefined || cause.kind === 'reply_loop';

export const taskEndedReason = (status: ClosedStatus): string => `its task is ${status}`;

/** Closes a question, and tells the agent if it was the agent's own. */
export function withdrawQuestion(
  state: PolicyState,
  { id: escalation_id, agent, task_id, cause, instance }: Escalation,
  reason: string,
  context: Context,
): Proposal[] {
  const closed: Proposal = { type: 'escalation.closed', escalation_id, agent, reason, task_id };
  if (cause) return [closed];
  const facts = { escalation_id, task_id, reason };
  return [closed, ...tell(state, context, { agent, instance }, 'escalation.closed', facts)];
}

export const mootQuestionEvolutions: Evolutions<PolicyState> = {
  'task.closed': ({ escalations, mootQuestions }, { task_id, status }) => {
    for (const question of escalations.where('task', task_id))
      if (endsWithTask(question, status))
        mootQuestions.set(question.id, { id: question.id, reason: taskEndedReason(status) });
  },
  'agent.revoked': ({ escalations, mootQuestions }, { agent }) => {
    for (const question of escalations.where('agent', agent))
      if (endsWithAgent(question))
        mootQuestions.set(question.id, { id: question.id, reason: `${agent} was revoked` });
  },
  'escalation.answered': ({ mootQuestions }, { escalation_id }) => mootQuestions.delete(escalation_id),
  'escalation.closed': ({ mootQuestions }, { escalation_id }) => mootQuestions.delete(escalation_id),
};

export const mootQuestions: Timer<PolicyState, MootQuestion> = {
  table: (state) => state.mootQuestions,
  dueAt: () => 0,
  fire: ({ id, reason }, state, context) =>
    withdrawQuestion(state, state.escalations.get(id) as Escalation, reason, context),
};
