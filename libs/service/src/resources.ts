import { Redis } from 'ioredis';
import type { KV, NatsConnection, ObjectStore } from 'nats';
import { EventLog, migrateLog, migrationStatus, REQUEST_TIMEOUT_MS } from '#event-store';
import type { Logger } from '#util';
import { BUCKETS, LOGINS } from '#protocol';
import { NatsConnections } from './nats-connections';
import { type ProcessControl, RETRY_MS } from './process-control';
import type { Settings } from './settings';

const REDIS_TIMEOUT_MS = 3000;
/** Deleting a large stream takes a while. */
const MIGRATION_TIMEOUT_MS = 10_000;

/** Where a decider keeps its log, its read model, its lease and its snapshots. */
export interface Stores {
  log: EventLog;
  redis: Redis;
  leases: KV;
  snapshots: ObjectStore;
}

/** What the services in one process share of NATS and Redis. */
export interface Resources {
  connections: NatsConnections;
  nats: NatsConnection;
  stores: Stores;
  close(): Promise<void>;
}

/** While Redis is away, commands fail at once rather than queue. */
function connectRedis(settings: Settings, logger: Logger): Redis {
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

/** Waits for NATS and the log, until the process stops. It does not wait for Redis. */
export async function openResources(
  login: string,
  settings: Settings,
  logger: Logger,
  control: ProcessControl,
): Promise<Resources> {
  const { replicas, logMaxBytes: maxBytes } = settings;
  const redis = connectRedis(settings, logger);
  const connections = new NatsConnections(settings, logger, control);
  const nats = await connections.connect(login);
  const { views } = nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
  const leases = await control.retryUntilReady('JetStream', () =>
    views.kv(BUCKETS.leases, { replicas, allow_direct: false }),
  );
  const snapshots = await connections.objectStore(nats, BUCKETS.snapshots);
  await control.retryUntilReady('the migration of the log', async () => {
    const manager = await nats.jetstreamManager({ timeout: MIGRATION_TIMEOUT_MS });
    // NATS lets no other service delete the stream.
    if (login === LOGINS.service('policy') || login === LOGINS.service('all'))
      await migrateLog(manager, leases, logger, control.signal);
    else if ((await migrationStatus(manager)) === 'due') throw new Error('The policy service runs it.');
  });
  const onFatal = (error: unknown): void => control.fail(error);
  const log = await control.retryUntilReady('the log', () =>
    EventLog.open(nats, { replicas, maxBytes, logger, onFatal }),
  );
  if (replicas > 1) connections.reconnectWhenIsolated(nats, log);
  const close = async (): Promise<void> => {
    log.close();
    redis.disconnect();
    await connections.disconnect(nats);
  };
  return { connections, nats, stores: { log, redis, leases, snapshots }, close };
}
