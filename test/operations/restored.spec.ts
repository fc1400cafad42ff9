import { join } from 'node:path';
import { connect, headers } from 'nats';
import { inboxPrefix, STREAMS, SUBJECTS } from '#protocol';
import { Bus, type TestClient, eventually, expectStatus, startBus } from '../support';

/** What the services make of a restored log. */

let old: Bus;
let fresh: Bus;
let dev: TestClient;
let boss: TestClient;
let contract_id: string;
let pending: any;
let approved: any;
let storedAt: string;

const COMMAND = 'git push origin main';
const request = async (commands: string[]) =>
  expectStatus(201, await dev.post('/api/v1/approvals', { contract_id, commands, rationale: 'Release' }));
const approve = ({ approval_id, fingerprint }: any) =>
  boss.post(`/api/v1/approvals/${approval_id}/approve`, { fingerprint });
const reserve = ({ approval_id }: any) =>
  dev.post(`/api/v1/approvals/${approval_id}/reserve`, { command: COMMAND });
const mail = (id: string) => JSON.stringify({ id, type: 'message', to: 'boss', body: id });

beforeAll(async () => {
  [old, fresh] = await Promise.all([startBus(), new Bus().launch([])]);
  [dev, boss] = [await old.register('dev'), await old.register('boss', { role: 'human' })];
  ({ contract_id } = (await dev.post('/api/v1/contracts', {})).body);
  [approved, pending] = [await request([COMMAND]), await request(['npm publish'])];
  expectStatus(200, await approve(approved));
  await old.kill('all');
  storedAt = await old.servers.withNats(0, async (nats) => {
    const { seq } = await nats.jetstream().publish(SUBJECTS.dropBox('dev'), mail('waiting'));
    const { streams } = await nats.jetstreamManager();
    return (await streams.getMessage(STREAMS.dropBox, { seq })).time.toISOString();
  });
  const file = join(old.dir, 'backup');
  await old.cli(['backup', '--out', file], { env: old.env() });
  await fresh.cli(['restore', file], { env: fresh.env() });
  await fresh.run(['all']);
  [dev, boss] = [dev.at(fresh.url), boss.at(fresh.url)];
});
afterAll(() => Promise.all([old?.stop(), fresh?.stop()]));

it('voids every open approval, and lets the agent ask again', async () => {
  expect((await reserve(approved)).body.error.code).toBe('NOT_APPROVED');
  expect((await approve(pending)).body.error.code).toBe('ALREADY_DECIDED');
  await eventually(async () =>
    expect((await reserve(approved)).body.error.message).toContain('restored from a backup'),
  );
  const again = await request([COMMAND]);
  expectStatus(200, await approve(again));
  expectStatus(200, await reserve(again));
});

it('counts waiting mail at the time it was first stored, and takes no sender at its word', async () => {
  const nats = await connect({
    servers: fresh.natsUrl,
    user: 'dev',
    pass: dev.token,
    inboxPrefix: inboxPrefix('dev'),
  });
  const claim = headers();
  claim.set('Remit-Stored-At', '2001-01-01T00:00:00.000Z');
  await nats.jetstream().publish(SUBJECTS.dropBox('dev'), mail('new'), { headers: claim });
  await nats.close();
  await eventually(async () => {
    const { records } = (await boss.get('/api/v1/audit?type=message.accepted&agent=dev')).body;
    const times = records.flatMap(({ stored_at }: any) => stored_at ?? []);
    expect(times).toEqual([storedAt, expect.not.stringContaining('2001-')]);
  });
});
