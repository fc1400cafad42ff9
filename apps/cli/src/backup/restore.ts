import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { quote } from 'shell-quote';
import type { LogRestored } from '#domain';
import { DataFolder, SECRETS_FILE } from '#launcher/data-folder';
import { UsageError } from '../failure';
import { ADMIN_FILE, WITHDRAWN_FILE } from '../hosting/identities';
import type { Session } from '../session';
import { Contents, describe } from './contents';
import { restoreBackup } from './stream-writer';
import {
  FOLDER_FILES,
  folderOf,
  hasSecrets,
  type LocationOptions,
  withNats,
  withStoppedFolder,
} from './bus-location';

async function intoFolder(path: string, file: string, contents: Contents): Promise<LogRestored> {
  const { files } = contents.manifest;
  if (!files[SECRETS_FILE] && !hasSecrets(path))
    throw new UsageError(`${file} holds no secrets. First copy the old ${SECRETS_FILE} into ${path}.`);
  const folder = await DataFolder.open(path);
  if (files[SECRETS_FILE] && hasSecrets(path) && !isDeepStrictEqual(files[SECRETS_FILE], folder.secrets()))
    throw new Error(
      `${path} is another bus's, and a restore replaces nothing. Name a new folder with --data.`,
    );
  for (const name of FOLDER_FILES) {
    // Scripts take admin.json as the sign that a bus is ready, and this one has the old bus's address.
    const target = name === ADMIN_FILE ? WITHDRAWN_FILE : name;
    if (files[name] && ![name, target].some((each) => existsSync(folder.file(each))))
      folder.write(target, files[name]);
  }
  return withStoppedFolder(folder, (nats) => restoreBackup(nats, file, contents, 1));
}

export async function restore(
  session: Session,
  file: string,
  options: LocationOptions & { check?: boolean },
): Promise<void> {
  const contents = await Contents.of(file);
  const { summary } = contents;
  const { records, taken_at } = summary;
  if (options.check)
    return session.show(summary, () => `${file} is whole: ${describe(summary)}, as of ${taken_at}.`);

  const folder = folderOf(options);
  const { log_id } = await (folder === undefined
    ? withNats(process.env, (nats, { replicas }) => restoreBackup(nats, file, contents, replicas))
    : intoFolder(folder, file, contents));
  session.show(
    { ...summary, log_id, extends_checkpoints_up_to: records },
    () => `Restored ${describe(summary)}, as of ${taken_at}.
Audit record ${records} is log.restored, which voids every open approval.

The log still extends every checkpoint of ${records} records or fewer.
It can no longer extend a checkpoint of more than ${records} that was signed before this restore. Tell your auditors.
Tokens that were revoked or rotated after ${taken_at} work again. Revoke or rotate them anew.

${folder === undefined ? 'Now start the services.' : `Now run: remit up --data ${quote([folder])}`}`,
  );
}
