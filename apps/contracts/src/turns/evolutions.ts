import {
  bodyOf,
  type Entry,
  type EventOf,
  type Evolutions,
  isOvertakenByInstruction,
  recordAct,
  teamOf,
  teamTerms,
} from '#domain';
import { shorten } from '#protocol';
import { Fifo } from '#util';
import { cancelApprovals, freezeReservations } from '../approvals/evolutions';
import { isQuestion, memoryOf } from '../limits';
import {
  contractOfTask,
  type ContractsState,
  type EndedContract,
  listTerm,
  type OpenContract,
  type Terms,
} from '../state';
import { advance } from './transitions';
import { noteRecordedWork, noteResponse } from './contributors';
import { keyName } from './idempotency';
import { summarizeDraft } from './views';

const NONE: readonly string[] = [];
const REASON_LENGTH = 500;

export const newContract = (terms: Terms): OpenContract => ({
  terms,
  turn: 1,
  revision: 0,
  active_at: terms.created_at,
});

function openForTask(state: ContractsState, event: EventOf<'task.opened'>, { position, at }: Entry): void {
  const { contract_id, task_id, from, to: agent, verifier, escalation_path, parent_task_id } = event;
  const above = contractOfTask(state, parent_task_id)?.terms;
  const delegators = [from, ...(above?.delegators ?? NONE)];
  const ancestors = parent_task_id === undefined ? NONE : [parent_task_id, ...(above?.ancestors ?? NONE)];
  const contract = newContract({
    contract_id,
    agent,
    task_id,
    position: position - 1,
    created_at: at,
    delegators,
    ancestors,
    team: event.team,
    from_team: event.from_team,
    verifier,
    checks: event.checks,
    escalation_path,
  });
  contract.plan_task_id = event.plan_task_id;
  contract.from_instance = event.instance;
  if (event.reviewer) contract.under_review = true;
  if (event.held) contract.held = true;
  state.contracts.set(contract_id, contract);
  state.contractOfTask.set(task_id, contract_id);
}

/** No one waits any more for the answer that this contract's finalize asked the humans for. */
function dropQuestion({ questions }: ContractsState, { finalized }: OpenContract): void {
  const id = finalized?.escalation_id;
  if (id === undefined) return;
  if (questions.get(id)?.answer) questions.delete(id);
  else questions.update(id, { moot: true });
}

function addMemory({ memory }: ContractsState, agent: string, bytes: number): void {
  const total = (memory.get(agent) ?? 0) + bytes;
  if (total > 0) memory.set(agent, total);
  else memory.delete(agent);
}

function end(
  state: ContractsState,
  contract: OpenContract,
  { at, position }: Entry,
  how?: Pick<EndedContract, 'task_status' | 'reason'>,
): void {
  const {
    draft,
    runs,
    history,
    approvals,
    rejectedSets,
    rejections,
    key_bytes,
    instance,
    from_instance,
    ...record
  } = contract;
  const { contract_id, task_id, agent, delegators, ancestors, verifier } = record.terms;
  state.contracts.delete(contract_id);
  if (task_id !== undefined) state.contractOfTask.delete(task_id);
  state.endedContracts.put(
    contract_id,
    Object.assign(record, how, { ended_at: at, summary: draft && summarizeDraft(draft) }),
  );
  if (!draft) return;

  addMemory(state, agent, -memoryOf(contract));
  dropQuestion(state, contract);
  if (approvals) cancelApprovals(state, contract_id, at);
  for (const key of [...state.keys.keysWhere('contract', contract_id)]) state.keys.delete(key);
  const parties = new Set([agent, ...delegators, verifier ?? agent]);
  const tasks = task_id === undefined ? [] : [task_id, ...ancestors];
  for (const term of [
    listTerm.all,
    ...[...parties].map(listTerm.party),
    ...tasks.map(listTerm.task),
    ...teamTerms(record.terms),
  ]) {
    state.contractLists.add(term, position, contract_id);
  }
}

function advanceAndStore(state: ContractsState, contract: OpenContract, entry: Entry): OpenContract {
  const next = advance(contract, entry);
  state.contracts.set(next.terms.contract_id, next);
  addMemory(state, next.terms.agent, memoryOf(next) - memoryOf(contract));
  state.entries.add(next.terms.contract_id, entry.position, 0);
  return next;
}

interface OwnEvent {
  type: string;
  contract_id: string;
  agent: string;
  by?: string;
  turn?: number;
  key?: string;
}

/** An event is ignored if its task has closed or its turn has ended. */
function applyOwnEvent(state: ContractsState, event: OwnEvent, entry: Entry): void {
  const { contract_id, key } = event;
  const contract = state.contracts.get(contract_id);
  if (!contract || (event.turn ?? contract.turn) !== contract.turn) return;
  if (isOvertakenByInstruction(state, entry.event)) return;
  const next = advanceAndStore(state, contract, entry);
  if (key !== undefined) {
    const scope = event.type === 'contract.opened' ? undefined : contract_id;
    state.keys.set(keyName(scope, event.by ?? event.agent, key), { contract_id, position: entry.position });
  }
  noteRecordedWork(state, next);
  if (!next.finalized) dropQuestion(state, contract);
  if (next.finalized?.state !== 'COMPLETE') return;
  if (next.terms.task_id === undefined) end(state, next, entry);
  else if (next.approvals) cancelApprovals(state, contract_id, entry.at);
}

function countInWindow(windows: ContractsState['writeWindows'], agent: string, { at }: Entry): void {
  windows.set(agent, recordAct(windows.get(agent) ?? Fifo.empty, at));
}

function applyRateLimited(state: ContractsState, event: OwnEvent, entry: Entry): void {
  countInWindow(state.writeWindows, event.agent, entry);
  if (isQuestion(entry.event)) countInWindow(state.questionWindows, event.agent, entry);
  applyOwnEvent(state, event, entry);
}

/** A timer's due time is recomputed only when its row is written. */
function rescheduleTimers(
  { contracts }: ContractsState,
  index: 'drafter' | 'awaitedVerifier',
  agent: string,
): void {
  for (const id of [...contracts.keysWhere(index, agent)]) contracts.update(id, {});
}

/** Its drafts are due to end. Policy fails its tasks, and their contracts end with them. */
function revoke(state: ContractsState, { agent }: { agent: string }): void {
  rescheduleTimers(state, 'drafter', agent);
  rescheduleTimers(state, 'awaitedVerifier', agent);
  state.writeWindows.delete(agent);
  state.questionWindows.delete(agent);
}

function moveTurn(state: ContractsState, { task_id }: { task_id: string }, entry: Entry): void {
  const contract = contractOfTask(state, task_id);
  if (!contract) return;
  advanceAndStore(state, contract, entry);
  if (contract.approvals) freezeReservations(state, contract.terms.contract_id, entry);
}

function noteInstance(
  state: ContractsState,
  { task_id, instance }: { task_id: string; instance?: string },
): void {
  const contract = contractOfTask(state, task_id);
  if (contract && instance !== undefined && instance !== contract.instance) {
    state.contracts.update(contract.terms.contract_id, { instance });
  }
}

const awaits = (state: ContractsState, contractId: string, escalationId: string): boolean =>
  state.contracts.get(contractId)?.finalized?.escalation_id === escalationId;

export const contractEvolutions: Evolutions<ContractsState> = {
  'agent.revoked': revoke,
  'agent.updated': (state, { agent }) => rescheduleTimers(state, 'awaitedVerifier', agent),
  'task.opened': openForTask,
  'task.reviewed': (state, { task_id, verdict }) => {
    const id = state.contractOfTask.get(task_id);
    if (id && verdict === 'approve') state.contracts.update(id, { under_review: undefined });
  },
  'message.accepted': noteResponse,
  'task.progressed': noteInstance,
  'task.heartbeat': noteInstance,
  'task.cut': moveTurn,
  'task.resumed': moveTurn,
  'task.retrying': moveTurn,
  'message.issued': (state, { kind, task_id }) => {
    const contract = kind === 'task_delegation' ? contractOfTask(state, task_id) : undefined;
    if (contract?.held) state.contracts.update(contract.terms.contract_id, { held: undefined });
  },
  'task.closed': (state, { contract_id, status }, entry) => {
    const contract = state.contracts.get(contract_id);
    const reason = entry.bodyHash && shorten(bodyOf<{ reason: string }>(entry).reason, REASON_LENGTH);
    if (contract) end(state, contract, entry, { task_status: status, reason });
  },

  'contract.opened': (state, event, entry) => {
    const { contract_id, agent } = event;
    const { position, at: created_at } = entry;
    state.contracts.set(
      contract_id,
      newContract({
        contract_id,
        agent,
        position,
        created_at,
        delegators: NONE,
        ancestors: NONE,
        team: teamOf(state, agent),
      }),
    );
    applyRateLimited(state, event, entry);
  },
  'contract.written': applyRateLimited,
  'contract.finalized': (state, event, entry) =>
    (event.state === 'COMPLETE' ? applyOwnEvent : applyRateLimited)(state, event, entry),
  'contract.resumed': applyOwnEvent,
  'contract.verified': applyOwnEvent,
  'contract.gate_refused': applyOwnEvent,
  'contract.verdict_overdue': applyOwnEvent,
  'contract.escalated': applyOwnEvent,
  'contract.reaped': applyOwnEvent,
  'contract.abandoned': (state, { contract_id }, entry) => {
    const contract = state.contracts.get(contract_id);
    if (contract) end(state, contract, entry);
  },

  'approval.requested': applyRateLimited,
  'approval.approved': applyOwnEvent,
  'approval.rejected': applyOwnEvent,
  'approval.revoked': applyOwnEvent,
  'approval.expired': applyOwnEvent,
  'approval.frozen': applyOwnEvent,

  'escalation.opened': (state, { escalation_id, agent, task_id, matter }, entry) => {
    if (matter?.kind !== 'contract') return;
    const { contract_id } = matter;
    countInWindow(state.questionWindows, agent, entry);
    // The finalize that asked may have lost its race.
    const moot = awaits(state, contract_id, escalation_id) ? undefined : true;
    state.questions.set(escalation_id, { escalation_id, contract_id, agent, task_id, moot });
  },
  'escalation.answered': ({ questions }, { escalation_id, by }, { position }) => {
    if (questions.get(escalation_id)?.moot) questions.delete(escalation_id);
    else questions.update(escalation_id, { answer: { by, position } });
  },
  'escalation.closed': ({ questions }, { escalation_id }) => questions.delete(escalation_id),
};
