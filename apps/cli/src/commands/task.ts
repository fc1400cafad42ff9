import { Argument, type Command, Option } from 'commander';
import type { MessageOf, Params } from '#protocol';
import { UsageError } from '../failure';
import { readValue } from '../input';
import { decimal, futureTime, integer, paged, type Paging, repeated, pastTime } from '../options';
import { action, clientCommand, examples, operatorAction, type Session } from '../session';
import { delegate } from '../tasks/delegation';
import { follow } from '../tasks/follow';
import { retry } from '../tasks/retry';
import { age, briefLine, line, table } from '../terminal';
import { messagesView, sentView, taskStatus, taskView, treeView } from '../views';
import { timeoutOption } from '../waits';

type Response = MessageOf<'task_response'>;
type RespondFlags = Pick<Response, 'status' | 'confidence' | 'turn'> & { result?: string };

interface CancelFlags {
  agent?: string;
  all?: true;
  reason?: string;
}

async function cancelOne(session: Session, task_id: string, { reason }: CancelFlags): Promise<void> {
  const sent = await session.call('send', { type: 'task_cancel', task_id, reason });
  session.show(sent, () => sentView(sent, `Sent the cancel of ${line(task_id)}`));
}

async function cancelMany(session: Session, _id: undefined, flags: CancelFlags): Promise<void> {
  const answer = await session.call('cancelTasks', flags);
  session.show(answer, () => `Cancelled ${answer.cancelled} task(s), and all below them.`);
}

function cancel(id: string | undefined, flags: CancelFlags, command: Command): Promise<void> | void {
  if ([id, flags.agent, flags.all].filter((target) => target !== undefined).length !== 1)
    throw new UsageError("Give one of a task's id, --agent ID and --all.");
  return (id === undefined ? operatorAction(cancelMany) : action(cancelOne))(id, flags, command);
}

const withStartFlags = (command: Command): Command =>
  command
    .option('--id <id>', "the new task's id (default: a random one)")
    .option('--after <task>', 'a task that must complete first (repeatable)', repeated)
    .option('--wait', 'wait for it to close, and exit 0 only if it completed')
    .addOption(timeoutOption().implies({ wait: true }));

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
    .command('follow <id>')
    .description("print a task's progress, retries and pauses, and exit 0 only if it completes")
    .addOption(timeoutOption())
    .action(action(follow));
  task
    .command('tree <id>')
    .description('draw a task and all below it, with what each waits for and has cost')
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
  withStartFlags(task.command('delegate <to> <description>'))
    .description('give a task to an agent, or to capability:NAME')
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
    .addOption(
      new Option('--priority <level>', "default: its parent's, or else medium").choices([
        'critical',
        'high',
        'medium',
        'low',
      ]),
    )
    .option('--not-before <time>', 'hold it until this time, or for this long (30s, 15m, 2h)', futureTime)
    .option('--retries <n>', 'how many times it starts again after a failure', integer)
    .option('--budget-usd <dollars>', 'the most that it and all below it may cost', decimal)
    .option('--budget-tokens <n>', 'the same in tokens', integer)
    .action(action(delegate));
  withStartFlags(task.command('retry <id>'))
    .description('start a closed task again, as a new one')
    .option('--to <agent>', 'give it to another agent, or to capability:NAME')
    .action(action(retry));
  task
    .command('steer <id> <instruction>')
    .description('send an instruction to an open task: text, a JSON object or array, or @FILE')
    .action(
      action(async (session, task_id: string, instruction: string) => {
        const body = (await readValue(instruction)) as object;
        const sent = await session.call('send', { type: 'message', task_id, body });
        session.show(sent, () => sentView(sent, `Sent the instruction to ${line(task_id)}`));
      }),
    );
  task
    .command('cancel [id]')
    .description('close a task and all below it')
    .option('--agent <id>', 'every task that this agent delegated or was given; for humans and admins')
    .option('--all', 'every open task on the bus; for humans and admins')
    .option('--reason <text>', 'what the assignees are told')
    .action(cancel);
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
  const task = clientCommand('task', 'delegate, steer, answer, cancel and inspect tasks').addHelpText(
    'after',
    examples(
      'remit task delegate worker "Fix the rounding" --id fix-rounding --path "src/cart/**"',
      `remit task respond fix-rounding --result '{"commit": "9f2c1e0"}'`,
      'remit task delegate capability:docs "Describe the fix" --after fix-rounding --retries 2 --budget-usd 1',
      'remit task follow fix-rounding',
      'remit task list --status open',
      'remit task tree fix-rounding',
    ),
  );
  addReads(task);
  addDelegatorCommands(task);
  addAssigneeCommands(task);
  return task;
}
