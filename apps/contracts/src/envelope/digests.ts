import { createHash } from 'node:crypto';
import { isJsonObject, stringifyJson } from '#protocol';

/** Digests of JSON values, which tell whether a value came before without a look at the earlier ones. */

const DIGEST_LENGTH = 20;
/** How many characters of digests a leaf holds before it is split. */
const LEAF_LENGTH = 64 * DIGEST_LENGTH;

function sortedText(value: unknown, depth: number): string {
  if (depth > 0 && Array.isArray(value))
    return `[${value.map((item) => sortedText(item, depth - 1)).join()}]`;
  if (depth === 0 || !isJsonObject(value)) return stringifyJson(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${sortedText(value[key], depth - 1)}`).join()}}`;
}

/** The same for equal values, whatever the order of the keys in their first `depth` levels. */
export const digestOf = (value: unknown, depth = Infinity): string =>
  createHash('sha256').update(sortedText(value, depth)).digest('hex').slice(0, DIGEST_LENGTH);

/** An immutable set as plain JSON: a leaf of digests end to end, or one set for each next hex digit. */
export type DigestSet = string | { readonly [digit: string]: DigestSet };

export function hasDigest(set: DigestSet, digest: string): boolean {
  for (let depth = 0; typeof set !== 'string'; depth++) set = set[digest.charAt(depth)] ?? '';
  return set.includes(digest);
}

/** `fresh` holds no digest twice, and none that is in the set. Only the leaves that gain one are copied. */
export function withDigests(set: DigestSet, fresh: readonly string[], depth = 0): DigestSet {
  if (typeof set === 'string') {
    if (set.length + fresh.length * DIGEST_LENGTH <= LEAF_LENGTH) return [set, ...fresh].join('');
    const held: string[] = [];
    for (let at = 0; at < set.length; at += DIGEST_LENGTH) held.push(set.slice(at, at + DIGEST_LENGTH));
    return withDigests({}, held.concat(fresh), depth);
  }
  const byDigit: Record<string, string[]> = {};
  for (const digest of fresh) (byDigit[digest.charAt(depth)] ??= []).push(digest);
  const grown = { ...set };
  for (const [digit, digests] of Object.entries(byDigit))
    grown[digit] = withDigests(set[digit] ?? '', digests, depth + 1);
  return grown;
}
