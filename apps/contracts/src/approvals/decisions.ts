import {
  type AboutApproval,
  type Command,
  type Commands,
  type Context,
  type DecisionOf,
  type Proposal,
  type Timer,
} from '#domain';
import { type ApprovalStatus, BUS, type Output, RemitError } from '#protocol';
import { approvalToRefuse, approvalToSign } from '../permissions';
import { about, type Approval, type ContractsState } from '../state';
import { decideUnlessOvertaken } from '../turns/access';
import { resume, tellOwner } from '../turns/resumption';
import { outstanding } from './evolutions';

/** What a human, or the clock, does with an approval. */

type Verdict = 'approved' | 'rejected' | 'revoked';

export const aboutApproval = (approval: Approval): AboutApproval => ({
  approval_id: approval.approval_id,
  ...about(approval),
});

export const statusReply = ({
  approval_id,
  fingerprint,
  status,
  earlier_rejections,
}: Pick<
  Approval,
  'approval_id' | 'fingerprint' | 'status' | 'earlier_rejections'
>): Output<'signApproval'> => ({
  approval_id,
  fingerprint,
  status,
  earlier_rejections,
});

/** By the wall clock: an outage of the bus does not extend an approval. */
export const expiryOf = (
  { status, active_at, voided }: Approval,
  { config }: Pick<Context, 'config'>,
): number =>
  voided ? 0 : active_at + (status === 'pending' ? config.approvalAnswerMs : config.approvalUseMs);

/** Its status now, even if the timer has yet to say so. */
export function statusAt(approval: Approval, context: Context): ApprovalStatus {
  if (approval.ended || context.now < expiryOf(approval, context)) return approval.status;
  return outstanding(approval) ? 'frozen' : 'expired';
}

/** Resumes the turn if it waits for this, and else only tells the requester. */
function announce(
  state: ContractsState,
  approval: Approval,
  what: Verdict | 'expired' | 'frozen',
  by: string,
  reason: string | undefined,
  context: Context,
): Proposal[] {
  const { approval_id } = approval;
  const contract = state.contracts.get(approval.contract_id);
  if (!contract) return [];
  if (contract.finalized?.approval_id !== approval_id)
    return [tellOwner(contract, `approval.${what}`, { approval_id, by, reason }, context)];
  return resume(state, contract, { by, cause: `approval.${what}`, answer: reason, approval_id }, context);
}

function decide(
  verdict: Verdict,
  state: ContractsState,
  { caller, input, body }: Command<{ approval_id: string; fingerprint?: string; reason?: string }>,
  context: Context,
): DecisionOf<ContractsState, 'signApproval'> {
  const { approval_id, reason } = input;
  const approval = (verdict === 'approved' ? approvalToSign : approvalToRefuse)(state, approval_id, caller);
  const { fingerprint } = approval;
  const by = caller.id;
  if ((input.fingerprint ?? fingerprint) !== fingerprint) {
    throw new RemitError(
      'COMMAND_MISMATCH',
      `That is not the fingerprint of the commands in ${approval_id}. Read the bus's copy again.`,
    );
  }
  const status = statusAt(approval, context);
  if (status === verdict && (approval.ended ?? approval.approved)?.by === by)
    return { events: [], reply: statusReply(approval) };
  const contract = state.contracts.get(approval.contract_id);
  if (!contract || (status !== 'pending' && !(status === 'approved' && verdict === 'revoked'))) {
    const advice =
      status === 'approved' && verdict === 'rejected' ? 'Revoke it instead.' : `It cannot be ${verdict} now.`;
    throw new RemitError(
      status === 'cancelled' ? 'TASK_CLOSED' : 'ALREADY_DECIDED',
      `The approval ${approval_id} is ${status}. ${advice}`,
    );
  }
  const decided: Proposal =
    verdict === 'approved'
      ? { type: 'approval.approved', ...aboutApproval(approval), by, fingerprint, body }
      : {
          type: `approval.${verdict}`,
          ...aboutApproval(approval),
          by,
          body: reason ? { text: JSON.stringify({ reason }) } : undefined,
        };
  const events = [decided, ...announce(state, approval, verdict, by, reason, context)];
  return decideUnlessOvertaken(contract, events, context, () =>
    statusReply({ ...approval, status: verdict }),
  );
}

export const decisionCommands: Commands<
  ContractsState,
  'signApproval' | 'rejectApproval' | 'revokeApproval'
> = {
  signApproval: (state, command, context) => decide('approved', state, command, context),
  rejectApproval: (state, command, context) => decide('rejected', state, command, context),
  revokeApproval: (state, command, context) => decide('revoked', state, command, context),
};

export const approvalExpiry: Timer<ContractsState, Approval> = {
  table: (state) => state.approvals,
  dueAt: (approval, _state, context) => expiryOf(approval, context),
  fire: (approval, state, context) => {
    const end = outstanding(approval) ? 'frozen' : 'expired';
    const told = approval.ended ? [] : announce(state, approval, end, BUS, undefined, context);
    return [{ type: `approval.${end}`, ...aboutApproval(approval) }, ...told];
  },
};
