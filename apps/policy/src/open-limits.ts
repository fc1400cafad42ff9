import type { Evolutions, Proposal, TaskTerms } from '#domain';
import { RemitError } from '#protocol';
import type { PolicyState } from './state';

/** How much one identity may keep open. Open work stays in memory, and questions take the humans' time. */

/** Its own questions, its held replies, and the bus's questions about its tasks and conflicts. */
export const MAX_OPEN_ESCALATIONS = 1000;
export const MAX_OPEN_CONFLICTS = 1000;
/** For the tasks and conflicts that it opened: about 130,000 tasks with no scope, and fewer with a large one. */
export const MAX_OPEN_BYTES = 64 * 1024 ** 2;

const ROW_BYTES = 512;
const STRING_BYTES = 32;

/** About what a row takes in memory, given those of its strings that can be many or long. */
const rowBytes = (strings: readonly string[]): number =>
  strings.reduce((sum, { length }) => sum + STRING_BYTES + length, ROW_BYTES);

const taskBytes = ({ scope }: TaskTerms, dependencies = 0): number =>
  rowBytes(scope ? Object.values(scope).flat() : []) + dependencies * ROW_BYTES;

function charge({ openBytes }: PolicyState, agent: string, bytes: number): void {
  openBytes.set(agent, (openBytes.get(agent) ?? 0) + bytes);
}

/** They read the row that a closing takes away, so they come before the evolutions of tasks and conflicts. */
export const openBytesEvolutions: Evolutions<PolicyState> = {
  'task.opened': (state, task) => charge(state, task.from, taskBytes(task, task.dependencies?.length)),
  'task.closed': (state, { task_id }) => {
    const task = state.tasks.get(task_id);
    if (!task) return;
    const dependencies = task.depends ? state.dependencies.count('task', task_id) : 0;
    charge(state, task.from, -taskBytes(task, dependencies));
  },
  'conflict.opened': (state, { from, files }) => charge(state, from, rowBytes(files)),
  'conflict.resolved': releaseConflict,
  'conflict.closed': releaseConflict,
};

function releaseConflict(state: PolicyState, { conflict_id }: { conflict_id: string }): void {
  const conflict = state.conflicts.get(conflict_id);
  if (conflict) charge(state, conflict.from, -rowBytes(conflict.files));
}

export const mayEscalate = (state: PolicyState, agent: string): boolean =>
  state.escalations.count('agent', agent) < MAX_OPEN_ESCALATIONS;

/** Not marked as retryable: making room may take the sender's own next message, such as a cancel. */
const tooMuchOpen = (agent: string, what: string, advice: string): RemitError =>
  new RemitError('TOO_LARGE', `${agent} has ${what}, the most. ${advice}`);

/** Refuses a message whose events would open more than its sender may keep open. */
export function assertRoomToOpen(state: PolicyState, sender: string, events: readonly Proposal[]): void {
  for (const { type } of events) {
    if (type === 'escalation.opened' && !mayEscalate(state, sender))
      throw tooMuchOpen(
        sender,
        `${MAX_OPEN_ESCALATIONS} open escalations`,
        'Wait for a human to answer some.',
      );
    if (type === 'conflict.opened' && state.conflicts.count('from', sender) >= MAX_OPEN_CONFLICTS)
      throw tooMuchOpen(sender, `${MAX_OPEN_CONFLICTS} open conflicts`, 'Wait for a ruling on some.');
    const takesMemory = type === 'task.opened' || type === 'conflict.opened';
    if (takesMemory && (state.openBytes.get(sender) ?? 0) >= MAX_OPEN_BYTES) {
      const what = `open tasks and conflicts that take ${MAX_OPEN_BYTES} bytes`;
      throw tooMuchOpen(sender, what, 'Cancel some, or wait for them to close.');
    }
  }
}
