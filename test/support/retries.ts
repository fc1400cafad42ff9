import { setTimeout as sleep } from 'node:timers/promises';
import type { ErrorBody } from '#protocol';

const PATIENCE_MS = 60_000;
const PAUSE_MS = 50;

/**
 * Asks again for as long as the answer is UNAVAILABLE, as the manual tells every client to. Any step may meet
 * that: after a fault, be it an earlier test's, or on a machine that stalls. When patience ends, the test gets
 * the UNAVAILABLE. Every other refusal, and a lost connection, reaches it at once.
 */
export async function retryWhileUnavailable<Answer>(
  ask: () => Promise<Answer>,
  errorIn: (answer: Answer) => ErrorBody | undefined,
): Promise<Answer> {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const answer = await ask();
    if (errorIn(answer)?.code !== 'UNAVAILABLE' || performance.now() > deadline) return answer;
    await sleep(PAUSE_MS);
  }
}
