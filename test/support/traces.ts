import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { constants, gunzipSync } from 'node:zlib';
import { type Batch, EventStream } from '#event-store';
import type { Cluster } from '#launcher';

/** Random, so that compression leaves it as it is, and one word to a search index. */
export const newSecret = () => `s${randomBytes(12).toString('hex')}`;

const GZIP_START = Buffer.from([0x1f, 0x8b, 0x08, 0]);

/** A file's bytes, and what each gzip stream in it holds, such as a snapshot that NATS has purged. */
function* readings(bytes: Buffer) {
  yield bytes;
  for (let at = -1; (at = bytes.indexOf(GZIP_START, at + 1)) >= 0;) {
    const lengths = [1 << 20, 1 << 16, 1 << 14, 1 << 12, 1 << 10, 1 << 9, 1 << 8];
    // Whatever follows a stream makes the reader fail, so it is cut shorter until it reads.
    const inflate = (length: number) => {
      try {
        return [gunzipSync(bytes.subarray(at, at + length), { finishFlush: constants.Z_SYNC_FLUSH })];
      } catch {
        return [];
      }
    };
    yield* lengths.flatMap(inflate).slice(0, 1);
  }
}

/** The files under a folder that hold any of the secrets. */
export function filesWith(folder: string, secrets: string[]) {
  // A search index stores only what follows the start that a word shares with the one before.
  const endings = secrets.map((secret) => secret.slice(-16));
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const holds = (file: string) => {
    try {
      return [...readings(readFileSync(file))].some((bytes) => endings.some((each) => bytes.includes(each)));
    } catch (error: any) {
      if (error.code !== 'ENOENT') throw error;
    }
  };
  return files
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter(holds)
    .map((file) => relative(folder, file));
}

/** Every message of the log, as a replay reads it. */
export const readLog = (cluster: Cluster): Promise<Batch[]> =>
  cluster.servers.withNats(
    0,
    async (nats) => {
      const stream = await EventStream.open(nats, 1);
      const length = stream.sequenceAtOpen - stream.firstAtOpen + 1;
      return Promise.all(Array.from({ length }, (_, i) => stream.download(stream.firstAtOpen + i)));
    },
    30_000,
  );

/** Where a bus keeps any of the secrets: in its files, in Redis, or in the log once that is uncompressed. */
export async function tracesOf(cluster: Cluster, secrets: string[]) {
  await cluster.servers.withRedis((redis) =>
    redis.config('SET', 'rdbcompression', 'no').then(() => redis.save()),
  );
  const entries = (await readLog(cluster)).flatMap((batch) => batch.entries);
  const inLog = entries.filter(({ header, body, erased }) =>
    secrets.some((secret) => `${header} ${body?.text} ${erased?.text}`.includes(secret)),
  );
  return [...inLog.map(({ event }) => event.type), ...filesWith(cluster.dir, secrets)];
}
