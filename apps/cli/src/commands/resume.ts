import type { Command } from 'commander';
import { type PauseFlags, setPaused, withTarget } from '../pauses';
import { clientCommand, examples, operatorAction } from '../session';

export function command(): Command {
  return withTarget(clientCommand('resume', 'lift the pause that has the same target'))
    .addHelpText('after', examples('remit resume', 'remit resume --agent dev'))
    .action(operatorAction((session, flags: PauseFlags) => setPaused(session, 'resume', flags)));
}
