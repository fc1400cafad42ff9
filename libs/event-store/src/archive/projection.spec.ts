import { Redis } from 'ioredis';
import { type Cluster, startServers } from '#launcher';
import { Projection } from './projection';
import { ReadModel } from './read-model';
import { Random } from '#testing';

let servers: Cluster;
let redis: Redis;
beforeAll(async () => {
  servers = await startServers();
  redis = new Redis(servers.env().REDIS_URL, { password: servers.env().REDIS_PASSWORD });
});
afterAll(async () => {
  redis?.disconnect();
  await servers?.stop();
});

async function listOf(postings) {
  const list = [];
  for await (const posting of postings) list.push(posting);
  return list;
}

// Each is a prefix of the next, and not all are ASCII.
const TERMS = ['t', 't 1', 't 1😀'];

it.each([1, 2, 3])(
  'scans and loads like plain lists while two replicas take turns to write (seed %i)',
  async (seed) => {
    const random = new Random(seed);
    const model = new ReadModel(redis, `seed-${seed}`);
    const replicas = [new Projection(model, 0), new Projection(model, 0)];
    const lists = new Map(TERMS.map((term) => [term, []]));
    const rows = new Map();
    let order = 0;
    for (let sequence = 1; sequence <= 120; sequence++) {
      for (const { buffer } of replicas) buffer.begin(sequence);
      const [term, key, row] = [
        random.pick(TERMS),
        `k:${random.below(20)}`,
        { big: 2n ** 60n + BigInt(sequence) },
      ];
      for (let i = random.pick([0, 1, 1, 3, 3, 300]); i > 0; i--) {
        lists.get(term).push([(order += 1 + random.below(3)), `v${order}`]);
        for (const replica of replicas) replica.post(term, order, `v${order}`);
      }
      rows.set(key, row);
      for (const replica of replicas) replica.put(key, row);
      for (const replica of replicas) if (random.chance(0.4)) await replica.sync(random.chance(0.6));

      const reader = random.pick(replicas);
      const descending = random.chance(0.5);
      const after = random.pick([undefined, random.below(order + 2), random.pick(lists.get(term))?.[0]]);
      const expected = lists
        .get(term)
        .filter(([at]) => after === undefined || (descending ? at < after : at > after));
      const scanned = await listOf(reader.scan(term, { after, descending }));
      expect(scanned.join()).toBe((descending ? expected.reverse() : expected).join());
      expect(await reader.load([...rows.keys(), 'k:none'])).toEqual([...rows.values(), undefined]);
    }
    expect(Math.min(...replicas.map(({ buffer }) => buffer.floor))).toBeGreaterThan(60);
  },
);

it('refuses to answer, or to write, once Redis has lost what memory let go of', async () => {
  const projection = new Projection(new ReadModel(redis, 'wiped'), 0);
  projection.buffer.begin(1);
  projection.put('k:1', 'row');
  await projection.sync(true);
  await projection.sync(true);
  await redis.flushall();
  projection.buffer.begin(2);
  await projection.sync(true);

  expect([projection.behind, await redis.dbsize()]).toEqual([true, 0]);
  for (const read of [
    () => projection.load(['k:1']),
    () => projection.prefetch(['k:1']),
    () => listOf(projection.scan('t', {})),
  ])
    await expect(read()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
});
