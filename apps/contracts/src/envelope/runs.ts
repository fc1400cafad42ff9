import { CommandSyntaxError, type Finding, readRanEntry, splitCommand } from '#protocol';
import { type DigestEntry, digestOf } from './digests';

/** A longer command is compared as it is spelt, which bounds the cost of each check. */
const MAX_RESPELT_LENGTH = 20_000;

/** The same for two spellings of one command, such as `npm  test` and `npm "test"`. */
function canonical(command: string): string {
  if (command.length > MAX_RESPELT_LENGTH) return command;
  try {
    if (/['"\\]/.test(command)) return splitCommand(command).join('\0');
  } catch (error) {
    if (!(error instanceof CommandSyntaxError)) throw error;
  }
  return command.trim().split(/\s+/).join('\0');
}

export const commandDigest = (command: string): string => digestOf(canonical(command));

/** The command that an entry of `commands_run` records, if it records one, and whether it passed. */
export function runIn(finding: Finding): DigestEntry | undefined {
  const run = readRanEntry(finding);
  return run && [commandDigest(run.command), run.passed];
}
