import { isDeepStrictEqual } from 'node:util';
import { bodyOf, type CommandOf, type Commands, type Context, type DecisionOf, type Proposal } from '#domain';
import {
  type ClosingState,
  type Envelope,
  type ErrorDetail,
  extended,
  type Input,
  quote,
  RemitError,
} from '#protocol';
import { awaitApproval, checkApprovalRequest } from '../approvals/awaiting';
import { checkClose, checkEnvelope } from '../envelope/completeness';
import { edited, envelopeOf } from '../envelope/draft';
import { editsOf } from '../envelope/edits';
import { Problems } from '../envelope/problems';
import { ownContract } from '../permissions';
import { about, type Contract, type ContractsState, isEnded, type OpenContract } from '../state';
import { assertBudget, closedError, raced, stillOpen } from './access';
import { draftOf, foresee } from './advancing';
import { firstUse } from './keys';
import { resume, withdraw } from './resuming';
import { route } from './routing';
import { stateOf, summarize } from './views';
import { assertFits, ownersAct } from './writing';

type Request = Omit<Input<'finalizeContract'>, 'contract_id'>;

/** Room past the size limit for closes that lead to more work. COMPLETE is the last, and always fits. */
const FINALIZE_ROOM_BYTES = 1024 * 1024;
const MAX_GATE_REJECTIONS = 3;

const delivers = (state: string): boolean => state === 'COMPLETE' || state === 'NEEDS_VERIFICATION';

function assertNoOpenChildren(state: ContractsState, { terms: { task_id } }: Contract): void {
  if (task_id === undefined) return;
  const [child] = state.contracts.where('parent', task_id);
  if (!child) return;
  const open = `has open sub-tasks, such as ${quote(child.terms.task_id as string)}`;
  throw new RemitError('CHILDREN_OPEN', `The task ${quote(task_id)} ${open}. Wait for them, or cancel them.`);
}

/** The envelope that this request would close with. Throws all that stands in its way. */
function examine(
  state: ContractsState,
  contract: OpenContract,
  request: Request,
  context: Context,
): Envelope {
  const problems = new Problems();
  const envelope = envelopeOf(
    edited(draftOf(contract), editsOf('fill', request, problems), context.now, problems),
  );
  // A state that was misspelt in the patch would only be reported twice.
  const misspelt = problems.details.some(({ code }) => code === 'PLAN_STATUS');
  const needsVerifier =
    (contract.terms.verifier ?? contract.plan_task_id ?? request.plan_task_id) !== undefined;
  checkEnvelope(envelope, problems);
  if (!misspelt) checkClose(envelope, needsVerifier, problems);
  checkApprovalRequest(state, contract, envelope, problems);
  problems.throwIfAny();
  if (delivers(envelope.agent_status.agent_state)) assertNoOpenChildren(state, contract);
  return envelope;
}

function changesNothing(contract: Contract, request: Request): boolean {
  if (isEnded(contract)) return request.patch === undefined;
  const problems = new Problems();
  const draft = draftOf(contract);
  return (
    edited(draft, editsOf('fill', request, problems), 0, problems) === draft && problems.details.length === 0
  );
}

/** Whether the finalize that is in force already says all that this one does. */
function repeats(contract: Contract, request: Request, context: Context): boolean {
  const { finalized } = contract;
  if (!finalized || finalized.amended) return false;
  if (request.plan_task_id !== undefined && contract.plan_task_id === undefined) return false;
  if (isEnded(contract) && (contract.task_status ?? 'completed') !== 'completed') return false;
  const earlier = bodyOf<Request>(context.entry(finalized.position));
  const { patch, result } = request;
  const noNewResult =
    result === undefined || (result === null && (isEnded(contract) || earlier.result !== undefined));
  return (
    (isDeepStrictEqual(patch, earlier.patch) || changesNothing(contract, request)) &&
    (noNewResult || isDeepStrictEqual(result, earlier.result))
  );
}

/** COMPLETE is final, but if it came without a result, that may follow. */
function finalizable(contract: Contract, request: Request): OpenContract {
  const { finalized, terms } = contract;
  const awaitsResult =
    !isEnded(contract) && finalized?.state === 'COMPLETE' && !finalized.responds && !finalized.verified_by;
  if (!awaitsResult || terms.task_id === undefined) return stillOpen(contract, request.turn);
  if (!changesNothing(contract, request)) throw closedError(contract);
  return contract;
}

function finalize(
  state: ContractsState,
  command: CommandOf<'finalizeContract'>,
  context: Context,
): DecisionOf<ContractsState, 'finalizeContract'> {
  const { caller, input, body } = command;
  const found = ownContract(state, input.contract_id, caller);
  if (
    firstUse(state, input.contract_id, command, { type: 'contract.finalized', body }, context) ||
    repeats(found, input, context)
  ) {
    if (isEnded(found)) return { events: [], reply: { ...summarize(found), duplicate: true } };
    if (stateOf(found) === 'COMPLETE') assertNoOpenChildren(state, found);
    return raced(found, [], context, () => ({ ...summarize(found), duplicate: true }));
  }
  const contract = finalizable(found, input);
  const envelope = examine(state, contract, input, context);
  const closing = envelope.agent_status.agent_state as ClosingState;
  const complete = closing === 'COMPLETE';
  if (!complete) assertBudget(state, caller.id, context);

  const { plan_task_id, session_id } = input;
  const approval =
    closing === 'APPROVAL_REQUEST' ? awaitApproval(state, contract, envelope, context) : undefined;
  const bound =
    plan_task_id === undefined
      ? contract
      : { ...contract, plan_task_id: contract.plan_task_id ?? plan_task_id };
  const routed = approval ? undefined : route(state, bound, envelope, context);
  const events: Proposal[] = [
    ...(contract.finalized && stateOf(contract) !== 'COMPLETE' ? withdraw(state, contract) : []),
    ...(approval?.events ?? []),
    {
      type: 'contract.finalized',
      ...ownersAct(contract, command),
      // A repeat of COMPLETE is known by its content, so the many tasks that end here store no key.
      key: complete ? undefined : command.idempotencyKey,
      state: closing,
      responds: input.result !== undefined && delivers(closing) ? true : undefined,
      approval_id: approval?.approval_id,
      escalation_id: routed?.escalation_id,
      plan_task_id,
      session_id,
      body,
    },
    ...(routed?.events ?? []),
  ];
  if (approval?.decided)
    events.push(...resume(state, foresee(contract, events, context.now), approval.decided, context));
  return raced(contract, events, context, (closed) => {
    if (!complete) assertFits(closed, FINALIZE_ROOM_BYTES, context);
    return extended(summarize(closed), { duplicate: false });
  });
}

function repairsOf(state: ContractsState, contract: OpenContract, context: Context): ErrorDetail[] {
  const unset = draftOf(contract).head.agent_status.agent_state === 'IN_PROGRESS';
  const command = `remit contract finalize --draft-id ${contract.terms.contract_id}${unset ? ' --state STATE' : ''}`;
  const message = `The contract is not finalized: run \`${command}\``;
  const last = { code: 'CONTRACT_NOT_FINALIZED', field: '', message };
  try {
    examine(state, contract, {}, context);
    return [last];
  } catch (error) {
    if (!(error instanceof RemitError)) throw error;
    return [...(error.details ?? [{ code: error.code, field: '', message: error.message }]), last];
  }
}

export const finalizeCommands: Commands<ContractsState> = {
  finalizeContract: finalize,

  validateContract: (state, { caller, input }, context) => {
    const { contract_id } = input;
    const found = ownContract(state, contract_id, caller);
    const closing = repeats(found, input, context)
      ? stateOf(found)
      : examine(state, finalizable(found, input), input, context).agent_status.agent_state;
    return { events: [], reply: { contract_id, valid: true, state: closing } };
  },

  gateContract: (state, command, context) => {
    const { contract_id } = command.input;
    const contract = ownContract(state, contract_id, command.caller);
    if (isEnded(contract) || contract.finalized) {
      return {
        events: [],
        reply: { contract_id, allowed: true, degraded: false, rejections: 0, repairs: [] },
      };
    }
    const repairs = repairsOf(state, contract, context);
    const counted =
      contract.degraded || firstUse(state, contract_id, command, { type: 'contract.gate_refused' }, context);
    const degraded = (contract.rejections ?? 0) + 1 >= MAX_GATE_REJECTIONS ? true : undefined;
    const refused: Proposal = {
      type: 'contract.gate_refused',
      ...about(contract.terms),
      turn: contract.turn,
      key: command.idempotencyKey,
      degraded,
    };
    return raced(contract, counted ? [] : [refused], context, ({ degraded = false, rejections = 0 }) => ({
      contract_id,
      allowed: degraded,
      degraded,
      rejections,
      repairs,
    }));
  },
};
