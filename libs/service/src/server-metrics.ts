import { type Logger, repeat } from '#util';
import type { Metrics } from './metrics';
import type { Stores } from './resources';

const SAMPLE_MS = 5000;

/** What a process can see of NATS and Redis. A series is absent while its server does not answer. */
export function watchServers(
  { log, redis }: Stores,
  metrics: Metrics,
  logger: Logger,
  signal: AbortSignal,
): void {
  function watch<Reading>(
    read: () => Promise<Reading>,
    gauges: [string, string, (reading: Reading) => number][],
  ): void {
    let reading: Reading | undefined;
    for (const [name, help, value] of gauges)
      metrics.gauge(name, help, [], (set) => reading && set(value(reading)));
    void repeat(
      SAMPLE_MS,
      signal,
      async () => (reading = await read()),
      (err) => {
        reading = undefined;
        logger.debug({ err }, 'a server cannot be measured');
      },
    );
  }

  watch(
    () => log.stream.info(),
    [
      ['remit_nats_replicas', 'Copies that the log should have.', ({ config }) => config.num_replicas],
      [
        'remit_nats_replicas_current',
        'Copies of the log that are up to date.',
        ({ cluster }) =>
          1 + (cluster?.replicas ?? []).filter(({ current, offline }) => current && !offline).length,
      ],
    ],
  );
  const field =
    (name: string) =>
    (info: string): number =>
      Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1] ?? 0);
  watch(
    () => redis.info('memory'),
    [
      ['remit_redis_memory_bytes', 'Memory that Redis uses.', field('used_memory')],
      ['remit_redis_memory_limit_bytes', "Redis's maxmemory, or 0 if it has none.", field('maxmemory')],
    ],
  );
}
