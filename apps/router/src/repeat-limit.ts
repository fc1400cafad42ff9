import { RemitError } from '#protocol';
import type { RouterState } from './state';

/**
 * A sender's quota pays for the first delivery of a message. Redeliveries, extensions and replays are up to the
 * recipient, and each is a write to the log, so they share a token bucket. Its state is one number: the time at
 * which the bucket will be full again.
 */

const MS_PER_REPEAT = 5;
const BURST_MS = 50_000 * MS_PER_REPEAT;

function fullAt({ repeats }: RouterState, agent: string, now: number): number {
  const time = repeats.get(agent) ?? 0;
  // Only a clock that was set back leaves it this far ahead.
  return time < now || time > now + 2 * BURST_MS ? now : time;
}

export const repeatsLeft = (state: RouterState, agent: string, now: number): number =>
  Math.floor((now + BURST_MS - fullAt(state, agent, now)) / MS_PER_REPEAT);

export function spendRepeat(state: RouterState, agent: string, now: number): void {
  state.repeats.set(agent, fullAt(state, agent, now) + MS_PER_REPEAT);
}

export function assertRepeatLeft(state: RouterState, agent: string, now: number): void {
  if (repeatsLeft(state, agent, now) > 0) return;
  const message = `${agent} may have ${1000 / MS_PER_REPEAT} messages a second redelivered, extended or replayed. Slow down.`;
  throw new RemitError('RATE_LIMITED', message, { retry_after_ms: 1000 });
}
