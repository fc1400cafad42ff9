import { setTimeout as sleep } from 'node:timers/promises';
import { type ErrorCode, RemitError } from '#protocol';
import type { History } from '../history';
import type { Bookmarks } from './bookmarks';

const RETRY_MS = 200;

/** What the clients of one run share. */
export interface RunState {
  history: History;
  bookmarks: Bookmarks;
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

/** Tries again for as long as the refusal is one of `codes`. */
export async function retryingOn<Result>(
  codes: ErrorCode[],
  attempt: () => Promise<Result>,
): Promise<Result> {
  for (;;) {
    const done = await ignoringRefusals(
      codes,
      attempt().then((result) => ({ result })),
    );
    if (done) return done.result;
    await sleep(RETRY_MS);
  }
}

export const whenThereIsRoom = <Result>(attempt: () => Promise<Result>): Promise<Result> =>
  retryingOn(['STORAGE_FULL'], attempt);

export function describeError(who: string, error: unknown): string {
  const { code = 'Error', message } = error as Partial<RemitError>;
  return `${who} met ${code}: ${message}`;
}

export function recordUnexpected(runState: RunState, who: string, error: unknown): void {
  if (!runState.over) runState.history.unexpectedErrors.push(describeError(who, error));
}

/** Does `work` again and again, with a rest between, until no new work is to begin. */
export async function repeat(
  runState: RunState,
  who: string,
  restMs: number,
  work: () => Promise<unknown>,
): Promise<void> {
  while (runState.busy) {
    await work().catch((error) => recordUnexpected(runState, who, error));
    if (runState.busy && restMs > 0) await sleep(restMs);
  }
}
