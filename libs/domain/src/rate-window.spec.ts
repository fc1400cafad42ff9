import { Fifo } from '#util';
import { Random } from '#testing';
import { type RateWindow, recordAct, waitMs } from './rate-window';

const MINUTE = 60_000;

/** Whether every minute that would hold `time` has room for it. */
const fits = (times: number[], time: number, limit: number) =>
  [time, ...times.filter((start) => start <= time && time - start < MINUTE)].every(
    (start) => times.filter((other) => other >= start && other - start < MINUTE).length < limit,
  );

it.each([
  [1, 0],
  [5, 0],
  [100, 0],
  [1, 0.3],
  [5, 0.3],
  [40, 0.3],
])('agrees with a full history, at a limit of %i with a share of %d late', (limit, lateShare) => {
  const random = new Random(limit);
  const times: number[] = [];
  let window: RateWindow = Fifo.empty;
  let now = 1e12;
  for (let step = 0; step < 1500; step++) {
    now += random.below(MINUTE / limit);
    const late = random.chance(lateShare);
    const time = late ? now - random.below(3 * MINUTE) : now;
    const wait = waitMs(window, time, limit);
    expect([step, wait === 0]).toEqual([step, fits(times, time, limit)]);
    if (wait === 0) {
      window = recordAct(window, time);
      times.push(time);
    } else if (!late) {
      expect([fits(times, time + wait - 1, limit), fits(times, time + wait, limit)]).toEqual([false, true]);
    }
  }
  expect(times.length).toBeGreaterThan(300);
  expect(times.length).toBeLessThan(1400);
  expect(Fifo.size(window)).toBeLessThanOrEqual(257);
});

it('still counts a full minute when its drop-box mail is read after later mail', () => {
  const full = Array.from({ length: 100 }, (_, i) => 1e12 + i).reduce(recordAct, Fifo.empty);
  expect(waitMs(recordAct(full, 1e12 + 10 * MINUTE), 1e12 + 1000, 100)).toBe(59_000);
});
