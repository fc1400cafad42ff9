import {
  assertInstructionsRead,
  assertQuota,
  type CommandOf,
  type Commands,
  type Context,
  type DecisionOf,
  type Proposal,
  isHandedIn,
} from '#domain';
import {
  type ClosingState,
  commitIn,
  type Envelope,
  type ErrorDetail,
  merge,
  type Input,
  quote,
  RemitError,
} from '#protocol';
import { awaitApproval, checkApprovalRequest } from '../approvals/approval-wait';
import { checkClose, checkParts, checkRequired } from '../envelope/completeness';
import { edited, outlineOf } from '../envelope/draft';
import { Problems } from '../envelope/problems';
import { allowedEdits } from '../envelope/write-rules';
import { digestsOf, withEdits } from '../envelope/writes';
import { assertMayAsk, assertRoom, assertWriteRate, type Purpose } from '../limits';
import { ownContract } from '../permissions';
import { about, type Contract, type ContractsState, isEnded, type OpenContract } from '../state';
import { closedError, decideUnlessOvertaken, stillOpen } from './access';
import { checksOf, requireRuns, runsAfter } from './checks';
import { draftOf, previewAfter } from './transitions';
import { firstUse } from './idempotency';
import { resume, withdraw } from './resumption';
import { route } from './notices';
import { stateOf, summarize } from './views';
import { ownerFields } from './writes';

type Request = Omit<Input<'finalizeContract'>, 'contract_id'>;

/** Closes of one contract past this many count as repeated, however each wait ended. */
const MAX_USUAL_CLOSES = 20;
const MAX_GATE_REJECTIONS = 3;

function assertNoOpenChildren(state: ContractsState, { terms: { task_id } }: Contract): void {
  if (task_id === undefined) return;
  const [child] = state.contracts.where('parent', task_id);
  if (!child) return;
  const open = `has open sub-tasks, such as ${quote(child.terms.task_id as string)}`;
  throw new RemitError('CHILDREN_OPEN', `The task ${quote(task_id)} ${open}. Wait for them, or cancel them.`);
}

/** The outline of the envelope that this request would close with, and the commit that it hands in. Throws all that stands in its way. */
function validateClose(
  state: ContractsState,
  contract: OpenContract,
  request: Request,
  context: Context,
  body?: Proposal['body'],
): { envelope: Envelope; commit?: string } {
  const problems = new Problems();
  const { task_id } = contract.terms;
  const draft = draftOf(contract);
  const patched = withEdits(draft, allowedEdits(draft, 'fill', request, problems), context.now, body);
  const envelope = outlineOf(patched);
  // A state that was misspelt in the patch would only be reported twice.
  const misspelt = problems.details.some(({ code }) => code === 'PLAN_STATUS');
  const needsVerifier =
    (contract.terms.verifier ?? contract.plan_task_id ?? request.plan_task_id) !== undefined;
  const runs = runsAfter(contract, draft, patched);
  const commit = commitIn(request.result) ?? runs?.commit;
  if (envelope.agent_status.agent_state === 'COMPLETE')
    requireRuns(checksOf(contract, context), runs, commit, problems);
  if (task_id !== undefined && isHandedIn(envelope.agent_status.agent_state))
    assertInstructionsRead(state, task_id, request.instructions_read);
  checkRequired(envelope, problems);
  checkParts(envelope, problems);
  if (!misspelt) checkClose(patched, needsVerifier, problems);
  checkApprovalRequest(state, contract, envelope, problems);
  problems.throwIfAny();
  if (isHandedIn(envelope.agent_status.agent_state)) assertNoOpenChildren(state, contract);
  return { envelope, commit };
}

function changesNothing(contract: Contract, request: Request): boolean {
  if (isEnded(contract)) return request.patch === undefined;
  const problems = new Problems();
  const draft = draftOf(contract);
  return (
    edited(draft, allowedEdits(draft, 'fill', request, problems), 0) === draft &&
    problems.details.length === 0
  );
}

/** Whether the finalize that is in force already says all that this one does. */
function repeats(contract: Contract, request: Request): boolean {
  const { finalized } = contract;
  if (!finalized || finalized.amended) return false;
  if (request.plan_task_id !== undefined && contract.plan_task_id === undefined) return false;
  if (isEnded(contract) && (contract.task_status ?? 'completed') !== 'completed') return false;
  const { patch_digest, result_digest } = digestsOf(request);
  const { result } = request;
  const noNewResult =
    result === undefined || (result === null && (isEnded(contract) || finalized.result_digest !== undefined));
  return (
    (noNewResult || result_digest === finalized.result_digest) &&
    (patch_digest === finalized.patch_digest || changesNothing(contract, request))
  );
}

/** Whether the owner closes again of its own accord, which it could do without end. */
const isRepeatedClose = ({ finalized, history = [] }: OpenContract): boolean =>
  finalized !== undefined ||
  history.at(-1)?.outcome?.cause === 'withdrawn' ||
  history.length >= MAX_USUAL_CLOSES;

function purposeOf(closing: ClosingState, repeated: boolean): Purpose {
  if (closing === 'COMPLETE') return 'completing';
  return closing === 'NEEDS_VERIFICATION' && !repeated ? 'handingIn' : 'waiting';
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
    repeats(found, input)
  ) {
    if (isEnded(found)) return { events: [], reply: { ...summarize(found), duplicate: true } };
    if (stateOf(found) === 'COMPLETE') assertNoOpenChildren(state, found);
    return decideUnlessOvertaken(found, [], context, () => ({ ...summarize(found), duplicate: true }));
  }
  const contract = finalizable(found, input);
  const { envelope, commit } = validateClose(state, contract, input, context, body);
  const closing = envelope.agent_status.agent_state as ClosingState;
  const complete = closing === 'COMPLETE';
  const repeated = !complete && isRepeatedClose(contract);
  if (!complete) assertWriteRate(state, caller.id, context);

  const { plan_task_id, session_id } = input;
  const approval =
    closing === 'APPROVAL_REQUEST' ? awaitApproval(state, contract, envelope, context) : undefined;
  const bound =
    plan_task_id === undefined
      ? contract
      : { ...contract, plan_task_id: contract.plan_task_id ?? plan_task_id };
  const routed = approval ? undefined : route(state, bound, envelope, commit, context);
  const events: Proposal[] = [
    ...(contract.finalized && stateOf(contract) !== 'COMPLETE' ? withdraw(state, contract) : []),
    ...(approval?.events ?? []),
    {
      type: 'contract.finalized',
      ...ownerFields(contract, command),
      // A repeat of COMPLETE is known by its content, so the many tasks that end here store no key.
      key: complete ? undefined : command.idempotencyKey,
      state: closing,
      repeated: repeated || undefined,
      usage: input.usage,
      responds: input.result !== undefined && isHandedIn(closing) ? true : undefined,
      commit: isHandedIn(closing) ? commit : undefined,
      approval_id: approval?.approval_id,
      escalation_id: routed?.escalation_id,
      verifier: routed?.verifier,
      plan_task_id,
      session_id,
      body,
    },
    ...(routed?.events ?? []),
  ];
  assertMayAsk(state, caller.id, events, context);
  if (approval?.decided) {
    // With the resumption these events would pass for an answer, which the quota lets through.
    assertQuota(state, caller.id, events, context);
    events.push(...resume(state, previewAfter(contract, events, context.now), approval.decided, context));
  }
  return decideUnlessOvertaken(contract, events, context, (closed) => {
    assertRoom(state, contract, closed, purposeOf(closing, repeated), context);
    return merge(summarize(closed), { duplicate: false });
  });
}

function repairsOf(state: ContractsState, contract: OpenContract, context: Context): ErrorDetail[] {
  const unset = draftOf(contract).head.agent_status.agent_state === 'IN_PROGRESS';
  const command = `remit contract finalize --draft-id ${contract.terms.contract_id}${unset ? ' --state STATE' : ''}`;
  const message = `The contract is not finalized: call the tool finalize_contract, or run \`${command}\``;
  const last = { code: 'CONTRACT_NOT_FINALIZED', field: '', message };
  try {
    validateClose(state, contract, {}, context);
    return [last];
  } catch (error) {
    if (!(error instanceof RemitError)) throw error;
    return [...(error.details ?? [{ code: error.code, field: '', message: error.message }]), last];
  }
}

export const finalizeCommands: Commands<
  ContractsState,
  'finalizeContract' | 'validateContract' | 'gateContract'
> = {
  finalizeContract: finalize,

  validateContract: (state, { caller, input }, context) => {
    const { contract_id } = input;
    const found = ownContract(state, contract_id, caller);
    const closing = repeats(found, input)
      ? stateOf(found)
      : validateClose(state, finalizable(found, input), input, context).envelope.agent_status.agent_state;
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
    return decideUnlessOvertaken(
      contract,
      counted ? [] : [refused],
      context,
      ({ degraded = false, rejections = 0 }) => ({
        contract_id,
        allowed: degraded,
        degraded,
        rejections,
        repairs,
      }),
    );
  },
};
