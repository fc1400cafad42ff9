import type { Timer } from '#domain';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';

/** One thing that can come due for an open task. */
export type TaskTimer = Pick<Timer<PolicyState, OpenTask>, 'dueAt' | 'fire'>;

/**
 * One timer for all that can come due for a task, since each timer costs something on every write of a row.
 * Of several that are due, the first in `parts` fires.
 */
export const taskTimer = (...parts: TaskTimer[]): Timer<PolicyState, OpenTask> => ({
  table: (state) => state.tasks,
  dependsOn: (state) => state.pauses,
  dueAt: (task, state, context) => {
    let earliest = Infinity;
    for (const part of parts) earliest = Math.min(earliest, part.dueAt(task, state, context) ?? Infinity);
    return earliest === Infinity ? undefined : earliest;
  },
  fire: (task, state, context) => {
    const due = parts.find((part) => (part.dueAt(task, state, context) ?? Infinity) <= context.now);
    return due?.fire(task, state, context) ?? [];
  },
});

/** A due time that has passed, but takes its turn in the queue. For what may come due for very many tasks at once. */
export const NEXT_TICK = 1;
