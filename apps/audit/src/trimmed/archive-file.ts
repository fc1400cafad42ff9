import { createWriteStream } from 'node:fs';
import { mkdir, open, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { EventLog } from '#event-store';
import {
  append,
  formatSeal,
  formatStart,
  frontierOf,
  hashLeaf,
  type NoteSigner,
  rootOf,
  signCheckpoint,
  type Start,
} from '#tlog';
import { lineOf } from '../lines';

/** The log's messages from `from` to `to`, and the log as it stood before them. */
export interface Stretch {
  start: Start;
  from: number;
  to: number;
}

async function* linesOf(
  log: EventLog,
  { start, from, to }: Stretch,
  signer: NoteSigner,
): AsyncGenerator<string> {
  if (start.size > 0) yield formatStart(start, signer);
  let tree = frontierOf(start);
  // It goes on to the record of each erasure, without which a missing body does not verify.
  for (let next = from; next <= to;) {
    for await (const batch of log.read(next, to)) {
      let text = '';
      for (const entry of batch.entries) {
        text += lineOf(tree?.size ?? 0, entry, true);
        tree = append(tree, hashLeaf(entry.header));
      }
      [next, to] = [batch.sequence + 1, Math.max(to, batch.erasedBy)];
      batch.dropDecoded();
      yield text;
    }
  }
  yield formatSeal({ checkpoint: signCheckpoint({ size: tree?.size ?? 0, root: rootOf(tree) }, signer) });
}

/** Writes an export of the stretch. It gets its name only once it is whole and on disk, and a repeat replaces it. */
export async function writeArchiveFile(
  folder: string,
  log: EventLog,
  stretch: Stretch,
  signer: NoteSigner,
): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const file = join(
    folder,
    `remit-${String(stretch.start.size).padStart(12, '0')}-${log.id.slice(0, 8)}.jsonl`,
  );
  const partial = `${file}.partial`;
  await pipeline(linesOf(log, stretch, signer), createWriteStream(partial, { mode: 0o600, flush: true }));
  await rename(partial, file);
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}
