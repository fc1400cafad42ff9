import { randomUUID } from 'node:crypto';
import { Argument, type Command, Option } from 'commander';
import type { MessageOf, Params } from '#protocol';
import { readValue } from '../input';
import { decimal, integer, paged, type Paging, repeated, pastTime } from '../options';
import { action, clientCommand, examples, type Session } from '../session';
import { age, briefLine, line, table } from '../terminal';
import { messagesView, sentView, taskStatus, taskView, treeView } from '../views';
import { timeoutOption, waitForTask } from '../waits';

interface DelegateFlags {
  id?: string;
  context?: string;
  criterion?: string[];
  check?: string[];
  verifier?: string;
  parent?: string;
  root?: boolean;
  repository?: string;
  path?: string[];
  action?: string[];
  deadline?: string;
  escalationPath?: string;
  scopeReviewer?: string;
  wait?: boolean;
  timeout?: number;
}

type Response = MessageOf<'task_response'>;
type RespondFlags = Pick<Response, 'status' | 'confidence' | 'turn'> & { result?: string };

async function delegate(
  session: Session,
  to: string,
  description: string,
  flags: DelegateFlags,
): Promise<void> {
  const { id = randomUUID(), path: paths, action: actions } = flags;
  const sent = await session.call('send', {
    type: 'task_delegation',
    to,
    task: {
      id,
      description,
      parent_task_id: flags.root ? null : flags.parent,
      success_criteria: flags.criterion,
      checks: flags.check,
      verifier: flags.verifier,
      repository: flags.repository,
      scope: (paths ?? actions) && { paths, actions },
      deadline: flags.deadline,
      escalation_path: flags.escalationPath,
      scope_reviewer: flags.scopeReviewer,
    },
    context: flags.context === undefined ? undefined : await readValue(flags.context),
  });
  const said = sentView(sent, `Delegated task ${line(id)} to ${to}`);
  if (!flags.wait) return session.show({ ...sent, task_id: id }, () => said);
  session.hint(said);
  await waitForTask(session, id, flags.timeout);
}

function addReads(task: Command): void {
  paged(task.command('list'))
    .description('list or search tasks, newest first')
    .option('--search <words>', 'with all these words in the description or result')
    .option('--status <status>', 'open, closed, or one status such as waiting')
    .option('--from <agent>', 'delegated by this agent')
    .option('--to <agent>', 'given to this agent')
    .option('--parent <task>', 'the children of this task')
    .option('--roots', 'only tasks that have no parent')
    .option('--overdue', 'only open tasks past their deadline')
    .option('--since <time>', 'at or after this time, or this long ago (15m, 2h, 7d)', pastTime)
    .option('--until <time>', 'at or before it', pastTime)
    .action(
      action(async (session, { parent, ...filters }: Params<'listTasks'> & { parent?: string }) => {
        const answer = await session.call('listTasks', { ...filters, parent_task_id: parent });
        const rows = answer.tasks.map((each) => ({
          id: each.id,
          status: taskStatus(each),
          from: each.from,
          to: each.to,
          age: age(each.created_at),
          description: briefLine(each.description, 50),
        }));
        session.show(answer, () => table(rows, 'No tasks.'));
      }),
    );
  task
    .command('show <id>')
    .description('show a task and its result')
    .action(
      action(async (session, id: string) => {
        const answer = await session.call('getTask', { id });
        session.show(answer, () => taskView(answer));
      }),
    );
  task
    .command('tree <id>')
    .description('draw a task and all below it')
    .action(
      action(async (session, id: string) => {
        const answer = await session.call('getTaskTree', { id });
        session.show(answer, () => treeView(answer.tasks));
        if (answer.truncated) session.hint('The tree is larger than this. Draw a branch by its own id.');
      }),
    );
  paged(task.command('messages <id>'))
    .description('show the messages about a task, oldest first')
    .action(
      action(async (session, id: string, paging: Paging) => {
        const answer = await session.call('listTaskMessages', { id, ...paging });
        session.show(answer, () => messagesView(answer.messages, 'No messages.'));
      }),
    );
}

function addDelegatorCommands(task: Command): void {
  task
    .command('delegate <to> <description>')
    .description('give an agent a task')
    .option('--id <id>', "the task's id (default: a new one)")
    .option('--context <value>', 'background: text, a JSON object or array, or @FILE')
    .option('--criterion <text>', 'what success means (repeatable)', repeated)
    .option('--check <command>', 'a command that must exit 0 on the finished work (repeatable)', repeated)
    .option('--verifier <id>', 'who must check the work before it counts')
    .option('--parent <task>', 'the task that this is part of (default: the one you hold)')
    .addOption(
      new Option('--root', 'start a new tree while holding a task; for originators').conflicts('parent'),
    )
    .option('--repository <name>', 'the repository that it concerns')
    .option('--path <path>', 'a file or dir/** that it may touch (repeatable)', repeated)
    .option('--action <name>', 'an action that it may take (repeatable)', repeated)
    .option('--deadline <time>', 'such as 2030-05-04T16:00:00Z')
    .option('--escalation-path <label>', 'a label by which humans filter its escalations')
    .option('--scope-reviewer <id>', 'who judges whether each sub-task stays within this one')
    .option('--wait', 'wait for it to close, and exit 0 only if it completed')
    .addOption(timeoutOption().implies({ wait: true }))
    .action(action(delegate));
  task
    .command('cancel <id>')
    .description('close a task and all below it')
    .option('--reason <text>', 'what the assignees are told')
    .action(
      action(async (session, task_id: string, { reason }: { reason?: string }) => {
        const sent = await session.call('send', { type: 'task_cancel', task_id, reason });
        session.show(sent, () => sentView(sent, `Sent the cancel of ${line(task_id)}`));
      }),
    );
  task
    .command('dispute <id> <reason>')
    .description("say that a completed task's unverified result is wrong")
    .action(
      action(async (session, id: string, reason: string) => {
        const answer = await session.call('disputeTask', { id, reason });
        session.show(
          answer,
          () => `${answer.duplicate ? 'You had already disputed' : 'Disputed'} ${line(id)}.`,
        );
      }),
    );
  task
    .command('review <id>')
    .description("say whether a waiting sub-task stays within its parent's goal")
    .addArgument(new Argument('<verdict>').choices(['approve', 'reject']))
    .option('--reason <text>', 'what its delegator is told')
    .action(
      action(async (session, id: string, verdict: 'approve' | 'reject', { reason }: { reason?: string }) => {
        const answer = await session.call('reviewScope', { id, verdict, reason });
        session.show(answer, () => `${verdict === 'approve' ? 'Approved' : 'Rejected'} ${line(id)}.`);
      }),
    );
}

function addAssigneeCommands(task: Command): void {
  const statuses: Response['status'][] = ['accepted', 'in_progress', 'completed', 'failed', 'rejected'];
  task
    .command('respond <id>')
    .description('answer a task that you were given')
    .addOption(new Option('--status <status>', 'how it stands').choices(statuses).default('completed'))
    .option('--result <value>', 'text, a JSON object or array, or @FILE')
    .option('--confidence <number>', 'from 0 to 1', decimal)
    .option('--turn <n>', 'be refused if a later turn has begun', integer)
    .action(
      action(async (session, task_id: string, { result: given, ...flags }: RespondFlags) => {
        const result = given === undefined ? undefined : await readValue(given);
        const sent = await session.call('send', { type: 'task_response', task_id, ...flags, result });
        session.show(sent, () => sentView(sent, `Answered ${line(task_id)} as ${flags.status}`));
      }),
    );
  task
    .command('heartbeat <id>')
    .description('say that your work on a task goes on')
    .option('--turn <n>', 'be refused if a later turn has begun', integer)
    .action(
      action(async (session, id: string, { turn }: { turn?: number }) => {
        const answer = await session.call('heartbeat', { id, turn });
        session.show(
          answer,
          () => `Turn ${answer.turn} of ${line(id)} is yours for ${answer.idle_ms / 1000} s more.`,
        );
      }),
    );
}

export function command(): Command {
  const task = clientCommand('task', 'delegate, answer, cancel and inspect tasks').addHelpText(
    'after',
    examples(
      'remit task delegate worker "Fix the rounding" --id fix-rounding --path "src/cart/**"',
      `remit task respond fix-rounding --result '{"commit": "9f2c1e0"}'`,
      'remit task list --status open',
      'remit task tree fix-rounding',
    ),
  );
  addReads(task);
  addDelegatorCommands(task);
  addAssigneeCommands(task);
  return task;
}
