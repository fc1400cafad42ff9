import { type Command, Option } from 'commander';
import type { AgentState, ContractSummary, Params } from '#protocol';
import { RemitError } from '#protocol/errors';
import { finalizeRequest } from '#protocol/finalize-request';
import { tailOf } from '#protocol/text';
import { UsageError } from '../failure';
import { decimal, integer, repeated } from '../options';
import { action, type Session } from '../session';
import { line } from '../terminal';
import { type DraftFlags, draftIdOption, onDraft, target } from './drafts';
import { gate } from './stop-gate';

export interface BindingFlags {
  planTaskId?: string;
  sessionId?: string;
}

interface FinalizeFlags extends DraftFlags, BindingFlags {
  state?: string;
  nextAction?: string;
  question?: string;
  option?: string[];
  approvalId?: string;
  result?: string;
  confidence?: number;
}

/** For all checks together. It fits in a verdict however many bytes each character takes. */
const VERDICT_OUTPUT_LENGTH = 48_000;

export const binding = (command: Command): Command =>
  command
    .option('--plan-task-id <id>', 'bind it to a plan task, so that someone else must verify it')
    .option('--session-id <id>', 'note your session, unless it has one');

const readValue = async (argument: string): Promise<unknown> =>
  (await import('../input.js')).readValue(argument);

async function requestOf(session: Session, flags: FinalizeFlags): Promise<Params<'finalizeContract'>> {
  const { question, option: options, approvalId: approval_id } = flags;
  const { nextAction: next_action } = flags;
  return {
    ...(await target(session, flags)),
    ...finalizeRequest({
      state: flags.state?.trim().toUpperCase() as AgentState | undefined,
      patch: {
        agent_status: next_action === undefined ? undefined : { next_action },
        input_request: (question ?? options) ? { question, options } : undefined,
      },
      approval: approval_id === undefined ? undefined : await session.call('getApproval', { approval_id }),
      result: flags.result === undefined ? undefined : await readValue(flags.result),
    }),
    confidence: flags.confidence,
    plan_task_id: flags.planTaskId,
    session_id: flags.sessionId,
  };
}

/** The bus names a field; on the command line the repair is a flag. */
function withFlagHint(error: unknown): never {
  if (!(error instanceof RemitError) || !error.details?.some(({ code }) => code === 'CLOSING_STATE_REQUIRED'))
    throw error;
  const message = `${error.message}\nAdd --state COMPLETE if the work is done, or --state with one of the others.`;
  throw new RemitError(error.code, message, error);
}

function statusLine({
  contract_id,
  state,
  status,
  task_id,
  task_status,
  approval_id,
}: ContractSummary): string {
  const said = `${contract_id} is ${state}.`;
  if (task_status) return `${said} Task ${task_id} is ${task_status}.`;
  if (status !== 'waiting') return said;
  return `${said} ${approval_id ? `The verdict on ${approval_id}` : 'The answer'} will come to its owner's inbox.`;
}

interface VerifyFlags extends DraftFlags {
  result?: string;
  evidence?: string;
  close?: number;
  commit?: string;
  runChecks?: boolean;
}

async function runChecks(
  session: Session,
  contract_id: string,
): Promise<Pick<Params<'verifyContract'>, 'checks' | 'commit'>> {
  const { runCheck } = await import('#sdk/contracts/command-runner');
  const runs = [];
  for (const check of (await session.call('getContract', { contract_id })).checks) {
    session.hint(`$ ${line(check)}`);
    runs.push(await runCheck(check, { withCommit: true, onOutput: (text) => process.stderr.write(text) }));
  }
  const checks = runs.map(({ command, exitCode, output }) => ({
    command,
    exit_code: exitCode,
    output: tailOf(output, VERDICT_OUTPUT_LENGTH / runs.length),
  }));
  return { checks, commit: runs[0]?.commit };
}

async function verify(session: Session, given: string | undefined, flags: VerifyFlags): Promise<void> {
  const { draftId: contract_id, close, result = given } = flags;
  if (!contract_id) throw new UsageError('Name the contract that you judged with --draft-id.');
  if (result === undefined) throw new UsageError('Give the verdict: pass or fail.');
  if (close === undefined) {
    throw new UsageError(
      'Name the work that you judged with --close. Its notice has the number, and so has the `remit contract view` that you read.',
    );
  }
  const evidence = flags.evidence === undefined ? undefined : await readValue(flags.evidence);
  const ran = flags.runChecks ? await runChecks(session, contract_id) : { commit: flags.commit };
  const answer = await session.call('verifyContract', { contract_id, result, evidence, close, ...ran });
  session.show(answer, () => statusLine(answer));
}

export function addClosing(contract: Command): void {
  const closing = (name: string, description: string): Command =>
    binding(onDraft(contract.command(name)))
      .description(description)
      .option(
        '--state <state>',
        'COMPLETE, NEEDS_VERIFICATION, NEEDS_INPUT, APPROVAL_REQUEST or BLOCKED (default: as set)',
      )
      .option('--next-action <text>', 'what must happen next')
      .option('--question <text>', 'for NEEDS_INPUT')
      .option('--option <text>', 'for NEEDS_INPUT: an answer to choose from (repeatable)', repeated)
      .option('--approval-id <id>', 'for APPROVAL_REQUEST: the approval to wait for')
      .option('--result <value>', "the task's result: text, JSON, or @FILE")
      .option('--confidence <n>', 'from 0 to 1', decimal);
  closing('validate', 'a dry finalize: lists every problem, and changes nothing').action(
    action(async (session, flags: FinalizeFlags) => {
      const answer = await session
        .call('validateContract', await requestOf(session, flags))
        .catch(withFlagHint);
      session.show(answer, () => `${answer.contract_id} can be finalized as ${answer.state}.`);
    }),
  );
  closing('finalize', 'close the turn; COMPLETE completes its task too').action(
    action(async (session, flags: FinalizeFlags) => {
      const answer = await session
        .call('finalizeContract', await requestOf(session, flags))
        .catch(withFlagHint);
      session.show(answer, () => statusLine(answer));
    }),
  );
  contract
    .command('answer <answer>')
    .description('answer a contract that needs input or is blocked; for its delegator or a human')
    .requiredOption('--draft-id <id>', 'the contract')
    .action(
      action(async (session, answer: string, { draftId }: { draftId: string }) => {
        session.show(
          await session.call('answerContract', { contract_id: draftId, answer }),
          () => `Answered ${draftId}.`,
        );
      }),
    );
  contract
    .command('verify [result]')
    .description("give a verdict, pass or fail, on someone else's work")
    .addOption(draftIdOption())
    .option('--result <result>', 'pass or fail')
    .option('--evidence <value>', 'what you checked and saw: text, JSON, or @FILE')
    .option(
      '--close <n>',
      'required: the close that you judged, from its notice or the view that you read',
      integer,
    )
    .addOption(new Option('--commit <hash>', 'the commit that you checked').conflicts('runChecks'))
    .option(
      '--run-checks',
      "run the task's checks here, and sign their output and the commit into the verdict",
    )
    .action(action(verify));
  const gating = contract
    .command('gate')
    .description('for a stop hook: exits 2, with the repairs, while a contract in hand is not finalized')
    .addOption(draftIdOption('all that you have in hand'))
    .action(action(gate));
  // A usage error in a hook's command line must not exit like a refusal, which would keep the agent going for ever.
  gating.error = (message): never => {
    throw new Error(message.replace(/^error: /, ''));
  };
}
