import type { NatsConnection } from 'nats';
import type { Leader } from '#domain';
import { coalesce, repeat } from '#util';
import { jetStreamCode, STREAM_NOT_FOUND } from '#event-store';
import { BUS, type Outcome, RemitError, SUBJECTS, unwrap } from '#protocol';
import { NodeBehindError } from '../erasure/nats-nodes';
import type { PolicyState } from '../state';
import type { MovedMail } from './drop-box-moved-mail';
import { type DropBoxStream, senderOf, sendersIn, TURN_BYTES, TURN_MESSAGES } from './drop-box-stream';
import { cursorOf, type Dropped, mustWait, skip, type Skipped, takeFromBox } from './dropped';

const SENDERS_AT_ONCE = 8;
const CHECK_MS = 250;
/** A limit may lift sooner than its refusal said, as when an admin raises it. */
const MAX_WAIT_MS = 1000;

/**
 * Reads the drop box while this replica leads. Senders take turns, and each has a cursor in the log, so one
 * whose mail must wait for a limit keeps its order and holds up no other.
 */
export class DropBoxReader {
  /** The senders that may have mail, in the order of their turns. */
  private readonly ready = new Set<string>();
  /** When to try again, for each sender whose next message met a limit. */
  private readonly waitingUntil = new Map<string, number>();

  constructor(
    private readonly leader: Leader<PolicyState>,
    private readonly stream: DropBoxStream,
    private readonly moved: MovedMail,
  ) {}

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

  private report(err: unknown): void {
    if (!this.leader.signal.aborted) this.leader.logger.warn({ err }, 'the drop box cannot be read');
  }

  /** Finds the mail that no wake-up told of, and frees each sender's share of the box. */
  private async check(): Promise<void> {
    const box = await this.stream.info();
    if (this.stream.restoredBelow === undefined) await this.moved.load();
    this.stream.restoredBelow = Number(box.config.metadata?.remit_restored_below ?? 0);
    const senders = sendersIn(box);
    for (const agent of [...senders, ...this.moved.senders]) this.wake(agent);
    this.moved.overwriteHandled().catch((error: unknown) => {
      if (!(error instanceof NodeBehindError)) this.report(error);
    });
    // The bus's own messages are padding that a crash left.
    for (const agent of senders)
      await this.stream.purge(agent, agent === BUS ? box.state.last_seq : cursorOf(this.leader.state, agent));
  }

  private wake(agent: string): void {
    if (agent === BUS || this.stream.restoredBelow === undefined) return;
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
    const inBox = await this.stream.readRun(agent, cursorOf(this.leader.state, agent), most);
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
}
