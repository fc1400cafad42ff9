import { Fifo } from '#util';

/** A sliding-window rate limit: the times of an agent's recent actions, in order. */
export type RateWindow = Fifo<number>;

const WINDOW_MS = 60_000;
/** Kept however old, since mail that waited in the drop box is judged against the minute when it was stored. */
const KEPT = 256;

/** How many of the times are at or before `time`. */
function rank(window: RateWindow, time: number): number {
  let [low, high] = [0, Fifo.size(window)];
  if ((Fifo.at(window, high - 1) ?? 0) <= time) return high;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((Fifo.at(window, middle) as number) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** `time` may be in the past, for mail that waited in the drop box. */
export function recordAct(window: RateWindow, time: number): RateWindow {
  const expired = (Fifo.at(window, 0) ?? time) > time - WINDOW_MS ? 0 : rank(window, time - WINDOW_MS);
  const recent = Fifo.drop(window, Math.max(0, Math.min(expired, Fifo.size(window) - KEPT)));
  return Fifo.insert(recent, rank(recent, time), time);
}

/** 0 if one more act at `time` keeps every minute within `limit`; else how long until one might. */
export function waitMs(window: RateWindow, time: number, limit: number): number {
  const size = Fifo.size(window);
  if (size < limit) return 0;
  const place = rank(window, time);
  // Each run of `limit` times that touches the new one must, with it, span a minute or more.
  for (let first = Math.max(0, place - limit); first <= Math.min(place, size - limit); first++) {
    const start = Math.min(time, Fifo.at(window, first) as number);
    const end = Math.max(time, Fifo.at(window, first + limit - 1) as number);
    if (end - start < WINDOW_MS) return start + WINDOW_MS - time;
  }
  return 0;
}
