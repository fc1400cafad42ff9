import type { JetStreamManager } from 'nats';

/**
 * When NATS 2.10 starts, it empties each stream that still has the message at its `first_seq` setting. So a stream
 * with that setting spends that sequence on a blank message, under a subject that has no other yet.
 */
export async function spendFirstSequence(
  manager: JetStreamManager,
  stream: string,
  subject: string,
): Promise<void> {
  const { seq } = await manager.jetstream().publish(subject);
  await manager.streams.purge(stream, { filter: subject, seq: seq + 1 });
}
