import type * as Lossless from 'lossless-json' with { 'resolution-mode': 'import' };

/** JSON that keeps integers past 2^53, as bigints. */

/** Asked first, because a search for it can skip ahead. */
const SIXTEEN_DIGITS = /\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d/;
const MAY_HOLD_BIG_INTEGER = /[:,[]\s*-?\d{16}/;

// Loaded on first need, because few texts hold such an integer and a command line's start-up is counted.
// eslint-disable-next-line @typescript-eslint/no-require-imports
const lossless = (): typeof Lossless => require('lossless-json') as typeof Lossless;

function toNumber(digits: string): number | bigint {
  const number = Number(digits);
  return Number.isSafeInteger(number) || !/^-?\d+$/.test(digits) ? number : BigInt(digits);
}

/** `plain` saves parsing twice where the caller already has JSON.parse's reading. */
export function parseJson(text: string, plain?: unknown): unknown {
  if (SIXTEEN_DIGITS.test(text) && MAY_HOLD_BIG_INTEGER.test(text))
    return lossless().parse(text, null, toNumber);
  return plain ?? JSON.parse(text);
}

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch (error) {
    if (!/BigInt/.test(String(error))) throw error;
    return lossless().stringify(value, null, indent) as string;
  }
}

/**
 * Two spreads, for busy paths. In Node 20 an object that begins with a spread and then gains a key gets a
 * hidden class of its own, which costs ten times as much. So this one begins with its usual prototype.
 */
export function extended<Base extends object, More extends object>(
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
