import { bodyOf, type Entry, type EventOf } from '#domain';
import type { MessageOf } from '#protocol';
import { countsOf } from '../envelope/draft';
import { contractOfTask, type ContractsState, type OpenContract } from '../state';

/**
 * Who did a part of a task's work, and so may not judge it. Only the assignee's own contribution to a sub-task
 * counts. If being sent one were enough, a worker could choose who judges it.
 */

function recordHelper(state: ContractsState, { terms: { agent, ancestors } }: OpenContract): void {
  for (const id of ancestors) {
    const { terms, helpers = [] } = contractOfTask(state, id) ?? {};
    if (terms && !helpers.includes(agent))
      state.contracts.update(terms.contract_id, { helpers: [...helpers, agent] });
  }
}

/** A contract contributes once it holds a finding or hands in a result. */
export function noteRecordedWork(state: ContractsState, contract: OpenContract): void {
  if (contract.terms.ancestors.length === 0) return;
  if (contract.finalized?.responds || Object.values(countsOf(contract.draft)).some((count) => count > 0))
    recordHelper(state, contract);
}

/** Every response contributes, but for one that only takes the task or turns it down. */
export function noteResponse(state: ContractsState, event: EventOf<'message.accepted'>, entry: Entry): void {
  const contract = event.kind === 'task_response' ? contractOfTask(state, event.task_id) : undefined;
  if (!contract?.terms.ancestors.length) return;
  const { status } = bodyOf<MessageOf<'task_response'>>(entry);
  if (status !== 'accepted' && status !== 'rejected') recordHelper(state, contract);
}
