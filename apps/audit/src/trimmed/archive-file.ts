import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, open, readdir, rename, rm } from 'node:fs/promises';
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

const padded = (count: number): string => String(count).padStart(12, '0');

export function writeArchiveFile(
  folder: string,
  log: EventLog,
  stretch: Stretch,
  signer: NoteSigner,
): Promise<void> {
  const prefix = `remit-${padded(stretch.start.size)}-${log.id.slice(0, 8)}`;
  return storeLongest(folder, prefix, stretch.to, linesOf(log, stretch, signer));
}

/**
 * Stores a file that gets its name only once it is whole and on disk, and then deletes the shorter and unfinished
 * ones with its prefix. A deposed leader may still be writing, so no two writers share a file, and a name says
 * where its file ends: otherwise a short file could replace one whose records have left the log.
 */
export async function storeLongest(
  folder: string,
  prefix: string,
  end: number,
  lines: AsyncIterable<string>,
): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const name = `${prefix}-${padded(end)}.jsonl`;
  const partial = join(folder, `${name}.${randomUUID()}.partial`);
  try {
    await pipeline(lines, createWriteStream(partial, { mode: 0o600, flush: true }));
    await rename(partial, join(folder, name));
  } finally {
    await rm(partial, { force: true });
  }
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
  for (const other of await readdir(folder))
    if (other.startsWith(`${prefix}-`) && (other < name || other.endsWith('.partial')))
      await rm(join(folder, other), { force: true });
}
