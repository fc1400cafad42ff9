import type { Command } from 'commander';
import { addClosing, binding, type BindingFlags } from '../contracts/close-commands';
import { type DraftFlags, draftIdOption } from '../contracts/drafts';
import { addReading } from '../contracts/read-commands';
import { addWriting } from '../contracts/write-commands';
import { action, clientCommand, examples, type Session } from '../session';

async function init(
  session: Session,
  flags: DraftFlags & BindingFlags & { task?: string | false },
): Promise<void> {
  const answer = await session.call('initContract', {
    contract_id: flags.draftId || undefined,
    task_id: flags.task === false ? null : flags.task,
    plan_task_id: flags.planTaskId,
    session_id: flags.sessionId,
  });
  // The id alone, so that a script can capture it.
  session.show(answer, () => answer.contract_id);
  if (!answer.created) session.hint('This contract exists already, and keeps what it has.');
}

export function command(): Command {
  const contract = clientCommand(
    'contract',
    'keep the record of a turn, close it, and read or verify others',
  );
  contract.addHelpText(
    'after',
    examples(
      'remit contract guide',
      'remit contract add evidence_report.files_checked src/relay.ts',
      'remit contract run -- npm test',
      'remit contract finalize --state COMPLETE --result "The ack now follows the commit."',
    ),
  );
  contract
    .command('guide')
    .description('print the working guide for agents')
    .action(
      action(async (session) => {
        const { GUIDE } = await import('#protocol/guide');
        session.show({ guide: GUIDE }, () => GUIDE);
      }),
    );
  binding(contract.command('init'))
    .description("print the id of your task's contract, or start a draft for a turn that came with none")
    .addOption(draftIdOption())
    .option('--task <id>', "that task's contract (default: your only open task's)")
    .option('--no-task', 'a new draft, whatever tasks you hold')
    .action(action(init));
  addWriting(contract);
  addReading(contract);
  addClosing(contract);
  return contract;
}
