import { DiscardPolicy, headers, type JetStreamManager, type StoredMsg } from 'nats';
import type { Leader } from '#domain';
import { ifAbsent, overwriteSubject } from '#event-store';
import { hasQuorum } from '#event-store/log/quorum';
import { parseMovedMail, STORED_AT_HEADER, STREAMS, SUBJECTS, traceparent } from '#protocol';
import { headerOf } from '#service';
import { coalesce } from '#util';
import { whenReplicated } from '../erasure/nats-nodes';
import type { PolicyState } from '../state';
import { cursorOf, type Dropped } from './dropped';

export function toDropped(
  { data, header, time }: StoredMsg,
  agent: string,
  sequence: number,
  isStoredAnew: boolean,
): Dropped {
  return {
    sequence,
    // Any other message's header is its sender's own word.
    at: isStoredAnew ? Date.parse(header.get(STORED_AT_HEADER)) : time.getTime(),
    agent,
    data,
    signature: headerOf(header, 'Remit-Signature'),
    traceparent: traceparent.safeParse(headerOf(header, 'traceparent')).data,
  };
}

/**
 * The stream MOVED_MAIL. A message that waits in the drop box keeps its file on disk, with all the purged mail in
 * it, so an erasure moves it here. It still comes before its sender's mail in the box. Mail leaves this stream by
 * being overwritten, which is too slow for the box itself, and so never has to move twice.
 */
export class MovedMail {
  /** Each sender's messages, by their sequence in the drop box, rising. */
  private bySender = new Map<string, Set<number>>();

  constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly manager: JetStreamManager,
  ) {}

  get senders(): string[] {
    return [...this.bySender.keys()];
  }

  async load(): Promise<void> {
    const filter = { subjects_filter: SUBJECTS.movedMail('*', '*') };
    const info = await this.manager.streams.info(STREAMS.movedMail, filter).catch(ifAbsent);
    if (info && !hasQuorum(info.cluster, info.config.num_replicas))
      throw new Error(`The stream ${STREAMS.movedMail} has no leader.`);
    const messages = Object.keys(info?.state.subjects ?? {}).map(parseMovedMail);
    this.bySender = new Map();
    for (const { agent, sequence } of messages.sort((a, b) => a.sequence - b.sequence))
      this.remember(agent, sequence);
  }

  /** The sequences of a sender's messages that the log has not dealt with. */
  waiting(agent: string): number[] {
    const cursor = cursorOf(this.leader.state, agent);
    return [...(this.bySender.get(agent) ?? [])].filter((sequence) => sequence > cursor);
  }

  async read(agent: string, sequence: number): Promise<Dropped> {
    const query = { last_by_subj: SUBJECTS.movedMail(agent, sequence) };
    return toDropped(await this.manager.streams.getMessage(STREAMS.movedMail, query), agent, sequence, true);
  }

  /** Takes a sender's next messages one by one, so that a failure leaves no gap among them. */
  async add(mail: Dropped[], replicas: number): Promise<void> {
    await this.createStream(replicas);
    for (const { agent, sequence, at, data, signature, traceparent: trace } of mail) {
      const fields = headers();
      fields.set(STORED_AT_HEADER, new Date(at).toISOString());
      if (signature) fields.set('Remit-Signature', signature);
      if (trace) fields.set('traceparent', trace);
      await this.manager.jetstream().publish(SUBJECTS.movedMail(agent, sequence), data, { headers: fields });
      this.remember(agent, sequence);
    }
  }

  /** Removes the messages that the log has dealt with. Throws while a NATS node is behind. */
  readonly overwriteHandled = coalesce(async () => {
    for (const [agent, sequences] of this.bySender) {
      for (const sequence of sequences) {
        if (sequence > cursorOf(this.leader.state, agent)) break;
        await whenReplicated(this.manager, STREAMS.movedMail, this.leader.signal);
        await overwriteSubject(this.manager, STREAMS.movedMail, SUBJECTS.movedMail(agent, sequence));
        sequences.delete(sequence);
      }
      if (this.bySender.get(agent)?.size === 0) this.bySender.delete(agent);
    }
  });

  private remember(agent: string, sequence: number): void {
    this.bySender.set(agent, (this.bySender.get(agent) ?? new Set<number>()).add(sequence));
  }

  private async createStream(replicas: number): Promise<void> {
    const { streams } = this.manager;
    if (await streams.info(STREAMS.movedMail).catch(ifAbsent)) return;
    await streams.add({
      name: STREAMS.movedMail,
      subjects: [SUBJECTS.movedMail('*', '*')],
      num_replicas: replicas,
      discard: DiscardPolicy.New,
    });
  }
}
