import type { JetStreamManager } from 'nats';
import { pause } from '#util';
import { whenEveryNodeIsCurrent, whenReplicated } from './nats-nodes';

/**
 * On a cluster each node also writes a stream's messages to a Raft log, which deleting them does not touch. NATS
 * has no request to compact that log, but every node does so once its own passes 8 MiB, and then frees each file
 * of 4 MiB that is wholly behind it. So the log is padded, with requests that change nothing.
 */

/** 14 MiB: a file's 4, in case a compaction comes before that is full, then 8 for the next, and 2 to spare. */
const PADDINGS = 28;
/** A send waits behind one at most. */
const PADDING_BYTES = 512 * 1024;
/** NATS 2.10 compacts no sooner than this after the last time, and checks only when it applies an entry. */
const NATS_2_10_INTERVAL_MS = 10_000;

/** The Raft log stores a purge with its filter. This one matches no message, and would keep them all if it did. */
async function pad({ streams }: JetStreamManager, stream: string, bytes: number): Promise<void> {
  await streams.purge(stream, { filter: 'x'.repeat(bytes), keep: Number.MAX_SAFE_INTEGER });
}

/** Has every node drop what its Raft logs hold so far. Throws while a node is down, since the text is still on it. */
export async function compactRaftLogs(
  manager: JetStreamManager,
  natsVersion: string,
  signal: AbortSignal,
): Promise<void> {
  // First, so that the padding leaves no node without the deletions.
  const replicated = await whenEveryNodeIsCurrent(manager, signal);
  for (const stream of replicated)
    for (let count = 0; count < PADDINGS; count++) await pad(manager, stream, PADDING_BYTES);
  if (replicated.length > 0 && natsVersion.startsWith('2.10.')) await pause(NATS_2_10_INTERVAL_MS, signal);
  for (const stream of replicated) {
    // A follower applies an entry only when the next tells it that the entry is committed.
    await pad(manager, stream, 1);
    await whenReplicated(manager, stream, signal);
  }
}
