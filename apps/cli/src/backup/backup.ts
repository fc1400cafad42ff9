import { randomUUID } from 'node:crypto';
import { createWriteStream, existsSync, openSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import type { NatsConnection } from 'nats';
import { LOGINS } from '#protocol/names';
import type { Settings } from '#service/settings';
import { examine } from '../doctor/examination';
import { UsageError } from '../failure';
import type { Session } from '../session';
import { describe, type Summary } from './contents';
import { saveBackup } from './stream-reader';
import { TrimmedMeanwhile } from './streams';
import { folderFiles, folderOf, type LocationOptions, withFolder, withNats } from './bus-location';

export interface BackupOptions extends LocationOptions {
  out: string;
  keep?: number;
  secrets: boolean;
  salvage?: boolean;
}

const ATTEMPTS = 5;
/** Such names sort by time. */
const newName = (): string => `remit-${new Date().toISOString().replace(/[-:.]/g, '')}.backup`;
const OUR_NAME = /^remit-\d{8}T\d{9}Z\.backup(\.[\w-]+\.partial)?$/;

/** A backup of a damaged log would pass for a sound one, and with `--keep` would push those out. */
function save(options: BackupOptions, open: () => Writable): Promise<Summary> {
  const folder = folderOf(options);
  const run = async (nats: NatsConnection, settings: Settings): Promise<Summary> => {
    const scope = { login: LOGINS.service('all'), folder, readsAll: options.salvage === true };
    const { damage, log } = await examine(nats, settings, scope);
    if (damage.length > 0 && !options.salvage)
      throw new Error(`The log is damaged. ${damage[0]} To save it up to the damage, add --salvage.`);
    const files = folder !== undefined && options.secrets ? folderFiles(folder) : {};
    return saveBackup(nats, files, open(), log?.sound_through);
  };
  return folder === undefined ? withNats(process.env, run) : withFolder(folder, run);
}

function create(file: string): number {
  try {
    return openSync(file, 'wx', 0o600);
  } catch (error) {
    throw new UsageError(`Cannot write the backup: ${(error as Error).message}.`);
  }
}

/** The file gets its name only once it is whole and on disk. */
async function saveAs(file: string, options: BackupOptions): Promise<Summary> {
  if (existsSync(file)) throw new UsageError(`${file} exists. Move it, or name another file with --out.`);
  const partial = `${file}.${randomUUID()}.partial`;
  const fd = create(partial);
  try {
    const summary = await save(options, () => createWriteStream(partial, { fd, flush: true }));
    renameSync(partial, file);
    return summary;
  } finally {
    rmSync(partial, { force: true });
  }
}

/** Deletes all but the newest `keep` backups, and the older partial files of backups that were killed. */
function dropOld(folder: string, keep: number): void {
  const ours = readdirSync(folder).filter((name) => OUR_NAME.test(name));
  const [oldestKept = ''] = ours
    .filter((name) => name.endsWith('.backup'))
    .sort()
    .slice(-keep);
  for (const name of ours) if (name < oldestKept) rmSync(join(folder, name));
}

export async function backup(session: Session, options: BackupOptions): Promise<void> {
  const { out, keep } = options;
  const isFolder = statSync(out, { throwIfNoEntry: false })?.isDirectory();
  if (keep !== undefined && (!isFolder || keep < 1))
    throw new UsageError('--keep takes 1 or more, and needs --out to name a folder.');
  if (out === '-') {
    if (process.stdout.isTTY) throw new UsageError('A backup is not text. Redirect it to a file.');
    return session.hint(`Saved ${describe(await save(options, () => process.stdout))}.`);
  }
  const file = isFolder ? join(out, newName()) : out;
  const attempt = (left: number): Promise<Summary> =>
    saveAs(file, options).catch((error: unknown) => {
      if (!(error instanceof TrimmedMeanwhile) || left === 1) throw error;
      return attempt(left - 1);
    });
  const summary = await attempt(ATTEMPTS);
  if (keep) dropOld(out, keep);
  session.show({ file, ...summary }, () =>
    [
      `Saved ${describe(summary)} in ${file}.`,
      `Content SHA-256: ${summary.sha256}`,
      summary.holds_secrets
        ? "It holds every message, and this folder's tokens and keys. Keep it private."
        : "It holds every message, but not the bus's secrets. A restore needs those too.",
    ].join('\n'),
  );
}
