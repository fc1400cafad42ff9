import { type Batch, type EventLog, sequenceOf } from '#event-store';

/** A reader may stop at any record, so little is fetched ahead of it. */
const BATCHES_AHEAD = 8;

/** The log's batches that hold the positions `from` to `to`. */
export async function* batchesBetween(
  log: Pick<EventLog, 'read'>,
  from: number,
  to: number,
): AsyncGenerator<Batch> {
  const last = sequenceOf(to);
  for (let first = Math.max(1, sequenceOf(from)); first <= last; first += BATCHES_AHEAD) {
    yield* log.read(first, Math.min(first + BATCHES_AHEAD - 1, last));
  }
}
