import { createReadStream } from 'node:fs';
import { RemitError } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import { decodeText, type InvalidCode, readObject, tooLarge } from '#protocol/validation';
import { UsageError } from './failure';

/** A file, or standard input for `-`. It gives up as soon as there is too much. */
export async function readBytes(file: string, maxBytes: number, tooMuch: () => Error): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of (file === '-'
      ? process.stdin
      : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > maxBytes) throw tooMuch();
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof RemitError
      ? error
      : new UsageError(`Cannot read ${file}: ${(error as Error).message}.`);
  }
  return Buffer.concat(chunks);
}

/** Its UTF-8 text, without a byte order mark. */
export async function readText(file: string, code: InvalidCode = 'INVALID_REQUEST'): Promise<string> {
  return decodeText(await readBytes(file, LIMITS.bodyBytes, tooLarge), code).replace(/^\ufeff/, '');
}

// Text that starts like JSON but does not parse is a mistake, which sending it as a string would hide. "[1/3] done" is text.
const LOOKS_LIKE_JSON = /^\s*(\{|\[\s*["{[\]]|\[[\d\s,.-]*\]\s*$)/;

/** An option's value: a JSON object or array, or else text. `@FILE` reads it from a file, and `@-` from stdin. */
export async function readValue(argument: string): Promise<unknown> {
  const text = argument.startsWith('@') ? await readText(argument.slice(1)) : argument;
  if (!LOOKS_LIKE_JSON.test(text) && !/^@.*\.json$/i.test(argument)) return text;
  const isArray = /^\s*\[/.test(text) && text.trimEnd().endsWith(']');
  return isArray ? readObject(`{"":${text}}`, 'INVALID_REQUEST')[''] : readObject(text, 'INVALID_REQUEST');
}
