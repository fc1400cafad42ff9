import { type AboutApproval, type Entry, type Evolutions, isOvertakenByInstruction } from '#domain';
import type { Finalized, OpenTask } from './state';
import type { PolicyState } from '../state';
import { take } from './evolutions';
import { indexText } from './search-index';

/** The open task that a contract's event still counts for. */
function boundTo(
  { tasks }: PolicyState,
  { task_id, contract_id, turn }: { task_id?: string; contract_id: string; turn?: number },
): OpenTask | undefined {
  const task = task_id === undefined ? undefined : tasks.get(task_id);
  return task?.contract_id === contract_id && (turn ?? task.turn) === task.turn ? task : undefined;
}

function endApprovalWait(state: PolicyState, event: AboutApproval, { at }: Entry): void {
  const task = boundTo(state, event);
  if (!task?.pending_approvals?.includes(event.approval_id)) return;
  const pending_approvals = task.pending_approvals.filter((id) => id !== event.approval_id);
  state.tasks.update(task.task_id, { pending_approvals, active_at: at });
}

/** What the contracts service's facts mean for a task. */
export const contractEvolutions: Evolutions<PolicyState> = {
  'contract.written': (state, event, { at }) => take(state, boundTo(state, event), event.instance, at),
  'contract.finalized': (state, event, entry) => {
    const { at, position } = entry;
    const task = boundTo(state, event);
    if (!task || isOvertakenByInstruction(state, event)) return;
    if (event.responds) indexText(state, 'task_response', entry);
    const early = task.open_children > 0 || undefined;
    const contract: Finalized = {
      state: event.state,
      position,
      responds: event.responds,
      commit: event.commit,
      early,
    };
    take(state, task, undefined, at);
    // COMPLETE cancels them, with no event of its own.
    const pending_approvals = event.state === 'COMPLETE' ? undefined : task.pending_approvals;
    state.tasks.update(task.task_id, { contract, pending_approvals });
  },
  'approval.requested': (state, event) => {
    const task = boundTo(state, event);
    if (task)
      state.tasks.update(task.task_id, {
        pending_approvals: [...(task.pending_approvals ?? []), event.approval_id],
      });
  },
  'approval.approved': endApprovalWait,
  'approval.rejected': endApprovalWait,
  'approval.revoked': endApprovalWait,
  'approval.expired': endApprovalWait,
  'contract.gaps_added': (state, event, { position }) => {
    const task = boundTo(state, event);
    if (task) state.tasks.update(task.task_id, { gaps_at: [...(task.gaps_at ?? []), position] });
  },
  'contract.escalated': (state, event, { position }) => {
    const task = boundTo(state, event);
    if (task && event.cause === 'rework_limit')
      state.tasks.update(task.task_id, { contract: { state: 'BLOCKED', position } });
  },
  'contract.resumed': (state, event, { at }) => {
    const task = boundTo(state, event);
    if (task) state.tasks.update(task.task_id, { contract: undefined, active_at: at });
  },
  'contract.verified': (state, event, { at }) => {
    const task = boundTo(state, event);
    if (task?.contract?.state !== 'NEEDS_VERIFICATION') return;
    const passed: Finalized = { ...task.contract, state: 'COMPLETE', verified_by: event.by };
    state.tasks.update(task.task_id, {
      contract: event.result === 'pass' ? passed : undefined,
      active_at: at,
    });
  },
};
