import { once } from 'node:events';
import { watch } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '#launcher';
import type { Testbed } from '../testbed';
import type { Bookmarks } from './bookmarks';
import { WAIT_LIMIT_MS } from './wait-limit';

const MOVE_BOOKMARKS_MS = 1000;

/** Waits for trims, and meanwhile moves the bookmarks that hold them back. */
export class Trims {
  constructor(
    private readonly testbed: Testbed,
    private readonly bookmarks: Bookmarks,
  ) {}

  /** Waits up to `ms` for a trim to write to the archive, and says whether one did. Its commit and purge are still to come. */
  waitToBegin(ms: number): Promise<boolean> {
    const watcher = watch(this.testbed.archiveDir);
    const written = once(watcher, 'change').then(() => true);
    return this.moveBookmarksUntil(Promise.race([written, sleep(ms, false, { ref: false })])).finally(() =>
      watcher.close(),
    );
  }

  /** Resolves once a trim has been committed since the call, and at least this many records are gone. */
  async waitToRemove(records: number, timeoutMs = WAIT_LIMIT_MS): Promise<void> {
    const { testbed } = this;
    const before = await eventually(() => testbed.retention());
    const check = async (): Promise<void> => {
      const { removed, heldBack } = await testbed.retention();
      if (removed <= before.removed || removed < records)
        throw new Error(`Trims stopped at record ${removed}.\n${heldBack.join('\n')}`);
    };
    await this.moveBookmarksUntil(eventually(check, { timeoutMs }));
  }

  private moveBookmarksUntil<Result>(trim: Promise<Result>): Promise<Result> {
    const move = (): void => void this.bookmarks.move();
    const timer = setInterval(move, MOVE_BOOKMARKS_MS);
    move();
    return trim.finally(() => clearInterval(timer));
  }
}
