import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Bus, eventually, expectStatus, runCli, startBus, type TestClient } from '../support';

let bus: Bus;
let lead: TestClient;
let dev: TestClient;
const paths = ['/api/v1/a2a/tasks?status=closed'];

const delegation = (id: string) => ({
  type: 'task_delegation',
  id,
  to: 'dev',
  task: { id, description: `Work ${id}` },
});
const metric = async (name: string) => {
  const page = await (await fetch(`${bus.url}/metrics`)).text();
  return [...page.matchAll(new RegExp(`^${name}{service="(?!gateway).*} (\\d+)$`, 'gm'))].map(([, value]) =>
    Number(value),
  );
};
const written = () =>
  eventually(async () => expect(await metric('remit_projection_lag_messages')).toEqual([0, 0, 0, 0]));

/** With no retries, so that one UNAVAILABLE fails the test. */
async function work(id: string) {
  const { ref } = expectStatus(202, await lead.once.send(delegation(id)));
  const [{ delivery }] = await dev.receive({ wait: 10 });
  expectStatus(200, await dev.once.post('/api/v1/a2a/ack', { receipts: [delivery.receipt] }));
  const response = { type: 'task_response', id: `re-${id}`, task_id: id, status: 'completed', result: id };
  expectStatus(202, await dev.once.send(response));
  return [`/api/v1/a2a/tasks/${id}`, `/api/v1/a2a/messages/${ref}`];
}

const answers = () =>
  Promise.all([
    ...paths.map((path) => lead.once.get(path)),
    lead.once.send(delegation('t2')),
    lead.once.send({ ...delegation('t2'), id: 'another' }),
  ]).then((all) => all.map(({ status, text }) => (status === 503 ? 'unavailable' : text)));

/** Until it answers in full, each answer must be the right one or none. */
async function expectToRecover(expected: string[]) {
  const wrong = [];
  await eventually(async () => {
    const now = await answers();
    wrong.push(...now.filter((text, i) => text !== 'unavailable' && text !== expected[i]));
    return !now.includes('unavailable');
  });
  expect(wrong).toEqual([]);
}

async function restart(meanwhile: () => unknown, signal: NodeJS.Signals = 'SIGTERM') {
  await bus.kill('all', signal);
  await meanwhile();
  await bus.start('all');
  await bus.ready();
}

beforeAll(async () => {
  bus = await startBus({ env: { REMIT_LEASE_MS: '1000' } });
  lead = await bus.register('lead', { trust_level: 2 });
  dev = await bus.register('dev', { contracts: false });
  for (const id of ['t1', 't2']) paths.push(...(await work(id)));
  await written();
});
afterAll(() => bus?.stop());

it('notices nothing of a Redis that is paused or wiped', async () => {
  const expected = await answers();
  expect(expected.slice(-2).join()).toMatch(/"duplicate":true.*TASK_EXISTS/);
  await bus.kill('redis', 'SIGSTOP');
  expect(await answers()).toEqual(expected);
  await work('while-paused');
  await bus.kill('redis', 'SIGCONT');
  await bus.wipeRedis();
  expect((await answers()).slice(1)).toEqual(expected.slice(1));
});

it('rebuilds a database that is deleted under it', async () => {
  const expected = await answers();
  bus.servers.wipeHistory();
  await eventually(() => expect(bus.logs('all').match(/rebuilt the history database/g)).toHaveLength(4));
  await expectToRecover(expected);
});

it("catches up from an old database's own snapshot, and removes stale keys from Redis", async () => {
  const { historyDir } = bus.servers;
  const copy = join(bus.dir, 'old-history');
  await restart(() => cpSync(historyDir, copy, { recursive: true }));
  paths.push(...(await work('t3')));
  const expected = await answers();
  const stale = 'remit:{restored-log:policy:1}:rows';
  await bus.servers.withRedis((redis) => redis.set(stale, 1));
  const logged = bus.logs('all').length;
  await restart(() => (bus.servers.wipeHistory(), cpSync(copy, historyDir, { recursive: true })));

  await expectToRecover(expected);
  const starts = bus
    .logs('all')
    .slice(logged)
    .split('\n')
    .filter((line) => line.includes('rebuilding the history'));
  expect(starts.length).toBeGreaterThan(0);
  expect(starts.filter((line) => JSON.parse(line).sequence === 0)).toEqual([]);
  await eventually(() => bus.servers.withRedis(async (redis) => (await redis.exists(stale)) === 0));
});

it('takes new work with neither store, and never takes an old id for a new one', async () => {
  await work('recent');
  const { historyDir } = bus.servers;
  await restart(() => (bus.servers.wipeHistory(), writeFileSync(historyDir, 'not a folder')));
  expect(await metric('remit_history_up')).toEqual([0, 0, 0, 0]);
  expect((await lead.once.send(delegation('recent'))).body).toMatchObject({ duplicate: true });
  expect((await lead.once.get('/api/v1/a2a/tasks/recent')).body).toMatchObject({ result: 'recent' });

  await bus.kill('redis');
  await work('without-stores');
  expect((await lead.once.send(delegation('without-stores'))).body).toMatchObject({ duplicate: true });
  expect(new Set(await answers())).toEqual(new Set(['unavailable']));
  const { text } = await lead.once.get(paths[0]);
  expect(text).toMatch('The history database cannot be used');
  expect(text).not.toContain(bus.dir);

  bus.servers.wipeHistory();
  await eventually(async () => expect((await lead.once.get(paths[0])).text).toMatch(/without-stores.*"t1"/));
  expect(readdirSync(historyDir)).toContain('policy-1.db');
});

it('finds tasks by their words at once, from the command line too', async () => {
  const task = { id: 'open', description: 'Work on the Überweisung' };
  expectStatus(202, await lead.send({ type: 'task_delegation', to: 'dev', task }));
  const found = async (query: string) =>
    expectStatus(200, await dev.once.get(`/api/v1/a2a/tasks?${query}`)).tasks.map(({ id }) => id);
  expect(await found('search=uberweisung')).toEqual(['open']);
  expect(await found('search=work+t2&status=completed&since=2020-01-01T00:00:00Z')).toEqual(['t2']);
  expect(await found('search=work&until=2020-01-01T00:00:00Z')).toEqual([]);
  expect(await found('search=142')).toEqual([]);
  const env = { REMIT_URL: bus.url, REMIT_TOKEN: bus.admin.token };
  const { stdout } = await runCli(['task', 'list', '--search', 'work', '--since', '1h', '--limit', '2'], {
    env,
  });
  expect(stdout).toMatch(/open .*\nwithout-stores .*\n$/);
});
