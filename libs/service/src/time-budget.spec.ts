import { TimeBudget } from './time-budget';

it('gives each identity a burst and then a tenth of the time, and cheap requests always', () => {
  const budget = new TimeBudget();
  budget.spend('a', 1500, 0);
  budget.spend('a', 1000, 0);
  expect(() => budget.spend('a', 100, 1000)).toThrow(
    expect.objectContaining({ code: 'RATE_LIMITED', retry_after_ms: 4000 }),
  );
  budget.spend('a', 1, 1000);
  budget.spend('b', 100, 1000);
  budget.spend('a', 100, 5000);
  expect(() => budget.spend('a', 100, 5000)).toThrow(expect.objectContaining({ retry_after_ms: 1000 }));
});
