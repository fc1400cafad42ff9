import type { Batch, EventLog } from '#event-store';

/** How much of a busy log a starting gateway reads back. */
const MAX_BYTES = 32 * 1024 * 1024;
const MAX_BATCHES = 20_000;
const STRIDE = 32;

export interface RecentBatches {
  /** Oldest first. */
  batches: Batch[];
  /** The last sequence that was looked at. */
  end: number;
  /** No event after this time is missing. */
  since: number;
}

/** Reads the log backwards from its end, to the time `from` or as far as the bounds allow. */
export async function readRecentBatches(
  log: EventLog,
  from: number,
  signal: AbortSignal,
): Promise<RecentBatches> {
  const end = log.sequence;
  const strides: Batch[][] = [];
  const found = (since: number): RecentBatches => ({ batches: strides.reverse().flat(), end, since });
  let bytes = 0;
  for (let last = end; last >= log.first; last -= STRIDE) {
    signal.throwIfAborted();
    const stride: Batch[] = [];
    for await (const batch of log.read(Math.max(log.first, last - STRIDE + 1), last)) {
      stride.push(batch);
      bytes += batch.bytes;
    }
    const oldest = stride[0]?.entries[0]?.at ?? from;
    if (strides.push(stride) * STRIDE >= MAX_BATCHES || bytes >= MAX_BYTES || oldest < from)
      return found(oldest);
  }
  return found(0);
}
