import { type ErrorCode, RemitError } from '#protocol';
import type { History } from '../history';

/** What the clients of one run share. */
export interface RunState {
  history: History;
  /** Between one sender's messages. */
  paceMs: number;
  /** While false, no new work is begun. */
  busy: boolean;
  /** Set when the doors are about to close. */
  over: boolean;
}

/** The call's result, or undefined if it was refused with one of the expected `codes`. */
export async function ignoringRefusals<Result>(
  codes: ErrorCode[],
  call: Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof RemitError && codes.includes(error.code)) return undefined;
    throw error;
  }
}

export function recordUnexpected(runState: RunState, who: string, error: unknown): void {
  const { code = 'Error', message } = error as Partial<RemitError>;
  if (!runState.over) runState.history.unexpectedErrors.push(`${who} met ${code}: ${message}`);
}
