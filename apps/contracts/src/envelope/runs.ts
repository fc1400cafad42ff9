import { CommandSyntaxError, type Finding, readRanEntry, type Run, splitCommand } from '#protocol';

/** The same for two spellings of one command, such as `npm  test` and `npm "test"`. */
function canonical(command: string): string {
  try {
    if (/['"\\]/.test(command)) return splitCommand(command).join('\0');
  } catch (error) {
    if (!(error instanceof CommandSyntaxError)) throw error;
  }
  return command.trim().split(/\s+/).join('\0');
}

/** The runs of a command that `commands_run` records, oldest first. */
export function recordedRuns(commandsRun: readonly Finding[], command: string): Run[] {
  const wanted = canonical(command);
  return commandsRun
    .map(readRanEntry)
    .filter((run): run is Run => run !== undefined && canonical(run.command) === wanted);
}
