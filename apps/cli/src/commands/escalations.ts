import { type Command, Option } from 'commander';
import type { EscalationView, Urgency } from '#protocol';
import { paged, type Paging, repeated } from '../options';
import { action, clientCommand, examples, type Session } from '../session';
import { age, briefLine, fields, table } from '../terminal';
import { sentView } from '../views';
import { timeoutOption, waitForAnswer } from '../waits';

interface ListFlags extends Paging {
  status: EscalationView['status'] | 'all';
  path?: string;
  task?: string;
}

interface AskFlags {
  reason: string;
  task?: string;
  option?: string[];
  urgency?: Urgency;
  blocking?: boolean;
  wait?: boolean;
  timeout?: number;
}

async function list(session: Session, { status, path, task, ...paging }: ListFlags): Promise<void> {
  const answer = await session.call('listEscalations', {
    status: status === 'all' ? undefined : status,
    escalation_path: path,
    task_id: task,
    ...paging,
  });
  const rows = answer.escalations.map((each) => ({
    id: each.id,
    status: each.status,
    urgency: each.urgency,
    from: each.from,
    task: each.task_id,
    age: age(each.created_at),
    question: briefLine(each.question),
    options: briefLine(each.options, 40),
  }));
  session.show(answer, () => table(rows, status === 'open' ? 'No open questions.' : 'No questions.'));
}

async function ask(session: Session, question: string, flags: AskFlags): Promise<void> {
  const { reason, task, option, urgency, wait, blocking = wait } = flags;
  const escalation = { question, reason, task_id: task, options: option, urgency, blocking };
  const sent = await session.call('send', { type: 'human_escalation', escalation });
  const said = sentView(sent, 'Asked the humans');
  if (!wait) return session.show({ ...sent, escalation_id: sent.ref }, () => said);
  session.hint(said);
  await waitForAnswer(session, sent.ref, flags.timeout);
}

export function command(): Command {
  const escalations = clientCommand('escalations', "read and answer the humans' queue, or ask it a question");
  escalations.addHelpText(
    'after',
    examples(
      'remit escalations list',
      'remit escalations answer ID "Ship it behind a flag"',
      'remit escalations ask "Drop the old table?" --option yes --option no --wait',
    ),
  );
  paged(escalations.command('list'))
    .description('list questions, the most urgent first')
    .addOption(
      new Option('--status <status>', 'which').choices(['open', 'answered', 'closed', 'all']).default('open'),
    )
    .option('--path <label>', 'only those with this escalation path')
    .option('--task <id>', 'only those about this task')
    .action(action(list));
  escalations
    .command('show <id>')
    .description('show a question in full, and its answer')
    .action(
      action(async (session, id: string) => {
        const answer = await session.call('getEscalation', { id });
        const { escalation, ...known } = answer;
        const own = Object.fromEntries(Object.entries(escalation).filter(([name]) => !(name in known)));
        session.show(answer, () => fields({ ...known, details: own }));
      }),
    );
  escalations
    .command('answer <id> <answer>')
    .description('answer a question, once; for humans')
    .action(
      action(async (session, id: string, answer: string) => {
        session.show(await session.call('answerEscalation', { id, answer }), () => `Answered ${id}.`);
      }),
    );
  escalations
    .command('ask <question>')
    .description('ask the humans')
    .option('--reason <text>', 'why you ask', 'needs_input')
    .option('--task <id>', 'the task that it is about')
    .option('--option <text>', 'an answer to choose from (repeatable)', repeated)
    .option('--urgency <level>', 'low, medium, high or critical')
    .option('--blocking', 'the task shows as waiting until the answer comes')
    .option('--wait', 'wait for the answer and print it; implies --blocking')
    .addOption(timeoutOption().implies({ wait: true }))
    .action(action(ask));
  return escalations;
}
