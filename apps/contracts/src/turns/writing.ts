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
import { extended, type Output, RemitError, stringifyJson } from '#protocol';
import { edited, envelopeOf } from '../envelope/draft';
import { type Edit, editsOf, type Write } from '../envelope/edits';
import { Problems } from '../envelope/problems';
import { ownContract, ownContractOfTask } from '../permissions';
import {
  about,
  type Contract,
  type ContractsState,
  findContract,
  isEnded,
  type OpenContract,
} from '../state';
import { assertBudget, assertNotBeingJudged, closedError, isClosed, raced, stillOpen } from './access';
import { draftOf, foresee } from './advancing';
import { born } from './evolutions';
import { firstUse } from './keys';
import { withdraw } from './resuming';
import { glanceAt, summarize } from './views';

const MAX_UNBOUND_DRAFTS = 1000;

/** Room past the size limit for the fields that close a turn, so that a full contract can still be closed. */
const CLOSING_ROOM_BYTES = 256 * 1024;
const CLOSING_FIELDS = [
  'agent_status',
  'evidence_report',
  'input_request',
  'approval_request',
  'failure_report',
];

const closesTurn = (edit: Edit): boolean => 'path' in edit && CLOSING_FIELDS.includes(edit.path[0] as string);

export function assertFits(contract: OpenContract, roomBytes: number, { config }: Context): void {
  if (draftOf(contract).bytes <= config.contractBytes + roomBytes) return;
  throw new RemitError(
    'TOO_LARGE',
    `This would take the contract past its limit of ${config.contractBytes} bytes. It keeps what it has, and can still be closed: set its status and verification, and finalize. Store bulk as an artifact.`,
  );
}

export const ownersAct = (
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
  op: 'set' | 'add' | 'fill',
  state: ContractsState,
  command: Command<Write & { contract_id: string; turn?: number }>,
  context: Context,
): Decision<ContractsState, Output<'fillContract'>> {
  const { contract_id, turn, ...request } = command.input;
  const found = ownContract(state, contract_id, command.caller);
  const what = { type: 'contract.written', op, body: { text: stringifyJson(request) } } as const;
  if (firstUse(state, contract_id, command, what, context)) {
    return { events: [], reply: { ...glanceAt(found), duplicate: true } };
  }
  const contract = stillOpen(found, turn);
  const problems = new Problems();
  const edits = editsOf(op, request, problems);
  const before = draftOf(contract);
  const after = edited(before, edits, context.now, problems);
  problems.throwIfAny();

  const waitsIn = contract.finalized?.state;
  const withdraws = waitsIn !== undefined && after.head.agent_status.agent_state !== waitsIn;
  if (!withdraws && after !== before) assertNotBeingJudged(contract);
  assertBudget(state, command.caller.id, context);
  const events: Proposal[] = [
    ...(withdraws ? withdraw(state, contract) : []),
    extended(what, ownersAct(contract, command)),
  ];
  return raced(contract, events, context, (written) => {
    assertFits(written, edits.length > 0 && edits.every(closesTurn) ? CLOSING_ROOM_BYTES : 0, context);
    return extended(glanceAt(written), { duplicate: false });
  });
}

/** The contract that an `init` must not make a rival for. */
function existing(
  state: ContractsState,
  { contract_id, task_id }: CommandOf<'initContract'>['input'],
  caller: Caller,
): Contract | undefined {
  if (contract_id !== undefined) return ownContract(state, contract_id, caller);
  if (task_id === null) return undefined;
  if (task_id !== undefined) return ownContractOfTask(state, task_id, caller);
  const held = [...state.contracts.where('agent', caller.id)].filter(
    (each) => each.terms.task_id !== undefined && !isClosed(each),
  );
  return held.length === 1 ? held[0] : undefined;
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
  const unbound = [...state.contracts.where('agent', agent)].filter(
    ({ terms }) => terms.task_id === undefined,
  );
  if (unbound.length >= MAX_UNBOUND_DRAFTS) {
    throw new RemitError(
      'TOO_LARGE',
      `${agent} has ${unbound.length} open drafts with no task, which is the limit. Finalize some.`,
    );
  }
  assertBudget(state, agent, context);
  const contract_id = `a${context.randomHex(8)}.${context.randomHex(6)}`;
  const contract = born({
    contract_id,
    agent,
    position: 0,
    created_at: context.now,
    delegators: [],
    ancestors: [],
  });
  const events: Proposal[] = [
    { type: 'contract.opened', ...ownersAct(contract, command), plan_task_id, session_id },
  ];
  return { events, reply: initReply(foresee(contract, events, context.now), true) };
}

export const writeCommands: Commands<ContractsState> = {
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
      assertBudget(state, caller.id, context);
      events.push({
        type: 'contract.written',
        op: 'init',
        ...about(found.terms),
        turn: found.turn,
        plan_task_id,
        session_id,
      });
    }
    return raced(found, events, context, (bound) => initReply(bound, earlier !== undefined));
  },
};
