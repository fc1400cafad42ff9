import type { AgentView } from '#protocol';
import { ExternalStore } from '../external-store';
import type { CallOptions } from './client';
import { onSessionChange } from './session';

/** What precedes a 32-byte seed in the PKCS #8 form of an Ed25519 key (RFC 8410). */
const PKCS8_PREFIX = 'MC4CAQAwBQYDK2VwBCIEIA==';
const ED25519 = 'Ed25519';

const decode = (base64: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
const encode = (bytes: ArrayBuffer): string => btoa(String.fromCharCode(...new Uint8Array(bytes)));

/** In memory only, and not extractable: not even this page can read it back. */
let loaded: { key: CryptoKey; publicKey: string } | undefined;
onSessionChange(() => (loaded = undefined));

/** Set while an action waits for its signer's key. */
export const keyRequest = new ExternalStore<{ settle: () => void } | undefined>(undefined);

/** Browsers offer WebCrypto on HTTPS and localhost only. */
export const canSign = isSecureContext;

/** The fields of a file from `remit agent add`. No error quotes it, since it holds secrets. */
export async function readCredentials(file: File, field: 'token' | 'private_key'): Promise<string> {
  const value = await file
    .text()
    .then((text) => (JSON.parse(text) as Record<string, unknown>)[field])
    .catch(() => undefined);
  if (typeof value !== 'string') throw new Error(`${file.name} is not a credentials file with a ${field}.`);
  return value;
}

export async function loadKey(seed: string, { id, public_key }: AgentView): Promise<void> {
  if (!/^[A-Za-z0-9+/]{43}=?$/.test(seed)) throw new Error('A private key is 32 bytes in base64.');
  const { subtle } = crypto;
  const pkcs8 = new Uint8Array([...decode(PKCS8_PREFIX), ...decode(seed)]);
  const key = await subtle.importKey('pkcs8', pkcs8, ED25519, false, ['sign']);
  const publicKey = await subtle.importKey('raw', decode(public_key!), ED25519, false, ['verify']);
  const probe = crypto.getRandomValues(new Uint8Array(16));
  if (!(await subtle.verify(ED25519, publicKey, await subtle.sign(ED25519, key, probe), probe)))
    throw new Error(`This is not the key of ${id}.`);
  loaded = { key, publicKey: public_key! };
}

/** What a signed operation needs from this identity. It asks for the key the first time. */
export async function signedBy({ id, public_key }: AgentView): Promise<CallOptions> {
  if (!public_key) return {};
  if (loaded?.publicKey !== public_key) {
    await new Promise<void>((settle) => keyRequest.set({ settle }));
    keyRequest.set(undefined);
  }
  if (loaded?.publicKey !== public_key) throw new Error(`Nothing was sent: ${id} must sign this.`);
  const { key } = loaded;
  return {
    sign: async (text) => encode(await crypto.subtle.sign(ED25519, key, new TextEncoder().encode(text))),
  };
}

/** For a new identity. The private half goes into its credentials file, and never to the bus. */
export async function generateKeys(): Promise<{ public_key: string; private_key: string }> {
  const { subtle } = crypto;
  const pair = await subtle.generateKey(ED25519, true, ['sign', 'verify']);
  return {
    public_key: encode(await subtle.exportKey('raw', pair.publicKey)),
    private_key: encode((await subtle.exportKey('pkcs8', pair.privateKey)).slice(-32)),
  };
}
