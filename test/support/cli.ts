import { spawn } from 'node:child_process';
import { CLI, neutralEnv } from '#launcher';

/** Keeps a developer's own `remit login` out of the tests. */
const NO_LOGIN = { XDG_CONFIG_HOME: '/nonexistent' };

export interface CliOptions {
  env?: NodeJS.ProcessEnv;
  /** Its standard input. */
  input?: string | Buffer;
  cwd?: string;
}

export interface Outcome {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Starts the built `remit` command. `output` grows while it runs. */
export function spawnCli(args: string[], { env, input, cwd }: CliOptions = {}) {
  const child = spawn(process.execPath, [CLI, ...args], {
    cwd,
    env: { ...neutralEnv(), ...NO_LOGIN, ...env },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  // A command may exit without reading its input.
  child.stdin.on('error', () => undefined).end(input);
  const outcome = new Promise<Outcome>((resolve) =>
    child.on('close', (code) => resolve({ code, ...output })),
  );
  return { child, output, outcome };
}

export type RunningCli = ReturnType<typeof spawnCli>;

export const runCli = (args: string[], options?: CliOptions) => spawnCli(args, options).outcome;
