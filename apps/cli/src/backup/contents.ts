import type { StreamConfig } from 'nats';
import type { BusEvent } from '#domain';
import { Batch, firstSequenceOf } from '#event-store';
import { STREAMS, SUBJECTS } from '#protocol/names';
import { type ArchiveRecord, damaged, type Manifest, readArchive } from './archive';
import { ARTIFACTS_STREAM } from './streams';

export interface Summary {
  taken_at: string;
  sha256: string;
  /** Events, each of which is one record of the audit log. Those that retention removed count too. */
  records: number;
  /** Messages in the drop box that the log has not dealt with. */
  waiting_mail: number;
  artifacts: number;
  holds_secrets: boolean;
}

interface Dropped {
  subject: string;
  sequence: number;
}

/** What a backup holds, gathered as its records go by. */
export class Contents {
  manifest!: Manifest;
  /** The log's first message and its last. */
  first = 1;
  last = 0;
  /** By the subject of each sender to the drop box: its last message that the log has dealt with. */
  private readonly dropCursors = new Map<string, number>();
  private stream?: string;
  private sha256 = '';
  private records = 0;
  private artifacts = 0;
  private readonly dropped: Dropped[] = [];

  /** Reads the whole file, and throws unless all of it is sound. */
  static async of(file: string): Promise<Contents> {
    const contents = new Contents();
    try {
      for await (const record of readArchive(file)) contents.add(record);
      contents.assertWhole();
    } catch (error) {
      throw damaged(file, error);
    }
    return contents;
  }

  get summary(): Summary {
    const { sha256, records, artifacts, manifest, dropped } = this;
    return {
      taken_at: manifest.taken_at,
      sha256,
      records,
      waiting_mail: dropped.filter((each) => this.isWaiting(each)).length,
      artifacts,
      holds_secrets: Object.keys(manifest.files).length > 0,
    };
  }

  /** The last message of the drop box that the log has dealt with, of any sender. */
  get lastDropCursor(): number {
    return [...this.dropCursors.values()].reduce((a, b) => Math.max(a, b), 0);
  }

  isWaiting({ subject, sequence }: Dropped): boolean {
    return sequence > (this.dropCursors.get(subject) ?? 0);
  }

  add(record: ArchiveRecord): void {
    if (record.kind === 'manifest') this.manifest = record;
    else if (record.kind === 'seal') this.sha256 = record.sha256;
    else if (record.kind === 'stream') this.addStream(record.config);
    else if (this.stream === STREAMS.events) this.addBatch(record.sequence, record.data!);
    else if (this.stream === STREAMS.dropBox)
      this.dropped.push({ subject: record.subject, sequence: record.sequence });
    // An object is its chunks and one description, which replaces any earlier one.
    else if (this.stream === ARTIFACTS_STREAM && record.headers['Nats-Rollup']) this.addObject(record.data!);
  }

  assertWhole(): void {
    if (!this.manifest || this.last < this.first) throw new Error('The log is empty');
  }

  private addStream(config: StreamConfig): void {
    this.stream = config.name;
    if (config.name !== STREAMS.events) return;
    this.first = firstSequenceOf(config);
    this.last = this.first - 1;
  }

  private addBatch(sequence: number, data: Uint8Array): void {
    if (sequence !== ++this.last) throw new Error(`The log lacks message ${this.last}`);
    for (const entry of new Batch(sequence, '', data).entries) {
      const event = entry.event as BusEvent;
      if (event.type === 'message.accepted') this.advanceCursor(event.from, event.drop_sequence);
      if (event.type === 'dropbox.skipped') this.advanceCursor(event.agent, event.drop_sequence);
      if (event.type === 'log.trimmed' && event.first === this.first) this.records += event.records;
      this.records++;
    }
  }

  private advanceCursor(agent: string, sequence = 0): void {
    const subject = SUBJECTS.dropBox(agent);
    if (this.isWaiting({ subject, sequence })) this.dropCursors.set(subject, sequence);
  }

  private addObject(description: Uint8Array): void {
    if (!(JSON.parse(Buffer.from(description).toString()) as { deleted?: boolean }).deleted) this.artifacts++;
  }
}

export const describe = ({ records, waiting_mail, artifacts }: Summary): string =>
  `${records} events, ${waiting_mail} messages waiting in the drop box and ${artifacts} artifacts`;
