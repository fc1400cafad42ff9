import { setTimeout as sleep } from 'node:timers/promises';

/** Only for a wait that is stuck, so it is far longer than a slow machine needs. */
export const WAIT_LIMIT_MS = 240_000;

export function withinLimit<Result>(work: Promise<Result>): Promise<Result> {
  const late = sleep(WAIT_LIMIT_MS, undefined, { ref: false }).then(() =>
    Promise.reject(new Error('no end')),
  );
  return Promise.race([work, late]);
}
