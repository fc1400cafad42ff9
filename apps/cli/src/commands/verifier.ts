import type { Command } from 'commander';
import { runUntilStopped, type RuntimeFlags, withRuntimeOptions } from '../hosting/workers';
import { action, clientCommand, examples } from '../session';

export function command(): Command {
  const verifier = clientCommand(
    'verifier',
    'check handed-in commits in a clean worktree, and sign verdicts',
  ).requiredOption('--repo <dir>', 'a clone of the git repository that the work is in');
  return withRuntimeOptions(verifier)
    .addHelpText('after', examples("remit verifier --creds ci.creds.json --repo . --allow 'npm test'"))
    .action(
      action((session, flags: RuntimeFlags & { repo: string }) =>
        runUntilStopped(session, 'work to verify', ({ startVerifier }, common) =>
          startVerifier({ ...flags, ...common }),
        ),
      ),
    );
}
