import { hash } from 'node:crypto';
import { VerificationError } from './errors';
import type { Hash } from './tree';

/**
 * The lines of an export or a bundle. A record's line is its leaf's own text between a fixed start and a
 * fixed end. So the leaf is cut out, never written anew, and no field can be added without changing it.
 *
 *   {"index":7,  …the leaf's fields…  ,"leaf_check":"…","proof":[…],"salt":"…","signature":"…","body":"…"}
 *   {"index":8,  …the leaf's fields…  ,"leaf_check":"…","proof":[…],"erased":true}
 */

export interface RecordBody {
  salt: string;
  signature?: string;
  text: string;
}

export interface RecordLine {
  index: number;
  /** The JSON text that the tree holds. */
  leaf: string;
  /** See `leafCheck`. */
  check: string;
  proof?: Hash[];
  body?: RecordBody;
  /** In a file with bodies: this one was erased, as a later record must say. */
  erased?: true;
}

/** The last line. Only a bundle has `contents`. */
export interface Seal {
  checkpoint: string;
  contents?: string;
}

/** Well above the largest body with every character escaped. */
export const MAX_LINE_LENGTH = 16 * 1024 * 1024;

const START = /^\{"index":(0|[1-9]\d{0,14}),/;
const CHECK = ',"leaf_check":"';
const END =
  /,"leaf_check":"([\w:+/]+)"(?:,"proof":(\[[\w+/=",]*\]))?(?:(,"erased":true)?\}$|,"salt":"([\w-]+)"(?:,"signature":"([\w+/=]+)")?,"body":(?="))/y;
const BODY_HASH = ',"body_sha256":"';
const BODY_HASH_LENGTH = 44;

/** A root says only that something changed. This says where. It proves nothing, as anyone can compute it. */
export const leafCheck = (index: number, leafHash: Hash): string => `${index}:${leafHash.slice(0, 8)}`;

/** A record with nothing at its end, as the stream AUDIT has it. */
export const numbered = (index: number, leaf: string): string => `{"index":${index},${leaf.slice(1)}`;

const field = (name: string, value: unknown): string =>
  value === undefined ? '' : `,"${name}":${JSON.stringify(value)}`;

export function formatRecord({ index, leaf, check, proof, body, erased }: RecordLine): string {
  const end =
    field('proof', proof) +
    field('erased', erased) +
    field('salt', body?.salt) +
    field('signature', body?.signature) +
    field('body', body?.text);
  return `{"index":${index},${leaf.slice(1, -1)}${CHECK}${check}"${end}}\n`;
}

export const formatSeal = ({ checkpoint, contents }: Seal): string =>
  `${JSON.stringify({ checkpoint, contents })}\n`;

export function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined for anything but the exact form. */
export function parseRecord(line: string): RecordLine | undefined {
  const start = START.exec(line);
  const cut = line.lastIndexOf(CHECK);
  if (!start || cut < start[0].length) return undefined;
  END.lastIndex = cut;
  const end = END.exec(line);
  if (!end) return undefined;
  const [whole, check = '', hashes, erased, salt, signature] = end;
  const leaf = `{${line.slice(start[0].length, cut)}}`;
  const proof = hashes === undefined ? undefined : (tryJson(hashes) as Hash[] | undefined);
  if (hashes !== undefined && !proof) return undefined;
  if (salt === undefined)
    return { index: Number(start[1]), leaf, check, proof, erased: erased ? true : undefined };
  // The rest must be one JSON string, which leaves no room for a field after it.
  const text = tryJson(line.slice(cut + whole.length, -1));
  if (typeof text !== 'string' || !line.endsWith('}')) return undefined;
  return { index: Number(start[1]), leaf, check, proof, body: { salt, signature, text } };
}

export function parseSeal(line: string): Seal | undefined {
  if (!line.startsWith('{"checkpoint":')) return undefined;
  const { checkpoint, contents } = (tryJson(line) ?? {}) as Record<string, unknown>;
  if (typeof checkpoint !== 'string' || (contents !== undefined && typeof contents !== 'string'))
    return undefined;
  return formatSeal({ checkpoint, contents }) === `${line}\n` ? { checkpoint, contents } : undefined;
}

const TYPE_OFFSET = '{"v":1,"at":"2030-01-01T00:00:00.000Z",'.length;

/** A leaf's type is always its third field, so this needs no parsing. */
export const hasType = (leaf: string, type: string): boolean =>
  leaf.startsWith(`"type":"${type}"`, TYPE_OFFSET);

/** The hash by which a leaf names its body. It is always the last field. */
export function bodyHashIn(leaf: string): Hash | undefined {
  const start = leaf.length - '"}'.length - BODY_HASH_LENGTH;
  return leaf.endsWith(BODY_HASH, start) ? leaf.slice(start, start + BODY_HASH_LENGTH) : undefined;
}

export const hashRecordBody = ({ salt, signature = '', text }: RecordBody): Hash =>
  hash('sha256', `${salt}\n${signature}\n${text}`, 'base64');

/** Hands over each line that is not empty, without its line ending or a byte order mark. */
export async function eachLine(
  chunks: AsyncIterable<string> | Iterable<string>,
  take: (line: string) => void,
): Promise<void> {
  const give = (line: string): void => {
    const text = line.trim();
    if (text) take(text);
  };
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    lines.forEach(give);
    if (unfinished.length > MAX_LINE_LENGTH) {
      throw new VerificationError(`A line is longer than ${MAX_LINE_LENGTH} characters, which no record is.`);
    }
  }
  give(unfinished);
}
