import { hash } from 'node:crypto';

/** 132 bits. */
const DIGEST_LENGTH = 22;

/** What stands for an Idempotency-Key in a header, since a caller may put any words in one. */
export const digestOfKey = (key: string): string => hash('sha256', key, 'base64url').slice(0, DIGEST_LENGTH);
