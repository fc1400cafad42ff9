import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { DiscardPolicy, type JetStreamManager, nanos, type NatsConnection, type StreamState } from 'nats';
import type { Leader, ServiceHost } from '#domain';
import {
  coalesce,
  EventLog,
  Host,
  jetStreamCode,
  repeat,
  REQUEST_TIMEOUT_MS,
  STREAM_NOT_FOUND,
} from '#event-store';
import { type Outcome, STREAMS, SUBJECTS, traceparent, unwrap } from '#protocol';
import { headerOf, NATS, ProcessControl, Settings } from '#service';
import type { PolicyState } from '../state';
import { cursorOf, type Dropped, skip, type Skipped, takeFromBox } from './dropped';

const ROUND_MESSAGES = 128;
/** A quarter of what the committer queues, which every other sender needs too. */
const ROUND_BYTES = 8 * 1024 * 1024;
const CHECK_MS = 250;
const MESSAGE_NOT_FOUND = 10037;
/** Over the message limit, so that a message a little too large is stored and its sender told why. */
const STORED_BYTES = 1024 * 1024;
/** Half of the headroom that a full log keeps, so that a full box still leaves room for acks. */
const STORAGE_SHARE = 0.05;

/** Makes the stream that holds agents' mail until policy has dealt with it, and reads it while this replica leads. */
@Injectable()
export class DropBox implements OnModuleInit {
  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(NATS) private readonly nats: NatsConnection,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Host) private readonly host: ServiceHost<PolicyState>,
  ) {}

  async onModuleInit(): Promise<void> {
    const manager = await this.nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    const ensure = (): Promise<void> => ensureStream(manager, this.settings, this.log);
    await this.control.retryUntilReady('the drop box', ensure);
    this.host.onElected((leader) => void DropBoxReader.run(leader, this.nats, manager, ensure));
  }
}

async function ensureStream({ streams }: JetStreamManager, settings: Settings, log: EventLog): Promise<void> {
  const max_bytes = Number.isFinite(log.limitBytes) ? Math.floor(log.limitBytes * STORAGE_SHARE) : -1;
  const limits = { max_msgs_per_subject: settings.dropBoxLimit, max_bytes };
  const { state } = await streams.info(STREAMS.dropBox).catch((error: unknown) => {
    if (jetStreamCode(error) !== STREAM_NOT_FOUND) throw error;
    return streams.add({
      name: STREAMS.dropBox,
      subjects: [SUBJECTS.dropBox('*')],
      num_replicas: settings.replicas,
      ...limits,
      max_msg_size: STORED_BYTES,
      discard: DiscardPolicy.New,
      discard_new_per_subject: true,
      // NATS dedupes across all senders, so one could suppress another's mail. Policy dedupes instead.
      duplicate_window: nanos(100),
      // From the clock, so that a box made anew starts past the cursor that the log holds.
      first_seq: Date.now() * 1000,
    });
  });
  // NATS meets a lowered limit by dropping mail.
  if (state.messages === 0) await streams.update(STREAMS.dropBox, limits);
}

/** How many messages to read at once, going by their average size. */
export const roundFor = ({ messages, bytes }: Pick<StreamState, 'messages' | 'bytes'>): number =>
  Math.min(ROUND_MESSAGES, Math.ceil((ROUND_BYTES * messages) / bytes) || ROUND_MESSAGES);

/** The one ordered reader of the drop box, while this replica leads. Its cursor is in the log. */
export class DropBoxReader {
  private purgedTo = 0;

  private constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly manager: JetStreamManager,
  ) {}

  static async run(
    leader: Leader<PolicyState>,
    nats: NatsConnection,
    manager: JetStreamManager,
    ensure: () => Promise<void>,
  ): Promise<void> {
    const reader = new DropBoxReader(leader, manager);
    const report = (err: unknown): void => leader.logger.warn({ err }, 'the drop box cannot be read');
    const drain = coalesce(() => reader.drain());
    const wake = nats.subscribe(SUBJECTS.dropBox('*'), {
      callback: () => void drain().catch(report),
    });
    const check = async (): Promise<void> => {
      await drain();
      await reader.purge();
    };
    await repeat(CHECK_MS, leader.signal, check, (err) => {
      report(err);
      if (jetStreamCode(err) === STREAM_NOT_FOUND) ensure().catch(report);
    });
    wake.unsubscribe();
  }

  private async drain(): Promise<void> {
    const { leader } = this;
    const { state: box, config } = await this.manager.streams.info(STREAMS.dropBox);
    const restoredBelow = Number(config.metadata?.remit_restored_below ?? 0);
    let next = Math.max(box.first_seq, cursorOf(leader.state) + 1);
    if (next > box.last_seq) return;
    // Its refusals become events, so the catching up that comes before a refusal is done here.
    await leader.log.catchUp();
    for (const most = roundFor(box); next <= box.last_seq && !leader.signal.aborted; next += most) {
      const length = Math.min(most, box.last_seq - next + 1);
      const round = await Promise.all(Array.from({ length }, (_, i) => this.read(next + i, restoredBelow)));
      // A deposed NATS leader may deny a message that its successor holds. To pass over it would lose it.
      if (!box.num_deleted && round.includes(undefined))
        throw new Error('A message in the box was not found.');
      const steps = round.flatMap((each) =>
        each ? [takeFromBox(leader.state, each, leader.config.requireSignatures)] : [],
      );
      const outcomes = (await leader.submit(steps)) as Outcome<Skipped | undefined>[];
      await this.summarize(outcomes.map(unwrap).filter((skipped) => skipped !== undefined));
    }
  }

  private async summarize(flood: Skipped[]): Promise<void> {
    const bySender = new Map<string, Skipped>();
    for (const each of flood)
      bySender.set(each.agent, { ...each, count: (bySender.get(each.agent)?.count ?? 0) + 1 });
    if (bySender.size === 0) return;
    await this.leader.run((state, context) => {
      const events = [...bySender.values()].flatMap((skipped) => {
        const { code, count } = skipped;
        const error = { code, message: `${count} more of your messages were refused or were duplicates.` };
        return skip(state, skipped, { count, error }, context);
      });
      return { events, reply: undefined };
    });
  }

  private async read(seq: number, restoredBelow: number): Promise<Dropped | undefined> {
    try {
      const { subject, data, header, time } = await this.manager.streams.getMessage(STREAMS.dropBox, { seq });
      return {
        sequence: seq,
        // A restore stores mail anew. Any other message's header is its sender's own word.
        at: seq < restoredBelow ? Date.parse(header.get('Remit-Stored-At')) : time.getTime(),
        agent: subject.slice(SUBJECTS.dropBox('').length),
        data,
        signature: headerOf(header, 'Remit-Signature'),
        traceparent: traceparent.safeParse(headerOf(header, 'traceparent')).data,
      };
    } catch (error) {
      if (jetStreamCode(error) === MESSAGE_NOT_FOUND) return undefined;
      throw error;
    }
  }

  /** Frees each sender's share of the box. */
  private async purge(): Promise<void> {
    const cursor = cursorOf(this.leader.state);
    if (cursor > this.purgedTo) await this.manager.streams.purge(STREAMS.dropBox, { seq: cursor + 1 });
    this.purgedTo = cursor;
  }
}
