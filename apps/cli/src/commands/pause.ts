import { type Command, Option } from 'commander';
import { listPauses, type PauseFlags, setPaused, withTarget } from '../pauses';
import { clientCommand, examples, operatorAction } from '../session';

export function command(): Command {
  return withTarget(clientCommand('pause', 'start no more tasks, and tell the running ones to wait'))
    .addOption(
      new Option('--list', 'only show the pauses that are in force').conflicts([
        'agent',
        'task',
        'team',
        'reason',
      ]),
    )
    .addHelpText(
      'after',
      examples('remit pause --reason "Checking the bill"', 'remit pause --agent dev', 'remit pause --list'),
    )
    .action(
      operatorAction((session, flags: PauseFlags & { list?: boolean }) =>
        flags.list ? listPauses(session) : setPaused(session, 'pause', flags),
      ),
    );
}
