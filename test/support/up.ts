import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { eventually } from '#launcher';
import { type CliOptions, type RunningCli, spawnCli } from './cli';
import { TestClient } from './test-client';

/** The arguments of a `remit up` on any free ports. */
export const upArgs = (data: string) => ['up', '--data', data, '--port', '0', '--nats-port', '0'];

const started: RunningCli[] = [];

/** Runs `remit up` as a user does, until it is ready. A spec that calls this also calls `down`. */
export async function up(
  data: string,
  { args = upArgs(data), ...options }: CliOptions & { args?: string[] } = {},
) {
  const command = spawnCli(args, options);
  started.push(command);
  const exit = new AbortController();
  void command.outcome.then(({ stderr }) => exit.abort(new Error(`remit up ended: ${stderr}`)));
  await eventually(() => command.output.stdout.includes('Remit is ready'), { signal: exit.signal });
  return {
    ...command,
    /** A client with the credentials that the data folder holds now. */
    as: (who: 'admin' | 'human') =>
      new TestClient(JSON.parse(readFileSync(resolve(options.cwd ?? '.', data, `${who}.json`), 'utf8'))),
    end: (signal: NodeJS.Signals) => (command.child.kill(signal), command.outcome),
  };
}

export type RunningUp = Awaited<ReturnType<typeof up>>;

/** Stops every `remit up` that still runs. */
export async function down() {
  for (const { child } of started) child.kill();
  await Promise.all(started.splice(0).map(({ outcome }) => outcome));
}
