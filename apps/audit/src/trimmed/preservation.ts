import type { Leader } from '#domain';
import type { SignerFor } from '../checkpoints';
import { type AuditState, SINGLETON_KEY, trimOf } from '../state';
import { writeArchiveFile } from './archive-file';
import { RemovedRecords } from './removed-records';
import { summarize } from './tree-summary';

/** About 300 MB. A group holds up to 2,048 hashes, and each trim ends one. */
const ARCHIVED_GROUPS_KEPT = 4096;

/** Readies the audit log for the loss of the messages before `first`. Returns how many records it will then lack. */
export async function preserveRecords(
  { log, state }: Leader<AuditState>,
  first: number,
  signerFor: SignerFor,
  archiveDir: string | undefined,
): Promise<number> {
  await log.catchUp();
  const removed = new RemovedRecords(log.stream.bases);
  const from = trimOf(state).first;
  const start = await removed.start(from);
  if (archiveDir !== undefined) {
    const { origin } = state.key.get(SINGLETON_KEY) as { origin: string };
    await writeArchiveFile(archiveDir, log, { start, from, to: first - 1 }, signerFor(origin));
  }
  await removed.setArchived(start.size, archiveDir !== undefined);
  await removed.removeOldArchivedGroups(start.size, ARCHIVED_GROUPS_KEPT);
  return (await summarize(log, removed, from, first)).size;
}
