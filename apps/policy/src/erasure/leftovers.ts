import type { Redis } from 'ioredis';
import type { JetStreamManager } from 'nats';
import { ifAbsent } from '#event-store';
import { STREAMS } from '#protocol';
import { type Logger, pause } from '#util';

/** Files in which a text outlives its deletion. */

const POLL_MS = 50;
/** More messages than fit in one of NATS's files, which hold 8 MiB at most. */
const MESSAGES_PER_FILE = 200_000;

/**
 * Whether the drop box's files are rid of a message that it has handed over. A purged message stays in its
 * file until every message in that file has gone.
 */
export async function hasLeftDropBox({ streams }: JetStreamManager, sequence: number): Promise<boolean> {
  const { state } = (await streams.info(STREAMS.dropBox).catch(ifAbsent)) ?? {};
  return !state?.messages || state.first_seq > sequence + MESSAGES_PER_FILE;
}

/** Has Redis write its files anew, if it keeps any. */
export async function rewriteRedisFiles(redis: Redis, logger: Logger, signal: AbortSignal): Promise<void> {
  const persistence = (): Promise<string> => redis.info('persistence');
  const whenIdle = async (): Promise<void> => {
    while (/(bgsave|rewrite)_(in_progress|scheduled):1/.test(await persistence())) {
      await pause(POLL_MS, signal);
      signal.throwIfAborted();
    }
  };
  try {
    await whenIdle();
    const [, savePoints] = (await redis.config('GET', 'save')) as [string, string];
    if (savePoints) await redis.bgsave().then(whenIdle);
    if ((await persistence()).includes('aof_enabled:1')) await redis.bgrewriteaof().then(whenIdle);
  } catch (err) {
    // A hosted Redis keeps its files to itself.
    if (!/^(NOPERM|ERR unknown command)/.test((err as Error).message)) throw err;
    logger.warn({ err }, "Redis's own files keep erased text until it next writes them");
  }
}
