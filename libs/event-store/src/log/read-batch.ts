import type { JetStreamManager, Msg } from 'nats';
import { Batch } from './batch';
import { ifAbsent, lastTokenOf, REQUEST_TIMEOUT_MS } from './jetstream';
import type { JetStreamRequests } from './requests';

/**
 * NATS's checksum leaves out the length of a message's headers. After a bad bit there, NATS serves the message
 * split at the wrong byte, and its headers or its data do not parse. That message is as lost as an absent one.
 */
export function unlessMalformed(parse: () => Batch): Batch | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

/** Undefined too for a reply that has only a status. */
export const fromDirectReply = (reply: Msg): Batch | undefined =>
  unlessMalformed(() => {
    const header = (name: string): string => reply.headers?.get(name) ?? '';
    return new Batch(Number(header('Nats-Sequence')), lastTokenOf(header('Nats-Subject')), reply.data);
  });

/** Any replica answers a direct get. One that lags lacks the message, so only the leader can say that there is none. */
export async function readBatch(
  requests: JetStreamRequests,
  manager: JetStreamManager,
  stream: string,
  seq: number,
): Promise<Batch | undefined> {
  // Not the client's own direct get, which stops reading the connection at a header that it cannot parse.
  const direct = await requests
    .send(`$JS.API.DIRECT.GET.${stream}`, JSON.stringify({ seq }), REQUEST_TIMEOUT_MS)
    .then(fromDirectReply, () => undefined);
  if (direct?.sequence === seq) return direct;
  const stored = await manager.streams.getMessage(stream, { seq }).catch(ifAbsent);
  return stored && unlessMalformed(() => new Batch(seq, lastTokenOf(stored.subject), stored.data));
}
