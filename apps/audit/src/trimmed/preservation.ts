import type { Leader } from '#domain';
import type { SignerFor } from '../checkpoints';
import { type AuditState, SINGLETON_KEY, trimOf } from '../state';
import { writeArchiveFile } from './archive-file';
import { RemovedRecords } from './removed-records';
import { summarize } from './tree-summary';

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
  return (await summarize(log, removed, from, first)).size;
}
