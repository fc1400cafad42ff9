import { hash } from 'node:crypto';

/** A sender's exact text, with the signature that came with it. */
export interface Payload {
  text: string;
  signature?: string;
}

/** The salt keeps a withheld body from being guessed from its hash. */
export interface Body extends Payload {
  salt: string;
}

/** What the log keeps in place of an erased body. None of it is anyone's words. */
export interface ErasedBody {
  /** JSON in the body's own shape, with "[erased]" for each text. Views and replays read it as the body. */
  text: string;
  /** How long the text was, so that a replay counts the same bytes against a quota. */
  bytes: number;
  /** The position of the event that records the erasure. */
  record: number;
  /** The artifacts that the text cited, so that a replay gives the same rights to read them. */
  artifacts?: string[];
}

export const SALT_BYTES = 12;

/** A body is stored as the very bytes that are hashed. */
export const encodeBody = ({ salt, signature = '', text }: Body): string => `${salt}\n${signature}\n${text}`;

export function decodeBody(stored: string): Body {
  const saltEnd = stored.indexOf('\n');
  const signatureEnd = stored.indexOf('\n', saltEnd + 1);
  return {
    salt: stored.slice(0, saltEnd),
    signature: stored.slice(saltEnd + 1, signatureEnd) || undefined,
    text: stored.slice(signatureEnd + 1),
  };
}

/** What a header's `body_sha256` holds. */
export const hashStored = (stored: string | Buffer): string => hash('sha256', stored, 'base64');

export const hashBody = (body: Body): string => hashStored(encodeBody(body));
