import type { Redis } from 'ioredis';
import type { NatsConnection } from 'nats';
import type { Leader } from '#domain';
import type { DropBox } from '../mail/drop-box';
import type { PolicyState } from '../state';
import { compactRaftLogs } from './raft-logs';
import { rewriteRedisFiles } from './redis-files';

const RETRY_MS = 2000;

/** One clearing of the files in which a text outlives its deletion. It serves every erasure that came before it. */
export class Leftovers {
  private isDropBoxClear = false;
  private isRaftCompacted = false;
  private retryAt = 0;

  constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly dropBox: DropBox,
    private readonly nats: NatsConnection,
    private readonly redis: Redis,
  ) {}

  /** False while it waits for Redis or a NATS node. The next call goes on from there. */
  async clear(): Promise<boolean> {
    const { log, logger, signal } = this.leader;
    if (performance.now() < this.retryAt) return false;
    try {
      if (!(this.isDropBoxClear ||= await this.dropBox.clearFiles())) return false;
      if (!this.isRaftCompacted)
        await compactRaftLogs(log.stream.manager, this.nats.info?.version ?? '', signal);
      this.isRaftCompacted = true;
      if (this.redis.status !== 'ready') return false;
      await rewriteRedisFiles(this.redis, logger, signal);
      return true;
    } catch (err) {
      signal.throwIfAborted();
      logger.warn({ err }, 'an erasure waits for NATS or Redis to clear its files');
      this.retryAt = performance.now() + RETRY_MS;
      return false;
    }
  }
}
