import { closest, distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { type ErrorCode, type ErrorDetail, quote, RemitError } from './errors';
import { endOfString, isJsonObject, mayHoldExactNumber, parseJson } from './json';
import { LIMITS } from './limits';
import { ExactNumber } from './numbers';
import { headOf, shorten } from './text';

/** Turns what a caller sent into checked input, or into one error that names every problem. */

export type InvalidCode = Extract<ErrorCode, 'INVALID_MESSAGE' | 'INVALID_REQUEST'>;

const MAX_DETAILS = 50;

// The byte order mark is kept, because a signature covers the exact bytes.
const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export function decodeText(bytes: Uint8Array, code: InvalidCode): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new RemitError(code, 'The body is not UTF-8 text. Save or encode it as UTF-8.');
  }
}

export function tooLarge(): RemitError {
  const advice = 'Store the large part with POST /api/v1/artifacts and send its reference.';
  return new RemitError('TOO_LARGE', `The body is over the limit of ${LIMITS.bodyBytes} bytes. ${advice}`);
}

/** Counts the members of all objects in valid JSON, and finds its deepest level. */
function measure(text: string): { members: number; nesting: number } {
  let members = 0;
  let level = 0;
  let nesting = 0;
  for (let i = 0; i < text.length; i++) {
    const char = text[i];
    if (char === '"') i = endOfString(text, i);
    else if (char === ':') members++;
    else if (char === '{' || char === '[') nesting = Math.max(nesting, ++level);
    else if (char === '}' || char === ']') level--;
  }
  return { members, nesting };
}

function countMembers(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const values: unknown[] = Object.values(value);
  let members = Array.isArray(value) ? 0 : values.length;
  for (const each of values) members += countMembers(each);
  return members;
}

/** Reads a JSON object within the limits. Its numbers are as `parseJson` gives them. */
export function readObject(
  body: string,
  code: InvalidCode,
  limits: { bodyBytes: number; nesting: number } = LIMITS,
): Record<string, unknown> {
  if (body.length > limits.bodyBytes / 3 && Buffer.byteLength(body) > limits.bodyBytes) throw tooLarge();
  const text = body.trimStart();
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const cause = shorten((error as Error).message.replace(/\s+/g, ' '), 200);
    throw new RemitError(code, `The body is not valid JSON: ${cause}.`);
  }
  if (!isJsonObject(value)) {
    throw new RemitError(code, 'The body must be one JSON object.');
  }
  const { members, nesting } = measure(text);
  if (nesting > limits.nesting) {
    throw new RemitError(
      code,
      `The JSON nests ${nesting} deep and the limit is ${limits.nesting}. Flatten it.`,
    );
  }
  // Parsers disagree on which of two equal keys wins, so a recipient could read what the bus never checked.
  if (members !== countMembers(value)) {
    throw new RemitError(code, 'An object in the JSON has the same key twice. Keep one.');
  }
  return parseJson(text, value) as Record<string, unknown>;
}

/** The known name that `name` is probably a misspelling of. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0 || name.length > 100) return undefined;
  const best = closest(name.toLowerCase(), known);
  return distance(name.toLowerCase(), best) <= Math.max(2, best.length / 3) ? best : undefined;
}

function keysAt(schema: z.ZodType, value: unknown, path: PropertyKey[]): string[] {
  const { def } = schema as z.ZodType & {
    def: { innerType?: z.ZodType; shape?: Record<PropertyKey, z.ZodType>; options?: z.ZodObject[] };
  };
  const fields = value as Record<PropertyKey, unknown>;
  const inner =
    def.innerType ??
    def.options?.find(({ shape }) => (shape.type as z.ZodType)?.safeParse(fields.type).success);
  if (inner) return keysAt(inner, value, path);
  const [key, ...rest] = path;
  if (key === undefined) return Object.keys(def.shape ?? {});
  const child = def.shape?.[key];
  return child ? keysAt(child, fields[key], rest) : [];
}

function kindOf(value: unknown): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

const valueAt = (root: unknown, path: PropertyKey[]): unknown =>
  path.reduce((at, key) => (at as Record<PropertyKey, unknown> | undefined)?.[key], root);

function explain(issue: z.core.$ZodIssue, schema: z.ZodType, value: unknown): ErrorDetail[] {
  const field = issue.path.join('.');
  const found = valueAt(value, issue.path);
  const detail = (code: string, problem: string): ErrorDetail[] => [
    { code, field, message: `${field} ${problem}` },
  ];
  const oneOf = (values: readonly unknown[]): ErrorDetail[] =>
    detail(found === undefined ? 'MISSING_FIELD' : 'FIELD_VALUE', `must be one of ${values.join(', ')}`);

  if (issue.code === 'unrecognized_keys') {
    const known = keysAt(schema, value, issue.path);
    return issue.keys.slice(0, MAX_DETAILS).map((key) => {
      const near = nearest(key, known);
      const hint = near ? `did you mean "${near}"?` : `the fields are ${known.join(', ') || 'none'}`;
      const path = [...issue.path, headOf(key, LIMITS.idLength)].join('.');
      return { code: 'UNKNOWN_FIELD', field: path, message: `${quote(path)} is not a known field (${hint})` };
    });
  }
  if (issue.code === 'invalid_value') return oneOf(issue.values);
  if (issue.code === 'invalid_union' && 'options' in issue && issue.options) return oneOf(issue.options);
  if (found === undefined) return detail('MISSING_FIELD', 'is required');
  if (issue.code === 'invalid_type') {
    return detail('FIELD_TYPE', `must be of type ${issue.expected}, not ${kindOf(found)}`);
  }
  // zod's own messages read "Too big: expected …"; ours continue the field's name.
  return detail(
    'FIELD_VALUE',
    issue.message.replace(/^(Too \w+|Invalid \w+)/, (start) => `is ${start.toLowerCase()}`),
  );
}

export function invalid(code: InvalidCode, details: ErrorDetail[]): RemitError {
  const shown = details.slice(0, 5).map(({ message }) => message);
  if (details.length > shown.length) shown.push(`and ${details.length - shown.length} more`);
  const what = code === 'INVALID_MESSAGE' ? 'message' : 'request';
  return new RemitError(code, `The ${what} is not valid: ${shown.join('; ')}.`, { details });
}

/** A copy with the nearest double in place of each ExactNumber. */
function rounded(value: unknown, depth = 0): unknown {
  // What nests this deep is refused anyway, and could overflow the stack.
  if (depth > 2 * LIMITS.nesting) return value;
  if (value instanceof ExactNumber) return value.valueOf();
  if (Array.isArray(value)) return value.map((each) => rounded(each, depth + 1));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, rounded(each, depth + 1)]));
}

/** Rounds, in place, the numbers in fields that the schema gives a type. Those in users' own data stay exact. */
export function roundTypedNumbers(schema: z.ZodType, value: unknown): unknown {
  if (!mayHoldExactNumber(value)) return value;
  for (const { path } of schema.safeParse(value).error?.issues ?? []) {
    const [parent, key] = [valueAt(value, path.slice(0, -1)), path.at(-1)];
    const found = valueAt(value, path);
    if (key !== undefined && found instanceof ExactNumber)
      Reflect.set(parent as object, key, found.valueOf());
  }
  return value;
}

export function check<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  code: InvalidCode,
): z.output<Schema> {
  // A schema would take an ExactNumber for an object, so it judges a copy that has none.
  const plain = mayHoldExactNumber(value) ? rounded(value) : value;
  const result = schema.safeParse(plain);
  if (result.success) return plain === value ? result.data : schema.parse(roundTypedNumbers(schema, value));
  const details = result.error.issues.slice(0, MAX_DETAILS).flatMap((issue) => explain(issue, schema, plain));
  throw invalid(code, details.slice(0, MAX_DETAILS));
}
