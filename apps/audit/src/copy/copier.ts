import type { Leader } from '#domain';
import { LogDamagedError, positionOf } from '#event-store';
import { SUBJECTS } from '#protocol';
import { queryContextOf } from '#service';
import { numbered } from '#tlog';
import { batchesBetween } from '../batches';
import { type AuditState, type SignedCheckpoint, SINGLETON_KEY, trimOf } from '../state';
import { TreeReader } from '../tree-reader';
import type { AuditStream, Progress } from './stream';

/** Each publish costs an fsync, so messages are large; but a stock client fetches a hundred at a time. */
const MESSAGE_CHARACTERS = 512 * 1024;
/** A small stream still holds this many messages. */
const MIN_MESSAGES = 16;
/** No record is shorter. */
const MIN_RECORD_BYTES = 64;
/** A repair is followed by another look, and a purge may follow the removal of junk. */
const INSPECTIONS = 3;

/** Keeps the stream AUDIT level with the last checkpoint: its records, then the checkpoint that covers them. */
export class Copier {
  /** How many records the stream is known to hold. */
  copied = 0;

  constructor(
    private readonly leader: Leader<AuditState>,
    private readonly stream: AuditStream,
  ) {}

  async round(): Promise<void> {
    const { leader, stream } = this;
    stream.removedRecords = trimOf(leader.state).records;
    let progress: Progress | undefined;
    for (let i = 0; i < INSPECTIONS && !progress; i++) progress = await stream.inspect();
    this.copied = progress?.records ?? 0;
    if (!progress) return;
    // Either another replica leads by now, or the log was put back to an older state.
    if (progress.records > (this.signed?.size ?? 0)) await leader.log.catchUp();
    const { signed } = this;
    if (leader.signal.aborted || !signed) return;
    if (progress.records > signed.size)
      throw new LogDamagedError(
        `The log is damaged: the stream AUDIT holds records that it lacks. Run remit doctor.`,
      );
    if (progress.checkpoint < signed.size) await this.copy(progress, signed);
    await stream.trim();
  }

  private get signed(): SignedCheckpoint | undefined {
    return this.leader.state.checkpoint.get(SINGLETON_KEY);
  }

  private async copy({ records, position, checkpoint }: Progress, signed: SignedCheckpoint): Promise<void> {
    const { leader, stream } = this;
    // Older records are gone, or would only be pushed out again.
    const firstThatFits = Math.max(
      stream.removedRecords,
      signed.size - Math.ceil(stream.maxBytes / MIN_RECORD_BYTES),
    );
    if (records < firstThatFits) {
      records = firstThatFits;
      position = await new TreeReader(queryContextOf(leader)).position(records);
    }
    const messageCharacters = Math.min(MESSAGE_CHARACTERS, stream.maxBytes / MIN_MESSAGES);
    const lines: string[] = [];
    let characters = 0;
    for await (const { sequence, headers } of batchesBetween(leader.log, position, signed.position)) {
      if (records === signed.size) break;
      const first = positionOf(sequence, 0);
      position = Math.max(position, first);
      for (const header of headers.slice(position - first).slice(0, signed.size - records)) {
        const line = numbered(records++, header);
        lines.push(line);
        position++;
        if ((characters += line.length + 1) < messageCharacters && records < signed.size) continue;
        if (leader.signal.aborted) return;
        const text = lines.splice(0).concat('').join('\n');
        await stream.publish(SUBJECTS.auditRecords, text, { records, position, checkpoint });
        [characters, this.copied] = [0, records];
      }
    }
    await stream.publish(SUBJECTS.auditCheckpoints, signed.note, {
      records,
      position,
      checkpoint: signed.size,
    });
  }
}
