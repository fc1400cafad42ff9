import { type Context, isActive, type Proposal, type Timer } from '#domain';
import { quote } from '#protocol';
import { about, type ContractsState, type Finalized, type OpenContract } from '../state';
import { askHumans, askHumansForVerdict, tellDelegator } from './notices';

/** Verification that gets no verdict, or keeps getting a failed one, ends in a question to the humans. */

const FAILED_VERDICTS_PER_QUESTION = 3;

/** Stops the rework and asks the humans, if one more failed verdict reaches the limit. */
export function haltRework(
  state: ContractsState,
  contract: OpenContract,
  context: Context,
): Proposal[] | undefined {
  const { terms, history = [] } = contract;
  const failed_verdicts =
    history.filter(({ outcome }) => outcome?.cause === 'verification.failed').length + 1;
  // Work with no task has no verifier, so it is the humans who have been failing it.
  if (terms.task_id === undefined || failed_verdicts % FAILED_VERDICTS_PER_QUESTION !== 0) return undefined;
  const question = `${terms.agent}'s work on the task ${quote(terms.task_id)} has failed verification ${failed_verdicts} times. Let it try ${FAILED_VERDICTS_PER_QUESTION} more times, or cancel the task? Advice after "continue:" reaches ${terms.agent}.`;
  const { events, escalation_id } = askHumans(
    contract,
    { reason: 'rework_limit', question, options: ['continue', 'cancel'], urgency: 'high' },
    context,
    true,
  );
  return [
    { type: 'contract.escalated', ...about(terms), cause: 'rework_limit', escalation_id },
    ...events,
    ...tellDelegator(state, contract, 'contract.rework_limit', { failed_verdicts, escalation_id }, context),
  ];
}

/** Format 1 did not store who was asked. */
const awaitedVerifier = ({ terms, finalized }: OpenContract): string =>
  finalized?.verifier ?? terms.verifier ?? terms.delegators[0] ?? '';

/**
 * A silent verifier is reported to the delegator after its idle limit, and to the humans after another. One that
 * is disabled or revoked is reported to both at once.
 */
export const overdueVerdicts: Timer<ContractsState, OpenContract> = {
  table: (state) => state.contracts,
  dueAt: (contract, state, { config, leadingSince }) => {
    const { finalized, active_at } = contract;
    if (finalized?.state !== 'NEEDS_VERIFICATION' || finalized.escalation_id !== undefined) return undefined;
    const verifier = state.identities.get(awaitedVerifier(contract));
    if (!isActive(verifier)) return 0;
    return Math.max(finalized.overdue_at ?? active_at, leadingSince) + (verifier.idle_ms ?? config.idleMs);
  },
  fire: (contract, state, context) => {
    const { close, overdue_at } = contract.finalized as Finalized;
    const verifier = awaitedVerifier(contract);
    const active = isActive(state.identities.get(verifier));
    const tell = (escalation_id?: string): Proposal[] =>
      tellDelegator(state, contract, 'contract.verdict_overdue', { verifier, close, escalation_id }, context);
    if (active && overdue_at === undefined)
      return [{ type: 'contract.verdict_overdue', ...about(contract.terms) }, ...tell()];
    const problem = `waits for ${verifier}, who ${active ? 'has given no verdict' : 'is disabled or revoked'}`;
    const { events, escalation_id } = askHumansForVerdict(contract, close, problem, context);
    const cause = active ? 'verifier_silent' : 'verifier_inactive';
    return [
      { type: 'contract.escalated', ...about(contract.terms), cause, escalation_id },
      ...events,
      ...tell(escalation_id),
    ];
  },
};
