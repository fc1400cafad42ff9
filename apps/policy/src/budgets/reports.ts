import {
  type Commands,
  type Context,
  type Entry,
  type Evolutions,
  identify,
  type Identity,
  isOvertakenByInstruction,
  type Proposal,
  recordAct,
  type Spend,
  taskWaiting,
  type UsageReported,
  waitMs,
} from '#domain';
import { quote, RemitError, type UsageReport } from '#protocol';
import { Fifo } from '#util';
import { permittedTask } from '../permissions';
import type { OpenTask } from '../tasks/state';
import type { PolicyState } from '../state';
import { pauseOf } from '../tasks/holds';
import { type AnyTask, chainOf, closedError, findTask, isClosed, parentOf } from '../tasks/task-chain';
import { addToDay, enforceDailyBudget } from './daily-budgets';
import { addSpend, NO_SPEND, spendOf, totalOf } from './spend';
import { budgetLeft, enforceBudget } from './task-budgets';
import { enforceTeamBudget } from './team-budgets';

/** Workers report what they spend, and the bus sums it up the tree. */

/** A worker learns the cost of a cancelled task only after it has stopped its agent. */
const LATE_REPORT_MS = 60 * 60_000;
/** An identity may make this many reports for each message that its rate limit allows. */
const REPORTS_PER_MESSAGE = 60;

const usageKey = (task_id: string, key: string): string => `${key} ${task_id}`;

const spendOfTask = (state: PolicyState, task: AnyTask): Spend | undefined =>
  isClosed(task) ? (state.lateSpend.get(task.task_id) ?? task.spend) : state.spend.get(task.task_id);

/** `evolve` cannot read the rows of closed tasks, so the event carries their new totals. */
function lateTotals(state: PolicyState, closed: AnyTask, added: Spend): UsageReported['late'] {
  const totals = [];
  let task: AnyTask | undefined = closed;
  for (
    ;
    task && isClosed(task);
    task = task.parent_task_id === undefined ? undefined : findTask(state, task.parent_task_id)
  )
    totals.push({ task_id: task.task_id, ...addSpend(spendOfTask(state, task), added) });
  return { totals, open_task_id: task?.task_id };
}

interface ReportOptions {
  key?: string;
  /** The task closes in the same commit, so its own budget no longer matters. */
  closes?: boolean;
}

/** A report, and the warnings and pauses that it sets off. */
export function planReport(
  state: PolicyState,
  task: AnyTask,
  usage: UsageReport,
  { key, closes }: ReportOptions,
  context: Context,
): Proposal[] {
  const added = spendOf(usage);
  const late = isClosed(task) ? lateTotals(state, task, added) : undefined;
  const nearest = state.tasks.get(late?.open_task_id ?? task.task_id);
  const events: Proposal[] = [
    { type: 'task.usage', task_id: task.task_id, agent: task.to, usage, key, late },
  ];
  for (const each of chainOf(state, closes && nearest ? parentOf(state, nearest) : nearest))
    if (each.budget)
      events.push(...enforceBudget(state, each, addSpend(state.spend.get(each.task_id), added), context));
  return [
    ...events,
    ...enforceDailyBudget(state, task, added.nano_usd, context),
    ...enforceTeamBudget(state, task.to, added.nano_usd, context.now),
  ];
}

/** A task that never went out has cost nothing, and a report on it could pause the tree above. */
function assertTakesReports(task: AnyTask, { now }: Context): void {
  if (isClosed(task)) {
    if (task.unsent || task.response !== undefined || now > task.closed_at + LATE_REPORT_MS)
      throw closedError(task);
  } else if (task.held === 'unsent') throw taskWaiting(task.task_id);
}

function assertReportRate(state: PolicyState, worker: Identity, { config, now }: Context): void {
  const limit = REPORTS_PER_MESSAGE * (worker.rate_limit ?? config.rateLimit);
  const retry_after_ms = waitMs(state.reportWindows.get(worker.id) ?? Fifo.empty, now, limit);
  if (retry_after_ms <= 0) return;
  const message = `${worker.id} may make ${limit} usage reports a minute. Add several together.`;
  throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
}

function isRetry(state: PolicyState, id: string, usage: UsageReport, key: string | undefined): boolean {
  const earlier = key === undefined ? undefined : state.usageKeys.get(usageKey(id, key));
  if (!earlier) return false;
  const fields = ['usd', 'input_tokens', 'output_tokens', 'model'] as const;
  if (fields.every((field) => earlier[field] === usage[field])) return true;
  throw new RemitError(
    'ID_REUSED',
    `Another report on ${quote(id)} had this Idempotency-Key. Give this one a new key.`,
  );
}

export const reportCommands: Commands<PolicyState, 'reportUsage'> = {
  reportUsage: (state, { caller, input: { id, ...usage }, idempotencyKey: key }, context) => {
    const task = permittedTask(state, caller, 'respond', id);
    const duplicate = isRetry(state, id, usage, key);
    if (!duplicate) {
      assertTakesReports(task, context);
      assertReportRate(state, identify(state, caller), context);
    }
    const events = duplicate ? [] : planReport(state, task, usage, { key }, context);
    const added = duplicate ? NO_SPEND : spendOf(usage);
    const open = isClosed(task) ? undefined : task;
    const reply = {
      id,
      usage: totalOf(addSpend(spendOfTask(state, task), added)),
      budget_left: budgetLeft(state, chainOf(state, open), added),
      paused:
        open !== undefined &&
        (events.some(({ type }) => type === 'budget.exhausted' || type === 'team.budget_exhausted') ||
          !!pauseOf(state, open)),
      duplicate,
    };
    return { events, reply };
  },
};

export const reportPrefetchKeys = (
  { usageKeys }: PolicyState,
  id: string,
  key: string | undefined,
): string[] => (key === undefined ? [] : [usageKeys.keyOf(usageKey(id, key))]);

function count(
  state: PolicyState,
  nearest: OpenTask | undefined,
  agent: string,
  usage: UsageReport,
  entry: Entry,
): void {
  const added = spendOf(usage);
  for (let task = nearest; task; task = parentOf(state, task))
    state.spend.set(task.task_id, addSpend(state.spend.get(task.task_id), added));
  addToDay(state, agent, usage, entry);
}

/** They come before the evolutions of tasks, since a closing takes the task's row away. */
export const reportEvolutions: Evolutions<PolicyState> = {
  'task.closed': (state, { task_id, agent, usage }, entry) => {
    if (usage) count(state, state.tasks.get(task_id), agent, usage, entry);
  },
  // The contracts service stored this one, so budgets are judged by their timers.
  'contract.finalized': (state, { task_id, agent, usage }, entry) => {
    if (!usage || isOvertakenByInstruction(state, entry.event)) return;
    const task = task_id === undefined ? undefined : state.tasks.get(task_id);
    count(state, task, agent, usage, entry);
    for (const { task_id: id, budget } of chainOf(state, task)) if (budget) state.tasks.update(id, {});
  },
  'task.usage': (state, { task_id, agent, usage, key, late }, entry) => {
    for (const { task_id: id, ...total } of late?.totals ?? []) state.lateSpend.put(id, total);
    if (key !== undefined) state.usageKeys.put(usageKey(task_id, key), usage);
    state.reportWindows.set(agent, recordAct(state.reportWindows.get(agent) ?? Fifo.empty, entry.at));
    count(state, state.tasks.get(late?.open_task_id ?? task_id), agent, usage, entry);
  },
};
