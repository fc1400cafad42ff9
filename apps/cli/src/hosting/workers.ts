import type { Command } from 'commander';
import type { Runtime, RuntimeOptions } from '#worker';
import { UsageError } from '../failure';
import { decimal, integer, repeated } from '../options';
import type { Session } from '../session';
import { briefLine } from '../terminal';

/** What `remit worker` and `remit verifier` share. */

const LOG_LINE_LENGTH = 500;

export type RuntimeFlags = Pick<
  RuntimeOptions,
  'repo' | 'base' | 'setup' | 'allow' | 'concurrency' | 'checkTimeout'
>;

export const withRuntimeOptions = (command: Command): Command =>
  command
    .option(
      '--allow <pattern>',
      "a command that may run unasked: 'npm test', or 'git diff *' (repeatable)",
      repeated,
    )
    .option('--concurrency <n>', 'tasks at once (default: 1)', integer)
    .option('--base <revision>', 'where in the repository tasks start from (default: HEAD)')
    .option('--setup <command>', "prepares each new worktree, such as 'npm ci' (default: copy node_modules)")
    .option('--check-timeout <seconds>', 'how long one check may take (default: 1800)', decimal);

type Library = typeof import('#worker');

/** Runs until a signal, or until the bus turns the identity away. */
export async function runUntilStopped(
  session: Session,
  duty: string,
  start: (library: Library, common: RuntimeOptions) => Promise<Runtime>,
): Promise<void> {
  const { client, credentialsFile = process.env.REMIT_TOKEN_FILE } = session;
  const log = (text: string): void => void process.stderr.write(`${briefLine(text, LOG_LINE_LENGTH)}\n`);
  const library = await import('#worker');
  const runtime = await start(library, { credentials: client.credentials, credentialsFile, log }).catch(
    (error: unknown) => {
      throw error instanceof library.ConfigurationError ? new UsageError(error.message) : error;
    },
  );
  // Once only: a second signal ends this process at once, and the watchdog ends its children.
  const signalled = new Promise<undefined>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.once(signal, () => resolve(undefined));
  });
  log(`${runtime.bus.id} is waiting for ${duty}.`);
  const refusal = await Promise.race([signalled, runtime.bus.closed]);
  await runtime.stop();
  if (refusal) throw refusal;
}
