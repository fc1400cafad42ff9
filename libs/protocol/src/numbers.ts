/** JSON numbers that a double cannot hold. */

/**
 * Such as `12345678901234567.89` or `1e400`. In arithmetic and in `JSON.stringify` it is the nearest double.
 * `String` and `stringifyJson` give it as it was written.
 */
export class ExactNumber extends Number {
  constructor(readonly text: string) {
    super(text);
    if (!DECIMAL.test(text)) throw new TypeError('An ExactNumber takes the text of a JSON number.');
  }

  override toString(): string {
    return this.text;
  }
}

const DECIMAL = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const INTEGER = /^-?\d+$/;
/** The time to read and write a bigint grows faster than its length. */
const MAX_BIGINT_LENGTH = 1000;

/** One spelling for each magnitude: `1.50`, `15e-1` and `0.15e1` give the same. */
function normalized(text: string): string {
  const [, whole = '', fraction = '', exponent = '0'] = DECIMAL.exec(text) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return '0';
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return `${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

/** A plain number if writing that back gives the same value. Otherwise a bigint or an ExactNumber. */
export function readNumber(text: string): number | bigint | ExactNumber {
  const number = Number(text);
  if (INTEGER.test(text) && text.length <= MAX_BIGINT_LENGTH)
    return Number.isSafeInteger(number) ? number : BigInt(text);
  const isHeld = Number.isFinite(number) && normalized(String(number)) === normalized(text);
  return isHeld ? number : new ExactNumber(text);
}

/** The text of a number that `JSON.stringify` would change or refuse. Undefined for any other value. */
export function exactTextOf(value: unknown): string | undefined {
  if (typeof value === 'bigint' || value instanceof ExactNumber) return value.toString();
  return Object.is(value, -0) ? '-0' : undefined;
}
