import type { Message } from '#protocol';
import type { Door } from './doors';
import { recordUnexpected, type RunState, whenThereIsRoom } from './run-state';

/** Where the bookmarks are addressed. It never gets one, since each is cancelled before its start time. */
export const SHELF = 'shelf';
const NEVER_MS = 7 * 24 * 3600_000;
const READS_AT_ONCE = 4;

interface Bookmark {
  id: string;
  /** How many clients still need the log from here on. */
  users: number;
  lastReads: (() => Promise<unknown>)[];
}

/** Queues a read of finished work, to be made as late as retention allows. */
export type ReadLater = (read: () => Promise<unknown>) => void;

/**
 * The run's retention limit is seconds, and a retry or a read must come within it. But the log is also kept from the
 * oldest open task. So a task is opened as a bookmark, and cancelled once the work begun after it is done and read
 * back. No client is then too late, however slow the machine, and each cancel starts a trim.
 */
export class Bookmarks {
  /** Oldest first. */
  private readonly open: Bookmark[] = [];
  private count = 0;
  private moving?: Promise<void>;

  constructor(
    private readonly door: Door,
    private readonly runState: RunState,
  ) {}

  get readsLeft(): number {
    return this.open.reduce((sum, { lastReads }) => sum + lastReads.length, 0);
  }

  /** Keeps all that happens from now on, until the returned function is called. */
  hold(): () => void {
    const bookmark = this.newest();
    bookmark.users++;
    return () => void bookmark.users--;
  }

  /** Keeps all that `work` does, until it has ended and its last reads are made. */
  keep<Result>(work: (readLater: ReadLater) => Promise<Result>): Promise<Result> {
    const { lastReads } = this.newest();
    const release = this.hold();
    return work((read) => lastReads.push(read)).finally(release);
  }

  /** Cancels the bookmarks that no one needs now, and opens a new one. It joins a move that is under way. */
  move(): Promise<void> {
    return (this.moving ??= this.cancelAndOpen()
      .catch((error) => recordUnexpected(this.runState, 'Moving the bookmarks', error))
      .finally(() => (this.moving = undefined)));
  }

  async readAll(): Promise<void> {
    await this.moving;
    for (const bookmark of this.open) await this.read(bookmark);
  }

  private newest(): Bookmark {
    return this.open.at(-1) as Bookmark;
  }

  private async cancelAndOpen(): Promise<void> {
    // Counted before the next faults begin, so no try that they hold up can outlive the memory of its id.
    const unused = this.open.findIndex((bookmark) => bookmark.users > 0 || bookmark === this.newest());
    for (const bookmark of this.open.slice(0, Math.max(0, unused))) {
      await this.read(bookmark);
      await this.send({ type: 'task_cancel', id: `${bookmark.id}-cancelled`, task_id: bookmark.id });
      this.open.shift();
    }
    const id = `bookmark-${++this.count}`;
    const task = { id, description: id, not_before: new Date(Date.now() + NEVER_MS).toISOString() };
    await this.send({ type: 'task_delegation', id, to: SHELF, task });
    this.open.push({ id, users: 0, lastReads: [] });
  }

  private async read({ lastReads }: Bookmark): Promise<void> {
    const readInTurn = async (): Promise<void> => {
      for (let read; (read = lastReads.pop());)
        await read().catch((error) => recordUnexpected(this.runState, 'Reading back', error));
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, readInTurn));
  }

  private send(message: Message): Promise<unknown> {
    return whenThereIsRoom(() => this.door.call('send', message));
  }
}
