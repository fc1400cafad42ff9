import { Redis } from 'ioredis';
import { connect, Match, type MsgHdrs, type NatsConnection } from 'nats';
import { type Logger, pause } from '#event-store';
import { inboxPrefix } from '#protocol';
import type { Settings } from './settings';

const RETRY_MS = 250;
/** Processes spread over the NATS nodes, but each keeps its connections on one, so that all leave a bad one together. */
const SPREAD = Math.random();
const REDIS_TIMEOUT_MS = 3000;

/** Tries until it works, since on Kubernetes what a service needs may come up after it. */
export async function insist<Result>(
  what: string,
  attempt: () => Promise<Result>,
  logger: Logger,
  signal: AbortSignal,
): Promise<Result> {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await attempt();
    } catch (err) {
      logger.warn({ err }, `waiting for ${what}`);
      await pause(RETRY_MS, signal);
    }
  }
}

/** Connects as one of the services' NATS users, and reconnects for as long as the process lives. */
export function connectNats(settings: Settings, login: string): Promise<NatsConnection> {
  const first = Math.floor(SPREAD * settings.natsUrls.length);
  return connect({
    servers: [...settings.natsUrls.slice(first), ...settings.natsUrls.slice(0, first)],
    noRandomize: true,
    name: login,
    ...(settings.natsPassword && { user: login, pass: settings.natsPassword }),
    ...(settings.natsCa && { tls: { ca: settings.natsCa } }),
    inboxPrefix: inboxPrefix(login),
    maxReconnectAttempts: -1,
    reconnectTimeWait: RETRY_MS,
    ignoreAuthErrorAbort: true,
    timeout: 2000,
    // A server that has stopped, without closing the socket, is left within about three seconds.
    pingInterval: 1000,
    maxPingOut: 2,
    noAsyncTraces: true,
  });
}

/** NATS keeps a header's name as its sender spelt it. */
export const headerOf = (headers: MsgHdrs | undefined, name: string): string | undefined =>
  headers?.get(name, Match.IgnoreCase) || undefined;

/** While Redis is away, commands fail at once rather than queue. */
export function connectRedis(settings: Settings, logger: Logger): Redis {
  const redis = new Redis(settings.redisUrl, {
    ...(settings.redisPassword && { password: settings.redisPassword }),
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    commandTimeout: REDIS_TIMEOUT_MS,
    retryStrategy: () => RETRY_MS,
  });
  // Only the message, since the error of a failed login holds the password.
  redis.on('error', ({ message }: Error) => logger.warn({ err: message }, 'cannot reach Redis'));
  return redis;
}
