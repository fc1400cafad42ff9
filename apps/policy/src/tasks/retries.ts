import { type Context, iso, type Proposal, isHandedIn } from '#domain';
import { shorten, stringifyJson } from '#protocol';
import { tell } from '../mail/plan';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { delegatorOf } from './closure';

const FIRST_BACK_OFF_MS = 1000;
const MAX_BACK_OFF_MS = 60 * 60_000;
const ERROR_LENGTH = 2000;

/** A contract that was handed in as finished takes no more work, so a failure after that is final. */
export const hasRetryLeft = ({ retries = 0, retried = 0, contract }: OpenTask): boolean =>
  retried < retries && !isHandedIn(contract?.state);

/** Ends a turn that failed, and holds the task for its back-off. `result` is that of the failed response. */
export function retry(state: PolicyState, task: OpenTask, result: unknown, context: Context): Proposal[] {
  const { task_id, to: agent, contract_id, turn, retries = 0, retried = 0 } = task;
  const retry_at = iso(context.now + Math.min(FIRST_BACK_OFF_MS * 2 ** retried, MAX_BACK_OFF_MS));
  const error = shorten(typeof result === 'string' ? result : stringifyJson(result), ERROR_LENGTH);
  const facts = { task_id, turn, retry_at, retries_left: retries - retried - 1, error };
  return [
    { type: 'task.retrying', task_id, agent, contract_id, turn, retry_at },
    ...tell(state, context, delegatorOf(task), 'task.retrying', facts),
  ];
}
