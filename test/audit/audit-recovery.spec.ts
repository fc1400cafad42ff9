import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AckPolicy, connect, type JetStreamManager, type NatsConnection } from 'nats';
import { pause } from '#util';
import { inboxPrefix, LOGINS, STREAMS, SUBJECTS } from '#protocol';
import { parseCheckpoint, parseKey, verifyFile } from '#tlog';
import { type Bus, type TestClient, eventually, expectStatus, startBus } from '../support';

let bus: Bus;
let ann: TestClient;
let asAuditor: NatsConnection;
let asOwner: NatsConnection;
/** Of the auditors' account, with the right to change it. */
let owner: JetStreamManager;
let consumers = 0;
let limitFile: string;

const get = async (path: string) => expectStatus(200, await bus.asAdmin.get(`/api/v1/audit${path}`));
const say = async () => expectStatus(202, await ann.send({ type: 'message', to: 'bob', body: 'hello' })).ref;

async function exported(after = ''): Promise<string> {
  const { text, next } = await get(`/export?bodies=false&after=${after}`);
  return next === null ? text : text + (await exported(next));
}

/** All of the stream, as an auditor's own durable consumer gets it. */
async function consume() {
  const durable_name = `reader-${++consumers}`;
  const manager = await asAuditor.jetstreamManager();
  const { num_pending } = await manager.consumers.add(STREAMS.audit, {
    durable_name,
    ack_policy: AckPolicy.Explicit,
  });
  const consumer = await asAuditor.jetstream().consumers.get(STREAMS.audit, durable_name);
  const copy = { records: '', checkpoints: [] as string[] };
  for await (const message of await consumer.fetch({ max_messages: num_pending, expires: 1000 })) {
    if (message.subject === SUBJECTS.auditRecords) copy.records += message.string();
    else copy.checkpoints.push(message.string());
    message.ack();
  }
  await consumer.delete();
  return copy;
}

const expectExactCopy = () =>
  eventually(async () => {
    const [, records, seal] = /^(.*\n)(.+)\n$/s.exec(await exported())!;
    const copy = await consume();
    expect(copy.records).toBe(records!.replace(/,"leaf_check":"[^"]+"/g, ''));
    expect(copy.checkpoints.at(-1)).toBe(JSON.parse(seal!).checkpoint);
    const sizes = copy.checkpoints.map((note) => parseCheckpoint(note).size);
    expect(sizes).toEqual([...new Set(sizes)].sort((a, b) => a - b));
  });

beforeAll(async () => {
  bus = await startBus({
    layout: 'separate',
    env: { REMIT_RATE_LIMIT: '1000000', REMIT_LEASE_MS: '1000' },
    envOf: (_name, { historyDir }) => {
      limitFile = join(historyDir, '../stream-bytes');
      writeFileSync(limitFile, '1000000000');
      return { REMIT_AUDIT_STREAM_BYTES_FILE: limitFile };
    },
  });
  ann = await bus.register('ann', {}, { signed: true });
  await bus.register('bob');
  const { id, token } = await bus.register('ops', { role: 'auditor' });
  const login = (user: string, pass: string) =>
    connect({ servers: bus.natsUrl, user, pass, inboxPrefix: inboxPrefix(user) });
  asAuditor = await login(id, token);
  asOwner = await login(LOGINS.auditCopy, bus.servers.secrets.natsPasswords.audit);
  owner = await asOwner.jetstreamManager();
});
afterAll(async () => {
  await asAuditor?.close();
  await asOwner?.close();
  await bus?.stop();
});

it('skips and repeats nothing, and signs one history, however often it is killed', async () => {
  const [refs, seen]: [string[], string[]] = [[], []];
  let sending = true;
  const traffic = (async () => {
    for (; sending; await pause(25)) refs.push(await say());
  })();
  try {
    // A checkpoint is committed and then copied, so these land at different points of that.
    for (const delayMs of [0, 15, 30]) {
      seen.push((await get('/checkpoint')).checkpoint);
      await pause(delayMs);
      await bus.kill('audit');
      await bus.start('audit');
    }
  } finally {
    sending = false;
    await traffic;
  }
  const key = parseKey((await get('/checkpoint')).key)!;
  // Read before the export, which so extends them all.
  seen.push(...(await consume()).checkpoints);
  const text = await exported();
  const records = text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records.filter(({ type }) => type === 'message.accepted').map(({ ref }) => ref)).toEqual(refs);
  for (const note of seen) {
    await expect(verifyFile([text], { key, since: parseCheckpoint(note) })).resolves.toBeDefined();
  }
  await expectExactCopy();
  // No repair hid a fault.
  expect(bus.logs('audit')).not.toMatch(/anew|junk/);
});

it('keeps free text out of an export without bodies, and out of the stream', async () => {
  const lead = await bus.register('lead', { trust_level: 2, description: 'PRIVATE description' });
  const dev = await bus.register('dev');
  expectStatus(200, await bus.asAdmin.patch('/api/v1/agents/dev', { description: 'PRIVATE change' }));
  await lead.send({ type: 'task_delegation', to: 'dev', task: { id: 't', description: 'PRIVATE task' } });
  await dev.ack(await dev.receive({ wait: 10 }));
  expectStatus(
    201,
    await dev.post('/api/v1/contracts', { task_id: null }, { 'idempotency-key': 'PRIVATE key' }),
  );
  await dev.send({
    type: 'human_escalation',
    escalation: { reason: 'PRIVATE', question: 'PRIVATE?', task_id: 't' },
  });
  await lead.send({ type: 'task_cancel', task_id: 't', reason: 'PRIVATE reason' });
  expect((await dev.post('/api/v1/a2a/tasks/t/heartbeat', {})).text).toContain('PRIVATE reason');

  await eventually(async () =>
    expect((await get('?agent=dev&type=request.refused&bodies=true')).records).toMatchObject([
      { v: 2, code: 'TASK_CLOSED', body: expect.stringContaining('PRIVATE reason') },
    ]),
  );
  expect(expectStatus(200, await lead.get('/api/v1/agents/dev')).description).toBe('PRIVATE change');
  await expectExactCopy();
  for (const records of [await exported(), (await consume()).records]) {
    expect(records).toMatch(/"type":"escalation.closed".*"code":"TASK_CLOSED"/s);
    expect(records).not.toMatch(/PRIVATE|its task is cancelled/);
  }
});

it("removes a reply that an auditor aimed at the stream, and disturbs no one's consumer", async () => {
  const before = (await owner.streams.info(STREAMS.audit)).state;
  for (const reply of [SUBJECTS.auditRecords, SUBJECTS.auditCheckpoints])
    asAuditor.publish('$JS.API.INFO', '', { reply });
  await eventually(
    async () => (await owner.streams.info(STREAMS.audit)).state.last_seq >= before.last_seq + 2,
  );
  await say();
  await expectExactCopy();
  expect((await owner.streams.info(STREAMS.audit)).state.first_seq).toBe(before.first_seq);
});

it.each<[string, () => Promise<unknown>]>([
  ['purged', () => owner.streams.purge(STREAMS.audit)],
  [
    'missing a message',
    async () =>
      owner.streams.deleteMessage(STREAMS.audit, (await owner.streams.info(STREAMS.audit)).state.first_seq),
  ],
  ['deleted', () => owner.streams.delete(STREAMS.audit)],
  ['reconfigured', () => owner.streams.update(STREAMS.audit, { max_msgs: 1 })],
])('copies the log anew when the stream is %s, even on an idle bus', async (_, damage) => {
  await damage();
  await expectExactCopy();
});

it('searches and proves as before once its database has been wiped', async () => {
  await eventually(async () => (await say()) && (await get('/checkpoint')).size > 70);
  // Reading adds records to the log, so each bundle is asked for under this one checkpoint.
  const [checkpoint] = (await get('?type=audit.checkpoint&order=desc&limit=1')).records;
  const answers = async () => [
    (await get('?agent=ann&type=message&limit=1000')).records,
    await get(`/proof?index=40&after=${checkpoint.index}.0`),
    await get('/consistency?from=33&to=70'),
  ];
  const before = await answers();
  bus.servers.wipeHistory();
  await eventually(() => expect(bus.logs('audit')).toMatch('rebuilt the history database'));
  expect(await answers()).toEqual(before);
});

it('reports no lag once it has caught up', async () => {
  await say();
  await eventually(async () => {
    const { size } = await get('/checkpoint');
    const metrics = await (await fetch(`${bus.urlOf('audit')}/metrics`)).text();
    const gauge = (name: string) =>
      Number(new RegExp(`^remit_audit_${name}\\S* (\\d+)`, 'm').exec(metrics)?.[1]);
    const names = [
      'records',
      'checkpointed_records',
      'copied_records',
      'checkpoint_lag_records',
      'copy_lag_records',
    ];
    expect(names.map(gauge)).toEqual([size + 1, size, size, 0, 0]);
  });
});

it('keeps only the newest records once the stream is full, also when it is copied anew', async () => {
  const maxBytes = 16_000;
  await bus.kill('audit', 'SIGTERM');
  writeFileSync(limitFile, String(maxBytes));
  await bus.start('audit');
  const expectNewest = () =>
    eventually(async () => {
      const all = (await exported()).replace(/,"leaf_check":"[^"]+"|.+\n$/g, '');
      const { records } = await consume();
      expect(records.length).toBeGreaterThan(maxBytes / 2);
      expect(records.length).toBeLessThan(maxBytes);
      expect(records).toBe(all.slice(-records.length));
    });
  const fill = () => Promise.all(Array.from({ length: 130 }, say)).then(expectNewest);
  await fill();
  const logged = bus.logs('audit').length;
  await fill();
  expect(bus.logs('audit').slice(logged)).not.toMatch('anew');
  await owner.streams.purge(STREAMS.audit);
  await expectNewest();
});
