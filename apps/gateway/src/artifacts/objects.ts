import { createHash } from 'node:crypto';
import { headers, type NatsConnection, type NatsError } from 'nats';
import { base64url, objectSubjects, overwriteObject, REQUEST_TIMEOUT_MS } from '#event-store';
import { BUCKETS, objectStreamOf, RemitError, unavailable } from '#protocol';

const STREAM = objectStreamOf(BUCKETS.artifacts);
const CHUNK_BYTES = 512 * 1024;
/** JetStream's ways to say that the server, the account or the stream has no room. */
const NO_ROOM = [10002, 10023, 10047, 10077];

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

interface ApiAnswer {
  error?: { description: string };
  message: { seq: number; data: string };
}

const chunksOf = (object: string): string => objectSubjects(BUCKETS.artifacts, object).chunks;
const infoOf = (object: string): string => objectSubjects(BUCKETS.artifacts, object).info;

async function* inChunks(source: Bytes): AsyncGenerator<Buffer> {
  // NATS copies what it is given, so one buffer serves for all.
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  let filled = 0;
  for await (const bytes of source) {
    for (let at = 0; at < bytes.length;) {
      const part = bytes.subarray(at, at + CHUNK_BYTES - filled);
      chunk.set(part, filled);
      at += part.length;
      filled = (filled + part.length) % CHUNK_BYTES;
      if (filled === 0) yield chunk;
    }
  }
  if (filled > 0) yield chunk.subarray(0, filled);
}

function storeFailed({ api_error, message }: NatsError): never {
  if (!NO_ROOM.includes(api_error?.err_code ?? 0))
    throw unavailable(`The object store cannot be used (${message}).`);
  throw new RemitError(
    'STORAGE_FULL',
    'There is no room for artifacts. An operator must give NATS more storage.',
  );
}

/**
 * Objects in the object store's own format, which any NATS client reads. The `put` and `get` of nats.js are not
 * used: neither waits for the slower side, so a whole object can pile up in memory, and both hash in JavaScript.
 */
export class Objects {
  constructor(private readonly nats: NatsConnection) {}

  async write(object: string, source: Bytes): Promise<{ sha256: string; bytes: number }> {
    const stream = this.nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    const hash = createHash('sha256');
    let [size, chunks] = [0, 0];
    for await (const chunk of inChunks(source)) {
      const stored = stream.publish(chunksOf(object), chunk);
      hash.update(chunk);
      size += chunk.length;
      chunks++;
      await stored.catch(storeFailed);
    }
    const digest = hash.digest();
    const info = {
      bucket: BUCKETS.artifacts,
      name: object,
      nuid: object,
      size,
      chunks,
      digest: `SHA-256=${base64url(digest)}`,
      mtime: new Date().toISOString(),
    };
    const rollup = headers();
    rollup.set('Nats-Rollup', 'sub');
    await stream.publish(infoOf(object), JSON.stringify(info), { headers: rollup }).catch(storeFailed);
    return { sha256: digest.toString('hex'), bytes: size };
  }

  /** Holds back the last chunk until the hash is known to match, so that no one gets damaged bytes whole. */
  async *read(object: string, sha256: string, bytes: number): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    for (let seq = 1, left = bytes; left > 0;) {
      const { message } = await this.getMessage({ seq, next_by_subj: chunksOf(object) });
      const chunk = Buffer.from(message.data, 'base64');
      hash.update(chunk);
      seq = message.seq + 1;
      left -= chunk.length;
      if (left <= 0 && hash.digest('hex') !== sha256)
        throw new RemitError('INTERNAL', `The stored bytes of ${sha256} are damaged.`);
      yield chunk;
    }
  }

  /** Works on half an object too. */
  async remove(object: string): Promise<void> {
    const manager = await this.nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    await overwriteObject(manager, BUCKETS.artifacts, object).catch(storeFailed);
  }

  private async getMessage(request: object): Promise<ApiAnswer> {
    const answer = await this.nats
      .request(`$JS.API.STREAM.MSG.GET.${STREAM}`, JSON.stringify(request), { timeout: REQUEST_TIMEOUT_MS })
      // A connection that is breaking can garble a reply, which is worth a retry like a lost one.
      .then((reply) => reply.json<ApiAnswer>())
      .catch(storeFailed);
    if (answer.error) throw unavailable(`The object store cannot be used (${answer.error.description}).`);
    return answer;
  }
}
