import { DiscardPolicy, headers, type JetStreamManager, type StoredMsg } from 'nats';
import { STREAMS, SUBJECTS } from '#protocol/names';
import { Batch } from './batch';
import { ifAbsent, lastTokenOf, overwriteSubject, readFirst } from './jetstream';
import { unlessMalformed } from './read-batch';

/** Names the service that wrote the original. */
export const SERVICE_HEADER = 'Remit-Service';

/**
 * The stream REDACTED. NATS cannot change a message in place, so an erasure stores a copy here without the
 * erased bodies, and then deletes the original. The oldest version that still exists is the one that counts.
 * So after a crash between the two steps readers still see the text, and the erasure is done again.
 */
export class RedactedCopies {
  constructor(private readonly manager: JetStreamManager) {}

  async read(sequence: number): Promise<Batch | undefined> {
    const copy = await this.oldest(sequence);
    return copy && unlessMalformed(() => new Batch(sequence, copy.header.get(SERVICE_HEADER), copy.data));
  }

  /** The sequences of EVENTS that have a copy, rising. */
  async sequences(): Promise<number[]> {
    const info = await this.manager.streams
      .info(STREAMS.redacted, { subjects_filter: SUBJECTS.redacted('*') })
      .catch(ifAbsent);
    const subjects = Object.keys(info?.state.subjects ?? {});
    return subjects.map((subject) => Number(lastTokenOf(subject))).sort((a, b) => a - b);
  }

  /** Replaces a message of the log by `redact` of it, and overwrites every earlier version on disk. */
  async replace(current: Batch, redact: (batch: Batch) => Buffer, replicas: number): Promise<void> {
    const { streams } = this.manager;
    const { sequence, service } = current;
    const subject = SUBJECTS.redacted(sequence);
    await this.createStream(replicas);
    // It builds on the newest version, so that an erasure that was interrupted is never undone.
    const newest = await streams.getMessage(STREAMS.redacted, { last_by_subj: subject }).catch(ifAbsent);
    const fields = headers();
    fields.set(SERVICE_HEADER, service);
    fields.set('Nats-Expected-Last-Subject-Sequence', String(newest?.seq ?? 0));
    const bytes = redact(newest ? new Batch(sequence, service, newest.data) : current);
    const { seq } = await this.manager.jetstream().publish(subject, bytes, { headers: fields });

    if (await streams.getMessage(STREAMS.events, { seq: sequence }).catch(ifAbsent))
      await streams.deleteMessage(STREAMS.events, sequence, true);
    for (let old; (old = await this.oldest(sequence)) && old.seq < seq;)
      await streams.deleteMessage(STREAMS.redacted, old.seq, true);
  }

  async removeBefore(first: number): Promise<void> {
    for (const sequence of await this.sequences())
      if (sequence < first)
        await overwriteSubject(this.manager, STREAMS.redacted, SUBJECTS.redacted(sequence));
  }

  private oldest(sequence: number): Promise<StoredMsg | undefined> {
    return readFirst(this.manager, STREAMS.redacted, SUBJECTS.redacted(sequence));
  }

  private async createStream(replicas: number): Promise<void> {
    const { streams } = this.manager;
    if (await streams.info(STREAMS.redacted).catch(ifAbsent)) return;
    await streams.add({
      name: STREAMS.redacted,
      subjects: [SUBJECTS.redacted('*')],
      num_replicas: replicas,
      discard: DiscardPolicy.New,
    });
  }
}
