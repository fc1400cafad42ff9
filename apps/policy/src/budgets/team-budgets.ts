import {
  DAY_MS,
  dayOf,
  type Evolutions,
  findPause,
  type Proposal,
  quotasOf,
  teamOf,
  type Timer,
} from '#domain';
import type { PolicyState } from '../state';
import { toNano } from './spend';
import type { TeamAccount } from './state';

/** A team's `daily_usd`. No one in the team may raise it, so it pauses the team without asking its humans. */

/** In billionths of a dollar. */
export function spentByTeam({ teamAccounts }: PolicyState, team: string, now: number): number {
  const account = teamAccounts.get(team);
  return account && account.day >= dayOf(now) ? account.nano_usd : 0;
}

export function addToTeamDay(state: PolicyState, team: string, nanoUsd: number, at: number): void {
  const day = Math.max(dayOf(at), state.teamAccounts.get(team)?.day ?? 0);
  state.teamAccounts.set(team, { team, day, nano_usd: spentByTeam(state, team, at) + nanoUsd });
}

const isOver = (state: PolicyState, { team, nano_usd }: TeamAccount): boolean =>
  nano_usd >= toNano(quotasOf(state, team).daily_usd ?? Infinity);

/** The pause that a team is due for once one of its agents has spent `added`. */
export function enforceTeamBudget(state: PolicyState, agent: string, added: number, now: number): Proposal[] {
  const team = teamOf(state, agent);
  if (!team || findPause(state, 'budget', { team })) return [];
  const account = { team, day: dayOf(now), nano_usd: spentByTeam(state, team, now) + added };
  return isOver(state, account) ? [{ type: 'team.budget_exhausted', team }] : [];
}

/** For a finalize's report, a `daily_usd` that an admin has changed, and the next day. */
export const teamBudgets: Timer<PolicyState, TeamAccount> = {
  table: (state) => state.teamAccounts,
  dueAt: (account, state) => {
    const isPaused = findPause(state, 'budget', { team: account.team }) !== undefined;
    if (isPaused !== isOver(state, account)) return 0;
    return isPaused ? (account.day + 1) * DAY_MS : undefined;
  },
  fire: (account, state, { now }) => {
    const isExhausted = isOver(state, account) && account.day >= dayOf(now);
    return [{ type: isExhausted ? 'team.budget_exhausted' : 'team.budget_renewed', team: account.team }];
  },
};

// Timers look again only at a row that is written.
export const teamBudgetEvolutions: Evolutions<PolicyState> = {
  'team.updated': ({ teamAccounts }, { team }) => teamAccounts.update(team, {}),
  'team.budget_exhausted': ({ teamAccounts }, { team }) => teamAccounts.update(team, {}),
  'team.budget_renewed': (state, { team }, { at }) => addToTeamDay(state, team, 0, at),
};
