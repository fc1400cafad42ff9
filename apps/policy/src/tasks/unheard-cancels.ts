import type { EventOf, Evolutions, MessageCopy } from '#domain';
import type { PolicyState } from '../state';

/** Follows the cancels of tasks that their assignees had in hand, until they are acked. */

function noteCancel(state: PolicyState, { task_id, cancel_ref }: EventOf<'task.closed'>): void {
  const task = state.tasks.get(task_id);
  if (!task || cancel_ref === undefined) return;
  const cancel = { agent: task.to, task_id };
  if (task.started || task.leased) state.unheardCancels.set(cancel_ref, cancel);
  // It may have been handed over already, with the record still to come.
  else if (!task.held && !task.dead)
    state.unheardCancels.set(cancel_ref, { ...cancel, queued: task.turn_ref });
}

/** The cancel, if any, that waits to learn what became of this delegation. */
function cancelOf({ unheardCancels }: PolicyState, { ref }: MessageCopy): string | undefined {
  const [cancelRef] = unheardCancels.keysWhere('delegation', ref);
  return cancelRef;
}

function forget({ unheardCancels }: PolicyState, ref: string | undefined): void {
  if (ref !== undefined && unheardCancels.has(ref)) unheardCancels.delete(ref);
}

function noteDelivery(state: PolicyState, copy: MessageCopy): void {
  const ref = cancelOf(state, copy);
  if (ref !== undefined) state.unheardCancels.update(ref, { queued: undefined });
}

export const unheardCancelEvolutions: Evolutions<PolicyState> = {
  'task.closed': noteCancel,
  'message.delivered': noteDelivery,
  'message.maybe_delivered': noteDelivery,
  'message.withdrawn': (state, event) => forget(state, cancelOf(state, event)),
  'message.expired': (state, event) => forget(state, cancelOf(state, event) ?? event.ref),
  'message.acked': (state, { ref }) => forget(state, ref),
  'message.dead_lettered': (state, { ref }) => forget(state, ref),
  'agent.revoked': (state, { agent }) => {
    for (const by of ['agent', 'queuedFor'] as const)
      for (const ref of [...state.unheardCancels.keysWhere(by, agent)]) forget(state, ref);
  },
};
