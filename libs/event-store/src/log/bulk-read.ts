import type { NatsConnection } from 'nats';
import { STREAMS } from '#protocol/names';
import type { Batch } from './batch';
import { fromDirectReply } from './read-batch';
import { newInbox } from './requests';

/** A reader may stop anywhere, so little is fetched ahead of it. */
const MAX_BYTES = 384 * 1024;
const MAX_MESSAGES = 1024;
/** NATS drops, without a word, the requests that meet a stopped node. */
const TIMEOUT_MS = 500;

/** NATS answers one direct get with many messages from 2.11 on. */
const canReadInBulk = ({ info }: NatsConnection): boolean => !info?.version.startsWith('2.10.');

/**
 * Some of the log's messages from `from` to `to`, by sequence, for one request. Any may be absent: the replica
 * that answers may lag, and an erasure leaves a gap. It never rejects.
 */
export function readInBulk(nats: NatsConnection, from: number, to: number): Promise<Map<number, Batch>> {
  return new Promise((resolve) => {
    const batches = new Map<number, Batch>();
    if (!canReadInBulk(nats) || nats.isClosed() || nats.isDraining()) return resolve(batches);
    const reply = newInbox(nats);
    const finish = (): void => {
      clearTimeout(timer);
      subscription.unsubscribe();
      resolve(batches);
    };
    const timer = setTimeout(finish, TIMEOUT_MS);
    const subscription = nats.subscribe(reply, {
      callback: (error, message) => {
        const batch = error ? undefined : fromDirectReply(message);
        // The last reply has only a status. A malformed message is reported when it is read on its own.
        if (!batch?.sequence) return finish();
        if (batch.sequence <= to) batches.set(batch.sequence, batch);
      },
    });
    const request = { seq: from, batch: Math.min(to - from + 1, MAX_MESSAGES), max_bytes: MAX_BYTES };
    nats.publish(`$JS.API.DIRECT.GET.${STREAMS.events}`, JSON.stringify(request), { reply });
  });
}
