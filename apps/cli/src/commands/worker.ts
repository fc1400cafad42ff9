import { type Command, Option } from 'commander';
import type { AgentChoice } from '#worker';
import { UsageError } from '../failure';
import { runUntilStopped, type RuntimeFlags, withRuntimeOptions } from '../hosting/workers';
import { integer } from '../options';
import { action, clientCommand, examples } from '../session';

interface Flags extends RuntimeFlags {
  acp?: boolean;
  a2a?: string;
  rounds?: number;
}

function chooseAgent([program, ...args]: string[], { acp, a2a }: Flags): AgentChoice {
  if (a2a !== undefined && program === undefined)
    return { kind: 'a2a', url: a2a, token: process.env.REMIT_A2A_TOKEN };
  if (a2a === undefined && program !== undefined)
    return { kind: acp ? 'acp' : 'command', command: [program, ...args] };
  throw new UsageError('Give either a command after --, or --a2a URL.');
}

export function command(): Command {
  const worker = clientCommand('worker', 'run a command, a coding agent or an A2A server on each task')
    .argument('[command...]', 'the program and its arguments, after --')
    .option('--acp', 'the command is a coding agent that speaks the Agent Client Protocol')
    .addOption(
      new Option('--a2a <url>', 'pass tasks to this A2A server, with REMIT_A2A_TOKEN if set').conflicts(
        'acp',
      ),
    )
    .option('--rounds <n>', 'tries that the agent gets to pass the checks (default: 3)', integer)
    .option('--repo <dir>', 'give each task its own worktree and branch of this git repository');
  return withRuntimeOptions(worker)
    .addHelpText(
      'after',
      examples(
        'remit worker --creds dev.creds.json -- claude -p',
        "remit worker --creds dev.creds.json --repo . --allow 'npm test' --acp -- opencode acp",
        'remit worker --creds dev.creds.json --a2a http://127.0.0.1:9999/',
      ),
    )
    .action(
      action((session, words: string[], flags: Flags) => {
        const agent = chooseAgent(words, flags);
        return runUntilStopped(session, 'tasks', ({ startWorker }, common) =>
          startWorker({ ...flags, ...common, agent }),
        );
      }),
    );
}
