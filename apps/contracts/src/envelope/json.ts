import { isDeepStrictEqual } from 'node:util';
import { merge, isJsonObject } from '#protocol';

/** Changes to JSON that copy what they touch. They see own keys only, so no path leads to a prototype. */

export type Fields = Record<string, unknown>;

export const isBlank = (value: unknown): boolean => typeof value !== 'string' || !/\S/.test(value);

/** Whether a value says anything: `true`, a number, words, or a list or object that holds some. */
export function hasContent(value: unknown): boolean {
  if (typeof value === 'string') return !isBlank(value);
  return typeof value === 'object' && value !== null ? Object.values(value).some(hasContent) : Boolean(value);
}

export function own<Value = unknown>(object: unknown, key: string): Value | undefined {
  return isJsonObject(object) && Object.hasOwn(object, key) ? (object[key] as Value) : undefined;
}

export const valueAt = (root: unknown, path: readonly string[]): unknown => path.reduce(own, root);

/** Past this many keys V8 keeps an object as a hash table, which a loop copies twice as fast as a spread. */
const MANY_KEYS = 128;

function copyWith(object: Fields, fields: Fields): Fields {
  const keys = Object.keys(object);
  if (keys.length < MANY_KEYS) return merge(object, fields);
  const copy = Object.create(null) as Fields;
  for (const key of keys) copy[key] = object[key];
  return Object.setPrototypeOf(Object.assign(copy, fields), Object.prototype) as Fields;
}

export function withValueAt(root: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  return copyWith(isJsonObject(root) ? root : {}, { [key]: withValueAt(own(root, key), rest, value) });
}

/** `old` itself, if the patch changes nothing. */
export function merged(old: unknown, patch: unknown): unknown {
  if (!isJsonObject(old) || !isJsonObject(patch)) return isDeepStrictEqual(old, patch) ? old : patch;
  const changed = Object.entries(patch)
    .map(([key, value]) => [key, merged(own(old, key), value)] as const)
    .filter(([key, value]) => value !== own(old, key));
  return changed.length === 0 ? old : copyWith(old, Object.fromEntries(changed));
}

export interface Size {
  /** Those that a path can name, which leaves out what is inside lists. */
  fields: number;
  values: number;
}

function count(size: Size, value: unknown, sign: 1 | -1, inList = false): void {
  size.values += sign;
  if (Array.isArray(value)) for (const item of value) count(size, item, sign, true);
  else if (isJsonObject(value)) {
    for (const key in value) {
      if (!inList) size.fields += sign;
      count(size, value[key], sign, inList);
    }
  }
}

/** The size of a tree once `value` is stored at `path`. It looks only at what is written and what that replaces. */
export function sizeAfter(
  before: Size,
  root: unknown,
  { how, path, value }: { how: 'replace' | 'merge' | 'append'; path: readonly string[]; value: unknown },
): Size {
  const size = { fields: before.fields, values: before.values };
  const store = (old: unknown, written: unknown, depth: number): void => {
    const atEnd = depth >= path.length;
    if (atEnd && how === 'append' && Array.isArray(old))
      return count(size, (written as unknown[])[0], 1, true);
    if (isJsonObject(old) && isJsonObject(written) && (!atEnd || how === 'merge')) {
      for (const key in written) store(own(old, key), written[key], depth + 1);
      return;
    }
    if (old === undefined) size.fields += 1;
    else count(size, old, -1);
    count(size, written, 1);
  };
  store(root, withValueAt(undefined, path, how === 'append' ? [value] : value), 0);
  return size;
}
