import { hash, randomBytes } from 'node:crypto';
import sodium from 'sodium-native';

/** Ed25519 on libsodium, which signs and verifies in about 60% of the time of node:crypto. All is base64. */

export interface KeyPair {
  /** The 32-byte seed. */
  privateKey: string;
  publicKey: string;
}

export type Signer = (text: string) => string;

function expand(seed: Buffer): { publicKey: Buffer; secretKey: Buffer } {
  if (seed.length !== sodium.crypto_sign_SEEDBYTES) {
    throw new TypeError(`A private key is a 32-byte seed in base64; this one has ${seed.length} bytes.`);
  }
  const publicKey = Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES);
  const secretKey = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES);
  sodium.crypto_sign_seed_keypair(publicKey, secretKey, seed);
  return { publicKey, secretKey };
}

export function generateKeyPair(): KeyPair {
  const seed = randomBytes(sodium.crypto_sign_SEEDBYTES);
  return { privateKey: seed.toString('base64'), publicKey: expand(seed).publicKey.toString('base64') };
}

export function createSigner(privateKey: string): Signer {
  const { secretKey } = expand(Buffer.from(privateKey, 'base64'));
  const signature = Buffer.alloc(sodium.crypto_sign_BYTES);
  return (text) => {
    sodium.crypto_sign_detached(signature, Buffer.from(text), secretKey);
    return signature.toString('base64');
  };
}

export function verifySignature(text: string, signature: string, publicKey: string): boolean {
  const bytes = Buffer.from(signature, 'base64');
  return (
    bytes.length === sodium.crypto_sign_BYTES &&
    sodium.crypto_sign_verify_detached(bytes, Buffer.from(text), Buffer.from(publicKey, 'base64'))
  );
}

/** The prefix lets secret scanners, and people, recognise a leaked token. */
export const generateToken = (): string => `remit_${randomBytes(32).toString('base64url')}`;

export const hashToken = (token: string): string => hash('sha256', token, 'hex');
