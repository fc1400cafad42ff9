import { type Caller, type CommandOf, isOverseer } from '#domain';
import type { ServiceSpec } from '#service';
import { mayReadContract } from './permissions';
import { type Contract, type ContractsState, isEnded } from './state';
import { keyName } from './turns/idempotency';
import { contractToInit } from './turns/writes';

/** What it costs to answer with a whole envelope, which a request of a few bytes can ask for again and again. */

const MS_PER_BYTE = 0.00001;
const MS_PER_VALUE = 0.0003;
/** An ended contract is read from the log, entry by entry. */
const MS_PER_ENTRY = 0.05;

function readCost(caller: Caller, contract: Contract | undefined): number {
  if (!contract || isOverseer(caller) || !mayReadContract(caller, contract)) return 0;
  const { bytes = 0, valuesWritten = 0 } = (isEnded(contract) ? contract.summary : contract.draft) ?? {};
  const entries = isEnded(contract) ? contract.revision : 0;
  return bytes * MS_PER_BYTE + valuesWritten * MS_PER_VALUE + entries * MS_PER_ENTRY;
}

export const readCosts: ServiceSpec<ContractsState>['costs'] = {
  getContract: async (state, { caller, input: { contract_id } }: CommandOf<'getContract'>) =>
    readCost(caller, state.contracts.get(contract_id) ?? (await state.endedContracts.load(contract_id))),

  initContract: (state, { caller, input, idempotencyKey: key }: CommandOf<'initContract'>) => {
    const earlier = key === undefined ? undefined : state.keys.get(keyName(undefined, caller.id, key));
    const id = earlier?.contract_id ?? contractToInit(state, input, caller);
    return readCost(caller, state.contracts.get(id ?? ''));
  },
};
