import { TimerQueue, TICK_MS } from './timer-queue';
import type { Timer } from '../decider';
import type { Event } from '../log/entry';
import type { Leader } from './leader';

/** So that a crowd of rows due at once leaves room for commands. */
const FIRINGS_PER_TICK = 500;
const RETRY_MS = 1000;
/** A longer step between two ticks means that the clock was set, or that the machine slept. */
const CLOCK_JUMP_MS = 60_000;

/** Fires one timer for as long as a leader leads. */
export class TimerRunner<State, E extends Event, Config> {
  private readonly queue = new TimerQueue(Date.now());
  private changed = new Set<string>();
  private tickedAt = Date.now();
  private allChanged = true;

  constructor(
    private readonly timer: Timer<State, E, Config>,
    private readonly leader: Leader<State, E, Config>,
  ) {
    timer.table(leader.state).watch((key) => this.changed.add(key), leader.signal);
    timer.dependsOn?.(leader.state).watch(() => (this.allChanged = true), leader.signal);
    leader.onApplied(() => this.reschedule());
    const ticking = setInterval(() => this.tick(), TICK_MS);
    leader.signal.addEventListener('abort', () => clearInterval(ticking));
  }

  /** A jump of the clock ends the term, so that the next one treats it as an outage, which counts against no one. */
  private tick(): void {
    const now = Date.now();
    const step_ms = now - this.tickedAt;
    this.tickedAt = now;
    if (Math.abs(step_ms) > CLOCK_JUMP_MS) {
      this.leader.logger.warn({ step_ms }, 'the clock jumped');
      return this.leader.end();
    }
    if (this.allChanged) {
      this.allChanged = false;
      for (const [key] of this.timer.table(this.leader.state).entries()) this.queue.set(key, this.dueAt(key));
    }
    for (const key of this.queue.take(now, FIRINGS_PER_TICK)) this.fire(key);
  }

  private dueAt(key: string, state = this.leader.state): number | undefined {
    const row = this.timer.table(state).get(key);
    return row === undefined ? undefined : this.timer.dueAt(row, state, this.leader);
  }

  private reschedule(): void {
    if (this.changed.size === 0) return;
    for (const key of this.changed) {
      const dueAt = this.dueAt(key);
      // A reaction to another service does not wait for the tick.
      if (dueAt === 0) this.fire(key);
      else this.queue.set(key, dueAt);
    }
    this.changed = new Set();
  }

  private fire(key: string): void {
    // The commit moves this. It stands only if nothing is committed.
    const dueAt = this.dueAt(key);
    this.queue.set(key, dueAt === undefined ? undefined : Math.max(dueAt, Date.now() + RETRY_MS));
    this.leader
      .run((state, context) => {
        const due = (this.dueAt(key, state) ?? Infinity) <= context.now;
        const events = due ? this.timer.fire(this.timer.table(state).get(key), state, context) : [];
        return { events, reply: undefined, early: events.length === 0 };
      })
      .catch((err: unknown) => this.leader.logger.warn({ err, key }, 'a timer failed'));
  }
}
