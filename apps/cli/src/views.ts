import type { Budget, Output, TaskSummary, TaskView } from '#protocol';
import { briefLine, fields, line } from './terminal';

/** Output for people that several commands share. */

export function sentView(
  { id, ref, duplicate, parent_task_id, warnings = [] }: Output<'send'>,
  what = `Sent ${line(id)}`,
): string {
  const said = duplicate ? `${line(id)} was sent before (ref ${ref}).` : `${what} (ref ${ref}).`;
  const parent = parent_task_id === undefined ? [] : [`It is part of the task ${line(parent_task_id)}.`];
  return [said, ...parent, ...warnings.map((warning) => `warning: ${line(warning)}`)].join('\n');
}

export const countOf = (count: number, one: string, many = `${one}s`): string =>
  `${count} ${count === 1 ? one : many}`;

/** Cents always, and as many further digits as the amount has. */
export const dollars = (usd: number): string =>
  `$${usd.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 9 })}`;

/** Such as "$0.25, 1,200 tokens". */
export const amounts = ({ usd, tokens }: Budget): string =>
  [usd !== undefined && dollars(usd), tokens !== undefined && `${tokens.toLocaleString('en-US')} tokens`]
    .filter(Boolean)
    .join(', ');

/** Empty for a task that has neither a cost nor a budget. */
function costOf({ usage, budget }: TaskSummary): string {
  const used = (unit: keyof Budget): number | undefined => usage[unit] || (budget?.[unit] && 0);
  const cost = amounts({ usd: used('usd'), tokens: used('tokens') });
  return cost && budget ? `${cost} of ${amounts(budget)}` : cost;
}

export function taskView(task: TaskView): string {
  const { id, status, from, to, description, result, open_gaps, overdue, ...others } = task;
  const { waiting_for, progress, instructions, usage, budget, budget_left, retries, retries_left, ...rest } =
    others;
  return fields({
    id,
    status: overdue ? `${status}, overdue` : status,
    waiting_for,
    from,
    to,
    description,
    instructions: instructions.map((each) => `${each.from}: ${line(each.body)}`).join('\n'),
    progress,
    result,
    open_gaps,
    usage: amounts({ usd: usage.usd || undefined, tokens: usage.tokens || undefined }),
    budget: budget && amounts(budget),
    budget_left: amounts(budget_left),
    retries: retries > 0 ? `${retries_left} of ${retries} left` : undefined,
    ...rest,
  });
}

export function taskStatus({ status, waiting_for, not_before, assurance, overdue }: TaskSummary): string {
  const holds = waiting_for.map((hold) =>
    hold === 'not_before' || hold === 'retry' ? `${hold} ${not_before}` : hold,
  );
  const remarks = [...holds, assurance, overdue && 'overdue'].filter(Boolean);
  return remarks.length > 0 ? `${status} (${remarks.join(', ')})` : status;
}

/** Takes each parent before its children, and the root first. */
export function treeView(tasks: TaskSummary[]): string {
  const children = new Map<string | null, TaskSummary[]>(tasks.map(({ id }) => [id, []]));
  for (const task of tasks.slice(1)) children.get(task.parent_task_id)?.push(task);
  const draw = (task: TaskSummary, branch: string, trunk: string): string[] => [
    [
      `${branch}${line(task.id)}`,
      `${task.from} → ${task.to}`,
      line(taskStatus(task)),
      costOf(task),
      briefLine(task.description, 50),
    ]
      .filter(Boolean)
      .join('  '),
    ...(children.get(task.id) ?? []).flatMap((child, index, all) =>
      index === all.length - 1
        ? draw(child, `${trunk}└─ `, `${trunk}   `)
        : draw(child, `${trunk}├─ `, `${trunk}│  `),
    ),
  ];
  return tasks[0] ? draw(tasks[0], '', '').join('\n') : '';
}

/** Messages, each as a block of fields. */
export const messagesView = (messages: object[], whenEmpty: string): string =>
  messages.map(fields).join('\n\n') || whenEmpty;
