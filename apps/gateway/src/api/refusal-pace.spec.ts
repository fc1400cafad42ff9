import { RefusalPace } from './refusal-pace';

it('answers a burst of refusals at once, then late, and only to the identity that caused them', () => {
  const pace = new RefusalPace();
  expect(pace.delayMs('loud', Array(10_000).fill(0), 0)).toBe(0);
  expect(pace.delayMs('loud', [499_500], 0)).toBe(2000);
  expect(pace.delayMs('loud', [499_500], 0)).toBe(3000);
  expect(pace.delayMs('quiet', [499_500], 0)).toBe(0);
  expect(pace.delayMs('loud', [100], 3100)).toBe(0);
});
