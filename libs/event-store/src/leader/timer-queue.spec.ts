import { TimerQueue, TICK_MS } from './timer-queue';
import { Random } from '#testing';

it('gives each key once, never early, and within a tick unless the limit is reached', () => {
  const random = new Random(1);
  let now = 1_000_003;
  let taken = 0;
  const queue = new TimerQueue(now);
  const model = new Map<string, { dueAt: number; setAt: number }>();
  for (let step = 0; step < 5000; step++) {
    const key = `k${random.below(40)}`;
    const dueAt = random.chance(0.1) ? undefined : now - 100 + random.below(600);
    queue.set(key, dueAt);
    if (dueAt === undefined) model.delete(key);
    else model.set(key, { dueAt, setAt: now });
    if (random.chance(0.7)) continue;

    now += random.below(120);
    const limit = 1 + random.below(6);
    const due = queue.take(now, limit);
    expect(due.length).toBeLessThanOrEqual(limit);
    for (const key of due) {
      expect(model.get(key)?.dueAt).toBeLessThanOrEqual(now);
      model.delete(key);
      taken++;
    }
    const late = [...model.values()].filter(({ dueAt, setAt }) => Math.max(dueAt, setAt) + TICK_MS <= now);
    if (due.length < limit) expect(late).toEqual([]);
  }
  expect(taken).toBeGreaterThan(1000);
});
