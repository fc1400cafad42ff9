import { createPrivateKey, createPublicKey, type KeyObject, randomBytes, sign } from 'node:crypto';

/**
 * Stands in for `#protocol/signatures` in the package remit-sdk. That one is faster, but its native library brings
 * 19 packages with it. The signatures are the same.
 */

/** PKCS #8 for Ed25519 (RFC 8410), up to the seed. */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');
const KEY_BYTES = 32;

export type Signer = (text: string) => string;

const keyOf = (seed: Buffer): KeyObject =>
  createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: 'der', type: 'pkcs8' });

export function generateKeyPair(): { privateKey: string; publicKey: string } {
  const seed = randomBytes(KEY_BYTES);
  const publicKey = createPublicKey(keyOf(seed)).export({ format: 'der', type: 'spki' }).subarray(-KEY_BYTES);
  return { privateKey: seed.toString('base64'), publicKey: publicKey.toString('base64') };
}

export function createSigner(privateKey: string): Signer {
  const key = keyOf(Buffer.from(privateKey, 'base64'));
  return (text) => sign(null, Buffer.from(text), key).toString('base64');
}
