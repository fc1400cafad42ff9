import { existsSync, readFileSync, statSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { parseKey, tryJson, type VerifierKey } from '#tlog';
import { UsageError } from '../failure';

const SMALL_FILE_BYTES = 64 * 1024;

/** Turns the system's refusal of a file into a bad argument. */
export function blame(doing: string, error: unknown): never {
  const { syscall, message } = error as NodeJS.ErrnoException;
  throw syscall ? new UsageError(`Cannot ${doing}: ${message}.`) : error;
}

/** The file appears whole and on disk, or not at all. Only its owner may read it. */
export async function writeWhole(
  file: string,
  texts: AsyncIterable<string | Buffer> | string[],
): Promise<void> {
  const partial = `${file}.${process.pid}.partial`;
  try {
    if (statSync(file, { throwIfNoEntry: false })?.isFile() === false) {
      throw new UsageError(`Cannot write ${file}: it is not a regular file.`);
    }
    const handle = await open(partial, 'wx', 0o600);
    try {
      for await (const text of texts) await handle.writeFile(text);
      await handle.sync();
      await rename(partial, file);
    } finally {
      await handle.close();
      await rm(partial, { force: true });
    }
  } catch (error) {
    blame(`write ${file}`, error);
  }
}

/** An option's own text or that of the file it names; or `field` of that, if it is what `--json` printed. */
function textOf(argument: string, field: string): string {
  let text = argument;
  try {
    if (existsSync(argument) && statSync(argument).size <= SMALL_FILE_BYTES)
      text = readFileSync(argument, 'utf8');
  } catch (error) {
    blame(`read ${argument}`, error);
  }
  // A note that is copied from a terminal has spaces at the ends of its lines.
  text = text
    .trim()
    .split('\n')
    .map((line) => line.trimEnd())
    .join('\n');
  const value = (tryJson(text) as Record<string, unknown> | undefined)?.[field];
  return typeof value === 'string' ? value.trim() : text;
}

export function readKey(argument: string): VerifierKey {
  const key = parseKey(textOf(argument, 'key'));
  if (key) return key;
  throw new UsageError(
    'A key is what `remit audit key` prints, or 32 bytes in base64, or the name of a file that holds either.',
  );
}

/** A shell's `$(…)` drops a note's last line feed, so it is put back. */
export const readNote = (argument: string): string => `${textOf(argument, 'checkpoint')}\n`;
