import { setImmediate } from 'node:timers/promises';
import type { Logger } from '#util';
import type { Decider } from '../decider';
import type { Event } from '../log/entry';
import type { EventLog } from '../log/event-log';
import { startingPoint } from '../state/base';
import { Replica } from '../state/replica';
import { packSnapshot, SnapshotSchedule, unpackSnapshot } from '../state/snapshots';
import type { Database } from './database/database';

export interface Rebuild<State, E extends Event, Config> {
  decider: Decider<State, E, Config>;
  log: EventLog;
  database: Database;
  /** The message of the log that the database must reach. It may move on meanwhile. */
  goal(): number;
  snapshotBytes: number;
  logger: Logger;
  signal: AbortSignal;
}

const REPORT_MS = 5000;
/** The longest that it keeps the main thread from sends. */
const SLICE_MS = 4;

/**
 * Fills in what the database lacks, by replaying the log into a scratch replica. That starts from the snapshot
 * in the database, and leaves newer ones there as it goes, so an interrupted rebuild resumes.
 */
export async function rebuild<State, E extends Event, Config>(job: Rebuild<State, E, Config>): Promise<void> {
  const { decider, log, database, logger, signal } = job;
  const { found: saved } = await database.call('loadSnapshot');
  const snapshot = await (saved &&
    unpackSnapshot(saved).catch(() =>
      database.call('discard', 'its snapshot is damaged').then(() => undefined),
    ));
  const start = await startingPoint(decider, log, snapshot);
  if (start && start !== snapshot) await database.call('skipTo', start.sequence);
  const scratch = new Replica(decider, { database }, start);
  const { projection } = scratch;
  const schedule = new SnapshotSchedule(job.snapshotBytes);
  const report = (): void => {
    const percent = Math.floor((100 * scratch.sequence) / job.goal());
    logger.info({ sequence: scratch.sequence, goal: job.goal(), percent }, 'rebuilding the history database');
  };
  const flush = async (): Promise<void> => {
    await projection.flush();
    if (projection.behind) throw new Error('the database was lost while it was being rebuilt');
  };
  const checkpoint = async (): Promise<void> => {
    await flush();
    await database.call('saveSnapshot', await packSnapshot(scratch.snapshot(), schedule));
  };

  report();
  let [reportedAt, yieldedAt] = [performance.now(), performance.now()];
  while (scratch.sequence < job.goal()) {
    for await (const batch of log.read(scratch.sequence + 1, job.goal())) {
      scratch.apply(batch);
      schedule.count(batch);
      if (signal.aborted) return checkpoint();
      if (schedule.isDue) await checkpoint();
      else if (projection.buffer.backedUp) await flush();
      if (performance.now() - yieldedAt < SLICE_MS) continue;
      await setImmediate();
      yieldedAt = performance.now();
      if (yieldedAt - reportedAt < REPORT_MS) continue;
      reportedAt = yieldedAt;
      report();
    }
  }
  await checkpoint();
  logger.info({ sequence: database.sequence }, 'rebuilt the history database');
}
