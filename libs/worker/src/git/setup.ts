import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { joinCommand } from '#protocol/commands';
import { tailOf } from '#protocol/text';
import { runCommand } from '#sdk/contracts/command-runner';
import { runWithin } from '../processes/time-limit';
import type { Runtime } from '../runtime';
import type { Worktree } from './worktree';

const OUTPUT_LENGTH = 4000;

/**
 * The commands that give a worktree the packages that are installed in the user's checkout. They are copied, since
 * through a link a task would change them, and would find the user's own files behind a workspace's packages.
 */
async function copiesOfPackages({ repository }: Runtime, worktree: Worktree): Promise<string[]> {
  if (!repository?.checkout) return [];
  const { checkout } = repository;
  return (await repository.packageFolders()).flatMap((folder) => {
    const copy = join(worktree.path, folder);
    const parent = dirname(copy);
    const isWanted = existsSync(parent) && realpathSync(parent) === parent && !existsSync(copy);
    return isWanted ? [joinCommand(['cp', '-RPp', join(checkout, folder), copy])] : [];
  });
}

/** Prepares a worktree that has `commit` checked out, by `--setup` if given. Of what it adds, only ignored files stay. */
export async function setUp(
  runtime: Runtime,
  worktree: Worktree,
  commit: string,
  signal: AbortSignal,
): Promise<void> {
  const { setup } = runtime.options;
  const commands = setup === undefined ? await copiesOfPackages(runtime, worktree) : [setup];
  const place = { cwd: worktree.path, signal };
  for (const command of commands) {
    const { exitCode, output } = await runWithin(runtime.checkTimeoutMs, place, (options) =>
      runCommand(command, options),
    );
    if (exitCode !== 0)
      throw new Error(`\`${command}\` exited with ${exitCode}:\n${tailOf(output, OUTPUT_LENGTH)}`);
  }
  if (commands.length > 0) await worktree.restore(commit);
}
