import type { TaskView } from './operations';

/** Whether the task is stopped until this identity answers its question or judges its work. */
export function needsActionBy({ waiting_for, from, verifier }: TaskView, identity: string): boolean {
  if (waiting_for.includes('NEEDS_INPUT')) return identity === from;
  return waiting_for.includes('NEEDS_VERIFICATION') && identity === (verifier ?? from);
}

/** Whether a human's pause or a spent budget holds the task. */
export const isPaused = ({ waiting_for }: Pick<TaskView, 'waiting_for'>): boolean =>
  waiting_for.includes('pause') || waiting_for.includes('budget');
