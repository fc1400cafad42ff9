import type { JetStreamManager, NatsConnection, StoredMsg } from 'nats';
import type { Leader } from '#domain';
import { coalesce, repeat } from '#util';
import { jetStreamCode, STREAM_NOT_FOUND } from '#event-store';
import { type Outcome, RemitError, STREAMS, SUBJECTS, traceparent, unwrap } from '#protocol';
import { headerOf } from '#service';
import type { PolicyState } from '../state';
import { cursorOf, type Dropped, mustWait, skip, type Skipped, takeFromBox } from './dropped';

/** A sender's turn ends at either of these, so that a flood holds up the other senders only briefly. */
const TURN_MESSAGES = 128;
const TURN_BYTES = 512 * 1024;
const SENDERS_AT_ONCE = 8;
const READS_AT_ONCE = 16;
const CHECK_MS = 250;
/** A limit may lift sooner than its refusal said, as when an admin raises it. */
const MAX_WAIT_MS = 1000;
const MESSAGE_NOT_FOUND = 10037;

const senderOf = (subject: string): string => subject.slice(SUBJECTS.dropBox('').length);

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

  private constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly manager: JetStreamManager,
  ) {}

  static async run(
    leader: Leader<PolicyState>,
    nats: NatsConnection,
    manager: JetStreamManager,
    ensureStream: () => Promise<void>,
  ): Promise<void> {
    const reader = new DropBoxReader(leader, manager);
    const wake = nats.subscribe(SUBJECTS.dropBox('*'), {
      callback: (error, message) => error ?? reader.wake(senderOf(message.subject)),
    });
    await repeat(
      CHECK_MS,
      leader.signal,
      () => reader.check(),
      (error) => {
        reader.report(error);
        if (jetStreamCode(error) === STREAM_NOT_FOUND)
          ensureStream().catch((cause: unknown) => reader.report(cause));
      },
    );
    wake.unsubscribe();
  }

  private report(err: unknown): void {
    if (!this.leader.signal.aborted) this.leader.logger.warn({ err }, 'the drop box cannot be read');
  }

  /** Finds the mail that no wake-up told of, and frees each sender's share of the box. */
  private async check(): Promise<void> {
    const { streams } = this.manager;
    const { state, config } = await streams.info(STREAMS.dropBox, { subjects_filter: SUBJECTS.dropBox('*') });
    this.restoredBelow = Number(config.metadata?.remit_restored_below ?? 0);
    const senders = Object.keys(state.subjects ?? {}).map(senderOf);
    for (const agent of senders) this.wake(agent);
    for (const agent of senders) {
      const cursor = cursorOf(this.leader.state, agent);
      if (cursor <= (this.purgedTo.get(agent) ?? 0)) continue;
      await streams.purge(STREAMS.dropBox, { filter: SUBJECTS.dropBox(agent), seq: cursor + 1 });
      this.purgedTo.set(agent, cursor);
    }
  }

  private wake(agent: string): void {
    if (this.restoredBelow === undefined || (this.waitingUntil.get(agent) ?? 0) > Date.now()) return;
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
    const mail = await this.readRun(agent, this.waitingUntil.delete(agent) ? 1 : TURN_MESSAGES);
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

  /**
   * A sender's next messages, with none left out. NATS gives its first message at or after a sequence, so asking
   * at neighbouring sequences at once gives an unbroken run, with repeats where other senders' mail lies between.
   */
  private async readRun(agent: string, most: number): Promise<Dropped[]> {
    const run: Dropped[] = [];
    let [next, bytes, reads] = [cursorOf(this.leader.state, agent) + 1, 0, 1];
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
        if (run.push(this.toDropped(message)) === most || bytes >= TURN_BYTES) return run;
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

  private toDropped({ seq, subject, data, header, time }: StoredMsg): Dropped {
    return {
      sequence: seq,
      // A restore stores mail anew. Any other message's header is its sender's own word.
      at: seq < (this.restoredBelow ?? 0) ? Date.parse(header.get('Remit-Stored-At')) : time.getTime(),
      agent: senderOf(subject),
      data,
      signature: headerOf(header, 'Remit-Signature'),
      traceparent: traceparent.safeParse(headerOf(header, 'traceparent')).data,
    };
  }
}
