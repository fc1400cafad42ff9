import { isDeepStrictEqual } from 'node:util';
import {
  bytesUsedToday,
  type Commands,
  type Evolutions,
  pageOf,
  type Queries,
  quotasOf,
  recordAct,
  teamKey,
  teamOf,
} from '#domain';
import { NO_QUOTAS, type TeamView } from '#protocol';
import { Fifo } from '#util';
import { artifactBytesOfTeam } from '../artifacts/uploads';
import { toUsd } from '../budgets/spend';
import { spentByTeam } from '../budgets/team-budgets';
import type { PolicyState } from '../state';

/** A team exists as soon as an identity names it. These set and show its quotas. */

function viewTeam(state: PolicyState, name: string, now: number): TeamView {
  return {
    name,
    ...quotasOf(state, name),
    members: [...state.identities.where('team', name)].filter(({ revoked }) => !revoked).length,
    used: {
      daily_bytes: bytesUsedToday(state, teamKey(name), now),
      artifact_bytes: artifactBytesOfTeam(state, name),
      daily_usd: toUsd(spentByTeam(state, name, now)),
    },
  };
}

export const teamCommands: Commands<PolicyState, 'putTeam'> = {
  putTeam: (state, { caller, input: { name, ...given } }, { now }) => {
    const quotas = { ...NO_QUOTAS, ...given };
    const changed = !isDeepStrictEqual(quotas, quotasOf(state, name));
    return {
      events: changed ? [{ type: 'team.updated', team: name, by: caller.id, quotas }] : [],
      reply: { team: { ...viewTeam(state, name, now), ...quotas }, changed },
    };
  },
};

function allTeams({ identities, teamQuotas }: PolicyState): Set<string> {
  const names = new Set([...teamQuotas.entries()].map(([name]) => name));
  for (const { team, revoked } of identities.where('scope', 'team')) if (team && !revoked) names.add(team);
  return names;
}

export const teamQueries: Queries<PolicyState, 'listTeams'> = {
  listTeams: ({ state, now }, { caller, input }) => {
    const { items, next } = pageOf(caller.team ? [caller.team] : allTeams(state), (name) => name, input);
    return { teams: items.map((name) => viewTeam(state, name, now)), next };
  },
};

/** Whoever registers such an id can read the work, even after it has closed. Only a global sender can name one. */
function reserveUnregistered(
  { identities, reservedIds }: PolicyState,
  ids: readonly (string | undefined)[],
): void {
  for (const id of ids) if (id !== undefined && !identities.has(id)) reservedIds.put(id, true);
}

export const teamEvolutions: Evolutions<PolicyState> = {
  'conflict.opened': (state, { parties }) => reserveUnregistered(state, parties),
  'message.accepted': (state, { kind, from, counted_at, stored_at }, { at }) => {
    const team = state.teamQuotas.size > 0 && kind !== 'task_response' && teamOf(state, from);
    if (!team || quotasOf(state, team).rate_limit === null) return;
    const counted = counted_at ?? stored_at;
    const window = state.teamWindows.get(team) ?? Fifo.empty;
    state.teamWindows.set(team, recordAct(window, counted ? Date.parse(counted) : at));
  },
  'task.opened': (state, { task_id, parent_task_id, team, from_team, verifier, scope_reviewer }) => {
    const { tasks, sharedTasks } = state;
    reserveUnregistered(state, [verifier, scope_reviewer]);
    if (team === from_team && (parent_task_id === undefined || tasks.get(parent_task_id)?.team === team))
      return;
    if (team !== from_team) sharedTasks.put(task_id, true);
    for (let id = parent_task_id; id !== undefined; id = tasks.get(id)?.parent_task_id)
      sharedTasks.put(id, true);
  },
};
