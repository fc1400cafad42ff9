import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import * as zlib from 'node:zlib';
import { parseJson, stringifyJson } from '#protocol/json';
import type { FilterDump } from '../archive/projection';
import type { Batch } from '../log/batch';
import { type Objects, sha256Of } from '../log/objects';
import type { Dump } from './store';

export interface Snapshot {
  sequence: number;
  fence: number;
  tables: Dump;
  filters?: FilterDump;
}

export interface PackedSnapshot {
  sequence: number;
  data: Uint8Array;
}

const gzip = promisify(zlib.gzip);
const gunzip = promisify(zlib.gunzip);
const ROWS_PER_LINE = 500;
/** The leader may replace a snapshot while it is being read. */
const LOAD_ATTEMPTS = 3;
/** Replaying a message costs about as much as this many bytes more, however small it is. */
const BATCH_OVERHEAD_BYTES = 2048;

const bitsOf = ({ filters = {} }: Pick<Snapshot, 'filters'>): Uint8Array[] =>
  Object.values(filters).flatMap((layers) => layers.map(({ bits }) => bits));

/**
 * Lines of JSON, so that no string grows with the state and the service keeps answering meanwhile. The first
 * line gives the length of each filter's bits, and those follow it as they are.
 */
export async function encodeSnapshot({ tables, ...head }: Snapshot): Promise<Buffer> {
  const first = JSON.stringify(head, (key, value: Uint8Array) => (key === 'bits' ? value.length : value));
  const parts = [Buffer.from(`${first}\n`), ...bitsOf(head)];
  for (const [name, rows] of tables) {
    for (let start = 0; start < rows.length; start += ROWS_PER_LINE) {
      parts.push(Buffer.from(`${stringifyJson([name, rows.slice(start, start + ROWS_PER_LINE)])}\n`));
      await setImmediate();
    }
  }
  return Buffer.concat(parts);
}

export function decodeSnapshot(data: Buffer): Snapshot {
  let start = data.indexOf('\n') + 1;
  const takeBits = (key: string, value: number): unknown =>
    key === 'bits' ? new Uint8Array(data.subarray(start, (start += value))) : value;
  const head = JSON.parse(data.toString('utf8', 0, start), takeBits) as Omit<Snapshot, 'tables'>;
  const tables: unknown[] = [];
  while (start < data.length) {
    const end = data.indexOf('\n', start);
    tables.push(parseJson(data.toString('utf8', start, end)));
    start = end + 1;
  }
  return { ...head, tables: tables as Dump };
}

/** Says when enough of the log has been applied to make another snapshot worth its cost. */
export class SnapshotSchedule {
  unsavedBytes = 0;
  private costBytes = 0;

  constructor(private readonly everyBytes: number) {}

  get isDue(): boolean {
    return this.unsavedBytes >= Math.max(this.everyBytes, this.costBytes);
  }

  count(batch: Batch): void {
    this.unsavedBytes += batch.bytes + BATCH_OVERHEAD_BYTES;
  }

  /** Tables cost more than filters, which need no encoding. */
  setCost(tableBytes: number, filterBytes: number): void {
    this.costBytes = 8 * tableBytes + filterBytes;
  }
}

/** Encodes and compresses it, and starts the schedule's count anew. */
export async function packSnapshot(snapshot: Snapshot, schedule?: SnapshotSchedule): Promise<PackedSnapshot> {
  if (schedule) schedule.unsavedBytes = 0;
  const data = await encodeSnapshot(snapshot);
  const filterBytes = bitsOf(snapshot).reduce((sum, bits) => sum + bits.length, 0);
  schedule?.setCost(data.length - filterBytes, filterBytes);
  return { sequence: snapshot.sequence, data: await gzip(data, { level: 1 }) };
}

export const unpackSnapshot = async (packed: Uint8Array): Promise<Snapshot> =>
  decodeSnapshot(await gunzip(packed));

/** One decider's latest snapshot, in the NATS object store. */
export class Snapshots {
  constructor(
    private readonly bucket: Objects,
    private readonly name: string,
  ) {}

  async save({ sequence, data }: PackedSnapshot): Promise<void> {
    // The sequence lets a starting process see, without a download, that the log has lost its end.
    const metadata = { sequence: String(sequence) };
    const { bucket, name } = this;
    const [id, earlier] = [randomUUID(), await bucket.info(name)];
    try {
      await bucket.write(id, [data], { name, metadata });
    } finally {
      // A write that timed out may have been stored all the same.
      const kept = await bucket.info(name);
      for (const unused of [id, earlier?.nuid])
        if (unused && unused !== kept?.nuid) await bucket.dropChunks(unused);
    }
  }

  async load(attempt = 1): Promise<Snapshot | undefined> {
    try {
      const info = await this.bucket.info(this.name);
      return (
        info && (await unpackSnapshot(await buffer(this.bucket.read(info.nuid, sha256Of(info), info.size))))
      );
    } catch (error) {
      if (attempt === LOAD_ATTEMPTS) throw error;
      return this.load(attempt + 1);
    }
  }
}
