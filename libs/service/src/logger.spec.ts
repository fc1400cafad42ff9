import { ServiceLogger } from './logger';
import { Metrics } from './metrics';

function loggerAt(level: string) {
  const lines: any[] = [];
  const metrics = new Metrics();
  const logger = ServiceLogger.create(level, metrics, { write: (line) => lines.push(JSON.parse(line)) });
  const counts = async () =>
    (await metrics.getSingleMetric('remit_failures_total').get()).values.map(({ labels, value }) => [
      labels.failure,
      value,
    ]);
  return { logger, lines, counts };
}

afterEach(() => jest.restoreAllMocks());

it('counts every failure, and writes the cause of each kind once in ten seconds', async () => {
  const { logger, lines, counts } = loggerAt('info');
  const clock = jest.spyOn(performance, 'now').mockReturnValue(0);
  for (let i = 0; i < 1000; i++) logger.warn({ err: new Error('TIMEOUT') }, 'a commit failed');
  logger.error({ err: new Error('a bug') }, 'a request failed');
  clock.mockReturnValue(10_000);
  logger.warn({ err: new Error('503') }, 'a commit failed');
  expect(lines.map(({ msg, err, skipped }) => [msg, err.message, skipped])).toEqual([
    ['a commit failed', 'TIMEOUT', undefined],
    ['a request failed', 'a bug', undefined],
    ['a commit failed', '503', 999],
  ]);
  expect(await counts()).toEqual([
    ['a commit failed', 1001],
    ['a request failed', 1],
  ]);
});

it('counts failures, and no other warnings, even when it writes nothing', async () => {
  const { logger, lines, counts } = loggerAt('silent');
  logger.child({ service: 'policy' }).warn({ err: new Error('TIMEOUT') }, 'a commit failed');
  logger.warn({}, 'NATS reconnect');
  expect([lines, await counts()]).toEqual([[], [['a commit failed', 1]]]);
});
