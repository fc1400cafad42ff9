import { existsSync, renameSync } from 'node:fs';
import type { Credentials } from '#launcher';
import type { DataFolder, LocalSecrets } from '#launcher/data-folder';
import { hashToken, RemitError } from '#protocol';
import { type CredentialsFile, readCredentialsFile } from '#sdk/credentials';
import { HttpClient } from '#sdk/transport/http-client';

export const ADMIN_FILE = 'admin.json';
export const WITHDRAWN_FILE = 'admin.json.starting';
export const HUMAN_FILE = 'human.json';

/** What the files held before this start: perhaps the only copy of a rotated token or a key. */
type Saved = Record<'admin' | 'human', Partial<CredentialsFile>>;

/** Moves `admin.json` aside, since scripts take it as the sign that the bus is ready. */
export function withdrawCredentials(folder: DataFolder): Saved {
  const read = (name: string): Partial<CredentialsFile> | undefined =>
    existsSync(folder.file(name)) ? readCredentialsFile(folder.file(name)) : undefined;
  const admin = read(ADMIN_FILE);
  const human = read(HUMAN_FILE) ?? {};
  if (admin) renameSync(folder.file(ADMIN_FILE), folder.file(WITHDRAWN_FILE));
  return { admin: admin ?? read(WITHDRAWN_FILE) ?? {}, human };
}

/** Writes both files with this start's addresses. `human` is missing if the bus refuses its token. */
export async function handOutCredentials(
  folder: DataFolder,
  secrets: LocalSecrets,
  saved: Saved,
  urls: Pick<Credentials, 'url' | 'nats_url'>,
  say: (line: string) => void,
): Promise<{ admin: Credentials; human?: Credentials }> {
  const admin = { id: 'admin', token: secrets.adminToken, ...saved.admin, ...urls };
  const human = { id: 'you', token: secrets.humanToken, ...saved.human, ...urls };
  const works = async (credentials: Credentials, file: string): Promise<boolean> => {
    const accepted = await isAccepted(credentials);
    if (!accepted) say(`The bus refuses the token in ${file}. If you rotated it, put the new one there.`);
    return accepted;
  };

  if (await works(admin, ADMIN_FILE)) await registerHuman(admin, human);
  const humanWorks = await works(human, HUMAN_FILE);
  folder.write(HUMAN_FILE, human);
  folder.write(ADMIN_FILE, admin);
  folder.remove(WITHDRAWN_FILE);
  return { admin, human: humanWorks ? human : undefined };
}

/** Whether the bus takes this token. It does not once somebody has rotated or revoked it. */
async function isAccepted(credentials: Credentials): Promise<boolean> {
  return succeeds(new HttpClient(credentials).call('whoami', {}), 'UNAUTHENTICATED', 'FORBIDDEN');
}

/** Registers the person at this machine, once. Later changes to that identity stand. */
async function registerHuman(admin: Credentials, { id, token }: Credentials): Promise<void> {
  const client = new HttpClient(admin);
  if (await succeeds(client.call('getAgent', { id }), 'NOT_FOUND')) return;
  await client.call('putAgent', {
    id,
    role: 'human',
    description: 'The person who runs this bus.',
    token_sha256: hashToken(token),
  });
}

async function succeeds(call: Promise<unknown>, ...expectedCodes: string[]): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (error) {
    if (error instanceof RemitError && expectedCodes.includes(error.code)) return false;
    throw error;
  }
}
