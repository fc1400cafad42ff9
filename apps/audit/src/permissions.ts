import { type BusEvent, type Caller, type Evolutions, hasTeams, teamOf, teamsOf } from '#domain';
import { chunkOf, indexesIn } from './chunks';
import { matches } from './search/matches';
import { teamTerm } from './search/terms';
import type { AuditState } from './state';
import type { TreeReader } from './tree-reader';

/** Which records a team may read. Each is filed under its teams as it joins the tree, and searches add that term. */

interface Named {
  team?: string;
  agent?: string;
  by?: string;
  from?: string;
  recipients?: string[];
  task_id?: string;
  kind?: string;
}

/** Questions are for one side's humans, and a refused caller chose the task's id itself. */
const isForOneSide = ({ type }: BusEvent, { kind }: Named): boolean =>
  type.startsWith('escalation.') ||
  kind === 'human_escalation' ||
  kind === 'notice' ||
  type === 'request.refused';

/** The teams of an open task for a record about it, and else the teams of those whom the record names. */
export function teamsOfRecord(state: AuditState, event: BusEvent): string[] | undefined {
  if (!hasTeams(state) && state.taskTeams.size === 0) return undefined;
  const { team, agent, by, from, recipients = [], task_id } = event as Named;
  const task = isForOneSide(event, event as Named) ? undefined : state.taskTeams.get(task_id ?? '');
  const named = task ? recipients : [agent, by, from, ...recipients];
  const teams = new Set([team, ...(task ?? []), ...named.map((id) => id && teamOf(state, id))]);
  return [...teams].filter((each) => each !== undefined);
}

export const taskTeamEvolutions: Evolutions<AuditState> = {
  'task.opened': ({ taskTeams }, event) => {
    if (event.team ?? event.from_team) taskTeams.set(event.task_id, teamsOf(event));
  },
};

/** The terms that every record shown to this caller must have. */
export const termsFor = ({ team }: Caller): string[] => (team ? [teamTerm(team)] : []);

export async function mayReadRecord(reader: TreeReader, caller: Caller, index: number): Promise<boolean> {
  if (!caller.team) return true;
  const range = { first: chunkOf(index), last: chunkOf(index), descending: false };
  for await (const { chunk, mask } of matches(reader, termsFor(caller), range))
    if (indexesIn(chunk, mask).includes(index)) return true;
  return false;
}
