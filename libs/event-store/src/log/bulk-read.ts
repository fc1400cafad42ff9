import type { NatsConnection } from 'nats';
import { STREAMS } from '#protocol/names';
import { Batch } from './batch';
import { lastTokenOf } from './jetstream';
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
        const { headers, data } = message;
        const sequence = Number(headers?.get('Nats-Sequence'));
        // The last reply has a status and no sequence.
        if (error || !headers || !sequence) return finish();
        try {
          if (sequence <= to)
            batches.set(sequence, new Batch(sequence, lastTokenOf(headers.get('Nats-Subject')), data));
        } catch {
          // Reading that message on its own reports what is wrong with it.
          finish();
        }
      },
    });
    const request = { seq: from, batch: Math.min(to - from + 1, MAX_MESSAGES), max_bytes: MAX_BYTES };
    nats.publish(`$JS.API.DIRECT.GET.${STREAMS.events}`, JSON.stringify(request), { reply });
  });
}
