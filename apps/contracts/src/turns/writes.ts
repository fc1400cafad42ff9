import {
  type Caller,
  type Command,
  type CommandOf,
  type Commands,
  type Context,
  type Decision,
  type DecisionOf,
  type EventOf,
  type Proposal,
} from '#domain';
import { merge, type Output, stringifyJson } from '#protocol';
import { envelopeOf } from '../envelope/draft';
import type { Edit, Write, WriteOp } from '../envelope/edits';
import { Problems } from '../envelope/problems';
import { allowedEdits } from '../envelope/write-rules';
import { withEdits } from '../envelope/writes';
import { assertMayOpenDraft, assertRoom, assertWriteRate } from '../limits';
import { ownContract, ownContractOfTask } from '../permissions';
import {
  about,
  type Contract,
  type ContractsState,
  findContract,
  isEnded,
  type OpenContract,
} from '../state';
import { assertNotBeingJudged, closedError, isClosed, decideUnlessOvertaken, stillOpen } from './access';
import { draftOf, previewAfter } from './transitions';
import { newContract } from './evolutions';
import { firstUse } from './idempotency';
import { withdraw } from './resumption';
import { progressView, summarize } from './views';

/** They have room past the limits, so that a full contract can still be closed. */
const CLOSING_FIELDS = [
  'agent_status',
  'evidence_report',
  'input_request',
  'approval_request',
  'failure_report',
];

const closesTurn = (edit: Edit): boolean => 'path' in edit && CLOSING_FIELDS.includes(edit.path[0] as string);

export const ownerFields = (
  { terms, turn }: OpenContract,
  { caller, idempotencyKey }: Command,
): Omit<EventOf<'contract.opened'>, 'type'> => ({
  contract_id: terms.contract_id,
  agent: terms.agent,
  task_id: terms.task_id,
  turn,
  instance: caller.instance,
  key: idempotencyKey,
});

function write(
  op: WriteOp,
  state: ContractsState,
  command: Command<Write & { contract_id: string; turn?: number }>,
  context: Context,
): Decision<ContractsState, Output<'fillContract'>> {
  const { contract_id, turn, ...request } = command.input;
  const found = ownContract(state, contract_id, command.caller);
  const what = { type: 'contract.written', op, body: { text: stringifyJson(request) } } as const;
  if (firstUse(state, contract_id, command, what, context)) {
    return { events: [], reply: { ...progressView(found), duplicate: true } };
  }
  const contract = stillOpen(found, turn);
  assertWriteRate(state, command.caller.id, context);
  const problems = new Problems();
  const before = draftOf(contract);
  const edits = allowedEdits(before, op, request, problems);
  problems.throwIfAny();
  const after = withEdits(before, edits, context.now, what.body);

  const waitsIn = contract.finalized?.state;
  const withdraws = waitsIn !== undefined && after.head.agent_status.agent_state !== waitsIn;
  if (!withdraws && after !== before) assertNotBeingJudged(contract);
  const events: Proposal[] = [
    ...(withdraws ? withdraw(state, contract) : []),
    Object.assign(merge(what, ownerFields(contract, command)), {
      observed: request.observed || undefined,
      commit: request.commit?.toLowerCase(),
    }),
  ];
  return decideUnlessOvertaken(contract, events, context, (written) => {
    const purpose = edits.length > 0 && edits.every(closesTurn) ? 'closingFields' : 'recording';
    assertRoom(state, contract, written, purpose, context);
    return merge(progressView(written), { duplicate: false });
  });
}

function onlyOpenTask(state: ContractsState, agent: string): Contract | undefined {
  let only: Contract | undefined;
  for (const contract of state.contracts.where('assignee', agent)) {
    if (isClosed(contract)) continue;
    if (only) return undefined;
    only = contract;
  }
  return only;
}

/** The id of the contract that an `init` asks for, whoever's it is. */
export function contractToInit(
  state: ContractsState,
  { contract_id, task_id }: CommandOf<'initContract'>['input'],
  caller: Caller,
): string | undefined {
  if (contract_id !== undefined || task_id === null) return contract_id;
  if (task_id !== undefined) return state.contractOfTask.get(task_id);
  return onlyOpenTask(state, caller.id)?.terms.contract_id;
}

/** The contract that an `init` returns instead of creating one. */
function existing(
  state: ContractsState,
  { contract_id, task_id }: CommandOf<'initContract'>['input'],
  caller: Caller,
): Contract | undefined {
  if (contract_id !== undefined) return ownContract(state, contract_id, caller);
  if (task_id === null) return undefined;
  if (task_id !== undefined) return ownContractOfTask(state, task_id, caller);
  return onlyOpenTask(state, caller.id);
}

const initReply = (contract: OpenContract, created: boolean): Output<'initContract'> => ({
  ...summarize(contract),
  created,
  envelope: envelopeOf(draftOf(contract)),
});

function open(
  state: ContractsState,
  command: CommandOf<'initContract'>,
  context: Context,
): DecisionOf<ContractsState, 'initContract'> {
  const { id: agent } = command.caller;
  const { plan_task_id, session_id } = command.input;
  assertMayOpenDraft(state, agent);
  assertWriteRate(state, agent, context);
  const contract_id = `a${context.randomHex(8)}.${context.randomHex(6)}`;
  const contract = newContract({
    contract_id,
    agent,
    position: 0,
    created_at: context.now,
    delegators: [],
    ancestors: [],
  });
  const events: Proposal[] = [
    { type: 'contract.opened', ...ownerFields(contract, command), plan_task_id, session_id },
  ];
  const opened = previewAfter(contract, events, context.now);
  assertRoom(state, contract, opened, 'recording', context);
  return { events, reply: initReply(opened, true) };
}

export const writeCommands: Commands<
  ContractsState,
  'setContractField' | 'addContractEntry' | 'fillContract' | 'initContract'
> = {
  setContractField: (state, command, context) => write('set', state, command, context),
  addContractEntry: (state, command, context) => write('add', state, command, context),
  fillContract: (state, command, context) => write('fill', state, command, context),

  initContract: (state, command, context) => {
    const { caller, input } = command;
    const earlier = firstUse(state, undefined, command, { type: 'contract.opened' }, context)?.event as
      EventOf<'contract.opened'> | undefined;
    const found = earlier ? findContract(state, earlier.contract_id) : existing(state, input, caller);
    if (!found) return open(state, command, context);
    if (isEnded(found) || isClosed(found)) throw closedError(found);
    const plan_task_id = found.plan_task_id === undefined ? input.plan_task_id : undefined;
    const session_id = found.session_id === undefined ? input.session_id : undefined;
    const events: Proposal[] = [];
    if (plan_task_id !== undefined || session_id !== undefined) {
      assertNotBeingJudged(found);
      assertWriteRate(state, caller.id, context);
      events.push({
        type: 'contract.written',
        op: 'init',
        ...about(found.terms),
        turn: found.turn,
        plan_task_id,
        session_id,
      });
    }
    return decideUnlessOvertaken(found, events, context, (bound) => initReply(bound, earlier !== undefined));
  },
};
