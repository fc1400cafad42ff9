import {
  type Actor,
  type BudgetUnit,
  type Ceilings,
  type Context,
  escalate,
  type Evolutions,
  type Proposal,
  type Spend,
  isHandedIn,
} from '#domain';
import { type Budget, quote, RemitError, type UsageTotal } from '#protocol';
import { tell } from '../mail/plan';
import { taskNameFor } from '../permissions';
import type { OpenTask } from '../tasks/state';
import type { PolicyState } from '../state';
import { delegatorOf } from '../tasks/closure';
import type { TaskTimer } from '../tasks/task-timer';
import { CANCEL } from '../tasks/timers';
import { NO_SPEND, toNano, totalOf, toUsd } from './spend';

/** A budget caps a task and all below it. Every tree also has a ceiling on its number of tasks. */

export const WARNING_SHARE = 0.8;
const COST_UNITS = ['usd', 'tokens'] as const;
const UNITS: readonly BudgetUnit[] = [...COST_UNITS, 'tasks'];

type Settings = Pick<Context, 'config'>;

export function ceilingOf(task: OpenTask, unit: BudgetUnit, { config }: Settings): number | undefined {
  const set = task.raised?.[unit];
  if (unit !== 'tasks') return set ?? task.budget?.[unit];
  return task.parent_task_id === undefined ? (set ?? config.maxTreeTasks) : undefined;
}

export const usedOf = (task: OpenTask, unit: BudgetUnit, spend: Spend = NO_SPEND): number =>
  unit === 'tasks' ? (task.opened_below ?? 0) : totalOf(spend)[unit];

export const amountOf = (unit: BudgetUnit, amount: number): string =>
  unit === 'usd' ? `$${amount}` : `${amount} ${unit}`;

/** The options of the question about an exhausted budget. The raise always leaves room above what was used. */
export const raiseOrCancel = (used: number, ceiling: number): string[] => [
  `raise: ${Math.max(2 * ceiling, Math.ceil(used + ceiling))}`,
  CANCEL,
];

/** What the use of a task's budget calls for, if that has not been done. */
function levelReached(
  task: OpenTask,
  spend: Spend | undefined,
  context: Settings,
): BudgetUnit | 'warning' | undefined {
  if (task.budget_level === 'exhausted' || !(task.budget ?? task.opened_below)) return undefined;
  // Work that has been handed in spends no more.
  if (isHandedIn(task.contract?.state)) return undefined;
  const shareOf = (unit: BudgetUnit): number =>
    usedOf(task, unit, spend) / (ceilingOf(task, unit, context) ?? Infinity);
  // Rounded, so that 0.56 of 0.7 is 80%.
  const isNear =
    !task.budget_level && COST_UNITS.some((unit) => toNano(shareOf(unit)) >= toNano(WARNING_SHARE));
  return UNITS.find((unit) => shareOf(unit) >= 1) ?? (isNear ? 'warning' : undefined);
}

export const currentBudget = ({ budget, raised }: Pick<OpenTask, 'budget' | 'raised'>): Budget | undefined =>
  budget && { usd: raised?.usd ?? budget.usd, tokens: raised?.tokens ?? budget.tokens };

/** The warning, or the pause and the question, that a task is due for once it has spent `spend`. */
export function enforceBudget(
  state: PolicyState,
  task: OpenTask,
  spend: Spend | undefined,
  context: Context,
): Proposal[] {
  const unit = levelReached(task, spend, context);
  if (unit === undefined) return [];
  const { task_id, from, escalation_path } = task;
  const facts = { task_id, usage: totalOf(spend), budget: currentBudget(task) };
  if (unit === 'warning')
    return [
      { type: 'budget.warned', task_id, announce: context.config.hasWebhook || undefined },
      ...tell(state, context, delegatorOf(task), 'budget.warning', facts),
    ];

  const ceiling = ceilingOf(task, unit, context) as number;
  const used = usedOf(task, unit, spend);
  const question = `The task ${quote(task_id)} and those below it have used ${amountOf(unit, used)} of ${amountOf(unit, ceiling)}, and are paused. Raise the ceiling, or cancel them?`;
  const reason = unit === 'tasks' ? 'tree_too_large' : 'budget_exhausted';
  const asked = escalate(
    context,
    from,
    { kind: 'budget', unit },
    { reason, question, task_id, options: raiseOrCancel(used, ceiling), urgency: 'high' },
    escalation_path,
  );
  return [
    { type: 'budget.exhausted', task_id, unit, escalation_id: asked.escalation_id },
    asked,
    ...tell(state, context, delegatorOf(task), 'budget.exhausted', { ...facts, unit }),
  ];
}

/** A report is judged in its own commit. This catches the rest: a finalize's report, and the number of tasks. */
export const budgetLevels: TaskTimer = {
  dueAt: (task, state, context) =>
    levelReached(task, task.budget && state.spend.get(task.task_id), context) ? 0 : undefined,
  fire: (task, state, context) => enforceBudget(state, task, state.spend.get(task.task_id), context),
};

/** The least that is left at any task of a chain, once `added` is spent too. */
export function budgetLeft(state: PolicyState, chain: OpenTask[], added = NO_SPEND): Partial<UsageTotal> {
  const left: Partial<UsageTotal> = {};
  for (const task of chain) {
    const { usd, tokens } = currentBudget(task) ?? {};
    const spent = state.spend.get(task.task_id) ?? NO_SPEND;
    const least = (old = Infinity, rest: number): number => Math.min(old, Math.max(0, rest));
    if (usd !== undefined) left.usd = least(left.usd, toUsd(toNano(usd) - spent.nano_usd - added.nano_usd));
    if (tokens !== undefined) left.tokens = least(left.tokens, tokens - spent.tokens - added.tokens);
  }
  return left;
}

/** Siblings share what is left above them, so nothing is set aside for a sub-task. */
export function assertBudgetBelow(
  state: PolicyState,
  sender: Actor,
  chain: OpenTask[],
  asked: Budget | undefined,
  context: Context,
): void {
  const [parent, root] = [chain[0] as OpenTask, chain.at(-1) as OpenTask];
  const left = budgetLeft(state, chain);
  for (const unit of COST_UNITS) {
    const rest = left[unit];
    if (rest === undefined || (rest > 0 && (asked?.[unit] ?? 0) <= rest)) continue;
    const message =
      rest > 0
        ? `task.budget.${unit} is ${asked?.[unit]}, and only ${amountOf(unit, rest)} is left for ${quote(parent.task_id)}`
        : `Nothing is left of the budget for ${quote(parent.task_id)}, and a human has been asked to raise it`;
    throw new RemitError('BUDGET_EXCEEDED', `${message}.`, {
      details: [{ code: 'BUDGET_EXCEEDED', field: `task.budget.${unit}`, message }],
    });
  }
  const most = ceilingOf(root, 'tasks', context) as number;
  if (usedOf(root, 'tasks') < most) return;
  const message = `The tree of ${taskNameFor(sender, root)} has had ${most} tasks, the most. A human has been asked whether it may go on.`;
  throw new RemitError('TOO_MANY_CHILDREN', message);
}

export const raisedTask = (task: OpenTask, unit: BudgetUnit, ceiling: number): OpenTask => ({
  ...task,
  raised: { ...task.raised, [unit]: ceiling } satisfies Ceilings,
  budget_level: undefined,
});

export const taskBudgetEvolutions: Evolutions<PolicyState> = {
  'budget.warned': ({ tasks }, { task_id }) => {
    if (task_id !== undefined) tasks.update(task_id, { budget_level: 'warned' });
  },
  'budget.exhausted': ({ tasks }, { task_id }) => {
    if (task_id !== undefined) tasks.update(task_id, { budget_level: 'exhausted' });
  },
  'budget.raised': ({ tasks }, { task_id, unit, ceiling }) => {
    const task = task_id === undefined ? undefined : tasks.get(task_id);
    if (task) tasks.set(task.task_id, raisedTask(task, unit, ceiling));
  },
};
