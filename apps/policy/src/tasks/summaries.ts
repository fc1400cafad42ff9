import { bodyOf, iso, type QueryContext, type Spend } from '#domain';
import { type MessageOf, shorten, type TaskStatus, type TaskSummary } from '#protocol';
import { totalOf } from '../budgets/spend';
import { currentBudget } from '../budgets/task-budgets';
import type { PolicyState } from '../state';
import { type AnyTask, isClosed } from './task-chain';
import { waitingFor } from './timers';

const SUMMARY_LENGTH = 500;
const READS_AT_ONCE = 32;

type Reader = QueryContext<PolicyState>;

export function statusOf({ state, now }: Reader, task: AnyTask): TaskStatus {
  if (isClosed(task)) return task.status;
  if (waitingFor(state, task, now).length > 0) return 'waiting';
  return task.started ? 'in_progress' : 'pending';
}

async function spendOf(state: PolicyState, task: AnyTask): Promise<Spend | undefined> {
  if (!isClosed(task)) return state.spend.get(task.task_id);
  // A report comes late only for a task that was closed under its assignee, and counts in those above it too.
  const mayBeLate = task.branched || task.response === undefined;
  return (mayBeLate ? await state.lateSpend.load(task.task_id) : undefined) ?? task.spend;
}

export async function summaryOf(reader: Reader, task: AnyTask, description: string): Promise<TaskSummary> {
  const { state, now } = reader;
  const closed = isClosed(task);
  const usage = totalOf(await spendOf(state, task));
  return {
    id: task.task_id,
    ref: task.ref,
    from: task.from,
    to: task.to,
    description,
    status: statusOf(reader, task),
    waiting_for: closed ? [] : waitingFor(state, task, now),
    depth: task.depth,
    parent_task_id: task.parent_task_id ?? null,
    root_task_id: task.root_task_id ?? task.task_id,
    open_children: closed ? 0 : task.open_children,
    turn: task.turn,
    priority: task.priority ?? 'medium',
    not_before: !closed && task.retry_at ? iso(task.retry_at) : (task.not_before ?? null),
    usage,
    budget: currentBudget(task) ?? null,
    contract_id: task.contract_id,
    assurance: (closed && task.assurance) || null,
    verified_by: (closed && task.verified_by) || null,
    deadline: task.deadline ?? null,
    overdue: task.overdue ?? false,
    created_at: iso(task.created_at),
    updated_at: iso(closed ? task.closed_at : task.active_at),
    closed_at: closed ? iso(task.closed_at) : null,
  };
}

export async function summaries(reader: Reader, tasks: AnyTask[]): Promise<TaskSummary[]> {
  const all: TaskSummary[] = [];
  for (let start = 0; start < tasks.length; start += READS_AT_ONCE) {
    const reads = tasks.slice(start, start + READS_AT_ONCE).map(async (task) => {
      const { description } = bodyOf<MessageOf<'task_delegation'>>(await reader.entry(task.position)).task;
      return summaryOf(reader, task, shorten(description, SUMMARY_LENGTH));
    });
    all.push(...(await Promise.all(reads)));
  }
  return all;
}
