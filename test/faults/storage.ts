import { type JetStreamClient, type NatsError } from 'nats';
import type { Testbed } from './testbed';

/** So that it can be freed at once, the storage is filled with a stream that can be deleted. */
const BALLAST = 'BALLAST';
const CHUNK_BYTES = 512 * 1024;
const SMALLEST_BYTES = 128;
const LIMIT_EXCEEDED = 10002;

async function fits(js: JetStreamClient, bytes: number): Promise<boolean> {
  try {
    await js.publish(BALLAST, Buffer.alloc(bytes));
    return true;
  } catch (error) {
    if ((error as NatsError).api_error?.err_code === LIMIT_EXCEEDED) return false;
    throw error;
  }
}

/** Fills the services' NATS account to this share of its limit. At 1, not even an ack fits. */
export function fillStorage(testbed: Testbed, share: number): Promise<void> {
  return testbed.withJetStream(async (manager, nats) => {
    await manager.streams.add({ name: BALLAST, subjects: [BALLAST], num_replicas: 3 });
    const js = nats.jetstream();
    const { storage } = await manager.getAccountInfo();
    let leftBytes = share < 1 ? (testbed.storageBytes * share - storage) / 3 : Infinity;
    for (let bytes = CHUNK_BYTES; bytes >= SMALLEST_BYTES && leftBytes > 0;) {
      if (await fits(js, bytes)) leftBytes -= bytes;
      else bytes /= 8;
    }
  });
}

export function freeStorage(testbed: Testbed): Promise<void> {
  return testbed.withJetStream(async ({ streams }) => {
    for await (const name of streams.names(BALLAST)) await streams.delete(name);
  });
}
