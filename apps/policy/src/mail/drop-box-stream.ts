import type { JetStreamManager, StoredMsg, StreamInfo } from 'nats';
import { jetStreamCode, MESSAGE_NOT_FOUND } from '#event-store';
import { STREAMS, SUBJECTS } from '#protocol';
import { toDropped } from './drop-box-moved-mail';
import type { Dropped } from './dropped';

/** A sender's turn ends at either of these, so that a flood holds up the other senders only briefly. */
export const TURN_MESSAGES = 128;
export const TURN_BYTES = 512 * 1024;
const READS_AT_ONCE = 16;

export const senderOf = (subject: string): string => subject.slice(SUBJECTS.dropBox('').length);
export const sendersIn = ({ state }: StreamInfo): string[] => Object.keys(state.subjects ?? {}).map(senderOf);

/** The stream DROPBOX, as one leader reads and purges it. */
export class DropBoxStream {
  /** Mail below this sequence came from a backup. Nothing is read until the reader has set it. */
  restoredBelow?: number;
  private readonly purgedTo = new Map<string, number>();

  constructor(private readonly manager: JetStreamManager) {}

  info(): Promise<StreamInfo> {
    return this.manager.streams.info(STREAMS.dropBox, { subjects_filter: SUBJECTS.dropBox('*') });
  }

  async purge(agent: string, through: number): Promise<void> {
    if (through <= (this.purgedTo.get(agent) ?? 0)) return;
    await this.manager.streams.purge(STREAMS.dropBox, { filter: SUBJECTS.dropBox(agent), seq: through + 1 });
    this.purgedTo.set(agent, through);
  }

  /**
   * A sender's next messages in the box, with none left out. NATS gives its first message at or after a sequence, so asking
   * at neighbouring sequences at once gives an unbroken run, with repeats where other senders' mail lies between.
   */
  async readRun(agent: string, after: number, most: number): Promise<Dropped[]> {
    const run: Dropped[] = [];
    let [next, bytes, reads] = [after + 1, 0, 1];
    for (;;) {
      const before = run.length;
      const found = await Promise.all(
        Array.from({ length: reads }, (_, i) => this.readFrom(agent, next + i)),
      );
      for (const message of found) {
        // A deposed NATS leader may deny a message that its successor holds, so nothing past a denial is used.
        if (!message) return run;
        if (message.seq < next) continue;
        next = message.seq + 1;
        bytes += message.data.length;
        run.push(toDropped(message, agent, message.seq, message.seq < (this.restoredBelow ?? 0)));
        if (run.length === most || bytes >= TURN_BYTES) return run;
      }
      reads = Math.min(2 * (run.length - before), READS_AT_ONCE);
    }
  }

  private async readFrom(agent: string, seq: number): Promise<StoredMsg | undefined> {
    const query = { seq, next_by_subj: SUBJECTS.dropBox(agent) };
    try {
      return await this.manager.streams.getMessage(STREAMS.dropBox, query);
    } catch (error) {
      if (jetStreamCode(error) === MESSAGE_NOT_FOUND) return undefined;
      throw error;
    }
  }
}
