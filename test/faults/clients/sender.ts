import { setTimeout as sleep } from 'node:timers/promises';
import type { RemitError } from '#protocol';
import type { SeededRandom } from '../seeded-random';
import type { Sent } from '../history';
import type { Door, DoorName } from './doors';
import { recordUnexpected, type RunState } from './run-state';

/** Well within the 256 messages for which the bus knows an id. */
const REPEATS_FROM_LAST = 20;
const SDK_BURST = 3;

/** Sends numbered messages and broadcasts, and now and then an old one again, or an old id with new words. */
export class Sender {
  /** When the bus took each message, by `performance.now()`. */
  readonly takenAt: number[] = [];
  private readonly taken: Sent[] = [];
  /** The taken messages that retention must keep, oldest first. */
  private readonly held: { mark: string; release: () => void }[] = [];
  private count = 0;

  constructor(
    readonly doorName: DoorName,
    private readonly door: Door,
    private readonly recipients: string[],
    private readonly runState: RunState,
    private readonly random: SeededRandom,
  ) {}

  get name(): string {
    return this.door.agent;
  }

  async run(): Promise<void> {
    while (this.runState.busy) {
      // Only the SDK keeps the order of sends that do not wait for each other.
      const length = this.doorName === 'sdk' ? this.random.between(1, SDK_BURST) : 1;
      await Promise.all(Array.from({ length }, () => this.send(this.next())));
      this.releaseOld();
      await sleep(this.runState.paceMs);
    }
  }

  /** A repeat may wait in the drop box. It has left once a message that was sent after it has arrived. */
  private releaseOld(): void {
    const { mark } = this.runState.history.arrivals.findLast(({ sender }) => sender === this.name) ?? {};
    const arrived = this.held.findIndex((each) => each.mark === mark);
    for (const { release } of this.held.splice(0, arrived - REPEATS_FROM_LAST - SDK_BURST)) release();
  }

  private next(): Sent {
    const { name: sender, random } = this;
    const mark = `${sender}#${++this.count}`;
    const intent =
      this.taken.length > 0 && random.chance(15) ? random.pick(['repeat', 'clash'] as const) : 'new';
    if (intent === 'new')
      return {
        sender,
        to: random.pick(this.recipients),
        id: `letter-${this.count}`,
        mark,
        intent,
        outcome: 'unknown',
      };
    const old = random.pick(this.taken.slice(-REPEATS_FROM_LAST));
    return {
      sender,
      to: old.to,
      id: old.id,
      mark: intent === 'repeat' ? old.mark : mark,
      intent,
      outcome: 'unknown',
    };
  }

  private async send(sent: Sent): Promise<void> {
    const { sender: from, to, id, mark, intent } = sent;
    this.runState.history.sent.push(sent);
    const release = this.runState.bookmarks.hold();
    try {
      const { ref } = await this.door.call(
        'send',
        to in this.runState.history.channels
          ? { type: 'context_broadcast', id, from, channel: to, context: { mark } }
          : { type: 'message', id, from, to, body: { mark } },
      );
      Object.assign(sent, { outcome: ref ? 'accepted' : 'stored', ref });
      if (intent !== 'new') return release();
      this.taken.push(sent);
      this.held.push({ mark, release });
      this.takenAt.push(performance.now());
    } catch (error) {
      release();
      const { code } = error as RemitError;
      if (code !== 'UNAVAILABLE') Object.assign(sent, { outcome: 'refused', code });
      if (code !== 'STORAGE_FULL' && !(code === 'ID_REUSED' && intent === 'clash'))
        recordUnexpected(this.runState, `${from}, sending ${mark},`, error);
    }
  }
}
