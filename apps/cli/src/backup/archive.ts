import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { pipeline as connect, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import type { StreamConfig } from 'nats';
import { LIMITS } from '#protocol/limits';
import { shorten } from '#protocol/text';
import { UsageError } from '../failure';

/**
 * A backup is one gzip stream: a line that names the format, then records. A record is two 32-bit lengths, a
 * head in JSON and raw data. The last record holds the SHA-256 of all that is before it.
 */

export interface Manifest {
  kind: 'manifest';
  taken_at: string;
  log_id: string;
  /** A data folder's secrets and credentials, by file name. */
  files: Record<string, object>;
}

/** The messages that follow are this stream's. */
export interface StreamHead {
  kind: 'stream';
  config: StreamConfig;
}

export interface MessageHead {
  kind: 'message';
  sequence: number;
  subject: string;
  /** Not kept for the log, whose events hold their own times. */
  stored_at?: string;
  headers: Record<string, string>;
}

interface Seal {
  kind: 'seal';
  sha256: string;
}

export type ArchiveRecord = (Manifest | StreamHead | MessageHead | Seal) & { data?: Uint8Array };

const FORMAT = Buffer.from('remit-backup 1\n');
const LENGTHS_BYTES = 8;
const CHUNK_BYTES = 256 * 1024;

function encode({ data = new Uint8Array(), ...fields }: ArchiveRecord): Buffer {
  const head = Buffer.from(JSON.stringify(fields));
  const lengths = Buffer.alloc(LENGTHS_BYTES);
  lengths.writeUInt32BE(head.length, 0);
  lengths.writeUInt32BE(data.length, 4);
  return Buffer.concat([lengths, head, data]);
}

/** Gives the SHA-256 that it sealed the records with. */
export async function writeArchive(records: AsyncIterable<ArchiveRecord>, out: Writable): Promise<string> {
  const hash = createHash('sha256');
  let sha256 = '';
  async function* bytes(): AsyncGenerator<Buffer> {
    yield FORMAT;
    for await (const record of records) {
      const encoded = encode(record);
      hash.update(encoded);
      yield encoded;
    }
    yield encode({ kind: 'seal', sha256: (sha256 = hash.digest('hex')) });
  }
  await pipeline(bytes, createGzip({ level: 3, chunkSize: CHUNK_BYTES }), out);
  return sha256;
}

/** Hands out a stream's bytes in pieces of the sizes asked for. */
class ByteReader {
  private held = Buffer.alloc(0);

  constructor(private readonly chunks: AsyncIterator<Buffer, undefined>) {}

  async take(bytes: number): Promise<Buffer> {
    if (bytes > LIMITS.natsPayloadBytes) throw new Error('a record has an impossible length');
    if (!(await this.has(bytes))) throw new Error('it ends early');
    const piece = this.held.subarray(0, bytes);
    this.held = this.held.subarray(bytes);
    return piece;
  }

  async has(bytes: number): Promise<boolean> {
    const parts: Buffer[] = [this.held];
    for (let length = this.held.length; length < bytes;) {
      const { value } = await this.chunks.next();
      if (!value) return false;
      parts.push(value);
      length += value.length;
    }
    if (parts.length > 1) this.held = Buffer.concat(parts);
    return true;
  }
}

export function damaged(file: string, error: unknown): UsageError {
  const { message, syscall } = error as NodeJS.ErrnoException;
  if (error instanceof UsageError) return error;
  return new UsageError(
    syscall
      ? `Cannot read ${file}: ${message}.`
      : `${file} is damaged, cut short or not a backup (${shorten(message, 100)}). Use another copy.`,
  );
}

/** Each record, ending with the seal once that has been checked. So only a reader that finishes may trust them. */
export async function* readArchive(file: string): AsyncGenerator<ArchiveRecord> {
  const plain = createGunzip({ chunkSize: CHUNK_BYTES });
  // A failure of either stream reaches us through `plain`.
  connect(createReadStream(file), plain, () => undefined);
  const reader = new ByteReader(plain[Symbol.asyncIterator]());
  const hash = createHash('sha256');
  try {
    if (!FORMAT.equals(await reader.take(FORMAT.length))) throw new Error('its format is unknown');
    for (;;) {
      const lengths = await reader.take(LENGTHS_BYTES);
      const head = await reader.take(lengths.readUInt32BE(0));
      const data = await reader.take(lengths.readUInt32BE(4));
      const record = { ...(JSON.parse(head.toString()) as ArchiveRecord), data };
      if (record.kind === 'seal') {
        if (record.sha256 !== hash.digest('hex') || (await reader.has(1)))
          throw new Error('its seal is wrong');
        yield record;
        return;
      }
      hash.update(lengths).update(head).update(data);
      yield record;
    }
  } catch (error) {
    throw damaged(file, error);
  } finally {
    plain.destroy();
  }
}
