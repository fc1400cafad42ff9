import type { Store, Table } from '#event-store';
import { quote, RemitError } from '#protocol';
import type { Evolutions } from './decider-types';
import type { BusEvent, MessageCopy } from './events';

/**
 * An instruction is a message that names a task. The task cannot complete until its worker has been given them
 * all. Both policy and contracts can complete a task, so both keep this table.
 */

interface Instructions {
  /** Where each is in the log, oldest first. */
  positions: readonly number[];
  /** The refs of those that have not been delivered. */
  undelivered: readonly string[];
}

export interface WithInstructions {
  /** By task id, for open tasks. */
  instructions: Table<Instructions>;
}

export const instructionsTable = (store: Store): WithInstructions['instructions'] =>
  store.table('instructions');

function markDelivered({ instructions }: WithInstructions, { task_id, ref }: MessageCopy): void {
  const row = task_id === undefined ? undefined : instructions.get(task_id);
  if (!row?.undelivered.includes(ref)) return;
  instructions.update(task_id as string, { undelivered: row.undelivered.filter((each) => each !== ref) });
}

export const instructionEvolutions: Evolutions<WithInstructions> = {
  'message.accepted': ({ instructions }, { kind, task_id, ref }, { position }) => {
    if (kind !== 'message' || task_id === undefined) return;
    const { positions = [], undelivered = [] } = instructions.get(task_id) ?? {};
    instructions.set(task_id, { positions: [...positions, position], undelivered: [...undelivered, ref] });
  },
  'message.delivered': markDelivered,
  // Its sender is told, and the task must not wait for it for ever.
  'message.expired': markDelivered,
  'task.closed': ({ instructions }, { task_id }) => {
    if (instructions.has(task_id)) instructions.delete(task_id);
  },
};

export function instructionUnread(task_id: string): RemitError {
  const way = 'Receive your mail and follow it, or read the task for all its instructions. Then complete it.';
  return new RemitError('INSTRUCTION_UNREAD', `The task ${quote(task_id)} has a new instruction. ${way}`);
}

/** `read` is the worker's own count. It covers an instruction that was still on its way to the handler. */
export function assertInstructionsRead(state: WithInstructions, task_id: string, read = Infinity): void {
  const row = state.instructions.get(task_id);
  if (row && (row.undelivered.length > 0 || read < row.positions.length)) throw instructionUnread(task_id);
}

/** Whether work was handed in just behind an instruction that its service had not seen. Then it does not count. */
export function isOvertakenByInstruction({ instructions }: WithInstructions, event: BusEvent): boolean {
  if (event.type !== 'contract.finalized' || event.task_id === undefined) return false;
  const handsIn = event.state === 'COMPLETE' || event.state === 'NEEDS_VERIFICATION';
  return handsIn && Boolean(instructions.get(event.task_id)?.undelivered.length);
}
