import { readFileSync } from 'node:fs';
import { isWellFormed, type TokenSource } from './tokens';

export interface Credentials {
  /** The gateway, such as `http://127.0.0.1:8080`. */
  url: string;
  token: string;
  /** Default: the bus is asked whose token this is. */
  id?: string;
  /** The 32-byte Ed25519 seed in base64, for an identity that has a key. */
  privateKey?: string;
}

export interface LiveCredentials extends Omit<Credentials, 'token'> {
  /** A function lets the token be rotated or expire with no restart. */
  token: string | TokenSource;
}

/** What `remit agent add` writes. */
export interface CredentialsFile {
  id: string;
  token: string;
  url: string;
  nats_url?: string;
  private_key?: string;
}

export class CredentialsError extends Error {
  override readonly name = 'CredentialsError';
}

/** `source` says where the values came from. No error quotes a secret. */
export function checkCredentials(
  given: Partial<Record<keyof Credentials, unknown>>,
  source: string,
): LiveCredentials {
  const { url, token, id, privateKey } = given;
  const bad = (problem: string): Error => new CredentialsError(`In ${source}, ${problem}.`);
  if (typeof url !== 'string' || !/^(http|ws)s?:\/\//.test(url) || !URL.canParse(url)) {
    throw bad('the url must be like http://127.0.0.1:8080');
  }
  if (typeof token !== 'function' && !isWellFormed(token)) throw bad('the token is missing or malformed');
  if (id !== undefined && typeof id !== 'string') throw bad('the id must be a string');
  if (privateKey !== undefined && !isSeed(privateKey))
    throw bad('the private key must be 32 bytes in base64');
  return {
    url: url.replace(/^ws/, 'http').replace(/\/+$/, ''),
    token: token as LiveCredentials['token'],
    id,
    privateKey,
  };
}

const isSeed = (key: unknown): key is string =>
  typeof key === 'string' && Buffer.from(key, 'base64').length === 32;

export function readCredentialsFile(path: string): Partial<CredentialsFile> {
  try {
    return { ...(JSON.parse(new TextDecoder().decode(readFileSync(path))) as object) };
  } catch (error) {
    // A parser's message would quote the text, and so the token.
    const cause = error instanceof SyntaxError ? 'it is not JSON in UTF-8' : (error as Error).message;
    throw new CredentialsError(`Cannot read the credentials in ${path}: ${cause}.`);
  }
}

export function readCredentials(path: string): Credentials {
  const file = readCredentialsFile(path);
  const credentials = checkCredentials({ ...file, privateKey: file.private_key ?? undefined }, path);
  return { ...credentials, token: file.token as string };
}

/** Reads now, so that a bad file fails at once, and at each use. A file that is being rewritten gives its last token. */
function rereading(read: () => string): TokenSource {
  let token = read();
  return () => {
    try {
      return (token = read());
    } catch {
      return token;
    }
  };
}

/** A file's credentials, whose token follows the file for as long as its identity and key stay the same. */
export function followCredentials(path: string): LiveCredentials {
  const first = readCredentials(path);
  const token = rereading(() => {
    const { id, url, privateKey, token } = readCredentials(path);
    if (id === first.id && url === first.url && privateKey === first.privateKey) return token;
    throw new CredentialsError(`${path} now holds another identity or key.`);
  });
  return { ...first, token };
}

/** For a file that holds only a token, as Kubernetes projects one into a pod. */
export const followTokenFile = (path: string): TokenSource =>
  rereading(() => {
    let token: string;
    try {
      token = readFileSync(path, 'utf8').trim();
    } catch (error) {
      throw new CredentialsError(`Cannot read the token in ${path}: ${(error as Error).message}.`);
    }
    if (isWellFormed(token)) return token;
    throw new CredentialsError(`${path} must hold a token and nothing else.`);
  });

/** The file that REMIT_CREDS names, else REMIT_URL with REMIT_TOKEN_FILE or REMIT_TOKEN, and REMIT_PRIVATE_KEY if set. */
export function credentialsFromEnvironment(
  env: NodeJS.ProcessEnv = process.env,
): LiveCredentials | undefined {
  if (env.REMIT_CREDS) return followCredentials(env.REMIT_CREDS);
  if (!env.REMIT_URL && !env.REMIT_TOKEN && !env.REMIT_TOKEN_FILE) return undefined;
  const token = env.REMIT_TOKEN_FILE ? followTokenFile(env.REMIT_TOKEN_FILE) : env.REMIT_TOKEN?.trim();
  return checkCredentials(
    { url: env.REMIT_URL, token, privateKey: env.REMIT_PRIVATE_KEY || undefined },
    'the REMIT_URL and REMIT_TOKEN variables',
  );
}
