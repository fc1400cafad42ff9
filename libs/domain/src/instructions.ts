import type { Store, Table } from '#event-store';
import { quote, RemitError } from '#protocol';
import type { Evolutions } from './decider-types';
import type { BusEvent, MessageCopy } from './events';
import { isHandedIn } from './hand-in';

/**
 * An instruction is a message that names a task. The task cannot complete until its worker has been given them
 * all. Both policy and contracts can complete a task, so both keep this table.
 */

interface Instructions {
  /** Where each is in the log, oldest first. */
  positions: readonly number[];
  /** The refs of those that have not been delivered. */
  undelivered: readonly string[];
  /** The refs of those that were delivered and are not acked. They may yet be given back unseen. */
  leased?: readonly string[];
  /** The refs of those that were given back, and wait to be delivered again. */
  givenBack?: readonly string[];
}

const STAGES = ['undelivered', 'leased', 'givenBack'] as const;
type Stage = (typeof STAGES)[number];

export interface WithInstructions {
  /** By task id, for open tasks. */
  instructions: Table<Instructions>;
}

export const instructionsTable = (store: Store): WithInstructions['instructions'] =>
  store.table('instructions');

/** With no stage, the instruction has left the mail, and the task waits for it no longer. */
const moveTo =
  (stage?: Stage) =>
  ({ instructions }: WithInstructions, { task_id, ref }: MessageCopy): void => {
    const row = task_id === undefined ? undefined : instructions.get(task_id);
    const from = row && STAGES.find((each) => row[each]?.includes(ref));
    if (!from || from === stage) return;
    instructions.update(task_id as string, {
      [from]: row[from]?.filter((each) => each !== ref),
      ...(stage && { [stage]: [...(row[stage] ?? []), ref] }),
    });
  };

export const instructionEvolutions: Evolutions<WithInstructions> = {
  'message.accepted': ({ instructions }, { kind, task_id, ref }, { position }) => {
    if (kind !== 'message' || task_id === undefined) return;
    const row = instructions.get(task_id) ?? { positions: [], undelivered: [] };
    instructions.set(task_id, {
      ...row,
      positions: [...row.positions, position],
      undelivered: [...row.undelivered, ref],
    });
  },
  'message.delivered': moveTo('leased'),
  'message.released': moveTo('givenBack'),
  'message.acked': moveTo(),
  // Its sender is told, and the task must not wait for it for ever.
  'message.expired': moveTo(),
  'message.dead_lettered': moveTo(),
  'task.closed': ({ instructions }, { task_id }) => {
    if (instructions.has(task_id)) instructions.delete(task_id);
  },
};

export function instructionUnread(task_id: string): RemitError {
  const advice = 'Receive your mail, ack the instruction and follow it. Then complete the task.';
  return new RemitError('INSTRUCTION_UNREAD', `The task ${quote(task_id)} has a new instruction. ${advice}`);
}

/**
 * `read` is the worker's own count. It covers an instruction that was still on its way to the handler, and vouches
 * for one that was given back.
 */
export function assertInstructionsRead(state: WithInstructions, task_id: string, read?: number): void {
  const row = state.instructions.get(task_id);
  if (!row) return;
  const isBehind = read === undefined ? row.givenBack?.length : read < row.positions.length;
  if (row.undelivered.length > 0 || isBehind) throw instructionUnread(task_id);
}

/** Whether work was handed in just behind an instruction that its service had not seen. Then it does not count. */
export function isOvertakenByInstruction({ instructions }: WithInstructions, event: BusEvent): boolean {
  if (event.type !== 'contract.finalized' || event.task_id === undefined) return false;
  const handsIn = isHandedIn(event.state);
  return handsIn && Boolean(instructions.get(event.task_id)?.undelivered.length);
}
