import { type Commands, type EventOf, type Evolutions, isOnEitherSide, rowsOfTeam } from '#domain';
import { invalid } from '#protocol';

import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { identityOf } from '../permissions';

/** Cancels many trees with one event, which only marks them. Each is then closed in a commit of its own. */

type Request = Pick<EventOf<'task.cancel_requested'>, 'by' | 'agent' | 'assigned_only' | 'team'>;

function chosenBy({ tasks }: PolicyState, { by, agent, assigned_only, team }: Request): OpenTask[] {
  // For a team, a tree begins where a task comes to it from outside.
  const isTop = (parent: string | undefined): boolean =>
    parent === undefined || !isOnEitherSide({ team }, tasks.get(parent) ?? {});
  const isChosen = ({ from, to, parent_task_id }: OpenTask): boolean =>
    agent === undefined ? isTop(parent_task_id) : to === agent || (from === agent && !assigned_only);
  // An assignee answers for its own tasks, and does not cancel them.
  return [...rowsOfTeam(tasks, team)].filter((task) => isChosen(task) && task.to !== by && !task.ending);
}

export const bulkCancelCommands: Commands<PolicyState, 'cancelTasks'> = {
  cancelTasks: (state, { caller, input: { agent, all }, body }) => {
    const [by, team] = [caller.id, caller.team ?? undefined];
    if ((agent === undefined) === (all === undefined)) {
      const message = 'give either agent, or all: true for your team or the whole bus';
      throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'agent', message }]);
    }
    if (agent !== undefined) identityOf(state, caller, agent);
    const cancelled = chosenBy(state, { by, agent, team }).length;
    return {
      events: cancelled > 0 ? [{ type: 'task.cancel_requested', by, agent, team, body }] : [],
      reply: { cancelled },
    };
  },
};

export const bulkCancelEvolutions: Evolutions<PolicyState> = {
  'task.cancel_requested': (state, request, { position }) => {
    const ending = { status: 'cancelled', by: request.by, request: position } as const;
    for (const { task_id } of chosenBy(state, request)) state.tasks.update(task_id, { ending });
  },
};
