import { setTimeout as sleep } from 'node:timers/promises';

/** Waits, but not past the signal. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** Runs `work` again and again, `everyMs` apart, until the signal. One failure does not end it. */
export async function repeat(
  everyMs: number,
  signal: AbortSignal,
  work: () => unknown,
  onError: (error: unknown) => void,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await work();
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
    await pause(everyMs, signal);
  }
}

/** Single-flight: concurrent callers share one run of `work`, but never a run that began before they called. */
export function coalesce(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () => {
    if (next) return next;
    next = running.then(() => {
      next = undefined;
      return work();
    });
    running = next.catch(() => undefined);
    return next;
  };
}

/** Collects items, and hands over all that came in one turn of the event loop. */
export function collectPerTick<Item>(
  flush: (items: Item[]) => void,
  defer: (run: () => void) => unknown = setImmediate,
): (item: Item) => void {
  let items: Item[] = [];
  const run = (): void => {
    const gathered = items;
    items = [];
    flush(gathered);
  };
  return (item) => {
    if (items.push(item) === 1) defer(run);
  };
}

/**
 * Hedges an idempotent request: while it has no answer it is repeated after each of `afterMs`, and the first
 * to settle wins. So a lost request costs little, and a slow one is not abandoned.
 */
export function hedge<Result>(afterMs: readonly number[], request: () => Promise<Result>): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  return new Promise<Result>((resolve, reject) => {
    const ask = (round: number): void => {
      request().then(resolve, reject);
      if (round < afterMs.length) timer = setTimeout(ask, afterMs[round], round + 1);
    };
    ask(0);
  }).finally(() => clearTimeout(timer));
}

/** Rejects if `work` has not ended in time. The work itself goes on. */
export function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer within ${ms} ms`)), ms);
    work.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
