import { hedge } from './async';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const never = () => new Promise<string>(() => undefined);

it('asks again while there is no answer, and stops at the first', async () => {
  const request = jest.fn(never).mockImplementationOnce(never).mockResolvedValueOnce('second');
  const answer = hedge([100, 100, 100], request);
  await jest.advanceTimersByTimeAsync(1000);
  expect([await answer, request.mock.calls.length]).toEqual(['second', 2]);
});

it('still takes the answer to a slow first request, and asks no more often than it was told', async () => {
  const slow = () => new Promise<string>((resolve) => setTimeout(resolve, 900, 'first'));
  const request = jest.fn(never).mockImplementationOnce(slow);
  const answer = hedge([100, 100], request);
  await jest.advanceTimersByTimeAsync(1000);
  expect([await answer, request.mock.calls.length]).toEqual(['first', 3]);
});
