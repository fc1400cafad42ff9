import type { JetStreamManager, StreamInfo } from 'nats';
import type { Leader } from '#domain';
import { BUS, SUBJECTS } from '#protocol';
import type { PolicyState } from '../state';
import type { MovedMail } from './drop-box-moved-mail';
import { type DropBoxStream, sendersIn, TURN_MESSAGES } from './drop-box-stream';
import { cursorOf } from './dropped';

/** The most that NATS puts in one file. */
const FILE_BYTES = 8 * 1024 * 1024;
const PADDING_BYTES = 256 * 1024;

/** The drop box's files in NATS. A purged message stays in its file until every message in that file has gone. */
export class DropBoxFiles {
  constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly manager: JetStreamManager,
    private readonly stream: DropBoxStream,
    private readonly moved: MovedMail,
  ) {}

  /** Rids them of all mail that the log has dealt with so far. Returns false if it must be called again. */
  async clear(): Promise<boolean> {
    if (this.stream.restoredBelow === undefined) return false;
    // A former leader may have added to it since this term began.
    await this.moved.load();
    await this.moved.overwriteHandled();
    if ((await this.moveOut()).state.messages === 0) return true;
    // New mail keeps coming, so the file that it goes to is filled up, and NATS starts another.
    const fileEnd = await this.fillFile();
    const { state } = await this.moveOut();
    return state.messages === 0 || state.first_seq > fileEnd;
  }

  /** Takes all that is now in the box out of it, and gives the box as it is then. */
  private async moveOut(): Promise<StreamInfo> {
    const { leader, moved } = this;
    const box = await this.stream.info();
    for (const agent of sendersIn(box).filter((sender) => sender !== BUS)) {
      for (let isLeft = true; isLeft;) {
        const after = moved.waiting(agent).at(-1) ?? cursorOf(leader.state, agent);
        const mail = after < box.state.last_seq ? await this.stream.readRun(agent, after, TURN_MESSAGES) : [];
        if ((isLeft = mail.length > 0)) await moved.add(mail, box.config.num_replicas);
        // A successor loads the moved mail when its term begins, and would not know of these.
        await leader.log.catchUp();
        leader.signal.throwIfAborted();
        await this.stream.purge(agent, mail.at(-1)?.sequence ?? after);
      }
    }
    return this.stream.info();
  }

  /** Returns the sequence of the last padding. Each is purged at once, so it takes little of the box's share. */
  private async fillFile(): Promise<number> {
    const padding = Buffer.alloc(PADDING_BYTES);
    let seq = 0;
    for (let bytes = 0; bytes <= FILE_BYTES; bytes += PADDING_BYTES) {
      ({ seq } = await this.manager.jetstream().publish(SUBJECTS.dropBox(BUS), padding));
      await this.stream.purge(BUS, seq);
    }
    return seq;
  }
}
