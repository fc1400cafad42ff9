import { tailOf } from '#protocol/text';
import { runCommand } from '#sdk/contracts/command-runner';
import { runWithin } from '../processes/time-limit';
import type { Runtime } from '../runtime';
import type { Worktree } from './worktree';

const OUTPUT_LENGTH = 4000;

/** Runs `--setup` in a worktree that has `commit` checked out. Of what it makes, only ignored files stay. */
export async function setUp(
  runtime: Runtime,
  worktree: Worktree,
  commit: string,
  signal: AbortSignal,
): Promise<void> {
  const { setup } = runtime.options;
  if (setup === undefined) return;
  const place = { cwd: worktree.path, signal };
  const { exitCode, output } = await runWithin(runtime.checkTimeoutMs, place, (options) =>
    runCommand(setup, options),
  );
  if (exitCode !== 0)
    throw new Error(`\`${setup}\` exited with ${exitCode}:\n${tailOf(output, OUTPUT_LENGTH)}`);
  await worktree.restore(commit);
}
