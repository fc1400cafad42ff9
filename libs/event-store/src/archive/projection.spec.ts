import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { type Cluster, startServers } from '#launcher';
import { Random } from '#testing';
import { MemoryArchive } from '#testing/memory-archive';
import { positionOf } from '../log/entry';
import { Database } from './database/database';
import { Projection } from './projection';
import { RowCache } from './row-cache';

const silent: any = { warn() {} };
let servers: Cluster;
let redis: Redis;
let folder: string;
const databases: Database[] = [];

beforeAll(async () => {
  servers = await startServers();
  redis = new Redis(servers.env().REDIS_URL, { password: servers.env().REDIS_PASSWORD });
});
beforeEach(async () => {
  folder = mkdtempSync(join(servers.dir, 'history-'));
  await redis.flushall();
});
afterEach(() => Promise.all(databases.splice(0).map((database) => database.close())));
afterAll(async () => {
  redis?.disconnect();
  await servers?.stop();
});

function open({ name = 'log:policy:1', floor = 0, redisBytes = 1e6 } = {}) {
  const database = new Database({ folder, service: 'policy', name }, silent);
  databases.push(database);
  const cache = new RowCache(redis, name, redisBytes);
  const projection = new Projection({ database, cache }, floor);
  projection.define('k:', { filtered: true, cached: (row: any) => !row.text });
  projection.buffer.onSealed = (segment) => void cache.write(segment, projection.mayCache);
  /** One message of the log, written through to the stores. */
  const commit = (change: () => void) => {
    projection.buffer.begin(projection.buffer.sequence + 1);
    change();
    return projection.flush();
  };
  return { database, cache, projection, commit };
}

async function listOf(postings) {
  const list = [];
  for await (const posting of postings) list.push(posting);
  return list;
}

const filesHold = (text: string) =>
  readdirSync(folder).some((file) => readFileSync(join(folder, file)).includes(text));
const refusal = { code: 'UNAVAILABLE' };

// Each is a prefix of the next, and not all are ASCII.
const TERMS = ['i:t', 'i:t 1', 'i:t 1😀'];
const WORDS = ['alpha', 'Beta', 'gamma', 'délta'];

it.each([1, 2, 3])('answers like plain maps, whatever has reached the database (seed %i)', async (seed) => {
  const random = new Random(seed);
  const { projection } = open();
  const model = new MemoryArchive();
  const both = (method: string, ...args) =>
    [projection, model].forEach((archive) => archive[method](...args));
  const keys = Array.from({ length: 20 }, (_, i) => `k:${i}`);
  let order = 0;
  for (let sequence = 1; sequence <= 120; sequence++) {
    projection.buffer.begin((model.sequence = sequence));
    const term = random.pick(TERMS);
    for (let i = random.pick([0, 1, 1, 3, 3, 300]); i > 0; i--)
      both('post', term, (order += 1 + random.below(3)), `v${order}`);
    both('put', random.pick(keys), { big: 2n ** 60n + BigInt(sequence), gist: { text: 'kept' } });
    const position = positionOf(sequence, 0);
    const earlier = random.pick([undefined, ...model.documents.values()]);
    both('addText', { position, json: JSON.stringify({ result: [random.pick(WORDS)] }), path: ['result'] });
    const positions = [position, ...(earlier?.positions ?? [])];
    both('addDocument', {
      order: position,
      id: `d${sequence}`,
      terms: [term],
      positions,
      replaces: earlier?.order,
    });
    if (random.chance(0.15)) {
      const beforeSequence = sequence - random.below(40);
      both(
        'remove',
        random.pick([
          { kind: 'redact', key: random.pick(keys), fields: { 'gist.text': 'erased', absent: 'erased' } },
          { kind: 'texts', positions: [random.pick(positions)] },
          { kind: 'rows', prefix: 'k:', beforeSequence },
          { kind: 'postings', prefix: 'i:', beforeSequence },
        ]),
      );
      await projection.flush();
    } else if (random.chance(0.4)) await projection.flush();

    const after = random.pick([
      undefined,
      random.below(order + 2),
      random.pick(model.postings.get(term) ?? [])?.order,
    ]);
    const options = { after, descending: random.chance(0.5) };
    expect(JSON.stringify(await listOf(projection.scan(term, options)))).toBe(
      JSON.stringify(await listOf(model.scan(term, options))),
    );
    expect(await projection.load([...keys, 'k:none'])).toEqual(await model.load([...keys, 'k:none']));
    if (random.chance(0.7)) continue;
    const query = {
      text: `${random.pick(WORDS)} ${random.pick(['', 'DELTA'])}`,
      terms: random.pick([[], [term]]),
      before: random.pick([undefined, earlier?.order]),
    };
    expect(await listOf(projection.search(query))).toEqual(await listOf(model.search(query)));
  }
  expect(projection.buffer.floor).toBeGreaterThan(100);
});

it('leaves no trace of erased text in its files, and still finds a document by the rest', async () => {
  const { projection, database, commit } = open();
  const secret = 'zqxjkvsecret';
  const text = (position: number, words: string) =>
    projection.addText({ position, json: JSON.stringify(words), path: [] });
  await commit(() => {
    text(1, `rotate ${secret}`);
    projection.addDocument({ order: 1, id: 't', terms: [], positions: [1] });
  });
  await commit(() => {
    text(2, 'done');
    projection.addDocument({ order: 2, id: 't', terms: [], positions: [1, 2], replaces: 1 });
    projection.put('k:t', { text: secret });
  });
  await database.call('saveSnapshot', { sequence: 2, data: Buffer.from(secret) });
  expect(filesHold(secret)).toBe(true);
  expect(JSON.stringify(await redis.hgetall('remit:{log:policy:1}:0'))).toMatch('"k:t":""');

  await commit(() => {
    projection.remove({ kind: 'texts', positions: [1] });
    projection.remove({ kind: 'redact', key: 'k:t', fields: { text: 'erased' } });
  });
  await database.call('saveSnapshot', { sequence: 2, data: Buffer.from(secret) });
  await projection.flush();
  expect(filesHold(secret.slice(2))).toBe(false);
  expect(await listOf(projection.search({ text: 'done', terms: [] }))).toEqual([{ order: 2, value: 't' }]);
  expect(await projection.load(['k:t'])).toEqual([{ text: 'erased' }]);

  await commit(() => projection.remove({ kind: 'documents', beforeSequence: 1 }));
  await projection.flush();
  expect(await listOf(projection.search({ text: 'done', terms: [] }))).toEqual([]);
  expect(filesHold('done')).toBe(false);
});

it('leaves no trace of erased text that was indexed only for a document that has since been replaced', async () => {
  const { projection, commit } = open();
  const secret = 'zqxjkvsecret';
  await commit(() => {
    projection.addText({ position: 1, json: JSON.stringify(secret), path: [] });
    projection.addDocument({ order: 1, id: 't', terms: ['open'], positions: [1] });
  });
  expect(await listOf(projection.search({ text: secret, terms: [] }))).toHaveLength(1);
  await commit(() =>
    projection.addDocument({ order: 2, id: 't', terms: ['closed'], positions: [1], replaces: 1 }),
  );
  await commit(() => projection.remove({ kind: 'texts', positions: [1] }));
  await projection.flush();
  expect(filesHold(secret.slice(2))).toBe(false);
});

it('finds a text by the same words whether or not it is plain ASCII, and never as a term', async () => {
  const { projection, commit } = open();
  const long = 'k'.repeat(64);
  const posing = Buffer.from('open').toString('hex');
  const plain = `MixedCase snake_case (a.b@c-d) "it's"\tbefore\0after open ${posing}`;
  const texts = [plain, `${plain} ${long}tail`, `${plain} ${long} Straße 東京都 §${posing} ＄§open`];
  await commit(() => {
    for (const [i, text] of texts.entries()) {
      projection.addText({ position: i + 1, json: JSON.stringify(text), path: [] });
      projection.addDocument({ order: i + 1, id: `t${i}`, terms: ['closed'], positions: [i + 1] });
    }
  });
  const count = (text: string, terms: string[] = []) => projection.count({ text, terms, from: 0 });
  for (const text of ['mixedCASE', 'snake', 'SNAKE_CASE', 'a.b@c-d', `"it's"`, 'before', 'after'])
    expect([text, await count(text, ['closed'])]).toEqual([text, 3]);
  expect([await count(`${long}tail`), await count('STRASSE'), await count('京都')]).toEqual([2, 1, 1]);
  expect([await count('', ['open']), await count(`§${Buffer.from('closed').toString('hex')}`)]).toEqual([
    0, 0,
  ]);
});

it('answers from the filter and Redis once the database is lost, and refuses the rest', async () => {
  const { projection, commit } = open();
  await commit(() => ['k:plain', 'k:text'].forEach((key) => projection.put(key, { n: 1 })));
  await commit(() => projection.put('k:text', { text: 'not for Redis' }));
  rmSync(folder, { recursive: true });
  await expect(projection.flush()).rejects.toThrow('it was deleted');
  await projection.flush();

  expect(projection.behind).toBe(true);
  expect(await projection.load(['k:plain', 'k:new'])).toEqual([{ n: 1 }, undefined]);
  await expect(projection.load(['k:text'])).rejects.toMatchObject(refusal);
  await expect(listOf(projection.scan('i:t', {}))).rejects.toThrow('being rebuilt from the log (0% done)');
  await expect(listOf(projection.search({ text: 'a', terms: [] }))).rejects.toMatchObject(refusal);

  await redis.hset('remit:{log:policy:1}:head', 'sequence', 1);
  await expect(projection.load(['k:plain'])).rejects.toMatchObject(refusal);
  expect([projection.prefetch(['k:new']), projection.get('k:new')]).toEqual([undefined, undefined]);
});

it('keeps the newest rows within its share of Redis, and none that a missed write may have replaced', async () => {
  const { projection, cache, commit } = open({ redisBytes: 100_000 });
  const usedBytes = async () => {
    const sizes = await Promise.all(
      (await redis.keys('*')).map((key) => redis.memory('USAGE', key, 'SAMPLES', 0)),
    );
    return sizes.reduce((sum, bytes) => sum + bytes, 0);
  };
  let n = 0;
  for (const rows of [2000, ...Array(20).fill(50)]) {
    await commit(() =>
      Array.from({ length: rows }, () => projection.put(`k:${++n}`, { pad: 'x'.repeat(130) })),
    );
    expect(await usedBytes()).toBeLessThan(100_000);
  }
  const held = async (...ids) => (await cache.rows(ids.map((id) => `k:${id}`))).found.map(Boolean);
  expect(await held(1, n - 149, n)).toEqual([false, true, true]);

  jest.spyOn(cache, 'write').mockResolvedValueOnce();
  await commit(() => projection.put(`k:${n}`, { pad: 'new' }));
  await commit(() => projection.put('k:last', {}));
  expect(await held(n, 'last')).toEqual([false, true]);
});

it("removes its service's keys for other logs and versions, and no others", async () => {
  const { cache, commit } = open();
  await commit(() => undefined);
  const others = ['remit:{old:router:1}:rows', 'unrelated'];
  for (const key of ['remit:{old:policy:1}:rows', 'remit:{log:policy:0}:index', ...others])
    await redis.set(key, 1);
  await cache.removeStaleKeys('policy');
  expect((await redis.keys('*')).sort()).toEqual(['remit:{log:policy:1}:head', ...others]);
});

it("gives each replica a private file, keeps it over a restart, and replaces one that is another log's or junk", async () => {
  const [first, second] = [open(), open()];
  await first.commit(() => undefined);
  await second.database.call('status');
  const file = join(folder, 'policy-1.db');
  expect([second.database.sequence, statSync(file).mode & 0o777]).toEqual([0, 0o600]);
  await first.database.close();

  const sequenceOnOpening = async (name?: string) => {
    const { database } = open({ name });
    const { sequence } = await database.call('status').catch(() => database.call('status'));
    await database.close();
    return sequence;
  };
  expect(await sequenceOnOpening()).toBe(1);
  expect(await sequenceOnOpening('another:policy:1')).toBe(0);
  writeFileSync(file, 'junk'.repeat(2000));
  expect(await sequenceOnOpening()).toBe(0);
});
