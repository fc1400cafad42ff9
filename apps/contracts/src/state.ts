import {
  type AboutContract,
  type Bindings,
  identitiesTable,
  instructionsTable,
  notFound,
  pauseTables,
  type RateWindow,
  type TeamGroup,
  teamGroups,
  type TeamOwned,
  teamQuotasTable,
  usageTable,
  type WithIdentities,
  type WithInstructions,
  type WithPauses,
  type WithUsage,
} from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';
import type {
  ApprovalStatus,
  Close,
  ClosedStatus,
  ClosingState,
  Rejection,
  EvidenceList,
  WorkPhase,
} from '#protocol';
import type { DigestMap } from './envelope/digests';
import type { ContractDraft } from './envelope/draft';
import type { Digests } from './envelope/writes';

/** Times are in ms. A `position` is the place in the log of the entry that holds the text. */

/** What is fixed when a contract is created. */
export interface Terms extends AboutContract, TeamOwned {
  /** Of its delegation, or of its `init`. */
  position: number;
  created_at: number;
  /** Who delegated its task and each one above, and those tasks above. Both nearest first. */
  delegators: readonly string[];
  ancestors: readonly string[];
  verifier?: string;
  /** How many its task has. */
  checks?: number;
  escalation_path?: string;
}

/** The latest finalize, until the wait that it began is over. */
export interface Finalized extends Digests {
  state: ClosingState;
  position: number;
  /** Its place among the contract's closes, from 1. A verdict names it. */
  close: number;
  responds?: true;
  commit?: string;
  approval_id?: string;
  escalation_id?: string;
  verified_by?: string;
  /** Who was asked for the verdict, and when the delegator was told that it is overdue. */
  verifier?: string;
  overdue_at?: number;
  /** The bus has stopped the rework. Only a human's answer in the queue ends this wait. */
  halted?: true;
  /** The draft has changed since. */
  amended?: true;
}

/** The fields that open and ended contracts share. */
export interface ContractRecord extends Bindings {
  terms: Terms;
  turn: number;
  /** How many of this service's events have counted: so far, and when its last turn ended. */
  revision: number;
  revision_at_cut?: number;
  active_at: number;
  /** Its task awaits a scope review, so it is not yet the assignee's. */
  under_review?: true;
  /** Its task waits for a dependency, a time or a back-off, and takes no work yet. */
  held?: true;
  adopted?: true;
  cut?: true;
  degraded?: true;
  finalized?: Finalized;
  /** Those who contributed to a task below it, and so did a part of the work. */
  helpers?: readonly string[];
}

/** The commands that have run on the work as it is now. Kept only for a task that has checks. */
export interface CurrentRuns {
  /** By command: whether its last run passed. */
  passed: DigestMap;
  commit?: string;
  /** A program observes this turn's work. */
  observed?: true;
}

export interface OpenContract extends ContractRecord {
  runs?: CurrentRuns;
  /** Absent until its first event. Many contracts never have one. */
  draft?: ContractDraft;
  /** A verdict's `evidence` is here the JSON text of its `evidence`, `commit` and `checks`, which takes less memory than its parsed form. */
  history?: readonly Close[];
  /** The memory that its rows in `keys` use. */
  key_bytes?: number;
  approvals?: readonly string[];
  rejectedSets?: readonly RejectedSet[];
  /** How often the gate has refused this turn. */
  rejections?: number;
  /** The instances of the owner and of the delegator that notices go to. */
  instance?: string;
  from_instance?: string;
}

export interface DraftSummary {
  phase?: WorkPhase | null;
  counts: Record<EvidenceList, number>;
  next_action: string;
  bytes: number;
  valuesWritten?: number;
}

/** Only a summary is kept. The envelope is replayed from the log, by the positions in `entries`. */
export interface EndedContract extends ContractRecord {
  ended_at: number;
  task_status?: ClosedStatus;
  reason?: string;
  summary?: DraftSummary;
}

export type Contract = OpenContract | EndedContract;

export const isEnded = (contract: Contract): contract is EndedContract => 'ended_at' in contract;

/** One of this service's questions in the humans' queue. */
export interface HumanQuestion extends AboutContract {
  escalation_id: string;
  answer?: { by: string; position: number };
  /** No contract waits for it any more. */
  moot?: true;
}

export interface RejectedSet {
  words_digest: string;
  rejection: Rejection;
}

export interface Reservation {
  reserved_at: number;
  reserve_key?: string;
  settled_at?: number;
  settle_key?: string;
  exit_code?: number;
}

export interface Approval extends AboutContract, TeamOwned {
  approval_id: string;
  position: number;
  created_at: number;
  /** Who may read it beside its agent and the overseers. */
  delegators: readonly string[];
  fingerprint: string;
  words_digest: string;
  /** Of the same commands, in the same contract. */
  earlier_rejections?: Rejection[];
  commands: number;
  commit?: string;
  status: ApprovalStatus;
  steps: readonly Reservation[];
  /** Its request, signing, or last reservation or settlement. Its time limit runs from here. */
  active_at: number;
  /** It was open when the log was restored, so its commands may have run in the history that was lost. */
  voided?: true;
  approved?: { by: string; at: number };
  ended?: { at: number; by?: string; reason?: string };
}

interface KeyUse {
  contract_id: string;
  position: number;
}

export interface ContractsState extends WithIdentities, WithUsage, WithPauses, WithInstructions {
  contracts: Table<
    OpenContract,
    'assignee' | 'drafter' | 'delegator' | 'verifier' | 'awaitedVerifier' | 'parent' | TeamGroup
  >;
  /** By owner: the memory that its open contracts use, as `memoryOf` estimates it. */
  memory: Table<number>;
  /** The contract's id, by the id of its open task. */
  contractOfTask: Table<string>;
  endedContracts: ArchiveTable<EndedContract>;
  /** By contract id: the positions of its events in the log. */
  entries: ArchiveIndex<0>;
  /** The ids of ended contracts, under the terms of `listTerm`. */
  contractLists: ArchiveIndex<string>;

  /** Where each Idempotency-Key of an open contract was first used. */
  keys: Table<KeyUse, 'contract'>;
  writeWindows: Table<RateWindow>;
  questionWindows: Table<RateWindow>;
  questions: Table<HumanQuestion, 'agent'>;

  /** Those that can still be used, or that have a reserved command that is not yet settled. */
  approvals: Table<Approval, 'contract' | 'agent' | 'pending' | TeamGroup>;
  endedApprovals: ArchiveTable<Approval>;
  approvalLists: ArchiveIndex<string>;
}

export const listTerm = {
  all: '',
  party: (agent: string): string => `party ${agent}`,
  task: (id: string): string => `task ${id}`,
};

const byContract = { contract: ({ contract_id }: { contract_id: string }): string => contract_id };

const byAgent = { agent: ({ agent }: { agent: string }): string => agent };

export function createState(store: Store): ContractsState {
  return {
    identities: identitiesTable(store),
    contracts: store.table('contracts', {
      ...teamGroups(({ terms }: OpenContract) => terms),
      assignee: ({ terms, under_review }: OpenContract) =>
        under_review || terms.task_id === undefined ? undefined : terms.agent,
      drafter: ({ terms }: OpenContract) => (terms.task_id === undefined ? terms.agent : undefined),
      delegator: ({ terms }: OpenContract) => terms.delegators[0],
      verifier: ({ terms }: OpenContract) => terms.verifier,
      awaitedVerifier: ({ finalized }: OpenContract) => finalized?.verifier,
      parent: ({ terms }: OpenContract) => terms.ancestors[0],
    }),
    usage: usageTable(store),
    teamQuotas: teamQuotasTable(store),
    ...pauseTables(store),
    instructions: instructionsTable(store),
    memory: store.table('memory'),
    contractOfTask: store.table('contractOfTask'),
    endedContracts: store.archiveTable('c'),
    entries: store.index('e'),
    contractLists: store.index('c'),
    keys: store.table<KeyUse, 'contract'>('keys', byContract),
    writeWindows: store.table('writeWindows'),
    questionWindows: store.table('questionWindows'),
    questions: store.table<HumanQuestion, 'agent'>('questions', byAgent),
    approvals: store.table<Approval, 'contract' | 'agent' | 'pending' | TeamGroup>('approvals', {
      ...byContract,
      ...byAgent,
      ...teamGroups((approval: Approval) => approval),
      pending: ({ status, agent }) => (status === 'pending' ? agent : undefined),
    }),
    endedApprovals: store.archiveTable('a'),
    approvalLists: store.index('a'),
  };
}

export const about = ({ contract_id, agent, task_id }: AboutContract): AboutContract => ({
  contract_id,
  agent,
  task_id,
});

export function contractOfTask(state: ContractsState, taskId: string | undefined): OpenContract | undefined {
  const id = taskId === undefined ? undefined : state.contractOfTask.get(taskId);
  return id === undefined ? undefined : state.contracts.get(id);
}

export function findContract(state: ContractsState, id: string): Contract {
  const contract = state.contracts.get(id) ?? state.endedContracts.get(id);
  if (!contract) throw notFound('contract', id);
  return contract;
}

export function findApproval(state: ContractsState, id: string): Approval {
  const approval = state.approvals.get(id) ?? state.endedApprovals.get(id);
  if (!approval) throw notFound('approval', id);
  return approval;
}
