import {
  bodyOf,
  type CommandOf,
  type Commands,
  type Context,
  type Proposal,
  pausedError,
  pauseOfAgent,
  pauseOfTree,
} from '#domain';
import {
  type ApprovalStatus,
  type CommandSet,
  type Output,
  outputEntry,
  quote,
  ranEntry,
  RemitError,
} from '#protocol';
import { isBlank } from '../envelope/json';
import { sizeRefusal } from '../limits';
import { ownApproval } from '../permissions';
import { isCheck } from '../turns/checks';
import {
  contractOfTask,
  type OpenContract,
  about,
  type Approval,
  type ContractsState,
  findContract,
} from '../state';
import { assertNotBeingJudged, closedError, isClosed, stillOpen } from '../turns/access';
import { previewAfter } from '../turns/transitions';
import { aboutApproval, statusReply, statusAt } from './decisions';
import { outstanding } from './evolutions';

/** Each command is reserved, run on the agent's machine, and settled. */

const commandAt = ({ position }: Approval, index: number, context: Context): string =>
  bodyOf<CommandSet>(context.entry(position)).commands[index] as string;

const progressOf = (
  approval: Approval,
  index: number,
  status = approval.status,
): Output<'reserveCommand'> => ({
  ...statusReply({ ...approval, status }),
  index,
  remaining: approval.commands - index - 1,
});

function unusable({ approval_id, ended }: Approval, status: ApprovalStatus): RemitError {
  const why = ended?.reason ? ` (${ended.reason})` : '';
  if (status === 'frozen') {
    return new RemitError(
      'COMMAND_SET_FROZEN',
      `The set ${approval_id} is frozen for good${why}. Check what has happened, and request a new approval.`,
    );
  }
  const advice = status === 'pending' ? 'Wait for a human to sign it.' : 'Request a new one.';
  return new RemitError('NOT_APPROVED', `The approval ${approval_id} is ${status}${why}. ${advice}`);
}

function assertGranted(
  approval: Approval,
  index: number,
  input: CommandOf<'reserveCommand'>['input'],
  context: Context,
): void {
  const { approval_id, contract_id, commit } = approval;
  if ((input.contract_id ?? contract_id) !== contract_id) {
    throw new RemitError(
      'FORBIDDEN',
      `The approval ${approval_id} belongs to the contract ${contract_id}, and serves no other.`,
    );
  }
  if (commit !== undefined && !input.commit?.toLowerCase().startsWith(commit)) {
    const given = input.commit ? `not for ${input.commit}` : 'so name the commit that is checked out';
    throw new RemitError(
      'COMMAND_MISMATCH',
      `The approval ${approval_id} holds for the commit ${commit} alone, ${given}.`,
    );
  }
  const next = commandAt(approval, index, context);
  if (input.command !== next) {
    throw new RemitError(
      'COMMAND_MISMATCH',
      `The next command of ${approval_id} is ${quote(next)}, byte for byte. Anything else needs a new approval.`,
    );
  }
}

/** The command and its output join the contract, if that can still take them. The log has them either way. */
function asEvidence(
  state: ContractsState,
  approval: Approval,
  command: string,
  input: CommandOf<'settleCommand'>['input'],
  context: Context,
): Proposal[] {
  const contract = state.contracts.get(approval.contract_id);
  if (!contract || isClosed(contract) || contract.finalized?.state === 'NEEDS_VERIFICATION') return [];
  // A worker whose other runs are all claims can still finish, unless this run shows that a check fails.
  const failedCheck = input.exit_code !== 0 && isCheck(contract, command, context);
  const add = (list: string, value: string): Proposal => ({
    type: 'contract.written',
    op: 'add',
    ...about(approval),
    turn: contract.turn,
    observed: true,
    claims_count: failedCheck ? undefined : true,
    commit: approval.commit,
    body: { text: JSON.stringify({ field: `evidence_report.${list}`, value, observed: true }) },
  });
  const ran = add('commands_run', ranEntry(command, input.exit_code));
  const whole = isBlank(input.output)
    ? [ran]
    : [ran, add('verbatim_outputs', outputEntry(command, input.output as string))];
  const fits = (events: Proposal[]): boolean =>
    !sizeRefusal(state, contract, previewAfter(contract, events, context.now), 'recording', context);
  return [whole, [ran]].find(fits) ?? [];
}

function assertNotPaused(state: ContractsState, { terms }: OpenContract): void {
  const parentOf = (id: string): string | undefined => contractOfTask(state, id)?.terms.ancestors[0];
  const pause = pauseOfAgent(state, terms.agent) ?? pauseOfTree(state, terms.task_id, parentOf);
  if (pause) throw pausedError(pause, 'no approved command may start');
}

export const runCommands: Commands<ContractsState, 'reserveCommand' | 'settleCommand'> = {
  reserveCommand: (state, { caller, input, idempotencyKey: key }, context) => {
    const approval = ownApproval(state, input.approval_id, caller);
    const { approval_id, contract_id, steps } = approval;
    const status = statusAt(approval, context);
    if (status === 'cancelled') throw closedError(findContract(state, contract_id));
    if (status !== 'approved') throw unusable(approval, status);
    const contract = stillOpen(findContract(state, contract_id), input.turn);
    assertNotBeingJudged(contract);
    assertNotPaused(state, contract);
    const { turn } = contract;
    const out = outstanding(approval);
    if (out && (key === undefined || out.reserve_key !== key)) {
      const advice = 'Settle it first. If it is never settled, the set stays frozen for good.';
      throw new RemitError(
        'COMMAND_SET_FROZEN',
        `Command ${steps.length} of ${approval_id} is reserved and may be running. ${advice}`,
      );
    }
    const index = out ? steps.length - 1 : steps.length;
    assertGranted(approval, index, input, context);
    return {
      events: out
        ? []
        : [{ type: 'approval.reserved', ...aboutApproval(approval), command_index: index, turn, key }],
      reply: progressOf(approval, index),
      confirm: (committed) => {
        const now = committed.approvals.get(approval_id);
        if (
          now?.status === 'approved' &&
          now.steps.length > index &&
          committed.contracts.get(contract_id)?.turn === turn
        )
          return;
        throw new RemitError(
          'NOT_APPROVED',
          `The turn or the approval ended as ${approval_id} was being reserved. Do not run the command.`,
        );
      },
    };
  },

  settleCommand: (state, { caller, input, idempotencyKey: key }, context) => {
    const approval = ownApproval(state, input.approval_id, caller);
    const { approval_id, steps } = approval;
    const { exit_code, output } = input;
    const repeated = key === undefined ? -1 : steps.findIndex(({ settle_key }) => settle_key === key);
    if (repeated >= 0) return { events: [], reply: progressOf(approval, repeated) };
    if (!outstanding(approval) || !state.approvals.has(approval_id)) {
      if (approval.status !== 'approved') throw unusable(approval, approval.status);
      throw new RemitError(
        'COMMAND_MISMATCH',
        `No command of ${approval_id} is reserved. Reserve one before you run it.`,
      );
    }
    const index = steps.length - 1;
    let status: ApprovalStatus = steps.length === approval.commands ? 'executed' : 'approved';
    if (exit_code !== 0) status = 'frozen';
    const body = output ? { text: JSON.stringify({ output }) } : undefined;
    return {
      events: [
        { type: 'approval.settled', ...aboutApproval(approval), command_index: index, exit_code, key, body },
        ...asEvidence(state, approval, commandAt(approval, index, context), input, context),
      ],
      reply: progressOf(approval, index, approval.ended ? approval.status : status),
    };
  },
};
