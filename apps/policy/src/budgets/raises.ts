import { type BudgetUnit, type Context, dayOf, type Proposal } from '#domain';
import { invalid, type RemitError } from '#protocol';
import type { Escalation } from '../humans/state';
import type { OpenTask } from '../tasks/state';
import type { PolicyState } from '../state';
import { accountOf } from './daily-budgets';
import { toUsd } from './spend';
import { amountOf, enforceBudget, raisedTask, usedOf } from './task-budgets';

/** A human's answer to an exhausted budget, other than `cancel`. */

const badAnswer = (message: string): RemitError =>
  invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'answer', message }]);

function ceilingIn(answer: string, unit: BudgetUnit, used: number): number {
  // No separators: "5,000" and "5,50" must not be read as 5.
  const [, digits] =
    /^\s*raise\b\s*:?\s*\$?(\d{1,12}(?:\.\d{1,9})?)(?:\s*$|[.,;:]\s+\D|\s*\n)/i.exec(answer) ?? [];
  const ceiling = Number(digits);
  if (digits === undefined || (unit !== 'usd' && !Number.isInteger(ceiling)))
    throw badAnswer(`answer must be "cancel", or "raise: N" with the new ceiling in ${unit}`);
  if (ceiling <= used)
    throw badAnswer(`answer must raise the ceiling above the ${amountOf(unit, used)} used so far`);
  return ceiling;
}

export function raiseTaskBudget(
  state: PolicyState,
  task: OpenTask,
  unit: BudgetUnit,
  { by, answer }: { by: string; answer: string },
  context: Context,
): Proposal[] {
  const spend = state.spend.get(task.task_id);
  const ceiling = ceilingIn(answer, unit, usedOf(task, unit, spend));
  return [
    { type: 'budget.raised', task_id: task.task_id, by, unit, ceiling },
    // Another unit may have run out too, and then the pause must not lift in between.
    ...enforceBudget(state, raisedTask(task, unit, ceiling), spend, context),
  ];
}

export function raiseDailyBudget(
  state: PolicyState,
  { agent }: Escalation,
  { by, answer }: { by: string; answer: string },
  context: Context,
): Proposal[] {
  const ceiling = ceilingIn(answer, 'usd', toUsd(accountOf(state, agent, dayOf(context.now)).nano_usd));
  return [{ type: 'budget.raised', agent, by, unit: 'usd', ceiling }];
}
