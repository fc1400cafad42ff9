import { headers } from 'nats';
import { type Bus, TestClient, eventually, startBus } from '../support';
import { bodies, closeDoors, collect, NatsClient, note, upTo } from '../support/doors';

let bus: Bus;
let count = 0;
const agent = (profile = {}) => bus.register(`agent-${++count}`, profile);

beforeAll(
  async () => (bus = await startBus({ env: { REMIT_DROP_BOX_LIMIT: '1200', REMIT_LEASE_MS: '1000' } })),
);
afterAll(() => closeDoors().then(() => bus?.stop()));

const streamState = (name: string) =>
  bus.servers.withNats(0, async (nats) => (await (await nats.jetstreamManager()).streams.info(name)).state);

it('takes a task out and its result back with a stock client alone', async () => {
  const lead = await NatsClient.connect(await agent({ trust_level: 2 }));
  const dev = await NatsClient.connect(await agent({ contracts: false }));
  await lead.drop({ type: 'task_delegation', to: dev.id, task: { id: 'job/1', description: 'Count' } });
  const [task] = (await dev.call('receive', { wait: 20 })).messages;
  expect(await dev.call('ack', { receipts: [task.delivery.receipt] })).toEqual({ acked: 1, stale: [] });
  await dev.call('send', { type: 'task_response', task_id: task.task.id, status: 'completed', result: 3 });
  expect((await lead.call('receive', { wait: 20 })).messages).toMatchObject([{ from: dev.id, result: 3 }]);
  expect(await lead.call('getTask', { id: 'job/1' })).toMatchObject({ status: 'completed', result: 3 });
});

it('gives mail to the receive that still waits, not to one that timed out before it', async () => {
  const bob = await agent({ auto_ack: true });
  const client = await NatsClient.connect(bob);
  await expect(
    client.nats.request(`remit.api.${bob.id}.receive`, '{"wait":30}', { timeout: 100 }),
  ).rejects.toThrow();
  const waiting = client.call('receive', { wait: 20 });
  for (let i = 0; i < 2; i++) await client.call('receive');
  await client.call('send', note(bob));
  expect(bodies((await waiting).messages)).toEqual(['hello']);
});

it("admits no one without a token, with a wrong one, or with another's", async () => {
  const [ann, bob] = [await agent(), await agent()];
  for (const login of [
    { user: undefined, pass: undefined },
    { pass: 'wrong' },
    { pass: bob.token },
    { user: '_remit.all' },
  ])
    await expect(NatsClient.connect(ann, login)).rejects.toThrow(/Authorization/);
});

it("keeps an agent off others' subjects and the bus's own", async () => {
  const [ann, bob] = [await agent(), await agent()];
  const { nats } = await NatsClient.connect(ann);
  const denied = [];
  void (async () => {
    for await (const { permissionContext } of nats.status()) denied.push(permissionContext?.subject);
  })();
  const writes = [
    `remit.api.${bob.id}.receive`,
    `remit.send.${bob.id}`,
    'remit.events.policy',
    '$JS.API.INFO',
  ];
  const reads = [`_INBOX_${bob.id}.>`, 'remit.api.>', 'remit.send.*', '>'];
  for (const subject of writes) nats.publish(subject, '{}');
  for (const subject of reads) nats.subscribe(subject, { callback: () => undefined });
  await eventually(() => expect(denied).toEqual([...writes, ...reads]));
});

describe('a reply subject', () => {
  it("outside the caller's inbox gets its request dropped unread", async () => {
    const [ann, bob] = [await agent(), await agent()];
    const client = await NatsClient.connect(ann);
    for (const reply of [
      undefined,
      `_INBOX_${bob.id}.x`,
      `_INBOX_${ann.id}0.x`,
      `remit.api.${bob.id}.send`,
      `remit.send.${bob.id}`,
    ])
      client.nats.publish(`remit.api.${ann.id}.send`, JSON.stringify(note(bob, 'dropped')), { reply });
    await client.call('send', note(bob, 'kept'));
    expect(bodies(await bob.receive())).toEqual(['kept']);
  });

  it("on the drop box reaches neither the bus's streams nor another's operations or mail", async () => {
    const [ann, bob] = [await agent(), await agent({ auto_ack: true })];
    const client = await NatsClient.connect(ann);
    const targets = [
      '$JS.API.STREAM.DELETE.EVENTS',
      '$JS.API.STREAM.DELETE.DROPBOX',
      'remit.events.policy',
      `remit.api.${bob.id}.receive`,
    ];
    for (const reply of targets)
      client.nats.publish(`remit.send.${ann.id}`, JSON.stringify(note(bob, reply)), { reply });
    await client.drop(note(ann));
    await collect(ann, 1);
    expect(bodies(await bob.receive())).toEqual(targets);
    expect((await streamState('EVENTS')).first_seq).toBe(1);
  });

  it("on the drop box puts nothing in another's box", async () => {
    const [ann, bob] = [await agent(), await agent()];
    const client = await NatsClient.connect(ann);
    client.nats.publish(`remit.send.${ann.id}`, JSON.stringify(note(ann)), { reply: `remit.send.${bob.id}` });
    await collect(ann, 1);
    await client.drop(note(bob));
    expect((await collect(bob, 1)).map(({ type }) => type)).toEqual(['message']);
  });
});

describe('the drop box', () => {
  it("lets no header of a sender's purge it", async () => {
    const ann = await agent();
    const { nats } = await NatsClient.connect(ann);
    const rollup = headers();
    rollup.set('Nats-Rollup', 'all');
    await expect(
      nats.jetstream().publish(`remit.send.${ann.id}`, '{}', { headers: rollup }),
    ).rejects.toThrow();
  });

  it('holds mail in order while the services are down, up to a cap for each sender', async () => {
    const [ann, flooder, bob] = [await agent(), await agent(), await agent()];
    const [quiet, loud] = [await NatsClient.connect(ann), await NatsClient.connect(flooder)];
    await bus.kill('all');
    const flood = await Promise.allSettled(upTo(1210).map((n) => loud.drop(note(bob, n))));
    expect(flood.filter(({ status }) => status === 'fulfilled')).toHaveLength(1200);
    for (const n of [0, 1, 1, 2]) await quiet.drop(note(bob, n, { id: `m${n}` }));
    await bus.start('all').then(() => bus.ready());

    const mail = await collect(bob, 103);
    const from = ({ id }: TestClient) => bodies(mail.filter((message) => message.from === id));
    expect([from(ann), from(flooder)]).toEqual([upTo(3), upTo(100)]);
    // The flooder's other mail waits for its rate limit, and none of it is refused.
    await eventually(async () => (await streamState('DROPBOX')).messages === 1100);
    await quiet.drop(note(bob, 3));
    expect(bodies(await collect(bob, 1))).toEqual([3]);
    await bus.asAdmin.patch(`/api/v1/agents/${flooder.id}`, { rate_limit: 2000 });
    expect(bodies(await collect(bob, 1100))).toEqual(upTo(1200).slice(100));
    await eventually(async () => (await streamState('DROPBOX')).messages === 0);
    expect(await flooder.receive()).toEqual([]);
  });

  it('tells a sender of each refusal, or past a thousand counts them', async () => {
    const ann = await agent();
    const client = await NatsClient.connect(ann);
    await Promise.all(upTo(1100).map(() => client.drop({ type: 'nonsense' })));
    await eventually(async () => (await streamState('DROPBOX')).messages === 0);
    const notices = [...(await collect(ann, 1000)), ...(await ann.receive())];
    expect(notices.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(1100);
    expect(notices.length).toBeLessThan(1100);
  });
});
