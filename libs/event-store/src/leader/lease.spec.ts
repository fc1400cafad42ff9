import type { KV, NatsConnection } from 'nats';
import { type Cluster, eventually, startServers } from '#launcher';
import { Lease } from './lease';

const LENGTH_MS = 100;
const REACHED = { reachedAt: Infinity, electionMs: 0 };

const logger: any = { warn: jest.fn() };

let servers: Cluster;
beforeAll(async () => (servers = await startServers()));
afterAll(() => servers?.stop());

/** Runs `test` while a lease is held and being kept. */
const holding = (
  key: string,
  log,
  test: (bucket: KV, kept: Promise<void>, isLost: () => boolean) => Promise<void>,
) =>
  servers.servers.withNats(0, async (nats: NatsConnection) => {
    const bucket = await nats.jetstream().views.kv('LEASES');
    const lease = new Lease(bucket, key, LENGTH_MS, logger);
    const stop = new AbortController();
    await lease.acquire(stop.signal);
    let lost = false;
    const kept = lease.keep(stop.signal, log).then(() => void (lost = true));
    await test(bucket, kept, () => lost).finally(() => stop.abort());
  });

it('is kept when a renewal is stored and its answer lost', () =>
  holding('unanswered', REACHED, async (bucket, _kept, isLost) => {
    const put = bucket.put.bind(bucket);
    const renew = jest.spyOn(bucket, 'put').mockImplementationOnce(async (...args) => {
      await put(...args);
      throw new Error('TIMEOUT');
    });
    await eventually(() => renew.mock.calls.length > 4 || isLost());
    expect(isLost()).toBe(false);
  }));

it('is kept while it cannot be renewed, until the log is out of reach too', () => {
  const log = { ...REACHED };
  return holding('electing', log, async (bucket, kept, isLost) => {
    const renew = jest.spyOn(bucket, 'put').mockRejectedValue(new Error('503'));
    await eventually(() => renew.mock.calls.length > 15 || isLost());
    expect(isLost()).toBe(false);
    log.reachedAt = 0;
    await kept;
  });
});

it('reports why it cannot be acquired, and tries again', () =>
  servers.servers.withNats(0, async (nats: NatsConnection) => {
    const bucket = await nats.jetstream().views.kv('LEASES');
    const err = new Error('no responders');
    jest.spyOn(bucket, 'get').mockRejectedValueOnce(err);
    await new Lease(bucket, 'away', LENGTH_MS, logger).acquire(new AbortController().signal);
    expect(logger.warn).toHaveBeenCalledWith({ err }, 'the lease cannot be acquired');
  }));

it('is lost once a rival has it', () =>
  holding('taken', REACHED, async (bucket, kept) => {
    await bucket.put('taken', 'rival');
    await kept;
    expect((await bucket.get('taken')).string()).toBe('rival');
  }));
