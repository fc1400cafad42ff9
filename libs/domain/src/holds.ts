import { quote, RemitError } from '#protocol';

/** Both policy and contracts refuse work on a task that its assignee has not been sent. */
export const taskWaiting = (task_id: string): RemitError =>
  new RemitError(
    'TASK_WAITING',
    `The task ${quote(task_id)} is still held; its waiting_for says why. Start when it is delivered.`,
  );
