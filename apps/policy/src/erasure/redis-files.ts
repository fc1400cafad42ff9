import type { Redis } from 'ioredis';
import { type Logger, pause } from '#util';

const POLL_MS = 50;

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
