import {
  bodyOf,
  type Caller,
  type EventOf,
  hasOverseerRole,
  notFound,
  type Queries,
  type QueryContext,
  rowsOfTeam,
  sortable,
  teamKey,
} from '#domain';
import { type Close, type ContractView, type Input, type MessageOf, parseJson } from '#protocol';
import { envelopeOf, withStatus } from '../envelope/draft';
import { list } from '../lists';
import { mayReadContract } from '../permissions';
import {
  type Contract,
  contractOfTask,
  type ContractsState,
  type EndedContract,
  isEnded,
  listTerm,
  type OpenContract,
} from '../state';
import { advance, draftOf } from './transitions';
import { newContract } from './evolutions';
import { whyDue } from './checks';
import { observedIn, stateOf, statusOf, summarize, timelineOf } from './views';

type Filter = Input<'listContracts'>;

const READS_AT_ONCE = 64;

/** An ended contract as it last was, from its entries in the log. */
async function replayEnded(
  { state, entry }: QueryContext<ContractsState>,
  ended: EndedContract,
): Promise<OpenContract> {
  let contract = newContract(ended.terms);
  if (!ended.summary) return contract;
  const positions: number[] = [];
  for await (const { order: position } of state.entries.scan(ended.terms.contract_id))
    positions.push(position);
  for (let start = 0; start < positions.length; start += READS_AT_ONCE) {
    const entries = await Promise.all(positions.slice(start, start + READS_AT_ONCE).map(entry));
    contract = entries.reduce(advance, contract);
  }
  // It may have declared a state that no finalize backed.
  return { ...contract, draft: withStatus(draftOf(contract), { agent_state: stateOf(ended) }) };
}

async function assignmentOf(
  { entry }: QueryContext<ContractsState>,
  { terms, session_id }: Contract,
): Promise<Pick<ContractView, 'goal' | 'success_criteria' | 'checks' | 'scope' | 'session_id'>> {
  if (terms.task_id === undefined)
    return { goal: null, success_criteria: [], checks: [], scope: {}, session_id: session_id ?? null };
  const delegation = await entry(terms.position);
  const { task, context } = bodyOf<MessageOf<'task_delegation'>>(delegation);
  const sessions = [
    task.session_id,
    (context as { session_id?: unknown } | null | undefined)?.session_id,
    session_id,
  ];
  return {
    goal: task.description,
    success_criteria: task.success_criteria ?? [],
    checks: (terms.checks && task.checks) || [],
    scope: (delegation.event as EventOf<'message.accepted'>).stamps?.scope ?? {},
    session_id: sessions.find((each) => typeof each === 'string') ?? null,
  };
}

function matches(
  contract: Contract,
  { status, state, cut, agent, verifier, task_id, tree }: Filter,
): boolean {
  const { terms } = contract;
  const currentStatus = statusOf(contract);
  return (
    (status === 'active' ? currentStatus !== 'closed' : (status ?? currentStatus) === currentStatus) &&
    (state === undefined || state === stateOf(contract)) &&
    (cut === undefined || cut === (contract.cut ?? false)) &&
    (agent ?? terms.agent) === terms.agent &&
    (verifier ?? terms.verifier) === terms.verifier &&
    (task_id ?? terms.task_id) === terms.task_id &&
    (tree === undefined || tree === terms.task_id || terms.ancestors.includes(tree))
  );
}

function withParsedEvidence(close: Close): Close {
  const { outcome } = close;
  if (typeof outcome?.evidence !== 'string') return close;
  return {
    ...close,
    outcome: { ...outcome, evidence: undefined, ...(parseJson(outcome.evidence) as object) },
  };
}

/** These open contracts, and all below them. */
function withDescendants(state: ContractsState, roots: Iterable<OpenContract>): Set<OpenContract> {
  const found = new Set(roots);
  for (const { terms } of found)
    for (const child of state.contracts.where('parent', terms.task_id ?? '')) found.add(child);
  return found;
}

/** The open contracts that a list may hold, found without a look at those that the caller has no part in. */
function openCandidates(state: ContractsState, caller: Caller, filter: Filter): Iterable<OpenContract> {
  const { contracts } = state;
  const ownedBy = (id: string): OpenContract[] => [
    ...contracts.where('assignee', id),
    ...contracts.where('drafter', id),
  ];
  if (filter.task_id !== undefined) {
    const contract = contractOfTask(state, filter.task_id);
    return contract ? [contract] : [];
  }
  if (hasOverseerRole(caller))
    return filter.agent === undefined ? rowsOfTeam(contracts, caller.team) : ownedBy(filter.agent);
  if (filter.agent === caller.id) return ownedBy(caller.id);
  const delegated = withDescendants(state, contracts.where('delegator', caller.id));
  return new Set([...ownedBy(caller.id), ...contracts.where('verifier', caller.id), ...delegated]);
}

/** The shortest list of the index that holds all that a caller may want. */
export function termFor(caller: Caller, task: string | undefined, party: string | undefined): string {
  if (task !== undefined) return listTerm.task(task);
  if (!hasOverseerRole(caller)) return listTerm.party(caller.id);
  if (party !== undefined) return listTerm.party(party);
  return caller.team ? teamKey(caller.team) : listTerm.all;
}

export const contractQueries: Queries<ContractsState, 'getContract' | 'listContracts'> = {
  getContract: async (queryContext, { caller, input: { contract_id, timeline_before } }) => {
    const { state, entry } = queryContext;
    const found = state.contracts.get(contract_id) ?? (await state.endedContracts.load(contract_id));
    if (!found || !mayReadContract(caller, found)) throw notFound('contract', contract_id);
    const [contract, assignment, request] = await Promise.all([
      isEnded(found) ? replayEnded(queryContext, found) : found,
      assignmentOf(queryContext, found),
      found.finalized && entry(found.finalized.position).then(bodyOf<{ result?: unknown }>),
    ]);
    const draft = draftOf(contract);
    return {
      ...summarize(found),
      ...assignment,
      checks_due: assignment.checks.filter(
        (check) => stateOf(found) !== 'COMPLETE' && whyDue(check, contract.runs, found.finalized?.commit),
      ),
      observed: observedIn(draft),
      envelope: envelopeOf(draft),
      result: request?.result ?? null,
      approvals: [...(contract.approvals ?? [])],
      history: (contract.history ?? []).map(withParsedEvidence),
      ...timelineOf(draft, timeline_before),
    };
  },

  listContracts: async ({ state }, { caller, input }) => {
    const term = termFor(caller, input.task_id ?? input.tree, input.agent ?? input.verifier);
    const { items, next } = await list<OpenContract, EndedContract>(
      {
        live: openCandidates(state, caller, input),
        placeOf: ({ terms }) => sortable(Number.MAX_SAFE_INTEGER - terms.position),
        ended:
          (input.status ?? 'closed') === 'closed'
            ? { index: state.contractLists, term, archiveTable: state.endedContracts }
            : undefined,
        wanted: (contract) => mayReadContract(caller, contract) && matches(contract, input),
      },
      input,
    );
    return { contracts: items.map(([, contract]) => summarize(contract)), next };
  },
};
