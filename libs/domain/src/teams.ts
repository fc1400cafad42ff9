import { type Store, type Table, UNCOMMITTED } from '#event-store';
import { NO_QUOTAS, OVERSEERS, type Role, TEAM_PREFIX, type TeamQuotas } from '#protocol';
import type { Evolutions } from './decider-types';
import type { Identity, WithIdentities } from './identities';

/**
 * The rule of teams, which every service's permissions use. An identity with a team sees and reaches only that
 * team, and one with none is global. Work belongs to the teams that its parties were in when it began.
 */

export interface Actor {
  id: string;
  role: Role;
  team?: string | null;
}

/** On a task, a contract, an approval or a question: the team that does the work, and the one that asked. */
export interface TeamOwned {
  team?: string;
  from_team?: string;
}

export const hasOverseerRole = ({ role }: Pick<Actor, 'role'>): boolean => OVERSEERS.includes(role);

/** Whether it may read everything on the bus. A team's overseers may not, so a rule that forgets teams denies them. */
export const isOverseer = (actor: Pick<Actor, 'role' | 'team'>): boolean =>
  !actor.team && hasOverseerRole(actor);

export const isWithinTeam = (actor: Pick<Actor, 'team'>, team: string | null | undefined): boolean =>
  !actor.team || actor.team === team;

export const isOnEitherSide = (actor: Pick<Actor, 'team'>, row: TeamOwned): boolean =>
  isWithinTeam(actor, row.team) || actor.team === row.from_team;

/** Whether its role lets it read this, without a part in it. */
export const oversees = (actor: Actor, row: TeamOwned): boolean =>
  hasOverseerRole(actor) && isOnEitherSide(actor, row);

/** The team that an actor oversees, if it oversees just one. */
export const overseenTeam = (actor: Actor): string | undefined =>
  (hasOverseerRole(actor) && actor.team) || undefined;

/** The team that an identity was in at a position of the log. By default, the one that it is in now. */
export function teamOf(
  { identities }: WithIdentities,
  id: string,
  position = UNCOMMITTED,
): string | undefined {
  const identity = identities.get(id);
  const former =
    position === UNCOMMITTED
      ? undefined
      : identity?.former_teams?.find(({ until }) => until === UNCOMMITTED || position < until);
  return (former ?? identity)?.team ?? undefined;
}

/** Whether an actor oversees what one of these identities did at a position of the log. */
export const overseesAny = (
  state: WithIdentities,
  actor: Actor,
  ids: readonly string[],
  position?: number,
): boolean =>
  hasOverseerRole(actor) && (!actor.team || ids.some((id) => teamOf(state, id, position) === actor.team));

/** Names a team among identities, in `accepts_from` and in the keys of tables. No id has a colon. */
export const teamKey = (team: string): string => TEAM_PREFIX + team;

/** Whether the sender may start a task or a conversation with the recipient. */
export function acceptsFrom({ team, accepts_from }: Identity, sender: Actor): boolean {
  if (!accepts_from) return isWithinTeam(sender, team);
  return accepts_from.includes(sender.id) || (!!sender.team && accepts_from.includes(teamKey(sender.team)));
}

export const seesIdentity = (actor: Actor, identity: Identity): boolean =>
  isWithinTeam(actor, identity.team) || (!identity.revoked && acceptsFrom(identity, actor));

// A team's lists come from indexes of their own, so they cost the same however many other teams there are.

export type TeamGroup = 'team' | 'fromTeam';

export const teamGroups = <Row>(
  ownersOf: (row: Row) => TeamOwned,
): Record<TeamGroup, (row: Row) => string | undefined> => ({
  team: (row) => ownersOf(row).team,
  fromTeam: (row) => ownersOf(row).from_team,
});

/** A team's rows of a table that has `teamGroups`, or with no team all of them. */
export function rowsOfTeam<Row>(
  table: Pick<Table<Row, TeamGroup>, 'where' | 'values'>,
  team: string | null | undefined,
): Iterable<Row> {
  return team ? new Set([...table.where('team', team), ...table.where('fromTeam', team)]) : table.values();
}

export function teamsOf({ team, from_team }: TeamOwned): string[] {
  const teams = team === undefined ? [] : [team];
  return from_team === undefined || from_team === team ? teams : [...teams, from_team];
}

/** The terms under which an archive's index lists a row for its teams. */
export const teamTerms = (row: TeamOwned): string[] => teamsOf(row).map(teamKey);

export interface WithTeamQuotas {
  /** Only teams that have a quota have a row. */
  teamQuotas: Table<TeamQuotas>;
}

export const teamQuotasTable = (store: Store): Table<TeamQuotas> => store.table('teamQuotas');

export const quotasOf = ({ teamQuotas }: WithTeamQuotas, team: string | null | undefined): TeamQuotas =>
  (team && teamQuotas.get(team)) || NO_QUOTAS;

export const teamQuotaEvolutions: Evolutions<WithTeamQuotas> = {
  'team.updated': ({ teamQuotas }, { team, quotas }) => {
    if (Object.values(quotas).some((quota) => quota !== null)) teamQuotas.set(team, quotas);
    else teamQuotas.delete(team);
  },
};
