import { isIP } from 'node:net';
import { Redis } from 'ioredis';
import { type Logger, pause } from '#util';
import { RETRY_MS } from './process-control';
import type { Settings } from './settings';

const COMMAND_TIMEOUT_MS = 3000;
/** A Redis that is paused or loading neither answers nor fails. */
const FIRST_CONTACT_MS = 1000;

/** While Redis is away, commands fail at once rather than queue. */
export function connectRedis({ redisUrl, redisPassword }: Settings, logger: Logger): Redis {
  const url = new URL(redisUrl);
  // The client prefers the URL to its options, and takes a user with no password for an empty password.
  if (redisPassword && !url.password) url.password = encodeURIComponent(redisPassword);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const redis = new Redis(url.href, {
    // Node sends no SNI unless told to, and hosted Redis is often routed by it.
    ...(url.protocol === 'rediss:' && { tls: isIP(host) ? {} : { servername: host } }),
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    commandTimeout: COMMAND_TIMEOUT_MS,
    retryStrategy: () => RETRY_MS,
    // A failover can leave the connection open to a replica. A new one goes to the new primary.
    reconnectOnError: ({ message }) => /\b(READONLY|MASTERDOWN)\b/.test(message),
  });
  // Only the message, since the error of a failed login holds the password.
  redis.on('error', ({ message }: Error) => logger.warn({ err: message }, 'cannot reach Redis'));
  return redis;
}

/** Resolves once the first attempt to connect has ended, either way. */
export async function firstContact(redis: Redis): Promise<void> {
  const ended = new AbortController();
  for (const event of ['ready', 'close']) redis.once(event, () => ended.abort());
  await pause(FIRST_CONTACT_MS, ended.signal);
}
