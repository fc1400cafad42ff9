import {
  DiscardPolicy,
  headers,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  RetentionPolicy,
  StoreCompression,
  type StreamConfig,
  type StreamInfo,
  type StreamState,
} from 'nats';
import { jetStreamCode, REQUEST_TIMEOUT_MS, STREAM_NOT_FOUND } from '#event-store';
import type { Logger } from '#util';
import { STREAMS, SUBJECTS } from '#protocol';

/** How far the copy goes with one of its messages. Each carries its own, so the stream is its own cursor. */
export interface Mark {
  /** The message's place in the stream. A message that is replayed into it has another. */
  sequence: number;
  /** How many of ours were published since the stream was last emptied. */
  messages: number;
  records: number;
  /** The log's position at which to go on. */
  position: number;
  /** The size of the last checkpoint copied. */
  checkpoint: number;
}

export type Progress = Pick<Mark, 'records' | 'position' | 'checkpoint'>;

const NOTHING = { messages: 0, records: 0, position: 0, checkpoint: 0 };
const MARK = 'Remit-Mark';
const NO_MESSAGE = 10037;
const JUNK_PER_ROUND = 1000;
/** Of what the auditors' account may store, so that a full stream still takes the message that pushes out its oldest. */
const ACCOUNT_SHARE = 3 / 4;

export interface CopyOptions {
  logId: string;
  replicas: number;
  maxBytes: number;
}

/** NATS 2.15 can lose a compressed stream when a node is killed, but only one that is replicated. */
const compressionFor = (replicas: number): StoreCompression =>
  replicas === 1 ? StoreCompression.S2 : StoreCompression.None;

/**
 * The stream AUDIT. Auditors cannot publish to it, but can have NATS send a reply to any subject of their
 * account, and so add junk, purge it or delete it. So it is trusted only as far as its marks add up.
 * It is bounded: once it is full, each new message pushes out the oldest.
 */
export class AuditStream {
  private readonly js: JetStreamClient;
  private readonly config: Partial<StreamConfig>;
  private readonly streams: JetStreamManager['streams'];
  private known?: { created: string; mark: Mark; held: number };
  private accountBytes?: number;
  /** The setting, or less if the account has no room for it. */
  maxBytes = 0;
  /** How many records retention has removed from the log, and how many `trim` has dealt with. */
  removedRecords = 0;
  private trimmedTo = 0;

  constructor(
    nats: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly options: CopyOptions,
    private readonly logger: Logger,
  ) {
    const { logId, replicas } = options;
    this.streams = manager.streams;
    this.js = nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    this.config = {
      name: STREAMS.audit,
      subjects: [SUBJECTS.auditRecords, SUBJECTS.auditCheckpoints],
      retention: RetentionPolicy.Limits,
      num_replicas: replicas,
      max_age: 0,
      max_msgs: -1,
      max_msg_size: -1,
      max_msgs_per_subject: -1,
      metadata: { remit_log_id: logId },
    };
  }

  /** Puts the stream right and tells how far it goes, or undefined if it must be looked at again. */
  async inspect(): Promise<Progress | undefined> {
    const { created, state } = await this.open();
    const { known } = this;
    if (known?.created === created && known.mark.sequence === state.last_seq && known.held === state.messages)
      return known.mark;

    this.known = undefined;
    const mark = await this.lastMark(state.last_seq);
    if (!mark) return undefined;
    if (mark.messages !== state.messages + (await this.pushedOut(state))) {
      await this.empty('messages are missing from it', state.last_seq);
      return undefined;
    }
    this.known = { created, mark: { ...mark, sequence: state.last_seq }, held: state.messages };
    return mark;
  }

  /** Stored only if the stream still ends where it was last seen to, so nothing is ever copied twice. */
  async publish(subject: string, text: string, progress: Progress): Promise<void> {
    const { created, mark: last, held } = this.known as NonNullable<AuditStream['known']>;
    const mark: Mark = { ...progress, sequence: last.sequence + 1, messages: last.messages + 1 };
    const fields = headers();
    fields.set(MARK, formatMark(mark));
    // By hand, because the client leaves out an expectation of 0.
    fields.set('Nats-Expected-Last-Sequence', String(last.sequence));
    await this.js.publish(subject, Buffer.from(text), { headers: fields });
    this.known = { created, mark, held: held + 1 };
  }

  /** Drops the messages that hold only records which retention has removed. The last stays, as it is the cursor. */
  async trim(): Promise<void> {
    const { removedRecords, streams } = this;
    if (removedRecords === this.trimmedTo) return;
    const { state } = await streams.info(STREAMS.audit);
    let [low, high] = [state.first_seq, state.last_seq];
    while (low < high) {
      const seq = Math.floor((low + high) / 2);
      const message = await streams.getMessage(STREAMS.audit, { seq }).catch(unless(NO_MESSAGE));
      if (message && parseMark(message.header.get(MARK)).records <= removedRecords) low = seq + 1;
      else high = seq;
    }
    if (low > state.first_seq) await streams.purge(STREAMS.audit, { seq: low });
    this.trimmedTo = removedRecords;
  }

  /** A purge, unlike a deletion, keeps auditors' consumers. */
  async empty(why: string, upTo = this.known?.mark.sequence ?? 0): Promise<void> {
    this.logger.warn({ why }, `the stream ${STREAMS.audit} is copied anew`);
    this.known = undefined;
    await this.streams.purge(STREAMS.audit, { seq: upTo + 1 });
  }

  private async open(): Promise<StreamInfo> {
    const info = await this.streams.info(STREAMS.audit).catch(unless(STREAM_NOT_FOUND));
    if (info && this.isOurs(info.config)) {
      const bounds = await this.boundsFor(info.config.num_replicas);
      const isSet = Object.entries(bounds).every(
        ([name, value]) => info.config[name as keyof StreamConfig] === value,
      );
      return isSet ? info : this.streams.update(STREAMS.audit, bounds);
    }
    if (info) {
      this.logger.warn(
        {},
        `the stream ${STREAMS.audit} was reconfigured or is another log's, and is made anew`,
      );
      await this.streams.delete(STREAMS.audit);
    }
    return this.streams.add({ ...this.config, ...(await this.boundsFor(this.options.replicas)) });
  }

  /** The settings that are changed in place. */
  private async boundsFor(replicas: number): Promise<Partial<StreamConfig>> {
    this.accountBytes ??= (await this.manager.getAccountInfo()).limits.max_storage;
    const room =
      this.accountBytes > 0 ? Math.floor((this.accountBytes * ACCOUNT_SHARE) / replicas) : Infinity;
    this.maxBytes = Math.min(this.options.maxBytes, room);
    return { compression: compressionFor(replicas), discard: DiscardPolicy.Old, max_bytes: this.maxBytes };
  }

  /** How many of our messages made way for newer ones. None did from a stream that is far from full and was never trimmed. */
  private async pushedOut({ bytes, first_seq: seq }: StreamState): Promise<number> {
    if (bytes === 0 || (bytes < this.maxBytes / 2 && this.removedRecords === 0)) return 0;
    const first = await this.streams.getMessage(STREAMS.audit, { seq });
    return parseMark(first.header.get(MARK)).messages - 1;
  }

  /** An operator may change how it is replicated, but nothing that decides what it holds. */
  private isOurs(config: StreamConfig): boolean {
    const settings = Object.keys(this.config) as (keyof StreamConfig)[];
    const same = (name: keyof StreamConfig): boolean =>
      ['num_replicas', 'metadata'].includes(name) ||
      JSON.stringify(config[name]) === JSON.stringify(this.config[name]);
    const locked = config.sealed || config.deny_delete || config.deny_purge;
    return settings.every(same) && !locked && config.metadata?.remit_log_id === this.options.logId;
  }

  /** Junk can only be at the end, since the fence stops us from writing past it. Undefined if the end moved. */
  private async lastMark(lastSequence: number): Promise<Omit<Mark, 'sequence'> | undefined> {
    let last: Omit<Mark, 'sequence'> = NOTHING;
    let removed = 0;
    for (const subject of this.config.subjects as string[]) {
      for (; removed < JUNK_PER_ROUND; removed++) {
        const message = await this.streams
          .getMessage(STREAMS.audit, { last_by_subj: subject })
          .catch(unless(NO_MESSAGE));
        if (!message) break;
        const mark = parseMark(message.header.get(MARK));
        if (mark.sequence === message.seq) {
          if (mark.sequence > lastSequence) return undefined;
          if (mark.messages > last.messages) last = mark;
          break;
        }
        await this.streams.deleteMessage(STREAMS.audit, message.seq, false);
      }
    }
    if (removed === 0) return last;
    this.logger.warn({ removed }, `removed junk from the stream ${STREAMS.audit}`);
    return undefined;
  }
}

const formatMark = ({ sequence, messages, records, position, checkpoint }: Mark): string =>
  [sequence, messages, records, position, checkpoint].join(' ');

function parseMark(text: string): Mark {
  const [sequence = 0, messages = 0, records = 0, position = 0, checkpoint = 0] = text.split(' ').map(Number);
  return { sequence, messages, records, position, checkpoint };
}

const unless =
  (code: number) =>
  (error: unknown): undefined => {
    if (jetStreamCode(error) !== code) throw error;
  };
