import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { NatsConnection } from 'nats';
import { Servers } from '#launcher';
import { DataFolder, isInUse, readSecrets, SECRETS_FILE } from '#launcher/data-folder';
import { keepUncheckedBlocks } from '#launcher/unchecked-blocks';
import { LOGINS, RemitError } from '#protocol';
import { readCredentialsFile } from '#sdk/credentials';
import { connectNats } from '#service/nats-connections';
import { loadSettings, type Settings, SettingsError } from '#service/settings';
import { UsageError } from '../failure';
import { ADMIN_FILE, HUMAN_FILE, WITHDRAWN_FILE } from '../hosting/identities';

/** Where a bus keeps its log: in a `remit up` data folder, or in the NATS that the environment names. */

export interface LocationOptions {
  data?: string;
  creds?: string;
}

type Use<T> = (nats: NatsConnection, settings: Settings) => Promise<T>;

const DEFAULT_FOLDER = '.remit';
/** Without these, nobody could sign in to a restored folder, or sign its checkpoints. */
export const FOLDER_FILES = [SECRETS_FILE, ADMIN_FILE, WITHDRAWN_FILE, HUMAN_FILE];

export const hasSecrets = (folder: string): boolean => existsSync(join(folder, SECRETS_FILE));

/** Undefined means the NATS that the environment names. */
export function folderOf({ data, creds }: LocationOptions): string | undefined {
  const { NATS_URL, NATS_URL_FILE, REMIT_CREDS, REMIT_URL } = process.env;
  if (data !== undefined) return data;
  if (creds === undefined && (NATS_URL || NATS_URL_FILE)) return undefined;
  const file = creds ?? REMIT_CREDS;
  if (!file && !REMIT_URL) return DEFAULT_FOLDER;
  if (file && hasSecrets(dirname(file))) return dirname(file);
  throw new UsageError(
    'A token does not reach the stored log. Name a data folder with --data, or set NATS_URL and NATS_PASSWORD.',
  );
}

export function folderFiles(folder: string): Record<string, object> {
  const read = (name: string): object =>
    JSON.parse(new TextDecoder().decode(readFileSync(join(folder, name)))) as object;
  return Object.fromEntries(
    FOLDER_FILES.filter((name) => existsSync(join(folder, name))).map((name) => [name, read(name)]),
  );
}

export async function withNats<T>(
  env: NodeJS.ProcessEnv,
  use: Use<T>,
  login = LOGINS.service('all'),
): Promise<T> {
  let settings: Settings;
  let nats: NatsConnection;
  try {
    settings = loadSettings(env);
    nats = await connectNats(settings, login);
  } catch (error) {
    if (error instanceof SettingsError) throw new UsageError(error.message);
    throw new RemitError('UNAVAILABLE', `Cannot log in to NATS as ${login}: ${(error as Error).message}.`);
  }
  try {
    return await use(nats, settings);
  } finally {
    await nats.close();
  }
}

/** Runs the folder's NATS alone, for as long as it is needed. */
export async function withStoppedFolder<T>(folder: DataFolder, use: Use<T>): Promise<T> {
  const servers = await Servers.create({ dir: folder.path, secrets: folder.secrets(), holds: [folder.lock] });
  const [nats] = servers.nats;
  keepUncheckedBlocks(folder.path);
  try {
    await nats!.start();
    await servers.ready();
    return await withNats(servers.env(), use);
  } finally {
    await nats!.stop();
  }
}

/** Whether its bus runs or not. */
export async function withFolder<T>(path: string, use: Use<T>): Promise<T> {
  if (!hasSecrets(path))
    throw new UsageError(`${path} is not a data folder of remit up. Name one with --data.`);
  if (!isInUse(path)) return withStoppedFolder(await DataFolder.open(path), use);
  const admin = join(path, ADMIN_FILE);
  if (!existsSync(admin)) throw new RemitError('UNAVAILABLE', `The bus in ${path} is still starting.`);
  const { natsPasswords } = readSecrets(join(path, SECRETS_FILE));
  return withNats({ NATS_URL: readCredentialsFile(admin).nats_url, NATS_PASSWORD: natsPasswords.all }, use);
}
