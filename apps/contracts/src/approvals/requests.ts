import type { Commands, Context, EventOf, Proposal } from '#domain';
import {
  type CommandSet,
  CommandSyntaxError,
  type ErrorDetail,
  fingerprintOf,
  invalid,
  RemitError,
  splitCommand,
} from '#protocol';
import { assertMayAsk, assertRoom, assertWriteRate } from '../limits';
import { ownContract } from '../permissions';
import { about, type Approval, type ContractsState, findApproval, type OpenContract } from '../state';
import { assertNotBeingJudged, decideUnlessOvertaken, stillOpen } from '../turns/access';
import { firstUse } from '../turns/idempotency';
import { statusReply } from './decisions';
import { assertMayAskAgain, rejectionsOf, wordsDigestOf } from './rejections';

const MAX_LIVE = 10;
const MAX_EVER = 200;

export function syntaxProblems(commands: string[]): ErrorDetail[] {
  return commands.flatMap((command, i) => {
    try {
      splitCommand(command);
      return [];
    } catch (error) {
      if (!(error instanceof CommandSyntaxError)) throw error;
      return [
        { code: 'COMMAND_SHAPE', field: `commands.${i}`, message: `command ${i + 1} ${error.message}` },
      ];
    }
  });
}

/** The contract's approval of these very commands that has yet to be used, so that no human is asked twice. */
export function unusedApproval(
  state: ContractsState,
  { terms }: OpenContract,
  { commands, commit }: Omit<CommandSet, 'rationale'>,
): Approval | undefined {
  const fingerprint = fingerprintOf(commands);
  return [...state.approvals.where('contract', terms.contract_id)].find(
    (each) =>
      each.fingerprint === fingerprint && each.commit === commit?.toLowerCase() && each.steps.length === 0,
  );
}

const bodyFor = ({ commands, rationale, commit }: CommandSet): Proposal['body'] => ({
  text: JSON.stringify({ commands, rationale, commit }),
});

export function request(
  state: ContractsState,
  contract: OpenContract,
  set: CommandSet,
  context: Context,
  key?: string,
): Proposal & EventOf<'approval.requested'> & { words_digest: string } {
  const words_digest = wordsDigestOf(set.commands);
  assertMayAskAgain(contract, words_digest);
  const { terms, approvals = [] } = contract;
  if (state.approvals.count('contract', terms.contract_id) >= MAX_LIVE || approvals.length >= MAX_EVER) {
    throw new RemitError(
      'TOO_LARGE',
      `A contract has at most ${MAX_LIVE} approvals at a time and ${MAX_EVER} in all. Put its commands in one set.`,
    );
  }
  return {
    type: 'approval.requested',
    approval_id: `P-${context.randomHex(16)}`,
    ...about(terms),
    fingerprint: fingerprintOf(set.commands),
    words_digest,
    commands: set.commands.length,
    commit: set.commit?.toLowerCase(),
    announce: context.config.hasWebhook ? true : undefined,
    key,
    body: bodyFor(set),
  };
}

export const requestCommands: Commands<ContractsState, 'requestApproval'> = {
  requestApproval: (state, command, context) => {
    const { caller, input } = command;
    const found = ownContract(state, input.contract_id, caller);
    const earlier = firstUse(
      state,
      input.contract_id,
      command,
      { type: 'approval.requested', body: bodyFor(input) },
      context,
    );
    if (earlier) {
      const { approval_id } = earlier.event as EventOf<'approval.requested'>;
      return { events: [], reply: statusReply(findApproval(state, approval_id)) };
    }
    const contract = stillOpen(found, input.turn);
    assertNotBeingJudged(contract);
    const problems = syntaxProblems(input.commands);
    if (problems.length > 0) throw invalid('INVALID_REQUEST', problems);
    const unused = unusedApproval(state, contract, input);
    if (unused) return { events: [], reply: statusReply(unused) };
    assertWriteRate(state, caller.id, context);
    const requested = request(state, contract, input, context, command.idempotencyKey);
    assertMayAsk(state, caller.id, [requested], context);
    return decideUnlessOvertaken(contract, [requested], context, (asked) => {
      assertRoom(state, contract, asked, 'waiting', context);
      return statusReply({
        ...requested,
        status: 'pending',
        earlier_rejections: rejectionsOf(contract, requested.words_digest),
      });
    });
  },
};
