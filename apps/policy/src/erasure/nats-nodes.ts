import type { JetStreamManager } from 'nats';
import { ifAbsent } from '#event-store';
import { BUCKETS, objectStreamOf, STREAMS } from '#protocol';
import { pause } from '#util';

/**
 * A node overwrites a deleted message only if it gets that deletion from the Raft log. One that was away may catch
 * up from a snapshot instead, and then keeps the bytes, where no later request reaches them. So nothing is
 * overwritten while a node is behind.
 */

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

export class NodeBehindError extends Error {
  constructor(node: string, stream: string) {
    super(`The NATS node ${node} is behind on ${stream}.`);
  }
}

/** Resolves once each node has been seen to have all that its leader has. */
export async function whenReplicated(
  manager: JetStreamManager,
  stream: string,
  signal: AbortSignal,
): Promise<void> {
  const caughtUp = new Set<string>();
  for (const deadline = performance.now() + CATCH_UP_MS; ; await pause(POLL_MS, signal)) {
    signal.throwIfAborted();
    const { replicas = [] } = (await manager.streams.info(stream)).cluster ?? {};
    for (const { name, current, offline } of replicas) if (current && !offline) caughtUp.add(name);
    const behind = replicas.find(({ name }) => !caughtUp.has(name));
    if (!behind) return;
    if (performance.now() > deadline) throw new NodeBehindError(behind.name, stream);
  }
}

/** The same for each replicated stream that may hold text. Returns their names. */
export async function whenEveryNodeIsCurrent(
  manager: JetStreamManager,
  signal: AbortSignal,
): Promise<string[]> {
  const replicated: string[] = [];
  for (const stream of STREAMS_WITH_TEXT) {
    const info = await manager.streams.info(stream).catch(ifAbsent);
    if (info && info.config.num_replicas > 1 && info.state.last_seq > 0) replicated.push(stream);
  }
  for (const stream of replicated) await whenReplicated(manager, stream, signal);
  return replicated;
}
