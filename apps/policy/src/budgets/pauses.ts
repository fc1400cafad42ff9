import {
  type Caller,
  type CommandOf,
  type Commands,
  type Context,
  type DecisionOf,
  type Entry,
  type Evolutions,
  findPause,
  iso,
  isWithinTeam,
  type Pause,
  type PauseTarget,
  type Queries,
  teamOf,
  reasonIn,
} from '#domain';
import { invalid, type PauseView, quote, RemitError } from '#protocol';

import { tell } from '../mail/plan';
import { assertMayNameTeam, identityOf, mayLift, permittedTask, seesTask } from '../permissions';
import type { OpenTask } from '../tasks/state';
import type { PolicyState } from '../state';
import { pauseOf } from '../tasks/holds';
import { openBelow, requireOpen } from '../tasks/task-chain';
import { NEXT_TICK, type TaskTimer } from '../tasks/task-timer';

/** Pausing and resuming by hand, and telling the handlers that are running. */

const MAX_LISTED = 1000;

function targetOf(
  state: PolicyState,
  { caller, input: { agent, task_id, team } }: CommandOf<'pause'>,
): PauseTarget {
  const given = [agent, task_id, team].filter((each) => each !== undefined).length;
  if (given > 1) {
    const message = 'give one target only, or none for your team or the whole bus';
    throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'task_id', message }]);
  }
  if (agent !== undefined) identityOf(state, caller, agent);
  if (task_id !== undefined) requireOpen(permittedTask(state, caller, 'refer', task_id));
  assertMayNameTeam(caller, team);
  if (
    team !== undefined &&
    state.identities.count('team', team) === 0 &&
    !findPause(state, 'pause', { team })
  )
    throw new RemitError('NOT_FOUND', `No identity is in the team ${quote(team)}.`);
  return { agent, task_id, team: given === 0 ? (caller.team ?? undefined) : team };
}

/** A team sees what holds up its work, which a pause of the whole bus does too. */
function seesPause(state: PolicyState, caller: Caller, { agent, task_id, team }: Pause): boolean {
  if (!caller.team) return true;
  if (agent !== undefined) return isWithinTeam(caller, teamOf(state, agent));
  if (task_id === undefined) return team === undefined || team === caller.team;
  const task = state.tasks.get(task_id);
  return task !== undefined && seesTask(state, caller, task);
}

function setPaused(
  state: PolicyState,
  command: CommandOf<'pause'>,
  paused: boolean,
  { config }: Context,
): DecisionOf<PolicyState, 'pause'> {
  const target = targetOf(state, command);
  const { caller } = command;
  const current = findPause(state, 'pause', target);
  if (current && !paused && !mayLift(state, caller, current))
    throw new RemitError(
      'FORBIDDEN',
      `It was paused from outside the team ${caller.team}, and must be resumed from there.`,
    );
  // A global pause replaces a team's own, which the team could lift.
  const takesOver = paused && current && !caller.team && teamOf(state, current.by, current.position);
  const changed = paused !== (current !== undefined) || Boolean(takesOver);
  if (!changed && !paused && findPause(state, 'budget', target))
    throw new RemitError(
      'BUDGET_EXCEEDED',
      `It is paused because its budget is used up. ${target.team ? 'An admin with no team can raise its daily_usd' : 'Answer that question to raise it'}.`,
    );
  const type = paused ? 'work.paused' : 'work.resumed';
  const announce = config.hasWebhook || undefined;
  return {
    events: changed ? [{ type, ...target, by: command.caller.id, announce, body: command.body }] : [],
    reply: { paused, changed, team: target.team },
  };
}

export const pauseCommands: Commands<PolicyState, 'pause' | 'resume'> = {
  pause: (state, command, context) => setPaused(state, command, true, context),
  resume: (state, command, context) => setPaused(state, command, false, context),
};

export const pauseQueries: Queries<PolicyState, 'listPauses'> = {
  listPauses: async ({ state, entry }, { caller }) => {
    const view = async ({ agent, task_id, team, cause, by, at, position }: Pause): Promise<PauseView> => ({
      agent: agent ?? null,
      task_id: task_id ?? null,
      team: team ?? null,
      cause,
      by,
      reason: reasonIn(await entry(position)) ?? null,
      paused_at: iso(at),
    });
    const all = [...state.pauses.values(), ...state.treePauses.values()].filter((pause) =>
      seesPause(state, caller, pause),
    );
    return { pauses: await Promise.all(all.slice(0, MAX_LISTED).map(view)) };
  },
};

const isRunning = ({ started, leased, held }: OpenTask): boolean => (started || leased === true) && !held;

export const pauseNotices: TaskTimer = {
  dueAt: (task, state) =>
    isRunning(task) && !pauseOf(state, task) !== !task.told_paused ? NEXT_TICK : undefined,
  fire: (task, state, context) => {
    const { task_id, to: agent, to_instance: instance } = task;
    const pause = pauseOf(state, task);
    if (!pause)
      return [
        { type: 'task.unpaused', task_id, agent },
        ...tell(state, context, { agent, instance }, 'task.unpaused', { task_id }),
      ];
    const facts = {
      task_id,
      cause: pause.cause,
      by: pause.by,
      reason: reasonIn(context.entry(pause.position)),
    };
    return [
      { type: 'task.paused', task_id, agent },
      ...tell(state, context, { agent, instance }, 'task.paused', facts),
    ];
  },
};

/** Timers look again only at a row that is written. The clocks of these tasks start anew. */
function restartTree(state: PolicyState, { task_id }: PauseTarget, { at }: Entry): void {
  const top = task_id === undefined ? undefined : state.tasks.get(task_id);
  if (top)
    for (const task of [top, ...openBelow(state, top)]) state.tasks.update(task.task_id, { active_at: at });
}

export const pausedTaskEvolutions: Evolutions<PolicyState> = {
  'work.paused': restartTree,
  'work.resumed': restartTree,
  'budget.exhausted': restartTree,
  'budget.raised': restartTree,
  'task.paused': ({ tasks }, { task_id }) => tasks.update(task_id, { told_paused: true }),
  'task.unpaused': ({ tasks }, { task_id }) => tasks.update(task_id, { told_paused: undefined }),
};
