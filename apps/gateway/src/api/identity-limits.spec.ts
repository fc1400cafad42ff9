import { IdentityLimits } from './identity-limits';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

it("runs 32 of an identity's reads at once, in order, and gives up on those whose turn does not come", async () => {
  const limits = new IdentityLimits();
  const finishers: (() => void)[] = [];
  const read = (agent: string) =>
    limits
      .limitRead(agent, () => new Promise<void>((resolve) => finishers.push(resolve)))
      .then(
        () => 'read',
        ({ code }) => code,
      );
  const reads = Array.from({ length: 34 }, () => read('ann'));
  expect(finishers).toHaveLength(32);
  void read('bob');
  expect(finishers).toHaveLength(33);

  finishers[0]!();
  await jest.advanceTimersByTimeAsync(3000);
  for (const finish of finishers) finish();
  expect(await Promise.all(reads)).toEqual([...Array(33).fill('read'), 'UNAVAILABLE']);
});
