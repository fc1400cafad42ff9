import { type Identity, isHandedIn } from '#domain';
import { quote, RemitError } from '#protocol';
import { misaddressed, type Plan, reachable } from '../mail/plan';
import { permittedTask } from '../permissions';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { requireOpen } from './task-chain';

export const MAX_INSTRUCTIONS = 100;

function assertNotHandedIn({ task_id, contract }: OpenTask): void {
  if (!isHandedIn(contract?.state)) return;
  const message = `The work on ${quote(task_id)} has been handed in, so an instruction comes too late. Delegate a new task.`;
  throw new RemitError('CONTRACT_CLOSED', message);
}

/** An instruction for an open task. The router gives it to the instance that holds the task. */
export function planInstruction(state: PolicyState, sender: Identity, task_id: string, to?: string): Plan {
  const task = requireOpen(permittedTask(state, sender, 'steer', task_id));
  assertNotHandedIn(task);
  if ((state.instructions.get(task_id)?.positions.length ?? 0) >= MAX_INSTRUCTIONS) {
    const message = `The task ${quote(task_id)} has had ${MAX_INSTRUCTIONS} instructions, the most. Delegate a new task.`;
    throw new RemitError('TOO_LARGE', message);
  }
  const recipients = reachable(state, [task.to]);
  return {
    recipients,
    task_id,
    warnings: misaddressed(state, sender, to, recipients),
    // The contracts service may have taken the finished work while this was on its way.
    confirm: ({ tasks }) => {
      const committed = tasks.get(task_id);
      if (committed) assertNotHandedIn(committed);
    },
  };
}
