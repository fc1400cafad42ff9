import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import type { ApprovalStatus, ApprovalView } from '#protocol';
import { fingerprintOf } from '#protocol/commands';
import { Artifacts } from '#sdk/artifacts';
import type { CallOperation } from '#protocol/calls';
import { runApproved } from '#sdk/contracts/command-runner';
import { type DraftFlags, onDraft, target } from '../contracts/drafts';
import { EXIT } from '../failure';
import { paged, type Paging } from '../options';
import { action, clientCommand, examples, type Session } from '../session';
import { age, briefLine, fields, line, printable, table } from '../terminal';
import { timeoutOption, waitUntil } from '../waits';

interface ListFlags extends Paging {
  status: ApprovalStatus | 'all';
  agent?: string;
  task?: string;
  contract?: string;
}

/** Whole, never shortened, and last, so that no rationale can push a command out of sight or pose as one. */
function approvalView({ commands, steps, earlier_rejections = [], ...facts }: ApprovalView): string {
  const lines = commands.map((command, i) => {
    const step = steps[i];
    const ran = step
      ? `\n       ${step.exit_code === null ? 'reserved, not settled' : `exit ${step.exit_code}`}`
      : '';
    return `${String(i + 1).padStart(3)}. ${command.replaceAll('\n', '\n   | ')}${ran}`;
  });
  const rejected = earlier_rejections.map(
    ({ by, at, reason }) => `\nRejected before by ${by} at ${at}: ${line(reason ?? 'no reason given')}`,
  );
  return `${fields(facts)}${rejected.join('')}\n\nThe commands, exactly as they run:\n${lines.join('\n')}`;
}

async function list(session: Session, { status, task, contract, ...filter }: ListFlags): Promise<void> {
  const answer = await session.call('listApprovals', {
    ...filter,
    status: status === 'all' ? undefined : status,
    task_id: task,
    contract_id: contract,
  });
  const rows = answer.approvals.map((each) => ({
    id: each.approval_id,
    status: each.status,
    agent: each.agent,
    task: each.task_id,
    age: age(each.created_at),
    commands: each.commands.length,
    rationale: briefLine(each.rationale, 50),
  }));
  session.show(answer, () => table(rows, 'No approvals.'));
}

async function confirmed(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  return /^y(es)?$/i.test((await terminal.question(question).finally(() => terminal.close())).trim());
}

async function approve(
  session: Session,
  approval_id: string,
  flags: { fingerprint?: string },
): Promise<void> {
  const approval = await session.call('getApproval', { approval_id });
  process.stderr.write(`${printable(approvalView(approval))}\n\n`);
  if (
    flags.fingerprint === undefined &&
    process.stdin.isTTY &&
    !(await confirmed('Sign these commands? [y/N] '))
  ) {
    process.exitCode = EXIT.refused;
    return session.hint('Not signed.');
  }
  // Computed here from what was shown, so the signature cannot cover anything else.
  const { fingerprint = fingerprintOf(approval.commands) } = flags;
  session.show(
    await session.call('signApproval', { approval_id, fingerprint }),
    () => `Approved ${approval_id}.`,
  );
}

async function run(
  session: Session,
  approval_id: string,
  flags: DraftFlags & { wait?: boolean; timeout?: number },
): Promise<void> {
  const call: CallOperation = (operation, params) => session.call(operation, params);
  if (flags.wait)
    await waitUntil(
      (wait) => call('getApproval', { approval_id, wait }),
      ({ status }) => status !== 'pending',
      flags.timeout,
    );
  const { approval } = await runApproved(call, approval_id, {
    contract_id: flags.draftId || undefined,
    turn: flags.turn,
    artifacts: new Artifacts(session.client.credentials),
    onCommand: (command) => session.hint(`$ ${command}`),
    onOutput: (text, stream) => process[session.asJson ? 'stderr' : stream].write(text),
  });
  const { status, reason } = approval;
  if (session.asJson) session.show(approval, String);
  session.hint(
    status === 'executed' ? 'Every command ran.' : `COMMAND_SET_FROZEN: The set is ${status}: ${reason}.`,
  );
  if (status !== 'executed') process.exitCode = EXIT.refused;
}

export function command(): Command {
  const approvals = clientCommand('approvals', 'ask for, sign and run sets of commands that need consent');
  approvals.addHelpText(
    'after',
    examples(
      'remit approvals request --rationale "publish the fix" "git push origin fix" "gh pr create --fill"',
      'remit approvals list --status pending',
      'remit approvals approve ID',
      'remit approvals run ID --wait',
    ),
  );
  onDraft(approvals.command('request <command...>'))
    .description('ask a human to sign these commands, each given as one argument; prints the id')
    .requiredOption('--rationale <text>', 'why they should run')
    .option('--commit <sha>', 'they may run only while this commit is checked out')
    .action(
      action(
        async (session, commands: string[], flags: DraftFlags & { rationale: string; commit?: string }) => {
          const { rationale, commit } = flags;
          const answer = await session.call('requestApproval', {
            ...(await target(session, flags)),
            commands,
            rationale,
            commit,
          });
          session.show(answer, () => answer.approval_id);
        },
      ),
    );
  paged(approvals.command('list'))
    .description('list approvals: the live ones first, oldest first')
    .option(
      '--status <status>',
      'pending, approved, executed, rejected, revoked, expired, frozen or cancelled',
      'all',
    )
    .option('--agent <id>', "only this agent's")
    .option('--task <id>', "only this task's")
    .option('--contract <id>', "only this contract's")
    .action(action(list));
  approvals
    .command('show <id>')
    .description('show the exact commands, and how far they have run')
    .action(
      action(async (session, approval_id: string) => {
        const answer = await session.call('getApproval', { approval_id });
        session.show(answer, () => approvalView(answer));
      }),
    );
  approvals
    .command('approve <id>')
    .description('show the commands and sign them, after asking if this is a terminal; for humans')
    .option('--fingerprint <hex>', 'sign without asking, if this is their fingerprint')
    .action(action(approve));
  for (const [verb, operation, description] of [
    ['reject', 'rejectApproval', 'refuse a pending set; for humans'],
    ['revoke', 'revokeApproval', 'take an approval back, so that no more of it runs; for humans'],
  ] as const) {
    approvals
      .command(`${verb} <id>`)
      .description(description)
      .option('--reason <text>', 'for the agent')
      .option('--fingerprint <hex>', 'only if this is their fingerprint')
      .action(
        action(async (session, approval_id: string, flags: { reason?: string; fingerprint?: string }) => {
          const answer = await session.call(operation, { approval_id, ...flags });
          session.show(answer, () => `${approval_id} is ${answer.status}.`);
        }),
      );
  }
  onDraft(approvals.command('run <id>'))
    .description('run an approved set here, with no shell, and record each command in the contract')
    .option('--wait', 'first wait for the verdict')
    .addOption(timeoutOption().implies({ wait: true }))
    .action(action(run));
  return approvals;
}
