import { open } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { RemitError } from '#protocol/errors';
import { type LiveCredentials, followCredentials, readCredentialsFile } from '#sdk/credentials';
import { currentToken } from '#sdk/tokens';
import { saveCredentials } from '../credentials-file';
import { exchange, type LoginFile } from './sign-on-client';

export const defaultLoginFile = (): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'remit', 'login.json');

const read = (path: string): LoginFile => readCredentialsFile(path) as LoginFile;

const isDue = ({ refresh_token, renew_at = '' }: LoginFile): boolean =>
  refresh_token !== undefined && Date.parse(renew_at) <= Date.now();

/** Under a lock, since a provider may end the session if two commands use one refresh token. */
async function renew(path: string): Promise<void> {
  const { waitForLock } = await import('fs-native-extensions');
  const lock = await open(`${path}.lock`, 'a', 0o600);
  try {
    await waitForLock(lock.fd);
    const old = read(path);
    if (!isDue(old)) return;
    await saveCredentials(path, { replace: true }, async () => ({
      answer: undefined,
      credentials: { ...old, ...(await exchange(old.url, { refresh_token: old.refresh_token as string })) },
    }));
  } finally {
    await lock.close();
  }
}

/** The credentials in a file. If `remit login` wrote it, its token is renewed when it is near its end. */
export function credentialsIn(path: string): LiveCredentials {
  const credentials = followCredentials(path);
  if (!read(path).refresh_token) return credentials;
  const token = async (): Promise<string> => {
    if (isDue(read(path)))
      await renew(path).catch((error: unknown) => {
        // While the provider is down, the token that is there may still work.
        if (!(error instanceof RemitError && error.code === 'UNAVAILABLE')) throw error;
      });
    return currentToken(credentials.token);
  };
  return { ...credentials, token };
}
