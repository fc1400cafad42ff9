import { ExactNumber, exactTextOf, readNumber } from './numbers';

/**
 * JSON in which no number changes its value. The built-in parser and writer do the work. A number that they
 * would change passes through them as a marked string.
 */

/** A double holds any number of 15 digits whose exponent has two. Two quick searches rule out most texts. */
const SIXTEEN_DIGITS = /[\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.]/;
const LONG_EXPONENT = /\d[eE][\d+-]\d\d/;
const LONG_NUMBER = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]{1,15}[eE][+-]?\d{3})/;
/** Past this depth a value may be a cycle, which `JSON.stringify` knows how to report. */
const MAX_SEARCH_DEPTH = 200;

/** Random, so that no text can pose as a marked number. */
const newMark = (): string => `${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;

export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);

/** Where the string that opens at `start` closes, in valid JSON. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); ; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
}

/** Valid JSON with a marked string in place of each number that a double cannot hold. */
function markNumbers(text: string, mark: string): string {
  const tokens = /"|-?\d[\d.eE+-]*/g;
  let marked = '';
  let copied = 0;
  for (let token; (token = tokens.exec(text));) {
    if (token[0] === '"') tokens.lastIndex = endOfString(text, token.index) + 1;
    else if (typeof readNumber(token[0]) !== 'number') {
      marked += `${text.slice(copied, token.index)}"${mark}${token[0]}"`;
      copied = tokens.lastIndex;
    }
  }
  return marked + text.slice(copied);
}

/**
 * An integer past 2^53 is read as a bigint, and any other number that a double cannot hold as an ExactNumber.
 * `plain` saves parsing twice where the caller already has JSON.parse's reading.
 */
export function parseJson(text: string, plain: unknown = JSON.parse(text)): unknown {
  if (!(SIXTEEN_DIGITS.test(text) || LONG_EXPONENT.test(text)) || !LONG_NUMBER.test(text)) return plain;
  const mark = newMark();
  const marked = markNumbers(text, mark);
  if (marked.length === text.length) return plain;
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? readNumber(value.slice(mark.length)) : value,
  );
}

/** Whether `value` may hold a number that `JSON.stringify` would change or refuse. */
export function mayHoldExactNumber(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object') return typeof value === 'bigint' || Object.is(value, -0);
  if (value === null) return false;
  if (depth > MAX_SEARCH_DEPTH) return true;
  if (Array.isArray(value)) return value.some((item) => mayHoldExactNumber(item, depth + 1));
  if (value instanceof ExactNumber || 'toJSON' in value) return true;
  for (const key in value) if (mayHoldExactNumber(value[key as keyof object], depth + 1)) return true;
  return false;
}

export function stringifyJson(value: unknown, indent?: number): string {
  if (!mayHoldExactNumber(value)) return JSON.stringify(value, null, indent);
  const mark = newMark();
  const replacer = (_key: string, each: unknown): unknown => {
    const text = exactTextOf(each);
    return text === undefined ? each : mark + text;
  };
  return JSON.stringify(value, replacer, indent).replace(new RegExp(`"${mark}([^"]+)"`, 'g'), '$1');
}

/**
 * Two spreads, for busy paths. In Node 20 an object that begins with a spread and then gains a key gets a
 * hidden class of its own, which costs ten times as much. So this one begins with its usual prototype.
 */
export function merge<Base extends object, More extends object>(
  base: Base | undefined,
  more: More | undefined,
): Base & More {
  return { __proto__: Object.prototype, ...base, ...more } as object as Base & More;
}

/** Adds fields to the text of a non-empty JSON object and leaves every byte of the others as it was. */
export function withFields(objectText: string, fields: object): string {
  const added = stringifyJson(fields);
  const text = objectText.trim();
  return added === '{}' ? text : `${text.slice(0, -1)},${added.slice(1)}`;
}
