import { constants, copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ACCOUNTS, STREAMS } from '#protocol/names';
import { EVIDENCE_DIR } from './data-folder';

const BLOCKS = join('nats-1/jetstream', ACCOUNTS.bus, 'streams', STREAMS.events, 'msgs');
const COPIES = join(EVIDENCE_DIR, 'nats-blocks');
/** Of 8 MB each, which bounds what a start after a crash has to copy. */
const MAX_BLOCKS = 16;

/**
 * At its start NATS reads the blocks that are newer than its index, and cuts a damaged one off at the damage,
 * sound messages and all. This copies them first. A copy that is there already may be the only whole one.
 */
export function keepUncheckedBlocks(dataFolder: string): void {
  const [blocks, copies] = [join(dataFolder, BLOCKS), join(dataFolder, COPIES)];
  if (!existsSync(blocks) || existsSync(copies)) return;
  const changedAt = (name: string): number =>
    statSync(join(blocks, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const unchecked = readdirSync(blocks)
    .filter((name) => name.endsWith('.blk') && changedAt(name) > changedAt('index.db'))
    .sort((a, b) => parseInt(a) - parseInt(b));
  try {
    for (const name of unchecked.slice(-MAX_BLOCKS)) {
      mkdirSync(copies, { recursive: true, mode: 0o700 });
      copyFileSync(join(blocks, name), join(copies, name), constants.COPYFILE_FICLONE);
    }
  } catch (error) {
    // A bus on a full disk must still start, so that its work can end.
    if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    dropUncheckedBlocks(dataFolder);
  }
}

/** Once the log has passed its check, so that no copy outlives an erasure. */
export function dropUncheckedBlocks(dataFolder: string): void {
  rmSync(join(dataFolder, COPIES), { recursive: true, force: true });
}
