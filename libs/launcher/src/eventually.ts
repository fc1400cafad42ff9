import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  /** Default: 60 seconds. */
  timeoutMs?: number;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
}

const MAX_PAUSE_MS = 100;

/** Calls `attempt` until it neither throws nor returns false. When time runs out, its last error is thrown. */
export async function eventually<T>(
  attempt: () => T | Promise<T>,
  { timeoutMs = 60_000, signal }: WaitOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    signal?.throwIfAborted();
    try {
      const result = await attempt();
      if (result !== false) return result;
      throw new Error(`Still false after ${timeoutMs} ms: ${attempt.toString()}`);
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(pauseMs);
  }
}
