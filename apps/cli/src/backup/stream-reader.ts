import type { Writable } from 'node:stream';
import type { JetStreamManager, NatsConnection, StreamInfo } from 'nats';
import { EventStream, firstSequenceOf, MESSAGE_NOT_FOUND, readEncoded } from '#event-store';
import { BUS, parseMovedMail, type ServiceName, STORED_AT_HEADER, STREAMS, SUBJECTS } from '#protocol/names';
import { type ArchiveRecord, writeArchive } from './archive';
import { Contents, type Summary } from './contents';
import {
  ARTIFACTS_STREAM,
  infoOf,
  JETSTREAM_TIMEOUT_MS,
  readLogMessage,
  readWithRetries,
  TrimmedMeanwhile,
  WINDOW,
} from './streams';

/** Those that Remit or the object store reads. Others, such as an expected sequence, were for the first publish. */
const KEPT_HEADERS = {
  [STREAMS.dropBox]: ['Remit-Signature', 'traceparent'],
  [STREAMS.movedMail]: ['Remit-Signature', 'traceparent', STORED_AT_HEADER],
  [ARTIFACTS_STREAM]: ['Nats-Rollup'],
};

type MessageRecord = Extract<ArchiveRecord, { kind: 'message' }>;

async function fetchRecord(nats: NatsConnection, stream: string, seq: number): Promise<ArchiveRecord> {
  const {
    subject,
    time,
    hdrs = '',
    data = '',
  } = await readEncoded(nats, stream, { seq }, JETSTREAM_TIMEOUT_MS);
  const headers: Record<string, string> = {};
  for (const name of KEPT_HEADERS[stream] ?? []) {
    const value = new RegExp(`\\r\\n${name}:([^\\r\\n]*)`, 'i').exec(
      Buffer.from(hdrs, 'base64').toString(),
    )?.[1];
    if (value !== undefined) headers[name] = value.trim();
  }
  return {
    kind: 'message',
    sequence: seq,
    subject,
    stored_at: time,
    headers,
    data: Buffer.from(data, 'base64'),
  };
}

/** A stream as it stood when `info` was read, less what has left it since. */
async function* copyOf(nats: NatsConnection, info?: StreamInfo): AsyncGenerator<ArchiveRecord> {
  if (!info) return;
  const { config, state } = info;
  yield { kind: 'stream', config };
  for (let first = state.first_seq; state.messages > 0 && first <= state.last_seq; first += WINDOW) {
    const reads = Array.from({ length: Math.min(WINDOW, state.last_seq - first + 1) }, (_, i) =>
      readWithRetries(() => fetchRecord(nats, config.name, first + i), MESSAGE_NOT_FOUND),
    );
    for (const record of await Promise.all(reads)) if (record) yield record;
  }
}

/** The drop box, with the mail that erasures moved out of it back in its place. */
async function* copyOfDropBox(
  nats: NatsConnection,
  manager: JetStreamManager,
): AsyncGenerator<ArchiveRecord> {
  const [moved, box] = [await infoOf(manager, STREAMS.movedMail), await infoOf(manager, STREAMS.dropBox)];
  if (!box) return;
  const { messages = 0, bytes = 0 } = moved?.state ?? {};
  const widen = (limit: number, by: number): number => (limit > 0 ? limit + by : limit);
  const max_msgs_per_subject = widen(box.config.max_msgs_per_subject, messages);
  const max_bytes = widen(box.config.max_bytes, bytes);
  yield { kind: 'stream', config: { ...box.config, max_msgs_per_subject, max_bytes } };

  // A message that is being moved is in both streams. The bus's own are padding.
  const copiedTo = new Map([[SUBJECTS.dropBox(BUS), Infinity]]);
  for (const info of [moved, box])
    for await (const found of copyOf(nats, info)) {
      if (found.kind !== 'message') continue;
      const record = info === moved ? asInDropBox(found) : found;
      if (record.sequence <= (copiedTo.get(record.subject) ?? 0)) continue;
      copiedTo.set(record.subject, record.sequence);
      yield record;
    }
  if ((await infoOf(manager, STREAMS.movedMail))?.state.last_seq !== moved?.state.last_seq)
    throw new Error('An erasure moved mail while it was being copied. Run the backup again.');
}

function asInDropBox(record: MessageRecord): MessageRecord {
  const { agent, sequence } = parseMovedMail(record.subject);
  const { [STORED_AT_HEADER]: stored_at, ...headers } = record.headers;
  return { ...record, subject: SUBJECTS.dropBox(agent), sequence, stored_at, headers };
}

/** The log, with each redacted copy in the place of the message that it stands for. */
async function* copyOfLog(
  stream: EventStream,
  { config, state }: StreamInfo,
  through = Infinity,
): AsyncGenerator<ArchiveRecord> {
  if (firstSequenceOf(config) !== stream.firstAtOpen) throw new TrimmedMeanwhile();
  yield { kind: 'stream', config };
  for (let first = stream.firstAtOpen, last = Math.min(state.last_seq, through); first <= last;) {
    const length = Math.min(WINDOW, last - first + 1);
    for (const batch of await Promise.all(
      Array.from({ length }, (_, i) => readLogMessage(stream, first + i)),
    )) {
      // An erasure may run meanwhile, and a body must never be missing without the record of why.
      last = Math.min(Math.max(last, batch.erasedBy), through);
      const subject = SUBJECTS.events(batch.service as ServiceName);
      yield { kind: 'message', sequence: batch.sequence, subject, headers: {}, data: batch.stored };
    }
    first += length;
  }
}

/**
 * The order makes the copy whole while the bus runs. Mail leaves the drop box only once it is in the log, and an
 * artifact is stored before an event names it.
 */
async function* recordsOf(
  nats: NatsConnection,
  files: Record<string, object>,
  logThrough?: number,
): AsyncGenerator<ArchiveRecord> {
  const manager = await nats.jetstreamManager({ timeout: JETSTREAM_TIMEOUT_MS });
  const log_id = (await infoOf(manager, STREAMS.events))?.config.metadata?.remit_log_id;
  if (!log_id) throw new Error('There is no log here to back up.');
  yield { kind: 'manifest', taken_at: new Date().toISOString(), log_id, files };
  yield* copyOfDropBox(nats, manager);
  const bases = await infoOf(manager, STREAMS.base);
  const stream = await EventStream.open(nats, 1);
  yield* copyOf(nats, bases);
  yield* copyOfLog(stream, (await infoOf(manager, STREAMS.events)) as StreamInfo, logThrough);
  // The log that was copied may record a trim whose base was not.
  if ((await infoOf(manager, STREAMS.base))?.state.last_seq !== bases?.state.last_seq)
    throw new TrimmedMeanwhile();
  yield* copyOf(nats, await infoOf(manager, ARTIFACTS_STREAM));
}

export async function saveBackup(
  nats: NatsConnection,
  files: Record<string, object>,
  out: Writable,
  logThrough?: number,
): Promise<Summary> {
  const contents = new Contents();
  async function* counted(): AsyncGenerator<ArchiveRecord> {
    for await (const record of recordsOf(nats, files, logThrough)) {
      contents.add(record);
      yield record;
    }
    contents.assertWhole();
  }
  contents.add({ kind: 'seal', sha256: await writeArchive(counted(), out) });
  return contents.summary;
}
