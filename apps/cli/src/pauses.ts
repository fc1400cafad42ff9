import { type Command, Option } from 'commander';
import type { PauseView } from '#protocol';
import type { Session } from './session';
import { age, briefLine, line, table } from './terminal';

/** What `remit pause` and `remit resume` share. */

export interface PauseFlags {
  agent?: string;
  task?: string;
  team?: string;
  reason?: string;
}

export const withTarget = (command: Command): Command =>
  command
    .option('--agent <id>', 'the tasks of this agent')
    .addOption(new Option('--task <id>', 'this task and all below it').conflicts('agent'))
    .addOption(new Option('--team <name>', "the tasks of this team's agents").conflicts(['agent', 'task']))
    .option('--reason <text>', 'why, for the record')
    .addHelpText(
      'after',
      '\nWith no target it is your team, or the whole bus if you have none. For humans and admins.',
    );

function targetName({
  agent,
  task_id,
  team,
}: Partial<Pick<PauseView, 'agent' | 'task_id' | 'team'>>): string {
  if (team) return `team ${line(team)}`;
  if (agent) return `agent ${line(agent)}`;
  return task_id ? `task ${line(task_id)}` : 'the bus';
}

export async function setPaused(
  session: Session,
  operation: 'pause' | 'resume',
  { agent, task: task_id, team, reason }: PauseFlags,
): Promise<void> {
  const answer = await session.call(operation, { agent, task_id, team, reason });
  const target = targetName({ agent, task_id, team: answer.team });
  const [done, unchanged] =
    operation === 'pause' ? ['Paused', 'was paused already'] : ['Resumed', 'has no pause of its own'];
  session.show(answer, () =>
    answer.changed ? `${done} ${target}.` : `Nothing changed: ${target} ${unchanged}.`,
  );
  if (operation === 'pause' || session.asJson) return;
  const { pauses } = await session.call('listPauses', {});
  if (pauses.length > 0) session.hint(`${pauses.length} other pause(s) still hold. See: remit pause --list`);
}

export async function listPauses(session: Session): Promise<void> {
  const answer = await session.call('listPauses', {});
  const rows = answer.pauses.map((pause) => ({
    target: targetName(pause),
    cause: pause.cause,
    by: pause.by,
    age: age(pause.paused_at),
    reason: briefLine(pause.reason),
  }));
  session.show(answer, () => table(rows, 'Nothing is paused.'));
}
