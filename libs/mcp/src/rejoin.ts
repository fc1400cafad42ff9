import { z } from 'zod';
import type { RemitError } from '#protocol';
import type { CallOperation } from '#protocol/calls';
import { requestId } from '#protocol/request-ids';

/** The server keeps no state, so the model itself says when it means an equal request to be a new one. */
export const occurrence = z.int().min(1).default(1);

export const repeatRemark = (occurrence: number): string =>
  `You made this same request earlier in your task, and this is that one. To make it anew, pass "occurrence":${occurrence + 1}.`;

/** The contract of the task that a request is part of: the one named, or else the caller's only one under way. */
async function contractAtWork(call: CallOperation, taskId: string | undefined): Promise<string | undefined> {
  if (taskId !== undefined) return (await call('getTask', { id: taskId })).contract_id;
  const { id: to } = (await call('whoami', {})).agent;
  const [running, waiting] = await Promise.all([
    call('listTasks', { to, status: 'in_progress', limit: 2 }),
    call('listTasks', { to, status: 'waiting' }),
  ]);
  // A waiting task may not have started yet, so it counts only if none is running.
  const [only, another] = running.tasks.length > 0 ? running.tasks : waiting.tasks;
  return another ? undefined : only?.contract_id;
}

/** The id that this request has whenever it is made within the task. Undefined outside a task. */
export async function idWithinTask(
  call: CallOperation,
  taskId: string | null | undefined,
  digest: string,
  occurrence: number,
): Promise<string | undefined> {
  if (taskId === null) return undefined;
  const contractId = await contractAtWork(call, taskId).catch((error: RemitError) => {
    // The request itself is then refused or warned about, in better words.
    if (error.code !== 'NOT_FOUND') throw error;
  });
  return contractId ? requestId(contractId, digest, occurrence) : undefined;
}
