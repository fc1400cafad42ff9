import { randomBytes } from 'node:crypto';
import { type Bus, type TestClient, eventually, NO_ACK_TIMEOUT, startBus } from '../support';
import { bodies, closeDoors, collect, NatsClient, note, Socket, upTo } from '../support/doors';

let count = 0;
const statusOf = async (caller: TestClient, ref: string) =>
  (await caller.get(`/api/v1/a2a/messages/${ref}`)).body.status;
const receiptsOf = (...messages) => ({ receipts: messages.map(({ delivery }) => delivery.receipt) });
const refusalOf = ({ status, body }) => `${status} ${body.error?.code}`;

describe('with room and time', () => {
  let bus: Bus;
  const agent = (profile = {}) => bus.register(`agent-${++count}`, profile);
  beforeAll(async () => (bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '3' } })));
  afterAll(() => closeDoors().then(() => bus?.stop()));

  it('shows where a message stands to its sender and recipient, and lets no one else touch it', async () => {
    const [ann, bob, eve] = [await agent(), await agent(), await agent()];
    const { ref } = (await ann.send(note(bob))).body;
    expect(await statusOf(ann, ref)).toBe('queued');
    const [message] = await bob.receive();
    expect(await statusOf(bob, ref)).toBe('delivered');
    expect(await eve.receive()).toEqual([]);
    expect(refusalOf(await eve.get(`/api/v1/a2a/messages/${ref}`))).toBe('404 NOT_FOUND');
    for (const other of [ann, eve]) expect(refusalOf(await other.ack(message))).toBe('409 LEASE_LOST');
    for (let i = 0; i < 2; i++) expect((await bob.ack(message)).body).toEqual({ acked: 1, stale: [] });
    expect(await statusOf(ann, ref)).toBe('acked');
  });

  it("knows a retry by its sender's id, even among racing copies and 300 messages later", async () => {
    const [ann, bob] = [await agent({ rate_limit: 1000 }), await agent()];
    const message = note(bob, 'once', { id: 'a b/😀' });
    const copies = (await Promise.all(upTo(10).map(() => ann.send(message)))).map(({ body }) => body);
    expect(copies.filter(({ duplicate }) => !duplicate)).toHaveLength(1);
    expect(new Set(copies.map(({ ref }) => ref)).size).toBe(1);
    const calls = upTo(150).map(() => ({ operation: 'send', input: note(ann) }));
    const socket = await Socket.subscribe(ann, { receive: false });
    for (let i = 0; i < 2; i++) await socket.ask({ type: 'batch', calls });
    expect((await ann.send(message)).body).toEqual({ id: message.id, ref: copies[0].ref, duplicate: true });
    expect(refusalOf(await ann.send({ ...message, body: 'other' }))).toBe('409 ID_REUSED');
    expect((await bob.send(message)).body.duplicate).toBe(false);
    expect((await bob.receive()).map(({ from }) => from)).toEqual([ann.id, bob.id]);
  });

  it("shares an inbox among instances without splitting a sender's mail", async () => {
    const [ann, cy, bob] = [await agent(), await agent(), await agent()];
    for (const [sender, body] of [
      [ann, 'a1'],
      [ann, 'a2'],
      [cy, 'c1'],
    ] as const)
      await sender.send(note(bob, body));
    const held = await bob.receive({ instance: 'one', max: 1 });
    expect(bodies(await bob.receive({ instance: 'two' }))).toEqual(['c1']);
    expect(await bob.receive({ instance: 'one', max: 1 })).toEqual(held);
    const waiting = bob.receive({ instance: 'three', wait: 30 });
    await bob.ack(held);
    expect(bodies([...held, ...(await waiting)])).toEqual(['a1', 'a2']);
  });

  it('delivers again in order after a nack and its delay, and refuses the old receipts', async () => {
    const bob = await agent();
    for (const n of upTo(2)) await bob.send(note(bob, n));
    const first = await bob.receive();
    const nackedAt = Date.now();
    await bob.post('/api/v1/a2a/nack', { ...receiptsOf(first[0]), delay_ms: 300 });
    const second = await bob.receive({ wait: 30 });
    expect(Date.now() - nackedAt).toBeGreaterThanOrEqual(300);
    expect(second.map(({ body, delivery }) => `${body} ${delivery.attempt}`)).toEqual(['0 2', '1 1']);
    expect(refusalOf(await bob.ack(first))).toBe('409 LEASE_LOST');
    expect((await bob.post('/api/v1/a2a/extend', receiptsOf(second[0], first[1]))).body).toEqual({
      extended: 1,
      stale: [first[1].delivery.receipt],
    });
  });

  it('makes a dead letter of what is never acked, tells its sender, and replays it', async () => {
    const [ann, bob] = [await agent({ auto_ack: true }), await agent({ ack_timeout_ms: 100 })];
    const socket = await Socket.subscribe(bob);
    const { ref } = (await ann.send(note(bob, 'poison', { id: 'p' }))).body;
    expect(await ann.receive({ wait: 30 })).toMatchObject([
      {
        type: 'notice',
        from: '_bus',
        event: 'message.dead_lettered',
        ref,
        message_id: 'p',
        to: bob.id,
        attempts: 3,
      },
    ]);
    expect((await socket.delivered(3)).map(({ delivery }) => delivery.attempt)).toEqual([1, 2, 3]);
    expect(await statusOf(ann, ref)).toBe('dead_lettered');
    expect((await ann.get('/api/v1/a2a/dead-letters')).body).toMatchObject({
      total: 1,
      dead_letters: [{ ref, message: { body: 'poison' } }],
    });

    await bus.asAdmin.patch(`/api/v1/agents/${bob.id}`, { auto_ack: true });
    expect((await ann.post(`/api/v1/a2a/dead-letters/${ref}/replay`)).body).toEqual({
      ref,
      replayed: [bob.id],
    });
    expect((await socket.delivered(4))[3].delivery).toMatchObject({ ref, attempt: 1 });
    expect([await statusOf(ann, ref), (await ann.get('/api/v1/a2a/dead-letters')).body.total]).toEqual([
      'acked',
      0,
    ]);
  });

  it('broadcasts to the members but the sender, and keeps the history for late joiners', async () => {
    const [ann, bob, late] = [await agent(), await agent(), await agent()];
    const channel = `/api/v1/a2a/channels/${encodeURIComponent('team/α *')}`;
    const broadcast = (context) => ann.send({ type: 'context_broadcast', channel: 'team/α *', context });
    expect((await broadcast(0)).body.warnings).toHaveLength(1);
    for (const member of [ann, bob]) await member.put(`${channel}/members/${member.id}`);
    await broadcast(1);
    await bob.delete(`${channel}/members/${bob.id}`);
    await broadcast(2);
    expect([await ann.receive(), await bob.receive()]).toMatchObject([[], [{ context: 1 }]]);
    expect(refusalOf(await late.get(`${channel}/messages`))).toBe('404 NOT_FOUND');
    await late.put(`${channel}/members/${late.id}`);
    const page = (await late.get(`${channel}/messages?limit=2`)).body;
    const rest = (await late.get(`${channel}/messages?after=${page.next}`)).body;
    expect([...page.messages, ...rest.messages].map(({ context }) => context)).toEqual([0, 1, 2]);
  });
});

describe('short of time', () => {
  let bus: Bus;
  beforeAll(async () => (bus = await startBus({ env: { REMIT_MESSAGE_TTL_MS: '1500' } })));
  afterAll(() => closeDoors().then(() => bus?.stop()));

  it('expires mail that no one takes, and tells its sender', async () => {
    const [ann, bob] = [await bus.register('ann'), await bus.register('bob')];
    const socket = await Socket.subscribe(ann);
    const { ref } = (await ann.send(note(bob))).body;
    expect(await socket.delivered(1)).toMatchObject([{ event: 'message.expired', ref, to: 'bob' }]);
    expect([await statusOf(ann, ref), await bob.receive()]).toEqual(['expired', []]);
    expect((await ann.post(`/api/v1/a2a/dead-letters/${ref}/replay`)).body).toEqual({
      ref,
      replayed: ['bob'],
    });
  });

  it('never gives a worker a task again that it has completed without acking', async () => {
    const lead = await bus.register('lead', { trust_level: 2 });
    const dev = await bus.register('dev', { contracts: false, ack_timeout_ms: 200 });
    const waiting = dev.receive({ wait: 30 });
    const { ref } = (
      await lead.send({ type: 'task_delegation', to: 'dev', task: { id: 't', description: 'Work' } })
    ).body;
    await waiting;
    await dev.send({ type: 'task_response', task_id: 't', status: 'completed' });
    await eventually(async () => ['withdrawn', 'expired'].includes(await statusOf(lead, ref)));
    expect((await dev.receive()).map(({ type }) => type)).not.toContain('task_delegation');
  });
});

describe('short of room', () => {
  let bus: Bus;
  const env = { REMIT_INBOX_LIMIT: '3', REMIT_LOG_MAX_BYTES: '3000000' };
  beforeAll(async () => (bus = await startBus({ env })));
  afterAll(() => bus?.stop());
  const bulk = () => randomBytes(360_000).toString('base64');

  it('refuses mail for a full inbox until it is worked off', async () => {
    const [ann, bob] = [await bus.register('ann'), await bus.register('bob')];
    for (const n of upTo(3)) await ann.send(note(bob, n));
    expect(refusalOf(await ann.send(note(bob)))).toBe('429 INBOX_FULL');
    await collect(bob, 3);
    expect((await ann.send(note(bob))).status).toBe(202);
  });

  it('refuses new mail when the log is full, and still delivers, acks and revokes', async () => {
    let sender: TestClient;
    const senders = [];
    for (const n of upTo(12)) senders.push(await bus.register(`bulk-${n}`));
    for (sender of senders) if ((await sender.send(note(sender, bulk()))).status !== 202) break;
    await eventually(async () => expect(refusalOf(await sender.send(note(sender)))).toBe('503 STORAGE_FULL'));
    // The drop box goes on storing, but only its own share of what is left.
    const { nats } = await NatsClient.connect(sender);
    const drop = () =>
      nats.jetstream().publish(`remit.send.${sender.id}`, JSON.stringify(note(sender, 'x'.repeat(20_000))));
    await expect(Promise.all(upTo(100).map(drop))).rejects.toThrow();
    expect(await collect(senders[0], 1)).toHaveLength(1);
    expect((await bus.asAdmin.delete(`/api/v1/agents/${sender.id}`)).status).toBe(200);
  });
});
