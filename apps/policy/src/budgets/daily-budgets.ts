import {
  type Context,
  DAY_MS,
  dayOf,
  type Entry,
  escalate,
  type Evolutions,
  findPause,
  type Proposal,
  teamOf,
  teamTerms,
  type Timer,
} from '#domain';
import { RemitError, type UsageReport } from '#protocol';
import { withdrawQuestion } from '../humans/moot-questions';
import { tell } from '../mail/plan';
import type { OpenTask } from '../tasks/state';
import type { PolicyState } from '../state';
import { delegatorOf } from '../tasks/closure';
import { toNano, toUsd } from './spend';
import type { DailyAccount, DailyStop, ModelSpend } from './state';
import { raiseOrCancel, WARNING_SHARE } from './task-budgets';
import { addToTeamDay } from './team-budgets';

/** What each agent spends in a UTC day, and its `daily_usd`. */

/** An agent's further models on one day are summed under no name. */
const MAX_MODELS = 100;

export function accountOf({ dailyAccounts }: PolicyState, agent: string, day: number): DailyAccount {
  const account = dailyAccounts.get(agent);
  // Services' clocks differ a little, so a report can seem to come from the day before.
  return account && account.day >= day ? account : { agent, day, nano_usd: 0, models: [] };
}

/** In billionths of a dollar. */
function ceilingOf({ identities }: PolicyState, { agent, raised_usd = 0 }: DailyAccount): number {
  return toNano(Math.max(identities.get(agent)?.daily_usd ?? Infinity, raised_usd));
}

const isOver = (state: PolicyState, account: DailyAccount): boolean =>
  account.nano_usd >= ceilingOf(state, account);

function withReport(models: readonly ModelSpend[], report: UsageReport): ModelSpend[] {
  const { usd = 0, input_tokens = 0, output_tokens = 0 } = report;
  const isNamed = models.length < MAX_MODELS || models.some((each) => each.model === report.model);
  const model = isNamed ? report.model : undefined;
  const old = models.find((each) => each.model === model);
  const sum = {
    model,
    nano_usd: (old?.nano_usd ?? 0) + toNano(usd),
    input_tokens: (old?.input_tokens ?? 0) + input_tokens,
    output_tokens: (old?.output_tokens ?? 0) + output_tokens,
  };
  return [...models.filter((each) => each !== old), sum];
}

export function addToDay(
  state: PolicyState,
  agent: string,
  report: UsageReport,
  { at, position }: Entry,
): void {
  const [old, account] = [state.dailyAccounts.get(agent), accountOf(state, agent, dayOf(at))];
  if (old && old !== account) {
    const past = {
      agent,
      team: old.team,
      day: old.day,
      nano_usd: old.nano_usd,
      models: old.models,
      filed_on: account.day,
    };
    for (const term of ['', agent, ...teamTerms(old)]) state.pastDays.add(term, position, past);
  }
  const nano_usd = account.nano_usd + toNano(report.usd ?? 0);
  const team = teamOf(state, agent);
  if (team) addToTeamDay(state, team, toNano(report.usd ?? 0), at);
  state.dailyAccounts.set(agent, {
    ...account,
    team: account === old ? old.team : team,
    nano_usd,
    models: withReport(account.models, report),
  });
}

function stop(state: PolicyState, account: DailyAccount, context: Context): Proposal[] {
  const { agent } = account;
  const [used, ceiling] = [toUsd(account.nano_usd), toUsd(ceilingOf(state, account))];
  const question = `${agent} has spent $${used} of its $${ceiling} for today, and is paused until midnight UTC. Raise today's ceiling, or cancel its tasks?`;
  const options = raiseOrCancel(used, ceiling);
  const asked = escalate(
    context,
    agent,
    { kind: 'daily_budget' },
    { reason: 'budget_exhausted', question, options, urgency: 'high' },
  );
  return [{ type: 'budget.exhausted', agent, unit: 'usd', escalation_id: asked.escalation_id }, asked];
}

/** The warning, or the pause and the question, that an agent is due for once it has spent `added` on a task. */
export function enforceDailyBudget(
  state: PolicyState,
  task: Pick<OpenTask, 'task_id' | 'from' | 'to'>,
  added: number,
  context: Context,
): Proposal[] {
  const { to: agent, task_id } = task;
  const before = accountOf(state, agent, dayOf(context.now));
  const account = { ...before, nano_usd: before.nano_usd + added };
  const ceiling = ceilingOf(state, account);
  if (account.nano_usd < Math.round(WARNING_SHARE * ceiling) || state.dailyStops.has(agent)) return [];
  const facts = { task_id, agent, usage: { usd: toUsd(account.nano_usd) }, budget: { usd: toUsd(ceiling) } };
  if (isOver(state, account))
    return [
      ...stop(state, account, context),
      ...tell(state, context, delegatorOf(task), 'budget.exhausted', { ...facts, unit: 'usd' }),
    ];
  if (account.warned) return [];
  return [
    { type: 'budget.warned', agent, announce: context.config.hasWebhook || undefined },
    ...tell(state, context, delegatorOf(task), 'budget.warning', facts),
  ];
}

export function assertDailyBudgetLeft(state: PolicyState, agent: string): void {
  const team = teamOf(state, agent);
  if (team && findPause(state, 'budget', { team }))
    throw new RemitError(
      'BUDGET_EXCEEDED',
      `The team ${team} has spent its daily_usd, so it starts no sub-task today.`,
    );
  if (!findPause(state, 'budget', { agent })) return;
  const message = `${agent} has spent its daily_usd, so it starts no sub-task. A human has been asked to raise it.`;
  throw new RemitError('BUDGET_EXCEEDED', message);
}

/** For a finalize's report, and for a `daily_usd` that an admin has lowered. */
export const dailyOverruns: Timer<PolicyState, DailyAccount> = {
  table: (state) => state.dailyAccounts,
  dueAt: (account, state) => {
    const isNew = !account.is_past && !state.dailyStops.has(account.agent);
    return isNew && isOver(state, account) && !state.identities.get(account.agent)?.revoked ? 0 : undefined;
  },
  fire: (account, state, context) =>
    account.day < dayOf(context.now)
      ? [{ type: 'budget.renewed', agent: account.agent }]
      : stop(state, account, context),
};

export const dailyRenewals: Timer<PolicyState, DailyStop> = {
  table: (state) => state.dailyStops,
  dueAt: ({ agent, day }, state) => (isOver(state, accountOf(state, agent, day)) ? (day + 1) * DAY_MS : 0),
  fire: ({ agent, escalation_id }, state, context) => {
    const question = state.escalations.get(escalation_id);
    const withdrawn = question
      ? withdrawQuestion(state, question, 'its daily budget was renewed', context)
      : [];
    return [{ type: 'budget.renewed', agent }, ...withdrawn];
  },
};

export const dailyBudgetEvolutions: Evolutions<PolicyState> = {
  'budget.warned': ({ dailyAccounts }, { agent }) => {
    if (agent !== undefined) dailyAccounts.update(agent, { warned: true });
  },
  'budget.exhausted': ({ dailyStops }, { agent, escalation_id }, { at }) => {
    if (agent !== undefined) dailyStops.set(agent, { agent, day: dayOf(at), escalation_id });
  },
  'budget.raised': ({ dailyAccounts, dailyStops }, { agent, ceiling }) => {
    if (agent === undefined) return;
    dailyStops.delete(agent);
    dailyAccounts.update(agent, { raised_usd: ceiling, warned: undefined });
  },
  'budget.renewed': ({ dailyAccounts, dailyStops }, { agent }, { at }) => {
    dailyStops.delete(agent);
    const isPast = (dailyAccounts.get(agent)?.day ?? 0) < dayOf(at);
    dailyAccounts.update(agent, isPast ? { is_past: true } : { warned: undefined });
  },
  'agent.updated': ({ dailyAccounts, dailyStops }, { agent, changes }, { at }) => {
    if (changes.daily_usd === undefined) return;
    // Timers look again only at a row that is written. The admin's word replaces an earlier raise.
    if (dailyAccounts.get(agent)?.day === dayOf(at)) dailyAccounts.update(agent, { raised_usd: undefined });
    dailyStops.update(agent, {});
  },
};
