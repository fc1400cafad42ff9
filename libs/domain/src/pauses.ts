import type { Store, Table } from '#event-store';
import { BUS, RemitError } from '#protocol';
import type { Entry, Evolutions } from './decider-types';
import type { PauseTarget } from './events';
import { type WithIdentities } from './identities';
import { teamKey, teamOf } from './teams';

/**
 * What is paused. Policy decides it, and the router and contracts keep a copy from the log. A pause is one row
 * however much it covers, so it takes effect at once on a bus of any size.
 */

export type PauseCause = 'pause' | 'budget';

export interface Pause extends PauseTarget {
  cause: PauseCause;
  by: string;
  at: number;
  position: number;
}

export interface WithPauses extends WithIdentities {
  /** Of the bus, of teams and of agents. A timer that looks at these depends on this table. */
  pauses: Table<Pause>;
  /** Apart from the others, because they bear on a few rows only. */
  treePauses: Table<Pause>;
  /** One row: when one of `pauses` was last lifted. Clocks that it stopped start again from then. */
  lastResume: Table<number>;
}

export const pauseTables = (store: Store): Omit<WithPauses, 'identities'> => ({
  pauses: store.table('pauses'),
  treePauses: store.table('treePauses'),
  lastResume: store.table('lastResume'),
});

const CAUSES: readonly PauseCause[] = ['pause', 'budget'];
const ONLY_ROW = '';

const tableOf = (state: WithPauses, { task_id }: PauseTarget): Table<Pause> =>
  task_id === undefined ? state.pauses : state.treePauses;

const keyOf = (cause: PauseCause, { task_id, agent, team }: PauseTarget): string =>
  `${cause} ${task_id ?? agent ?? (team ? teamKey(team) : '')}`;

export const findPause = (state: WithPauses, cause: PauseCause, target: PauseTarget): Pause | undefined =>
  tableOf(state, target).get(keyOf(cause, target));

const anyPause = (state: WithPauses, target: PauseTarget): Pause | undefined =>
  findPause(state, 'pause', target) ?? findPause(state, 'budget', target);

/** The pause that covers every task of an agent, if any. */
export function pauseOfAgent(state: WithPauses, agent: string): Pause | undefined {
  if (state.pauses.size === 0) return undefined;
  const team = teamOf(state, agent);
  return (
    findPause(state, 'pause', {}) ??
    (team ? anyPause(state, { team }) : undefined) ??
    anyPause(state, { agent })
  );
}

/** The pause of a task or of one above it, if any. */
export function pauseOfTree(
  state: WithPauses,
  task_id: string | undefined,
  parentOf: (id: string) => string | undefined,
): Pause | undefined {
  if (state.treePauses.size === 0) return undefined;
  for (let id = task_id; id !== undefined; id = parentOf(id)) {
    const pause = anyPause(state, { task_id: id });
    if (pause) return pause;
  }
  return undefined;
}

export const lastResumeAt = ({ lastResume }: WithPauses): number => lastResume.get(ONLY_ROW) ?? 0;

export function pausedError({ cause, by }: Pause, consequence: string): RemitError {
  const why = cause === 'budget' ? 'A budget is used up' : `${by} has paused this work`;
  return new RemitError('PAUSED', `${why}, so ${consequence}. Try again after the notice task.unpaused.`);
}

function begin(state: WithPauses, cause: PauseCause, target: PauseTarget, by: string, entry: Entry): void {
  const { task_id, agent, team } = target;
  const pause = { task_id, agent, team, cause, by, at: entry.at, position: entry.position };
  tableOf(state, target).set(keyOf(cause, target), pause);
}

function lift(state: WithPauses, cause: PauseCause, target: PauseTarget, { at }: Entry): void {
  if (!findPause(state, cause, target)) return;
  tableOf(state, target).delete(keyOf(cause, target));
  if (target.task_id === undefined) state.lastResume.set(ONLY_ROW, at);
}

function liftAll(state: WithPauses, target: PauseTarget, entry: Entry): void {
  for (const cause of CAUSES) lift(state, cause, target, entry);
}

export const pauseEvolutions: Evolutions<WithPauses> = {
  'work.paused': (state, event, entry) => begin(state, 'pause', event, event.by, entry),
  'work.resumed': (state, event, entry) => lift(state, 'pause', event, entry),
  'budget.exhausted': (state, event, entry) => begin(state, 'budget', event, BUS, entry),
  'budget.raised': (state, event, entry) => lift(state, 'budget', event, entry),
  'budget.renewed': (state, event, entry) => lift(state, 'budget', event, entry),
  'team.budget_exhausted': (state, event, entry) => begin(state, 'budget', event, BUS, entry),
  'team.budget_renewed': (state, event, entry) => lift(state, 'budget', event, entry),
  // An agent may have moved into or out of a paused team, and timers look again only when this table is written.
  'agent.updated': ({ pauses }, { changes }) => {
    if (changes.team !== undefined) for (const [key, pause] of [...pauses.entries()]) pauses.set(key, pause);
  },
  'task.closed': (state, { task_id }, entry) => {
    if (state.treePauses.size > 0) liftAll(state, { task_id }, entry);
  },
  'agent.revoked': (state, { agent }, entry) => liftAll(state, { agent }, entry),
};
