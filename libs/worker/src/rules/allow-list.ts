import { isDeepStrictEqual } from 'node:util';
import { CommandSyntaxError, joinCommand, splitCommand } from '#protocol/commands';
import { ConfigurationError, messageOf } from '../errors';

/** Expansions beyond POSIX: bash's `$[…]`, which can run commands, and zsh's `$=x`, `$~x`, `$^x` and `$+x`. */
const SHELL_EXTENSION = /\$[[=~^+]/;
const ANY_ARGUMENTS = /(^|\s)\*\s*$/;

interface Pattern {
  words: string[];
  takesMore: boolean;
}

/** The words of a command that means the same with and without a shell, or undefined for any other. */
function plainWords(command: string): string[] | undefined {
  try {
    return SHELL_EXTENSION.test(command) ? undefined : splitCommand(command);
  } catch (error) {
    if (error instanceof CommandSyntaxError) return undefined;
    throw error;
  }
}

/** Shell text as one plain command, which is the only form that a human can be asked to approve. */
export const asPlainCommand = (command: string): string =>
  plainWords(command) ? command : joinCommand(['sh', '-c', command]);

function parsePattern(pattern: string): Pattern {
  try {
    const words = splitCommand(pattern);
    const takesMore = ANY_ARGUMENTS.test(pattern) && words.at(-1) === '*';
    return { words: takesMore ? words.slice(0, -1) : words, takesMore };
  } catch (error) {
    throw new ConfigurationError(`--allow ${JSON.stringify(pattern)} ${messageOf(error)}.`);
  }
}

/** The commands that may run unasked. It compares whole words, and covers nothing that needs a shell. */
export class AllowList {
  private readonly patterns: Pattern[];

  constructor(patterns: readonly string[] = []) {
    this.patterns = patterns.map(parsePattern);
  }

  covers(command: string): boolean {
    const given = plainWords(command);
    return (
      given !== undefined &&
      this.patterns.some(({ words, takesMore }) =>
        isDeepStrictEqual(takesMore ? given.slice(0, words.length) : given, words),
      )
    );
  }
}
