import {
  type Caller,
  isActive,
  isOnEitherSide,
  isWithinTeam,
  notFound,
  oversees,
  type TeamOwned,
} from '#domain';
import { RemitError } from '#protocol';
import {
  type Approval,
  type Contract,
  contractOfTask,
  type ContractsState,
  findApproval,
  findContract,
  type OpenContract,
} from './state';

/**
 * Who may do what with a contract or an approval. Each operation asks here first. What the caller may not read is
 * NOT_FOUND, in the words used for what does not exist. What it may read but not do is FORBIDDEN. Only then does
 * the state of the thing count.
 */

const forbidden = (message: string): RemitError => new RemitError('FORBIDDEN', message);

const isOwner = ({ id }: Caller, { terms, under_review }: Contract): boolean =>
  terms.agent === id && !under_review;

const isDelegatorOrHuman = ({ id, role }: Caller, { terms }: Contract): boolean =>
  role === 'human' || id === terms.delegators[0];

/** Whether this identity is the contract's owner, or contributed to a sub-task at any depth below it. */
export const workedOn = ({ terms, helpers }: Contract, id: string): boolean =>
  id === terms.agent || helpers?.includes(id) === true;

/** Those further up read it too, unless another team has passed the work on within itself. */
const readsAsDelegator = (caller: Caller, row: TeamOwned & { delegators: readonly string[] }): boolean =>
  row.delegators[0] === caller.id || (isOnEitherSide(caller, row) && row.delegators.includes(caller.id));

/** Questions and approvals are for the humans of the team that does the work. */
const isWorkersHuman = (caller: Caller, { team }: TeamOwned): boolean =>
  caller.role === 'human' && isWithinTeam(caller, team);

export const mayReadContract = (caller: Caller, contract: Contract): boolean =>
  oversees(caller, contract.terms) ||
  isOwner(caller, contract) ||
  contract.terms.verifier === caller.id ||
  readsAsDelegator(caller, contract.terms);

export const mayReadApproval = (caller: Caller, approval: Approval): boolean =>
  oversees(caller, approval) || approval.agent === caller.id || readsAsDelegator(caller, approval);

function readableContract(state: ContractsState, id: string, caller: Caller): Contract {
  const contract = findContract(state, id);
  if (!mayReadContract(caller, contract)) throw notFound('contract', id);
  return contract;
}

function readableApproval(state: ContractsState, id: string, caller: Caller): Approval {
  const approval = findApproval(state, id);
  if (!mayReadApproval(caller, approval)) throw notFound('approval', id);
  return approval;
}

export function ownContract(state: ContractsState, id: string, caller: Caller): Contract {
  const contract = readableContract(state, id, caller);
  if (isOwner(caller, contract)) return contract;
  throw forbidden(`Only its owner writes the contract ${id}, and it was not given to ${caller.id}.`);
}

export function ownContractOfTask(state: ContractsState, taskId: string, caller: Caller): Contract {
  const contract = contractOfTask(state, taskId);
  if (!contract || !mayReadContract(caller, contract)) throw notFound('open task', taskId);
  return ownContract(state, contract.terms.contract_id, caller);
}

export function contractToAnswer(state: ContractsState, id: string, caller: Caller): Contract {
  const contract = readableContract(state, id, caller);
  if (!isDelegatorOrHuman(caller, contract) || workedOn(contract, caller.id)) {
    throw forbidden(
      `Only its delegator or a human answers the contract ${id}, and no one who did a part of its work.`,
    );
  }
  if (contract.finalized?.state === 'APPROVAL_REQUEST' && caller.role !== 'human')
    throw forbidden('Only a human answers an APPROVAL_REQUEST.');
  const asDelegator =
    caller.id === contract.terms.delegators[0] && contract.finalized?.state !== 'APPROVAL_REQUEST';
  if (!asDelegator && !isWorkersHuman(caller, contract.terms))
    throw forbidden(`The questions of the contract ${id} are for the humans of its owner's team.`);
  return contract;
}

/**
 * The task's verifier, unless it cannot give a verdict. One that is disabled keeps its place, since it may be
 * enabled again.
 */
function namedVerifier(state: ContractsState, contract: Contract): string | undefined {
  const verifier = state.identities.get(contract.terms.verifier ?? '');
  if (!verifier || verifier.revoked || verifier.role === 'auditor') return undefined;
  return workedOn(contract, verifier.id) ? undefined : verifier.id;
}

/** Who is asked for a verdict: the named verifier, else the delegator. With neither, the humans are. */
export function verifierToAsk(state: ContractsState, contract: OpenContract): string | undefined {
  const delegator = state.identities.get(contract.terms.delegators[0] ?? '');
  const delegatorCan =
    isActive(delegator) && delegator.role !== 'auditor' && !workedOn(contract, delegator.id);
  return namedVerifier(state, contract) ?? (delegatorCan ? delegator.id : undefined);
}

const isWithHumans = ({ finalized }: Contract): boolean =>
  finalized?.escalation_id !== undefined && ['NEEDS_VERIFICATION', 'COMPLETE'].includes(finalized.state);

export function contractToVerify(state: ContractsState, id: string, caller: Caller): Contract {
  const contract = readableContract(state, id, caller);
  if (workedOn(contract, caller.id))
    throw forbidden(`${caller.id} did a part of the work in ${id}, and no one verifies their own work.`);
  // The humans have been asked, because the verifier is silent or cannot act.
  if (caller.role === 'human' && isWithHumans(contract)) return contract;
  const named = namedVerifier(state, contract);
  if (named === undefined ? isDelegatorOrHuman(caller, contract) : caller.id === named) return contract;
  throw forbidden(
    `The contract ${id} is verified by its task's verifier, or by its delegator or a human if it has none.`,
  );
}

export function ownApproval(state: ContractsState, id: string, caller: Caller): Approval {
  const approval = readableApproval(state, id, caller);
  if (approval.agent === caller.id) return approval;
  throw forbidden(`The approval ${id} was not granted to ${caller.id}. Request your own.`);
}

/** Any human may withhold consent or take it back, even from work of their own. */
export function approvalToRefuse(state: ContractsState, id: string, caller: Caller): Approval {
  if (caller.role !== 'human') throw forbidden('Only a human decides on an approval.');
  const approval = readableApproval(state, id, caller);
  if (isWorkersHuman(caller, approval)) return approval;
  throw forbidden(`The commands of ${id} run in another team, whose humans decide on them.`);
}

export function approvalToSign(state: ContractsState, id: string, caller: Caller): Approval {
  const approval = approvalToRefuse(state, id, caller);
  if (!workedOn(findContract(state, approval.contract_id), caller.id)) return approval;
  throw forbidden(`${caller.id} did a part of the work behind ${id}, so another human must approve it.`);
}
