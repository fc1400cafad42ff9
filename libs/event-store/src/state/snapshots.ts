import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import * as zlib from 'node:zlib';
import type { ObjectStore } from 'nats';
import { parseJson, stringifyJson } from '#protocol/json';
import type { Dump } from './store';

export interface Snapshot {
  sequence: number;
  fence: number;
  tables: Dump;
}

const gzip = promisify(zlib.gzip);
const gunzip = promisify(zlib.gunzip);
const ROWS_PER_LINE = 500;
const CHUNK_BYTES = 1024 * 1024;

/** Lines of JSON, so that no string grows with the state and the service keeps answering meanwhile. */
export async function encodeSnapshot({ tables, ...place }: Snapshot): Promise<Buffer> {
  const lines = [Buffer.from(`${JSON.stringify(place)}\n`)];
  for (const [name, rows] of tables) {
    for (let start = 0; start < rows.length; start += ROWS_PER_LINE) {
      lines.push(Buffer.from(`${stringifyJson([name, rows.slice(start, start + ROWS_PER_LINE)])}\n`));
      await setImmediate();
    }
  }
  return Buffer.concat(lines);
}

export function decodeSnapshot(data: Buffer): Snapshot {
  const lines: unknown[] = [];
  for (let start = 0; start < data.length;) {
    const end = data.indexOf('\n', start);
    lines.push(parseJson(data.toString('utf8', start, end)));
    start = end + 1;
  }
  const [place, ...tables] = lines;
  return { ...(place as Omit<Snapshot, 'tables'>), tables: tables as Snapshot['tables'] };
}

/** One decider's latest snapshot, in the NATS object store. */
export class Snapshots {
  constructor(
    private readonly bucket: ObjectStore,
    private readonly name: string,
  ) {}

  /** Returns its size before compression. */
  async save(snapshot: Snapshot): Promise<number> {
    const data = await encodeSnapshot(snapshot);
    const meta = { name: this.name, options: { max_chunk_size: CHUNK_BYTES } };
    await this.bucket.putBlob(meta, await gzip(data, { level: 1 }));
    return data.length;
  }

  async load(): Promise<Snapshot | undefined> {
    const blob = await this.bucket.getBlob(this.name);
    return blob ? decodeSnapshot(await gunzip(blob)) : undefined;
  }
}
