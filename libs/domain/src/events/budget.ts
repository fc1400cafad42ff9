import type { UsageReport } from '#protocol';

/** A sum of reports. Dollars are kept in billionths, so that sums are exact. */
export interface Spend {
  nano_usd: number;
  tokens: number;
}

/** `tasks` is the number of tasks that a tree has ever had below its root. */
export type BudgetUnit = 'usd' | 'tokens' | 'tasks';
export type Ceilings = Partial<Record<BudgetUnit, number>>;

/** A task with all below it, or the tasks of one agent or one team. With none, the whole bus. */
export interface PauseTarget {
  team?: string;
  task_id?: string;
  agent?: string;
}

/** Policy's facts about cost and pauses. A budget event is about a task's budget, or an agent's daily one. */
export type BudgetEvent =
  | UsageReported
  | ({ type: 'budget.warned'; announce?: true } & PauseTarget)
  /** It pauses its target, and `escalation_id` asks the humans what to do. */
  | ({ type: 'budget.exhausted'; unit: BudgetUnit; escalation_id: string } & PauseTarget)
  | ({ type: 'budget.raised'; by: string; unit: BudgetUnit; ceiling: number } & PauseTarget)
  /** A new day has begun, or an admin has raised `daily_usd`. */
  | { type: 'budget.renewed'; agent: string }
  /** The body is the request, with its `reason`. With `announce`, the operator's webhook is told. */
  | ({ type: 'work.paused' | 'work.resumed'; by: string; announce?: true } & PauseTarget);

export interface UsageReported {
  type: 'task.usage';
  task_id: string;
  agent: string;
  usage: UsageReport;
  /** The digest of the caller's Idempotency-Key. */
  key?: string;
  /** For a task that had closed: the new totals of it and the closed tasks above, and the first open one. */
  late?: { totals: ({ task_id: string } & Spend)[]; open_task_id?: string };
}
