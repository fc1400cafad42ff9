import { type Commands, type Evolutions, iso, type QueryContext, reasonIn } from '#domain';
import { quote, RemitError, type TaskView } from '#protocol';
import { tell } from '../mail/plan';
import { permittedTask } from '../permissions';
import type { PolicyState } from '../state';
import { type AnyTask, isClosed } from './task-chain';

/** A delegator says that a result which no one verified is wrong. The task stays completed, and shows the dispute. */

const isDisputable = (task: AnyTask): boolean =>
  isClosed(task) && task.status === 'completed' && task.assurance !== 'verified';

function notDisputable(task: AnyTask): RemitError {
  const name = `The task ${quote(task.task_id)}`;
  if (!isClosed(task))
    return new RemitError('CONTRACT_NOT_FINALIZED', `${name} is still open, so it has no result to dispute.`);
  if (task.status !== 'completed')
    return new RemitError('TASK_CLOSED', `${name} is ${task.status}, so it has no result to dispute.`);
  return new RemitError(
    'ALREADY_DECIDED',
    `${name} was verified by ${task.verified_by}. Only a result that no one verified can be disputed.`,
  );
}

export const disputeCommands: Commands<PolicyState, 'disputeTask'> = {
  disputeTask: (state, { caller, input: { id, reason }, body }, context) => {
    const by = caller.id;
    const task = permittedTask(state, caller, 'dispute', id);
    if (!isDisputable(task)) throw notDisputable(task);
    const earlier = state.disputes.get(id);
    if (earlier?.by === by) return { events: [], reply: { id, duplicate: true } };
    if (earlier) throw new RemitError('ALREADY_DECIDED', `${earlier.by} has already disputed ${quote(id)}.`);
    return {
      events: [
        { type: 'task.disputed', task_id: id, agent: task.to, by, body },
        ...tell(state, context, { agent: task.to }, 'task.disputed', { task_id: id, by, reason }),
      ],
      reply: { id, duplicate: false },
    };
  },
};

export const disputeEvolutions: Evolutions<PolicyState> = {
  'task.disputed': ({ disputes }, { task_id, by }, { position }) => disputes.put(task_id, { by, position }),
};

export async function viewDispute(
  { state, entry }: Pick<QueryContext<PolicyState>, 'state' | 'entry'>,
  task: AnyTask,
): Promise<TaskView['dispute']> {
  const dispute = isDisputable(task) ? await state.disputes.load(task.task_id) : undefined;
  if (!dispute) return null;
  const stored = await entry(dispute.position);
  return { by: dispute.by, at: iso(stored.at), reason: reasonIn(stored) ?? null };
}
