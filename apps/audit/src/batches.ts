import { type Batch, type EventLog, sequenceOf } from '#event-store';

/** The log's batches that hold the positions `from` to `to`. */
export const batchesBetween = (
  log: Pick<EventLog, 'read'>,
  from: number,
  to: number,
): AsyncGenerator<Batch> => log.read(Math.max(1, sequenceOf(from)), sequenceOf(to));
