import type { Output, TaskSummary, TaskView } from '#protocol';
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

export function taskView(task: TaskView): string {
  const { id, status, from, to, description, result, open_gaps, overdue, ...rest } = task;
  return fields({
    id,
    status: overdue ? `${status}, overdue` : status,
    from,
    to,
    description,
    result,
    open_gaps,
    ...rest,
  });
}

export function taskStatus({ status, waiting_for, assurance, overdue }: TaskSummary): string {
  const remarks = [...waiting_for, assurance, overdue && 'overdue'].filter(Boolean);
  return remarks.length > 0 ? `${status} (${remarks.join(', ')})` : status;
}

/** Takes each parent before its children, and the root first. */
export function treeView(tasks: TaskSummary[]): string {
  const children = new Map<string | null, TaskSummary[]>(tasks.map(({ id }) => [id, []]));
  for (const task of tasks.slice(1)) children.get(task.parent_task_id)?.push(task);
  const draw = (task: TaskSummary, branch: string, trunk: string): string[] => [
    `${branch}${line(task.id)}  ${task.from} → ${task.to}  ${line(taskStatus(task))}  ${briefLine(task.description, 50)}`,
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
