import { randomUUID } from 'node:crypto';
import {
  headers,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  type StreamConfig,
} from 'nats';
import type { LogRestored } from '#domain';
import { encodeBatch, eventStreamConfig, PendingEntry } from '#event-store';
import { BUS, STORED_AT_HEADER, STREAMS, SUBJECTS } from '#protocol/names';
import { spendFirstSequence } from '#service/integrity/first-sequence';
import { readArchive } from './archive';
import type { Contents } from './contents';
import { ARTIFACTS_STREAM, infoOf, JETSTREAM_TIMEOUT_MS, WINDOW } from './streams';

/** Marks the streams that a restore has made. The log has no id until the end, so no service will open it. */
const UNFINISHED = { remit_restoring: 'true' };
const DROP_BOX_SHARE = 0.1;

/** Publishes in order, several at a time, and fails unless each message gets the sequence that it should. */
class OrderedPublisher {
  private acks: Promise<Error | undefined>[] = [];

  constructor(
    private readonly js: JetStreamClient,
    readonly stream: string,
    private next: number,
  ) {}

  async add(subject: string, data: Uint8Array, fields: Record<string, string> = {}): Promise<void> {
    const sequence = this.next++;
    const options = { headers: headers() };
    for (const [name, value] of Object.entries(fields)) options.headers.set(name, value);
    const misplaced = (seq: number): Error | undefined =>
      seq === sequence ? undefined : new Error(`message ${sequence} of ${this.stream} was stored as ${seq}`);
    const ack = this.js.publish(subject, data, options).then(
      ({ seq }) => misplaced(seq),
      (error: Error) => error,
    );
    if (this.acks.push(ack) >= WINDOW) await this.flush();
  }

  async flush(): Promise<void> {
    const failure = (await Promise.all(this.acks.splice(0))).find(Boolean);
    if (failure) throw failure;
  }
}

/** Removes empty streams and the remains of an unfinished restore. It refuses if a stream holds anything else. */
async function clear(manager: JetStreamManager): Promise<void> {
  const names = [
    STREAMS.events,
    STREAMS.redacted,
    STREAMS.base,
    STREAMS.migration,
    STREAMS.dropBox,
    STREAMS.movedMail,
    ARTIFACTS_STREAM,
  ];
  const found = await Promise.all(names.map((name) => infoOf(manager, name)));
  const isFinished = found[0]?.config.metadata?.remit_log_id !== undefined;
  const streams = found.filter((info) => info !== undefined);
  for (const { config, state } of streams) {
    if (state.messages === 0 || (config.metadata?.remit_restoring && !isFinished)) continue;
    throw new Error(
      `${config.name} already holds ${state.messages} messages, and a restore replaces nothing. ` +
        'Restore into a new data folder, or into NATS with empty volumes before any service has started.',
    );
  }
  for (const { config } of streams) await manager.streams.delete(config.name);
}

function restoredEvent({ manifest, summary }: Contents): LogRestored {
  return {
    type: 'log.restored',
    backup_at: manifest.taken_at,
    backup_sha256: summary.sha256,
    records: summary.records,
    previous_log_id: manifest.log_id,
    log_id: randomUUID(),
  };
}

async function dropBoxFor(
  manager: JetStreamManager,
  { max_bytes }: StreamConfig,
  { lastDropCursor, summary }: Contents,
  replicas: number,
): Promise<Partial<StreamConfig>> {
  // Waiting mail is numbered anew, from the clock as in any new box, so that it all lies past the log's cursors.
  const first_seq = Math.max(Date.now() * 1000, lastDropCursor + 1);
  // NATS reserves a stream's limit, and the old one may be more than this account has. Policy resets it later.
  const { max_storage } = (await manager.getAccountInfo()).limits;
  const room = max_storage > 0 ? Math.floor((max_storage / replicas) * DROP_BOX_SHARE) : Infinity;
  return {
    first_seq,
    max_bytes: Math.min(max_bytes, room),
    metadata: { ...UNFINISHED, remit_restored_below: String(first_seq + summary.waiting_mail) },
  };
}

async function fill(
  manager: JetStreamManager,
  file: string,
  contents: Contents,
  replicas: number,
): Promise<void> {
  const create = async (config: StreamConfig): Promise<OrderedPublisher> => {
    let own: Partial<StreamConfig> = {};
    if (config.name === STREAMS.dropBox) own = await dropBoxFor(manager, config, contents, replicas);
    if (config.name === STREAMS.events) own = { ...eventStreamConfig(replicas), first_seq: contents.first };
    const common = { num_replicas: replicas, placement: undefined, metadata: UNFINISHED };
    const first = own.first_seq ?? 1;
    await manager.streams.add({ ...config, ...common, ...own, first_seq: first - 1 });
    if (first > 1) {
      const subject = config.name === STREAMS.dropBox ? SUBJECTS.dropBox(BUS) : SUBJECTS.events('policy');
      await spendFirstSequence(manager, config.name, subject);
    }
    return new OrderedPublisher(manager.jetstream(), config.name, first);
  };
  let publisher: OrderedPublisher | undefined;
  for await (const record of readArchive(file)) {
    if (record.kind !== 'message') await publisher?.flush();
    if (record.kind === 'stream') publisher = await create(record.config);
    if (record.kind === 'seal' && record.sha256 !== contents.summary.sha256)
      throw new Error(`${file} has changed`);
    if (record.kind !== 'message') continue;
    const { subject, data, stored_at = '' } = record;
    if (publisher?.stream !== STREAMS.dropBox) await publisher?.add(subject, data!, record.headers);
    // Mail counts against its sender's rate at the time when it was first stored.
    else if (contents.isWaiting(record))
      await publisher.add(subject, data!, { ...record.headers, [STORED_AT_HEADER]: stored_at });
  }
}

/** Puts a backup that has been checked into a NATS that has no log. Gives the event that the log now ends with. */
export async function restoreBackup(
  nats: NatsConnection,
  file: string,
  contents: Contents,
  replicas: number,
): Promise<LogRestored> {
  const manager = await nats.jetstreamManager({ timeout: JETSTREAM_TIMEOUT_MS });
  await clear(manager);
  const event = restoredEvent(contents);
  try {
    await fill(manager, file, contents, replicas);
    const log = new OrderedPublisher(manager.jetstream(), STREAMS.events, contents.last + 1);
    await log.add(SUBJECTS.events('policy'), encodeBatch('restore', [new PendingEntry(event, Date.now())]));
    await log.flush();
    // A new id, so that no snapshot or Redis row of the old log is ever taken for this one's.
    await manager.streams.update(STREAMS.events, {
      metadata: {
        remit_log_id: event.log_id,
        remit_restored_from: event.previous_log_id,
        remit_first_sequence: String(contents.first),
      },
    });
  } catch (error) {
    const advice = 'No service will use what it wrote. Run it again to start afresh.';
    throw new Error(`The restore stopped: ${(error as Error).message}. ${advice}`, { cause: error });
  }
  return event;
}
