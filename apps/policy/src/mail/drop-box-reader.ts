import type { JetStreamManager, NatsConnection, StoredMsg, StreamInfo } from 'nats';
import type { Leader } from '#domain';
import { coalesce, repeat } from '#util';
import { jetStreamCode, MESSAGE_NOT_FOUND, STREAM_NOT_FOUND } from '#event-store';
import { BUS, type Outcome, RemitError, STREAMS, SUBJECTS, unwrap } from '#protocol';
import type { PolicyState } from '../state';
import { MovedMail, toDropped } from './drop-box-moved-mail';
import { cursorOf, type Dropped, mustWait, skip, type Skipped, takeFromBox } from './dropped';

/** A sender's turn ends at either of these, so that a flood holds up the other senders only briefly. */
const TURN_MESSAGES = 128;
const TURN_BYTES = 512 * 1024;
const SENDERS_AT_ONCE = 8;
const READS_AT_ONCE = 16;
const CHECK_MS = 250;
/** A limit may lift sooner than its refusal said, as when an admin raises it. */
const MAX_WAIT_MS = 1000;
/** The most that NATS puts in one file. */
const FILE_BYTES = 8 * 1024 * 1024;
const PADDING_BYTES = 256 * 1024;

const senderOf = (subject: string): string => subject.slice(SUBJECTS.dropBox('').length);
const sendersIn = ({ state }: StreamInfo): string[] => Object.keys(state.subjects ?? {}).map(senderOf);

/**
 * Reads the drop box while this replica leads. Senders take turns, and each has a cursor in the log, so one
 * whose mail must wait for a limit keeps its order and holds up no other.
 */
export class DropBoxReader {
  /** The senders that may have mail, in the order of their turns. */
  private readonly ready = new Set<string>();
  /** When to try again, for each sender whose next message met a limit. */
  private readonly waitingUntil = new Map<string, number>();
  private readonly purgedTo = new Map<string, number>();
  /** Mail below this sequence came from a backup. Nothing is read until it is known. */
  private restoredBelow?: number;

  private readonly moved: MovedMail;

  constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly manager: JetStreamManager,
  ) {
    this.moved = new MovedMail(leader, manager);
  }

  async run(nats: NatsConnection, ensureStream: () => Promise<void>): Promise<void> {
    const wake = nats.subscribe(SUBJECTS.dropBox('*'), {
      callback: (error, message) => error ?? this.wake(senderOf(message.subject)),
    });
    await repeat(
      CHECK_MS,
      this.leader.signal,
      () => this.check(),
      (error) => {
        this.report(error);
        if (jetStreamCode(error) === STREAM_NOT_FOUND)
          ensureStream().catch((cause: unknown) => this.report(cause));
      },
    );
    wake.unsubscribe();
  }

  /**
   * Rids NATS's files of all mail that the log has dealt with so far. A purged message stays in its file until
   * every message in that file has gone. Returns false if it must be called again.
   */
  async clearFiles(): Promise<boolean> {
    if (this.restoredBelow === undefined) return false;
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
    const box = await this.info();
    for (const agent of sendersIn(box).filter((sender) => sender !== BUS)) {
      for (let isLeft = true; isLeft;) {
        const after = moved.waiting(agent).at(-1) ?? cursorOf(leader.state, agent);
        const mail = after < box.state.last_seq ? await this.readRun(agent, after, TURN_MESSAGES) : [];
        if ((isLeft = mail.length > 0)) await moved.add(mail, box.config.num_replicas);
        // A successor loads the moved mail when its term begins, and would not know of these.
        await leader.log.catchUp();
        leader.signal.throwIfAborted();
        await this.purge(agent, mail.at(-1)?.sequence ?? after);
      }
    }
    return this.info();
  }

  /** Returns the sequence of the last padding. Each is purged at once, so it takes little of the box's share. */
  private async fillFile(): Promise<number> {
    const padding = Buffer.alloc(PADDING_BYTES);
    let seq = 0;
    for (let bytes = 0; bytes <= FILE_BYTES; bytes += PADDING_BYTES) {
      ({ seq } = await this.manager.jetstream().publish(SUBJECTS.dropBox(BUS), padding));
      await this.purge(BUS, seq);
    }
    return seq;
  }

  private info(): Promise<StreamInfo> {
    return this.manager.streams.info(STREAMS.dropBox, { subjects_filter: SUBJECTS.dropBox('*') });
  }

  private async purge(agent: string, through: number): Promise<void> {
    if (through <= (this.purgedTo.get(agent) ?? 0)) return;
    await this.manager.streams.purge(STREAMS.dropBox, { filter: SUBJECTS.dropBox(agent), seq: through + 1 });
    this.purgedTo.set(agent, through);
  }

  private report(err: unknown): void {
    if (!this.leader.signal.aborted) this.leader.logger.warn({ err }, 'the drop box cannot be read');
  }

  /** Finds the mail that no wake-up told of, and frees each sender's share of the box. */
  private async check(): Promise<void> {
    const box = await this.info();
    if (this.restoredBelow === undefined) await this.moved.load();
    this.restoredBelow = Number(box.config.metadata?.remit_restored_below ?? 0);
    const senders = sendersIn(box);
    for (const agent of [...senders, ...this.moved.senders]) this.wake(agent);
    this.moved.overwriteHandled().catch((error: unknown) => this.report(error));
    // The bus's own messages are padding that a crash left.
    for (const agent of senders)
      await this.purge(agent, agent === BUS ? box.state.last_seq : cursorOf(this.leader.state, agent));
  }

  private wake(agent: string): void {
    if (agent === BUS || this.restoredBelow === undefined) return;
    if ((this.waitingUntil.get(agent) ?? 0) > Date.now()) return;
    this.ready.add(agent);
    void this.drain();
  }

  private readonly drain = coalesce(async () => {
    while (this.ready.size > 0 && !this.leader.signal.aborted) {
      const turns: Promise<void>[] = [];
      for (const agent of this.ready) {
        this.ready.delete(agent);
        const turn = this.takeTurn(agent).catch((error: unknown) => this.postpone(agent, error));
        if (turns.push(turn) === SENDERS_AT_ONCE) break;
      }
      await Promise.all(turns);
    }
  });

  private postpone(agent: string, error: unknown): void {
    const limit = error instanceof RemitError && mustWait(error.code) ? error : undefined;
    if (!limit) this.report(error);
    const waitMs = Math.min(limit?.retry_after_ms ?? MAX_WAIT_MS, MAX_WAIT_MS);
    this.waitingUntil.set(agent, Date.now() + waitMs);
    this.ready.delete(agent);
  }

  private async takeTurn(agent: string): Promise<void> {
    const { leader } = this;
    // A sender that has waited will most likely wait again, so only its first message is tried.
    const mail = await this.readNext(agent, this.waitingUntil.delete(agent) ? 1 : TURN_MESSAGES);
    if (mail.length === 0) return;
    // Its refusals become events, so the catching up that comes before a refusal is done here.
    await leader.log.catchUp();
    const steps = mail.map((each) => takeFromBox(leader.state, each, leader.config.requireSignatures));
    const outcomes = (await leader.submit(steps)) as Outcome<Skipped | undefined>[];
    await this.summarize(outcomes.flatMap((outcome) => (outcome.error ? [] : (outcome.result ?? []))));
    outcomes.forEach(unwrap);
    this.ready.add(agent);
  }

  /** One event for the refusals of one sender that were too many to record one by one. */
  private async summarize(flood: Skipped[]): Promise<void> {
    const [last, count] = [flood.at(-1), flood.length];
    if (!last) return;
    const error = {
      code: last.code,
      message: `${count} more of your messages were refused or were duplicates.`,
    };
    await this.leader.run((state, context) => ({
      events: skip(state, { ...last, count }, { count, error }, context),
      reply: undefined,
    }));
  }

  private async readNext(agent: string, most: number): Promise<Dropped[]> {
    const inBox = await this.readRun(agent, cursorOf(this.leader.state, agent), most);
    // Asked afterwards: whatever left the box during that read had been moved by then.
    const moved = this.moved.waiting(agent).slice(0, most);
    if (moved.length === 0) return inBox;
    const run: Dropped[] = [];
    let bytes = 0;
    for (const sequence of moved) {
      const message = await this.moved.read(agent, sequence);
      run.push(message);
      if ((bytes += message.data.length) >= TURN_BYTES) break;
    }
    return run;
  }

  /**
   * A sender's next messages in the box, with none left out. NATS gives its first message at or after a sequence, so asking
   * at neighbouring sequences at once gives an unbroken run, with repeats where other senders' mail lies between.
   */
  private async readRun(agent: string, after: number, most: number): Promise<Dropped[]> {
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
