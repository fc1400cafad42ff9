import { randomUUID } from 'node:crypto';
import {
  headers,
  type JetStreamManager,
  type Msg,
  type NatsConnection,
  type PubAck,
  type StreamInfo,
} from 'nats';
import { type ServiceName, STREAMS, SUBJECTS } from '#protocol/names';
import { hedge } from '#util';
import { BaseStore } from './base-store';
import { Batch } from './batch';
import { readInBulk } from './bulk-read';
import { ifAbsent, jetStreamCode, lastTokenOf, MESSAGE_NOT_FOUND, REQUEST_TIMEOUT_MS } from './jetstream';
import { readBatch } from './read-batch';
import { RedactedCopies } from './redacted-copies';
import { JetStreamRequests } from './requests';
import { eventStreamConfig, firstSequenceOf } from './stream-config';

/** NATS drops, without a word, the requests that meet a stopped node or a change of leader. */
const ASK_AGAIN_MS = [250, 500, 750];

/** A message that the log does not have. Unless retention removed it, the log is damaged. */
export class MissingMessageError extends Error {
  constructor(
    readonly sequence: number,
    readonly trimmed: boolean,
  ) {
    super(`Message ${sequence} of the log ${trimmed ? 'was removed by retention' : 'is missing'}`);
  }
}

/** The JetStream requests on the stream EVENTS. It keeps no state: `EventLog` does. */
export class EventStream {
  readonly copies: RedactedCopies;
  readonly bases: BaseStore;
  private readonly requests: JetStreamRequests;

  private constructor(
    private readonly nats: NatsConnection,
    readonly manager: JetStreamManager,
    readonly id: string,
    /** Its last message when it was opened. */
    readonly sequenceAtOpen: number,
    /** Its first, by `firstSequenceOf`. */
    readonly firstAtOpen: number,
  ) {
    this.copies = new RedactedCopies(manager);
    this.bases = new BaseStore(manager);
    this.requests = new JetStreamRequests(nats);
  }

  /** Makes the stream if there is none. */
  static async open(
    nats: NatsConnection,
    replicas: number,
    beforeCreate?: () => unknown,
  ): Promise<EventStream> {
    const manager = await nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS });
    const { streams } = manager;
    let info = await streams.info(STREAMS.events).catch(ifAbsent);
    if (!info && (await streams.info(STREAMS.migration).catch(ifAbsent)))
      throw new Error(`The stream ${STREAMS.events} is being migrated.`);
    if (!info) await beforeCreate?.();
    info ??= await streams.add({ ...eventStreamConfig(replicas), metadata: { remit_log_id: randomUUID() } });
    const id = info.config.metadata?.remit_log_id;
    if (!id) throw new Error(`The stream ${STREAMS.events} was not made by Remit.`);
    return new EventStream(nats, manager, id, info.state.last_seq, firstSequenceOf(info.config));
  }

  info(): Promise<StreamInfo> {
    const subject = `$JS.API.STREAM.INFO.${STREAMS.events}`;
    return hedge(ASK_AGAIN_MS, () => this.requests.ask(subject, undefined, REQUEST_TIMEOUT_MS));
  }

  /** Returns the sequence that the message got. */
  async append(service: ServiceName, bytes: Buffer, expected: number, timeoutMs: number): Promise<number> {
    const fields = headers();
    fields.set('Nats-Expected-Last-Subject-Sequence', String(expected));
    const ack = await this.requests.ask<PubAck>(SUBJECTS.events(service), bytes, timeoutMs, fields);
    if (!ack.seq) throw new Error('NATS acknowledged the append without storing it');
    return ack.seq;
  }

  readInBulk(from: number, to: number): Promise<Map<number, Batch>> {
    return readInBulk(this.nats, from, to);
  }

  /** The one place that tells an erasure's gap and a trim from damage. Throws a MissingMessageError for the last two. */
  async download(sequence: number): Promise<Batch> {
    const original = await hedge(ASK_AGAIN_MS, () => this.readOriginal(sequence));
    if (original) return original;
    const copy = await hedge(ASK_AGAIN_MS, () => this.copies.read(sequence));
    if (copy) return copy;
    throw new MissingMessageError(sequence, sequence < firstSequenceOf((await this.info()).config));
  }

  /** Replaces a message by `redact` of it. It must not be its service's last, which is that service's fence. */
  async redact(sequence: number, redact: (batch: Batch) => Buffer): Promise<void> {
    const batch = await this.download(sequence);
    const last = await this.lastOf(batch.service as ServiceName);
    if (last?.sequence === sequence) throw new Error(`Message ${sequence} is the last of ${batch.service}.`);
    await this.copies.replace(batch, redact, (await this.info()).config.num_replicas);
  }

  /**
   * Removes the messages before `first`. A purge leaves their bytes in the one file that they share with later
   * messages, so those in `overwrite` are deleted one by one. No service's last message may be among them.
   */
  async trim(first: number, overwrite: number[]): Promise<void> {
    const { streams } = this.manager;
    const { config } = await this.info();
    // First, so that no reader takes the gap for damage.
    if (firstSequenceOf(config) < first)
      await streams.update(STREAMS.events, {
        metadata: { ...config.metadata, remit_first_sequence: String(first) },
      });
    for (const seq of overwrite)
      if (await this.readOriginal(seq)) await streams.deleteMessage(STREAMS.events, seq, true);
    await this.copies.removeBefore(first);
    await this.bases.removeAllBut(first);
    // Last, since it is what shows that the trim is done.
    await streams.purge(STREAMS.events, { seq: first });
  }

  /** The newest message of a service's, which names the term that leads it. There is none before its first term. */
  async lastOf(service: ServiceName): Promise<Batch | undefined> {
    const query = { last_by_subj: SUBJECTS.events(service) };
    try {
      const { seq, data } = await hedge(ASK_AGAIN_MS, () =>
        this.manager.streams.getMessage(STREAMS.events, query),
      );
      return new Batch(seq, service, data);
    } catch (error) {
      if (jetStreamCode(error) === MESSAGE_NOT_FOUND) return undefined;
      throw error;
    }
  }

  /** Hands `listener` each message that NATS republishes, if it is past `after()`. Some may be lost. */
  tail(after: () => number, listener: (batch: Batch) => void, signal: AbortSignal): void {
    const hear = ({ headers: fields, subject, data }: Msg): void => {
      const sequence = Number(fields?.get('Nats-Sequence'));
      if (sequence > after()) listener(new Batch(sequence, lastTokenOf(subject), data));
    };
    const tail = this.nats.subscribe(SUBJECTS.tail, { callback: (error, message) => error ?? hear(message) });
    signal.addEventListener('abort', () => tail.unsubscribe());
  }

  private readOriginal(sequence: number): Promise<Batch | undefined> {
    return readBatch(this.requests, this.manager, STREAMS.events, sequence);
  }
}
