import type { JetStreamManager } from 'nats';
import { ifAbsent } from '#event-store';
import { BUCKETS, objectStreamOf, STREAMS } from '#protocol';
import { pause } from '#util';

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
const POLL_MS = 20;
const CATCH_UP_MS = 2000;

const STREAMS_WITH_TEXT = [
  STREAMS.events,
  STREAMS.redacted,
  STREAMS.dropBox,
  STREAMS.movedMail,
  objectStreamOf(BUCKETS.artifacts),
  objectStreamOf(BUCKETS.snapshots),
];

/** The Raft log stores a purge with its filter. This one matches no message, and would keep them all if it did. */
async function pad({ streams }: JetStreamManager, stream: string, bytes: number): Promise<void> {
  await streams.purge(stream, { filter: 'x'.repeat(bytes), keep: Number.MAX_SAFE_INTEGER });
}

/** Resolves once each node has been seen to have all that its leader has. */
async function whenReplicated(manager: JetStreamManager, stream: string, signal: AbortSignal): Promise<void> {
  const caughtUp = new Set<string>();
  for (const deadline = performance.now() + CATCH_UP_MS; ; await pause(POLL_MS, signal)) {
    signal.throwIfAborted();
    const { replicas = [] } = (await manager.streams.info(stream)).cluster ?? {};
    for (const { name, current, offline } of replicas) if (current && !offline) caughtUp.add(name);
    const behind = replicas.find(({ name }) => !caughtUp.has(name));
    if (!behind) return;
    if (performance.now() > deadline) throw new Error(`The NATS node ${behind.name} is behind on ${stream}.`);
  }
}

/** Has every node drop what its Raft logs hold so far. Throws while a node is down, since the text is still on it. */
export async function compactRaftLogs(
  manager: JetStreamManager,
  natsVersion: string,
  signal: AbortSignal,
): Promise<void> {
  const replicated: string[] = [];
  for (const stream of STREAMS_WITH_TEXT) {
    const info = await manager.streams.info(stream).catch(ifAbsent);
    if (info && info.config.num_replicas > 1 && info.state.last_seq > 0) replicated.push(stream);
  }
  // A node must get the deletions from the Raft log. From a snapshot, it would apply them without overwriting.
  for (const stream of replicated) await whenReplicated(manager, stream, signal);
  for (const stream of replicated)
    for (let count = 0; count < PADDINGS; count++) await pad(manager, stream, PADDING_BYTES);
  if (replicated.length > 0 && natsVersion.startsWith('2.10.')) await pause(NATS_2_10_INTERVAL_MS, signal);
  for (const stream of replicated) {
    // A follower applies an entry only when the next tells it that the entry is committed.
    await pad(manager, stream, 1);
    await whenReplicated(manager, stream, signal);
  }
}
