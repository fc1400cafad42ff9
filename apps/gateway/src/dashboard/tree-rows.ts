import type { TaskSummary } from '#protocol';

export const hasFailed = ({ status }: TaskSummary): boolean => status === 'failed' || status === 'rejected';

/** Lower is shown first. A task that waits only for its turn to come needs no one. */
function rankOf(task: TaskSummary): number {
  const needsSomeone = task.waiting_for.some((wait) => !/^(dependency:|not_before$|pause$)/.test(wait));
  if (needsSomeone) return 0;
  if (hasFailed(task)) return 1;
  return task.closed_at === null ? 2 : 3;
}

/** Up to `rows` of a tree in their own order: those that most need a look, each with all that are above it. */
export function rowsToShow(tasks: TaskSummary[], rows: number): TaskSummary[] {
  if (tasks.length <= rows) return tasks;
  const byId = new Map<string | null, TaskSummary>(tasks.map((task) => [task.id, task]));
  const chosen = new Set<TaskSummary>();
  for (const task of [...tasks].sort((a, b) => rankOf(a) - rankOf(b))) {
    const path: TaskSummary[] = [];
    for (let at: TaskSummary | undefined = task; at && !chosen.has(at); at = byId.get(at.parent_task_id))
      path.push(at);
    if (chosen.size + path.length <= rows) for (const each of path) chosen.add(each);
  }
  return tasks.filter((task) => chosen.has(task));
}
