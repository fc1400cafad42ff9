import {
  type AboutApproval,
  type ApprovalEnd,
  bodyOf,
  type Entry,
  type Evolutions,
  teamOf,
  teamTerms,
} from '#domain';
import { about, type Approval, type ContractsState, listTerm, type Reservation } from '../state';
import { rejectionsOf, rememberRejection } from './rejections';

/** The command that is reserved and not yet settled, if there is one. */
export function outstanding({ steps }: Approval): Reservation | undefined {
  const last = steps.at(-1);
  return last?.settled_at === undefined ? last : undefined;
}

function archive(state: ContractsState, approval: Approval): void {
  state.approvals.delete(approval.approval_id);
  state.endedApprovals.put(approval.approval_id, approval);
  rememberRejection(state, approval);
}

/** An ended approval stays in memory until its reserved command is settled, so that the outcome is recorded. */
function store(state: ContractsState, approval: Approval): void {
  if (approval.ended && !outstanding(approval)) archive(state, approval);
  else state.approvals.set(approval.approval_id, approval);
}

/** An approval that has ended keeps its first outcome. */
const ending = (approval: Approval, status: ApprovalEnd, ended: NonNullable<Approval['ended']>): Approval =>
  approval.ended ? approval : { ...approval, status, ended };

const NEVER_SETTLED = 'a reserved command was never settled, so what it did is unknown';
const RESTORED = 'the log was restored from a backup, so its commands may have run already';

export function cancelApprovals(state: ContractsState, contractId: string, at: number): void {
  for (const approval of [...state.approvals.where('contract', contractId)]) {
    store(state, ending(approval, 'cancelled', { at, reason: 'its contract closed' }));
  }
}

/** The turn that reserved them is over. */
export function freezeReservations(state: ContractsState, contractId: string, { at }: Entry): void {
  for (const approval of [...state.approvals.where('contract', contractId)]) {
    if (outstanding(approval)) store(state, ending(approval, 'frozen', { at, reason: NEVER_SETTLED }));
  }
}

const changing =
  <Event extends AboutApproval>(change: (approval: Approval, event: Event, entry: Entry) => Approval) =>
  (state: ContractsState, event: Event, entry: Entry): void => {
    const approval = state.approvals.get(event.approval_id);
    if (approval) store(state, change(approval, event, entry));
  };

const refusing = (
  status: 'rejected' | 'revoked',
): ReturnType<typeof changing<AboutApproval & { by: string }>> =>
  changing((approval, { by }, entry) =>
    ending(approval, status, { at: entry.at, by, ...bodyOf<{ reason?: string }>(entry) }),
  );

export const approvalEvolutions: Evolutions<ContractsState> = {
  'approval.requested': (state, event, { at, position }) => {
    const {
      approval_id,
      contract_id,
      agent,
      task_id,
      fingerprint,
      commands,
      commit,
      words_digest = fingerprint,
    } = event;
    const contract = state.contracts.get(contract_id);
    const delegators = contract?.terms.delegators ?? [];
    const facts = {
      approval_id,
      ...about(event),
      delegators,
      team: contract ? contract.terms.team : teamOf(state, agent),
      from_team: contract?.terms.from_team,
      fingerprint,
      words_digest,
      commands,
      commit,
      earlier_rejections: rejectionsOf(contract, words_digest),
    };
    store(state, { ...facts, position, created_at: at, active_at: at, status: 'pending', steps: [] });
    const terms = [
      listTerm.all,
      ...[...new Set([agent, ...delegators])].map(listTerm.party),
      ...teamTerms(facts),
    ];
    if (task_id !== undefined) terms.push(listTerm.task(task_id));
    for (const term of terms) state.approvalLists.add(term, position, approval_id);
    if (!contract) cancelApprovals(state, contract_id, at);
  },
  'approval.approved': changing((approval, { by }, { at }) => ({
    ...approval,
    status: 'approved',
    approved: { by, at },
    active_at: at,
  })),
  'approval.rejected': refusing('rejected'),
  'approval.revoked': refusing('revoked'),
  'approval.expired': changing((approval, _event, { at }) =>
    ending(approval, 'expired', { at, reason: approval.voided && RESTORED }),
  ),
  'log.restored': (state) => {
    for (const approval of [...state.approvals.values()]) store(state, { ...approval, voided: true });
  },
  'approval.frozen': (state, { approval_id }, { at }) => {
    const approval = state.approvals.get(approval_id);
    if (approval) archive(state, ending(approval, 'frozen', { at, reason: NEVER_SETTLED }));
  },
  // A cancel or a cut that came first in the log leaves the reservation without effect.
  'approval.reserved': (state, { approval_id, contract_id, command_index, turn, key }, { at }) => {
    const approval = state.approvals.get(approval_id);
    if (approval?.status !== 'approved' || approval.steps.length !== command_index) return;
    if (state.contracts.get(contract_id)?.turn !== turn) return;
    store(state, {
      ...approval,
      active_at: at,
      steps: [...approval.steps, { reserved_at: at, reserve_key: key }],
    });
  },
  'approval.settled': changing((approval, { command_index: index, exit_code, key }, { at }) => {
    const step = outstanding(approval);
    if (!step) return approval;
    const steps = approval.steps.with(-1, { ...step, settled_at: at, settle_key: key, exit_code });
    const settled = { ...approval, steps, active_at: at };
    if (exit_code !== 0)
      return ending(settled, 'frozen', { at, reason: `command ${index + 1} exited with ${exit_code}` });
    return steps.length === approval.commands ? ending(settled, 'executed', { at }) : settled;
  }),
};
