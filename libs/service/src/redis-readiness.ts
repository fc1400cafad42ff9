import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Redis } from 'ioredis';
import type { Logger } from '#util';
import type { Settings } from './settings';

/** No one answered. A refused password or certificate is an answer, and so never counts as an outage. */
const SILENCE =
  /\b(ECONNREFUSED|ECONNRESET|ETIMEDOUT|EHOSTUNREACH|ENETUNREACH|ENOTFOUND|EAI_AGAIN|Command timed out)\b/;

/**
 * A replica that has never reached Redis is not ready, so a rollout with a wrong address or password halts. Its
 * volume notes the address that it last reached. If that one is silent after a restart, it is an outage, which
 * holds up no send.
 */
export class RedisReadiness {
  private readonly file: string;
  private readonly address: string;
  private isReached = false;
  private wasReached = false;
  private isSilent = false;

  constructor(
    redis: Redis,
    login: string,
    { redisUrl, evidenceDir, historyDir }: Settings,
    private readonly logger: Logger,
  ) {
    const url = new URL(redisUrl);
    this.address = `${url.protocol}//${url.username}@${url.host}${url.pathname}`;
    this.file = join(evidenceDir ?? historyDir, `redis-reached-by-${login}`);
    redis.on('error', ({ code, message }: NodeJS.ErrnoException) => {
      this.isSilent = SILENCE.test(`${code} ${message}`);
    });
    readFile(this.file, 'utf8').then(
      (address) => (this.wasReached = address === this.address),
      () => undefined,
    );
  }

  /** Why the replica is not ready, if it is not. */
  get reason(): string | undefined {
    return this.isReached || (this.wasReached && this.isSilent)
      ? undefined
      : 'Redis has not been reached yet';
  }

  async noteReached(): Promise<void> {
    await mkdir(dirname(this.file), { recursive: true, mode: 0o700 })
      .then(() => writeFile(this.file, this.address))
      .catch((err: unknown) => this.logger.warn({ err }, 'cannot note that Redis was reached'));
    this.isReached = true;
  }
}
