import type { JetStreamManager, KV, NatsConnection } from 'nats';
import type { Logger } from '#util';
import { Lease } from '../leader/lease';
import { migrationStatus, StreamMigration } from './stream-migration';

const LEASE_MS = 3000;

/** Runs the migration, if one is needed. A lease keeps the replicas that may run it from doing so at once. */
export async function migrateLog(
  nats: NatsConnection,
  manager: JetStreamManager,
  leases: KV,
  logger: Logger,
  stopping: AbortSignal,
): Promise<void> {
  if ((await migrationStatus(manager)) === 'done') return;
  const lease = new Lease(leases, 'migration', LEASE_MS, logger);
  await lease.acquire(stopping);
  const finished = new AbortController();
  const kept = lease.keep(finished.signal, { reachedAt: 0, electionMs: 0 });
  const assertAlone = (): void => {
    stopping.throwIfAborted();
    if (!lease.isFresh) throw new Error('The lease on the migration has run out.');
  };
  try {
    await new StreamMigration(nats, manager, logger, assertAlone).run();
  } finally {
    finished.abort();
    await kept;
    await lease.release();
  }
}
