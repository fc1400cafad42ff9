import type { FilePage } from '#sdk/transport/http-client';
import { parseRecord } from '#tlog';
import { UsageError } from '../failure';
import type { Session } from '../session';
import { writeWhole } from './files';
import { Progress } from './progress';
import { type TaskProofReader, taskProofView } from './task-proof';

/** Also checks that exactly one thing was named. */
export function proofFileName(ids: unknown[]): string {
  if (ids.length !== 1)
    throw new UsageError('Give exactly one of --task, --contract, --approval and --index.');
  return `${String(ids[0]).replace(/^\W|[^\w.-]/g, '_')}.proof.jsonl`;
}

/** Saves an export or a bundle, page by page. */
export async function download(
  session: Session,
  file: string,
  readPage: (after?: string) => Promise<FilePage>,
  reader?: TaskProofReader,
): Promise<void> {
  const progress = new Progress('Writing');
  let records = 0;
  async function* texts(): AsyncGenerator<Buffer> {
    for (let coming: Promise<FilePage> | undefined = readPage(); coming;) {
      const { bytes, done, total, next }: FilePage = await coming;
      // The bus makes the next page while this one is written. If that fails, the await above says so.
      coming = next === null ? undefined : readPage(next);
      coming?.catch(() => undefined);
      progress.show((records = done), total);
      if (reader)
        for (const record of String(bytes).split('\n').map(parseRecord)) if (record) reader.add(record);
      yield bytes;
    }
  }
  await writeWhole(file, texts()).finally(() => progress.clear());
  const task = reader?.summary;
  session.show(
    { file, records, task },
    () => `Wrote ${records} records and their signed checkpoint to ${file}.${taskProofView(task)}`,
  );
}
