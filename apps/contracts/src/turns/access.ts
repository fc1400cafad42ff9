import { type Context, type Decision, instructionUnread, type Proposal, taskWaiting } from '#domain';
import { NotLoaded } from '#event-store';
import { quote, RemitError, unavailable } from '#protocol';
import { type Contract, type ContractsState, findContract, isEnded, type OpenContract } from '../state';
import { previewAfter } from './transitions';
import { newGaps } from './gaps';

/** The rules for whether a contract can still be written. */

export function closedError(contract: Contract): RemitError {
  const { contract_id, task_id } = contract.terms;
  const { task_status = 'completed', reason } = isEnded(contract) ? contract : {};
  if (task_status === 'completed' && contract.finalized?.state === 'COMPLETE') {
    return new RemitError(
      'CONTRACT_CLOSED',
      `The contract ${contract_id} is COMPLETE, which is final. Further work needs a new task.`,
    );
  }
  if (task_id === undefined) {
    return new RemitError(
      'CONTRACT_CLOSED',
      `The draft ${contract_id} has ended: it was left silent for too long, or its owner was revoked. Start a new one.`,
    );
  }
  return new RemitError(
    'TASK_CLOSED',
    `The task ${quote(task_id)} is ${task_status}${reason ? `: ${reason}` : ''}. Its contract closed with it; stop work on it.`,
  );
}

export const isClosed = (contract: Contract): boolean =>
  isEnded(contract) || contract.finalized?.state === 'COMPLETE';

const leaseLost = ({ terms, turn }: Contract, stale: number): RemitError =>
  new RemitError(
    'LEASE_LOST',
    `The contract ${terms.contract_id} is in turn ${turn}, not ${stale}. Stop work on this turn.`,
  );

/** The contract, if it can still change, and in this turn if one is named. */
export function stillOpen(contract: Contract, turn = contract.turn): OpenContract {
  if (isClosed(contract)) throw closedError(contract);
  if (turn !== contract.turn) throw leaseLost(contract, turn);
  if (contract.held) throw taskWaiting(contract.terms.task_id as string);
  return contract;
}

/** What a verifier reads stays as it was handed in, so that the number of a close names one piece of work. */
export function assertNotBeingJudged({ terms, finalized }: OpenContract): void {
  if (finalized?.state !== 'NEEDS_VERIFICATION') return;
  const advice = 'To take it back and change it, set agent_status.agent_state to IN_PROGRESS.';
  throw new RemitError(
    'CONTRACT_CLOSED',
    `The contract ${terms.contract_id} is with its verifier. ${advice}`,
  );
}

/**
 * Policy may close the task or cut the turn before these events are committed. They then have no effect, so
 * `confirm` turns the answer into a refusal.
 */
export function decideUnlessOvertaken<Reply>(
  before: OpenContract,
  events: Proposal[],
  context: Context,
  reply: (after: OpenContract) => Reply,
): Decision<ContractsState, Reply> {
  const after = previewAfter(before, events, context.now);
  const inTurn = events.length === 0 || events.some((event) => 'turn' in event);
  const confirm = (state: ContractsState): void => {
    const now = committed(state, before.terms.contract_id);
    const reached = inTurn && now.turn !== before.turn ? now.revision_at_cut : now.revision;
    if ((reached ?? 0) >= after.revision) return;
    if (isEnded(now)) throw closedError(now);
    throw now.turn === before.turn
      ? instructionUnread(now.terms.task_id as string)
      : leaseLost(now, before.turn);
  };
  return { events: [...events, ...newGaps(before, after)], reply: reply(after), confirm };
}

function committed(state: ContractsState, id: string): Contract {
  try {
    return findContract(state, id);
  } catch (error) {
    throw error instanceof NotLoaded ? unavailable('The contract has just ended.') : error;
  }
}
