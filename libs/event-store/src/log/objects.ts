import { createHash } from 'node:crypto';
import { headers, type JetStreamManager, type NatsConnection, type NatsError, type ObjectInfo } from 'nats';
import { RemitError, unavailable } from '#protocol/errors';
import { objectStreamOf } from '#protocol/names';
import {
  ifAbsent,
  jetStreamCode,
  OUT_OF_STORAGE,
  overwriteSubject,
  readEncoded,
  REQUEST_TIMEOUT_MS,
} from './jetstream';

const CHUNK_BYTES = 512 * 1024;
const INSUFFICIENT_RESOURCES = 10047;
const DIGEST_PREFIX = 'SHA-256=';

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const base64url = (bytes: Buffer): string =>
  bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');

const infoSubject = (bucket: string, name: string): string =>
  `$O.${bucket}.M.${base64url(Buffer.from(name))}`;
const chunkSubject = (bucket: string, id: string): string => `$O.${bucket}.C.${id}`;

/** Deletes an object that is named by its id, or half of one, and overwrites its bytes on disk. */
export async function overwriteObject(manager: JetStreamManager, bucket: string, id: string): Promise<void> {
  for (const subject of [infoSubject(bucket, id), chunkSubject(bucket, id)])
    await overwriteSubject(manager, objectStreamOf(bucket), subject);
}

export const sha256Of = ({ digest }: ObjectInfo): string =>
  Buffer.from(digest.slice(DIGEST_PREFIX.length), 'base64url').toString('hex');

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

function storeFailed(error: NatsError): never {
  if (![...OUT_OF_STORAGE, INSUFFICIENT_RESOURCES].includes(jetStreamCode(error) ?? 0))
    throw unavailable(`The object store cannot be used (${error.message}).`);
  throw new RemitError(
    'STORAGE_FULL',
    'The object store has no room. An operator must give NATS more storage.',
  );
}

/**
 * One bucket of the object store, in the format that any NATS client reads. Each step is a request with a time limit.
 * The methods of nats.js wait for ever for messages that are purged meanwhile, let a whole object pile up in memory,
 * and hash in JavaScript.
 */
export class Objects {
  private readonly stream: string;

  constructor(
    private readonly nats: NatsConnection,
    private readonly bucket: string,
  ) {
    this.stream = objectStreamOf(bucket);
  }

  /** It takes the place of any object of that name, whose chunks stay until `dropChunks`. */
  async write(
    id: string,
    source: Bytes,
    { name = id, metadata }: Partial<Pick<ObjectInfo, 'name' | 'metadata'>> = {},
  ): Promise<{ sha256: string; bytes: number }> {
    const { bucket } = this;
    const stream = this.nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    const hash = createHash('sha256');
    let [size, chunks] = [0, 0];
    for await (const chunk of inChunks(source)) {
      const stored = stream.publish(chunkSubject(bucket, id), chunk);
      hash.update(chunk);
      size += chunk.length;
      chunks++;
      await stored.catch(storeFailed);
    }
    const sha256 = hash.digest();
    const digest = DIGEST_PREFIX + base64url(sha256);
    const info = { bucket, name, nuid: id, size, chunks, digest, mtime: new Date().toISOString(), metadata };
    const rollup = headers();
    rollup.set('Nats-Rollup', 'sub');
    await stream
      .publish(infoSubject(bucket, name), JSON.stringify(info), { headers: rollup })
      .catch(storeFailed);
    return { sha256: sha256.toString('hex'), bytes: size };
  }

  /** Holds back the last chunk until the hash is known to match, so that no one gets damaged bytes whole. */
  async *read(id: string, sha256: string, bytes: number): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    for (let seq = 1, left = bytes; left > 0;) {
      const chunk = await this.getMessage({ seq, next_by_subj: chunkSubject(this.bucket, id) });
      if (!chunk) throw unavailable('The object store lacks a part of the object.');
      hash.update(chunk.data);
      seq = chunk.seq + 1;
      left -= chunk.data.length;
      if (left <= 0 && hash.digest('hex') !== sha256)
        throw new RemitError('INTERNAL', `The stored bytes of ${sha256} are damaged.`);
      yield chunk.data;
    }
  }

  async info(name: string): Promise<ObjectInfo | undefined> {
    const message = await this.getMessage({ last_by_subj: infoSubject(this.bucket, name) });
    return message && (JSON.parse(String(message.data)) as ObjectInfo);
  }

  /** One request for each object, so it suits a small bucket. */
  async list(): Promise<ObjectInfo[]> {
    const all: ObjectInfo[] = [];
    const next_by_subj = `$O.${this.bucket}.M.>`;
    for (
      let seq = 1, message;
      (message = await this.getMessage({ seq, next_by_subj }));
      seq = message.seq + 1
    )
      all.push(JSON.parse(String(message.data)) as ObjectInfo);
    return all;
  }

  async overwrite(id: string): Promise<void> {
    await overwriteObject(await this.manager(), this.bucket, id).catch(storeFailed);
  }

  /** Quicker than `overwrite`, but the bytes may stay in NATS's files. */
  async dropChunks(id: string): Promise<void> {
    const { streams } = await this.manager();
    await streams.purge(this.stream, { filter: chunkSubject(this.bucket, id) }).catch(storeFailed);
  }

  private manager(): Promise<JetStreamManager> {
    return this.nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
  }

  private getMessage(query: object): Promise<{ seq: number; data: Buffer } | undefined> {
    return readEncoded(this.nats, this.stream, query)
      .then(({ seq, data = '' }) => ({ seq, data: Buffer.from(data, 'base64') }))
      .catch(ifAbsent)
      .catch(storeFailed);
  }
}
