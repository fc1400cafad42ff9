import { hash } from 'node:crypto';
import { isJsonObject, stringifyJson } from '#protocol';

/** Digests of JSON values, which tell whether a value came before without a look at the earlier ones. */

const DIGEST_LENGTH = 20;
/** A digest, and then `+` or `-`. */
const ENTRY_LENGTH = DIGEST_LENGTH + 1;
const MAX_LEAF_ENTRIES = 64;

function sortedText(value: unknown, depth: number): string {
  if (depth > 0 && Array.isArray(value))
    return `[${value.map((item) => sortedText(item, depth - 1)).join()}]`;
  if (depth === 0 || !isJsonObject(value)) return stringifyJson(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${sortedText(value[key], depth - 1)}`).join()}}`;
}

/** The same for equal values, whatever the order of the keys in their first `depth` levels. */
export const digestOf = (value: unknown, depth = Infinity): string =>
  hash('sha256', sortedText(value, depth), 'hex').slice(0, DIGEST_LENGTH);

/**
 * An immutable map from digests to booleans, as plain JSON. It is a leaf of entries end to end, or one map for
 * each next hex digit, so that a change copies only the leaves that it touches.
 */
export type DigestMap = string | { readonly [digit: string]: DigestMap };
export type DigestEntry = readonly [digest: string, value: boolean];

export function lookUp(map: DigestMap, digest: string): boolean | undefined {
  for (let depth = 0; typeof map !== 'string'; depth++) map = map[digest.charAt(depth)] ?? '';
  const at = map.indexOf(digest);
  return at < 0 ? undefined : map[at + DIGEST_LENGTH] === '+';
}

/** Of two entries with one digest, the later counts. */
export function withEntries(map: DigestMap, entries: readonly DigestEntry[], depth = 0): DigestMap {
  if (entries.length === 0) return map;
  if (typeof map === 'string') {
    const all = new Map<string, boolean>();
    for (let at = 0; at < map.length; at += ENTRY_LENGTH)
      all.set(map.slice(at, at + DIGEST_LENGTH), map[at + DIGEST_LENGTH] === '+');
    for (const [digest, value] of entries) all.set(digest, value);
    if (all.size > MAX_LEAF_ENTRIES) return withEntries({}, [...all], depth);
    return [...all].map(([digest, value]) => digest + (value ? '+' : '-')).join('');
  }
  const byDigit: Record<string, DigestEntry[]> = {};
  for (const entry of entries) (byDigit[entry[0].charAt(depth)] ??= []).push(entry);
  const grown = { ...map };
  for (const [digit, below] of Object.entries(byDigit))
    grown[digit] = withEntries(map[digit] ?? '', below, depth + 1);
  return grown;
}
