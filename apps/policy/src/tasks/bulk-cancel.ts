import type { Commands, EventOf, Evolutions } from '#domain';
import { invalid } from '#protocol';
import { identityOf } from '../agents/views';
import type { OpenTask, PolicyState } from '../state';

/** Cancels many trees with one event, which only marks them. Each is then closed in a commit of its own. */

type Request = Pick<EventOf<'task.cancel_requested'>, 'by' | 'agent' | 'assigned_only'>;

function chosenBy({ tasks }: PolicyState, { by, agent, assigned_only }: Request): OpenTask[] {
  const isChosen = ({ from, to, parent_task_id }: OpenTask): boolean =>
    agent === undefined ? parent_task_id === undefined : to === agent || (from === agent && !assigned_only);
  // An assignee answers for its own tasks, and does not cancel them.
  return [...tasks.values()].filter((task) => isChosen(task) && task.to !== by && !task.ending);
}

export const bulkCancelCommands: Commands<PolicyState, 'cancelTasks'> = {
  cancelTasks: (state, { caller: { id: by }, input: { agent, all }, body }) => {
    if ((agent === undefined) === (all === undefined)) {
      const message = 'give either agent, or all: true for the whole bus';
      throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'agent', message }]);
    }
    if (agent !== undefined) identityOf(state, agent);
    const cancelled = chosenBy(state, { by, agent }).length;
    return {
      events: cancelled > 0 ? [{ type: 'task.cancel_requested', by, agent, body }] : [],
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
