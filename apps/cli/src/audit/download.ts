import type { AuditFilePage } from '#protocol';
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
  readPage: (after?: string) => Promise<AuditFilePage>,
  reader?: TaskProofReader,
): Promise<void> {
  const progress = new Progress('Writing');
  let records = 0;
  async function* texts(): AsyncGenerator<string> {
    for (let after: string | null | undefined; after !== null;) {
      const page = await readPage(after);
      progress.show((records = page.done), page.total);
      if (reader) for (const record of page.text.split('\n').map(parseRecord)) if (record) reader.add(record);
      yield page.text;
      after = page.next;
    }
  }
  await writeWhole(file, texts()).finally(() => progress.clear());
  const task = reader?.summary;
  session.show(
    { file, records, task },
    () => `Wrote ${records} records and their signed checkpoint to ${file}.${taskProofView(task)}`,
  );
}
