import { setTimeout as sleep } from 'node:timers/promises';

/** Under the 30 seconds that Kubernetes allows by default. */
const CLOSE_TIMEOUT_MS = 20_000;
const EXIT_DELAY_MS = 200;

/** The life of a long-running command: from its start to a stop signal, and what to close after that. */
export interface Lifetime {
  /** Aborts once the command is to stop. */
  signal: AbortSignal;
  /** Registers something to close, before whatever was registered earlier. */
  onStop(close: () => Promise<void>): void;
}

/** Runs `start`, stays until a signal comes or `start` fails, and then closes what it opened. */
export async function runUntilStopped(start: (lifetime: Lifetime) => Promise<void>): Promise<void> {
  const stop = new AbortController();
  const closers: (() => Promise<void>)[] = [];
  try {
    await new Promise<void>((resolve, reject) => {
      // A repeat changes nothing, since npm passes on the Ctrl-C that the terminal has sent us too.
      for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => resolve());
      start({ signal: stop.signal, onStop: (close) => closers.push(close) }).catch(reject);
    });
  } finally {
    stop.abort();
    for (const close of closers.toReversed()) {
      await Promise.race([close(), sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]).catch(console.error);
    }
    // A start that was cut short may still hold sockets and timers.
    setTimeout(() => process.exit(), EXIT_DELAY_MS).unref();
  }
}
