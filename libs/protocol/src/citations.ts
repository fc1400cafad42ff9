import { quote, RemitError } from './errors';

/** A text cites an artifact by holding its URL. This file loads no schema, so clients can use it for free. */

export const ARTIFACTS_PATH = '/api/v1/artifacts';

/** Per message or contract write. Any further ones are plain text. */
export const MAX_CITATIONS = 1000;

// Some JSON writers escape each slash.
const CITATION = /v1\\?\/artifacts\\?\/([0-9a-f]{64})/g;

export const artifactUrl = (sha256: string): string => `${ARTIFACTS_PATH}/${sha256}`;

/** The SHA-256 of each artifact that a text cites, once, or undefined if it cites none. */
export function citedIn(text: string): string[] | undefined {
  if (!text.includes('/artifacts')) return undefined;
  const hashes = new Set(Array.from(text.matchAll(CITATION), ([, sha256]) => sha256 as string));
  return hashes.size > 0 ? [...hashes].slice(0, MAX_CITATIONS) : undefined;
}

/** The hash in what a person or a model gives for an artifact: its URL, or the hash itself. */
export function hashIn(reference: string): string {
  const sha256 = citedIn(reference)?.[0] ?? reference;
  if (/^[0-9a-f]{64}$/.test(sha256)) return sha256;
  throw new RemitError(
    'INVALID_REQUEST',
    `${quote(reference)} names no artifact. Give its URL, which is ${ARTIFACTS_PATH}/ and 64 hex digits.`,
  );
}
