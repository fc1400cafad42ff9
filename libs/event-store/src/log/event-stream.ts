import { randomUUID } from 'node:crypto';
import {
  DiscardPolicy,
  type JetStreamClient,
  type JetStreamManager,
  type Msg,
  type NatsConnection,
  type StreamInfo,
} from 'nats';
import { type ServiceName, STREAMS, SUBJECTS } from '#protocol/names';
import { hedge } from '#util';
import { Batch } from './batch';
import { jetStreamCode, MESSAGE_NOT_FOUND, REQUEST_TIMEOUT_MS, STREAM_NOT_FOUND } from './jetstream';

/** NATS drops, without a word, the requests that meet a stopped node or a change of leader. */
const ASK_AGAIN_MS = [250, 500, 750];

type DirectManager = JetStreamManager & { direct: Pick<JetStreamManager['streams'], 'getMessage'> };

const serviceOf = (subject: string): string => subject.slice(subject.lastIndexOf('.') + 1);

/** The JetStream requests on the stream EVENTS. It keeps no state: `EventLog` does. */
export class EventStream {
  private constructor(
    private readonly nats: NatsConnection,
    private readonly js: JetStreamClient,
    readonly manager: JetStreamManager,
    readonly id: string,
    /** Its last message when it was opened. */
    readonly sequenceAtOpen: number,
  ) {}

  /** Makes the stream if there is none. */
  static async open(nats: NatsConnection, replicas: number): Promise<EventStream> {
    const manager = await nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS });
    const info = await manager.streams.info(STREAMS.events).catch((error: unknown) => {
      if (jetStreamCode(error) !== STREAM_NOT_FOUND) throw error;
      return manager.streams.add({
        name: STREAMS.events,
        subjects: [SUBJECTS.events('>')],
        republish: { src: SUBJECTS.events('>'), dest: SUBJECTS.tail },
        num_replicas: replicas,
        discard: DiscardPolicy.New,
        deny_delete: true,
        deny_purge: true,
        allow_direct: true,
        metadata: { remit_log_id: randomUUID() },
      });
    });
    const id = info.config.metadata?.remit_log_id;
    if (!id) throw new Error(`The stream ${STREAMS.events} was not made by Remit.`);
    return new EventStream(
      nats,
      nats.jetstream({ timeout: REQUEST_TIMEOUT_MS }),
      manager,
      id,
      info.state.last_seq,
    );
  }

  info(): Promise<StreamInfo> {
    return hedge(ASK_AGAIN_MS, () => this.manager.streams.info(STREAMS.events));
  }

  /** Returns the sequence that the message got. */
  async append(service: ServiceName, bytes: Buffer, expected: number, timeoutMs: number): Promise<number> {
    const ack = await this.js.publish(SUBJECTS.events(service), bytes, {
      expect: { lastSubjectSequence: expected },
      timeout: timeoutMs,
    });
    if (ack.seq === 0) throw new Error('NATS acknowledged the append without storing it');
    return ack.seq;
  }

  async download(seq: number): Promise<Batch> {
    // Any replica answers a direct get, and one that lags does not have the message yet.
    const message = await hedge(ASK_AGAIN_MS, () =>
      (this.manager as DirectManager).direct
        .getMessage(STREAMS.events, { seq })
        .catch(() => this.manager.streams.getMessage(STREAMS.events, { seq })),
    );
    return new Batch(seq, serviceOf(message.subject), message.data);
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
    const hear = ({ headers, subject, data }: Msg): void => {
      const sequence = Number(headers?.get('Nats-Sequence'));
      if (sequence > after()) listener(new Batch(sequence, serviceOf(subject), data));
    };
    const tail = this.nats.subscribe(SUBJECTS.tail, { callback: (error, message) => error ?? hear(message) });
    signal.addEventListener('abort', () => tail.unsubscribe());
  }
}
