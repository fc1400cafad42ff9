import type { StreamInfo } from 'nats';
import {
  type Batch,
  ENTRIES_PER_BATCH,
  type EventLog,
  firstSequenceOf,
  MissingMessageError,
  sequenceOf,
} from '#event-store';
import { hasQuorum } from '#event-store/log/quorum';
import { STREAMS } from '#protocol';
import { hashLeaf, type Start } from '#tlog';
import { readLogStart } from '../log-start';
import type { Evidence } from './evidence';

export interface Damage {
  /** One sentence for an operator. */
  cause: string;
  evidence?: Evidence;
}

/** How much of its end a start reads, however long the log is. `remit doctor` reads all of it. */
const TAIL = { messages: 1024, bytes: 8 * 1024 ** 2 };
const READS_AT_ONCE = 32;

export const WAYS_OUT = `Remit has deleted nothing. Keep a copy of NATS's storage, then take one way out:
  - Put back NATS's files from a sound copy. In a cluster, give only the damaged node an empty volume.
  - Restore a backup into a new data folder or an empty NATS: remit restore FILE
  - With no backup, save the log up to the damage and restore that: remit backup --salvage --out FILE
remit doctor reports all that is wrong, and docs/damage.md has the steps.`;

/** What it means that NATS has no log. */
export function missingLog([evidence]: Evidence[]): Damage | undefined {
  if (!evidence) return undefined;
  const messages = sequenceOf(evidence.position);
  const cause = `NATS has no stream ${STREAMS.events}, but ${evidence.source} shows a log of at least ${messages} messages.`;
  return { cause, evidence };
}

/** One look at the log as NATS has it now. Its methods throw if NATS cannot tell. */
export class Inspection {
  private constructor(
    private readonly log: EventLog,
    readonly info: StreamInfo,
  ) {}

  static async of(log: EventLog): Promise<Inspection> {
    const info = await log.stream.info();
    if (!hasQuorum(info.cluster, info.config.num_replicas)) throw new Error('The answer may be stale.');
    return new Inspection(log, info);
  }

  /** The first message that the log should hold. */
  get start(): number {
    return firstSequenceOf(this.info.config);
  }

  /** The audit log as it stood before that message. */
  auditStart(): Promise<Start> {
    return readLogStart(this.log.stream.bases, this.start);
  }

  get end(): number {
    return this.info.state.last_seq;
  }

  /** Undefined if NATS has lost it. */
  read(sequence: number): Promise<Batch | undefined> {
    return this.log.stream.download(sequence).catch((error: unknown) => {
      // After a trim this look is out of date, and the caller takes another.
      if (!(error instanceof MissingMessageError) || error.trimmed) throw error;
      return undefined;
    });
  }

  /** Each way in which the log differs from the evidence. */
  async compare(evidence: Evidence[]): Promise<Damage[]> {
    const found = await Promise.all(
      evidence.map(async (each) => ({ cause: await this.mismatch(each), evidence: each })),
    );
    return found.filter((each): each is Required<Damage> => each.cause !== undefined);
  }

  /** Changes when another node answers for the log, or when messages have left it. */
  get shape(): string {
    const { cluster, state } = this.info;
    return `${cluster?.leader} ${state.last_seq - state.messages}`;
  }

  /** Reads the log's end too, where NATS may not yet know of a hole. */
  async findHole(): Promise<Damage | undefined> {
    const tail = Array.from({ length: TAIL.messages }, (_, i) => this.end - i);
    return (await this.findKnownHole()) ?? this.holeAmong(tail);
  }

  /** A gap that NATS knows of, and that neither an erasure nor retention explains. */
  async findKnownHole(): Promise<Damage | undefined> {
    const { last_seq, messages } = this.info.state;
    if (messages >= last_seq - this.start + 1) return undefined;
    const { stream } = this.log;
    const { state, config } = await stream.manager.streams.info(STREAMS.events, { deleted_details: true });
    // Read second, since an erasure stores its copy before it makes the gap.
    const erased = new Set(await stream.copies.sequences());
    const start = firstSequenceOf(config);
    // Not by reading it, since a sound replica could answer in place of a damaged leader.
    const gaps = state.deleted ?? [];
    const leading = Math.min(state.first_seq, state.last_seq + 1) - start;
    const lost = [
      ...Array.from({ length: Math.min(leading, erased.size + 1) }, (_, i) => start + i),
      ...gaps,
    ].find((sequence) => sequence >= start && !erased.has(sequence));
    return lost === undefined ? undefined : { cause: this.holeAt(lost) };
  }

  async holeAmong(sequences: number[]): Promise<Damage | undefined> {
    const expected = sequences.filter((sequence) => sequence >= this.start && sequence <= this.end);
    for (let bytes = 0; expected.length > 0 && bytes < TAIL.bytes;) {
      const some = expected.splice(0, READS_AT_ONCE);
      const batches = await Promise.all(some.map((sequence) => this.read(sequence)));
      const lost = some.find((_, i) => !batches[i]);
      if (lost) return { cause: this.holeAt(lost) };
      for (const batch of batches) bytes += batch?.storedBytes ?? 0;
    }
    return undefined;
  }

  private holeAt(sequence: number): string {
    return `It has a hole: NATS cannot read message ${sequence} of ${this.end}.`;
  }

  private async mismatch({ log_id, position, leaf, source }: Evidence): Promise<string | undefined> {
    const sequence = sequenceOf(position);
    if (log_id !== this.log.id) {
      // Only a restore replaces a log on purpose.
      if (this.info.config.metadata?.remit_restored_from) return undefined;
      return `It was replaced: its id is ${this.log.id}, but ${source} shows ${sequence} messages of the log ${log_id}.`;
    }
    if (sequence > this.end)
      return `It is too short: it ends at message ${this.end}, but ${source} shows that it reached message ${sequence}.`;
    if (sequence < this.start || leaf === undefined) return undefined;
    const batch = await this.read(sequence);
    if (!batch) return this.holeAt(sequence);
    const header = batch.headers[position % ENTRIES_PER_BATCH] ?? '';
    if (hashLeaf(header) === leaf) return undefined;
    return `It has forked: its message ${sequence} is not the one that ${source} shows.`;
  }
}
