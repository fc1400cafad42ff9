import { type PendingEntry, encodeBatch } from '#event-store';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Bus, type TestClient, eventually, startBus } from '../support';
import { bodies, closeDoors, collect, NatsClient, note, Socket, upTo } from '../support/doors';

const env = { REMIT_SNAPSHOT_BYTES: '200000' };

/** Senders that retry each message under its id, and a recipient that acks, until told to stop. */
class Traffic {
  private readonly accepted = new Map<string, number>();
  /** For each sender, the first delivery of each ref. */
  private readonly seen = new Map<string, Map<string, number>>();
  private readonly loops: Promise<void>[];
  private readonly receiving: Promise<void>;
  private sending = true;
  private listening = true;

  constructor(senders: TestClient[], recipient: TestClient) {
    for (const { id } of senders) this.seen.set(id, new Map());
    this.loops = senders.map((sender) => this.send(sender, recipient));
    this.receiving = this.receive(recipient);
  }

  /** Resolves once each sender has got new mail through. */
  async flows() {
    const before = new Map(this.accepted);
    await eventually(() => [...this.seen].every(([id, refs]) => refs.size > (before.get(id) ?? 0) + 2));
  }

  async expectAllInOrder() {
    this.sending = false;
    await Promise.all(this.loops);
    await eventually(() => [...this.seen].every(([id, refs]) => refs.size >= this.accepted.get(id)));
    for (const [id, refs] of this.seen) expect([...refs.values()]).toEqual(upTo(this.accepted.get(id)));
  }

  async [Symbol.asyncDispose]() {
    this.sending = this.listening = false;
    await this.receiving;
  }

  private async send(sender: TestClient, recipient: TestClient) {
    for (let n = 0; this.sending; this.accepted.set(sender.id, ++n)) {
      const message = note(recipient, n, { id: `m${n}` });
      await eventually(async () => !this.listening || (await sender.send(message)).status === 202);
      await sleep(10);
    }
  }

  private async receive(recipient: TestClient) {
    while (this.listening) {
      try {
        const messages = await recipient.receive({ wait: 0.2 });
        for (const { from, body, delivery } of messages) this.seen.get(from).set(delivery.ref, body);
        await recipient.ack(messages);
      } catch {
        await sleep(20);
      }
    }
  }
}

async function startTraffic(bus: Bus, name: string) {
  const senders = upTo(3).map((n) =>
    bus.register(`${name}-${n}`, { rate_limit: 100_000 }, { signed: n === 0 }),
  );
  return new Traffic(await Promise.all(senders), await bus.register(name));
}

describe('a process for each service', () => {
  let bus: Bus;
  beforeAll(
    async () => (bus = await startBus({ layout: 'separate', env: { ...env, REMIT_LEASE_MS: '1000' } })),
  );
  afterAll(() => closeDoors().then(() => bus?.stop()));

  it('delivers every accepted message once, in order, while each process is killed', async () => {
    await using traffic = await startTraffic(bus, 'inbox');
    for (const names of [
      ['gateway'],
      ['policy'],
      ['router'],
      ['redis'],
      ['nats'],
      ['gateway', 'policy', 'router', 'redis', 'nats'],
    ]) {
      await traffic.flows();
      await Promise.all(names.map((name) => bus.kill(name)));
      await bus.start();
    }
    await traffic.flows();
    await traffic.expectAllInOrder();
    await bus.ready();
  }, 240_000);

  /** Sends a task, while no router runs, to a socket that was being pushed mail ahead. */
  async function delegateAcrossRestart(signal: NodeJS.Signals) {
    const id = signal.toLowerCase();
    const lead = await bus.register(`pusher-${id}`, { trust_level: 2 });
    const worker = await bus.register(`pushed-${id}`);
    const socket = await Socket.subscribe(worker, { instance: 'only' });
    const delegate = (id: string) =>
      lead.send({ type: 'task_delegation', to: worker.id, task: { id, description: 'Count.' } });
    await delegate(`before-${id}`);
    await socket.delivered(1);
    await bus.kill('router', signal);
    const { ref } = (await delegate(id)).body;
    await bus.start();
    const { delivery } = await eventually(() => socket.messages.find(({ task }) => task.id === id) ?? false);
    expect(delivery.ref).toBe(ref);
    const { body } = await bus.asAdmin.get(`/api/v1/audit?type=message.maybe_delivered&agent=${worker.id}`);
    return { ref, agent: worker.id, attempt: delivery.attempt, doubts: body.records };
  }

  it('records, at a takeover, a task that may have been pushed, and repeats it as a second attempt', async () => {
    const { ref, agent, attempt, doubts } = await delegateAcrossRestart('SIGKILL');
    expect(attempt).toBe(2);
    expect(doubts).toMatchObject([{ ref, agent, instance: 'only', task_id: 'sigkill' }]);
  });

  it('doubts no task after a router that stopped in good order', async () =>
    expect(await delegateAcrossRestart('SIGTERM')).toMatchObject({ attempt: 1, doubts: [] }));

  it('cuts, when it starts, the NATS connection of a token that was replaced without it', async () => {
    const ann = await bus.register('forgotten');
    const client = await NatsClient.connect(ann);
    await bus.kill('gateway');
    const caller = { id: 'admin', role: 'admin', generation: 1 };
    const rotate = {
      operation: 'rotateToken',
      caller,
      input: { id: ann.id, new_token_sha256: 'f'.repeat(64) },
    };
    await eventually(() =>
      bus.servers.withNats(0, async (nats) => {
        const { streams } = await nats.jetstreamManager();
        const last = await streams.getMessage('EVENTS', { last_by_subj: 'remit.events.policy' });
        const { epoch } = JSON.parse(last.string().split('\n')[0]);
        const answer = await nats.request(`remit.commands.policy.${epoch}`, JSON.stringify([[1, [rotate]]]), {
          timeout: 30_000,
        });
        expect(answer.string()).toContain('"result"');
      }),
    );
    expect(client.nats.isClosed()).toBe(false);
    await bus.start();
    await client.nats.closed();
  });
});

describe('two replicas', () => {
  let bus: Bus;
  beforeAll(async () => (bus = await startBus({ replicas: 2, env })));
  afterAll(() => closeDoors().then(() => bus?.stop()));

  it('lets 100 messages a minute through, over all doors, gateways and a restart', async () => {
    const [ann, bob] = [await bus.register('hasty'), await bus.register('patient')];
    const [here, there] = bus.gatewayUrls.map((url) => ann.at(url));
    const [socket, client] = [
      await Socket.subscribe(there, { receive: false }),
      await NatsClient.connect(ann),
    ];
    for (let i = 0; i < 10; i++) await client.drop(note(bob));
    await collect(bob, 10);
    const answers = await Promise.all(
      upTo(30).flatMap(() => [
        here.send(note(bob)).then(({ body }) => body),
        there.send(note(bob)).then(({ body }) => body),
        socket.ask({ type: 'call', operation: 'send', input: note(bob) }),
        client.call('send', note(bob)),
      ]),
    );
    expect(answers.flatMap(({ error }) => error?.code ?? [])).toEqual(Array(30).fill('RATE_LIMITED'));
    expect(await collect(bob, 90)).toHaveLength(90);

    await bus.kill('all');
    await bus.start().then(() => bus.ready());
    const { status, headers } = await there.send(note(bob));
    expect([status, Number(headers.get('retry-after')) > 0]).toEqual([429, true]);
  });

  it('sends sockets away on a graceful stop, at no cost in attempts', async () => {
    const bob = await bus.register('mover');
    const there = bob.at(bus.gatewayUrls[1]);
    const socket = await Socket.subscribe(there);
    await bob.send(note(bob));
    await socket.delivered(1);
    const poll = there.get('/api/v1/a2a/messages?wait=60&instance=aside').catch(() => undefined);
    await bus.kill('all-2', 'SIGTERM');
    expect([await socket.closed, await bus.processes('all-2')[0].exited()]).toEqual([
      1012,
      'exited with code 0',
    ]);
    await poll;
    const messages = await eventually(async () => {
      const found = await bob.receive({ wait: 1, instance: 'aside' });
      return found.length > 0 && found;
    });
    expect(messages).toMatchObject([{ body: 'hello', delivery: { attempt: 1 } }]);
    await bus.start().then(() => bus.ready());
  });

  it('refuses with UNAVAILABLE from the start of a graceful stop until its port closes', async () => {
    const there = (await bus.register('latecomer')).at(bus.gatewayUrls[1]);
    const refusals = new Set<string>();
    const asking = upTo(4).map(async () => {
      for (;;) {
        const answer = await there.get('/api/v1/agents/latecomer').catch(() => undefined);
        if (!answer) return;
        if (answer.status !== 200) refusals.add(`${answer.status} ${answer.body.error.code}`);
      }
    });
    await bus.kill('all-2', 'SIGTERM');
    await Promise.all(asking);
    refusals.delete('503 UNAVAILABLE');
    expect([...refusals]).toEqual([]);
    await bus.start().then(() => bus.ready());
  });

  it('loses and repeats nothing when a paused leader wakes beside its successor', async () => {
    await using traffic = await startTraffic(bus, 'raced');
    const witness = await bus.register('witness');
    await traffic.flows();
    const leader = await bus.leaderOf('policy');
    const successor = bus.urlOf(leader === 'all-1' ? 'all-2' : 'all-1');
    const logged = bus.logs(leader).length;
    await bus.kill(leader, 'SIGSTOP');
    const { status } = await witness.at(successor).send(note(witness, 'meanwhile'));
    await bus.kill(leader, 'SIGCONT');
    expect(status).toBe(202);
    await traffic.flows();
    await traffic.expectAllInOrder();
    expect(bodies(await collect(witness, 1))).toEqual(['meanwhile']);
    await eventually(() =>
      expect(bus.logs(leader).slice(logged)).toMatch(/"service":"policy".*no longer leading/),
    );
  });

  it('stops at an event of a version that it does not know, and will not start past it', async () => {
    const later = encodeBatch('later', [{ header: '{"v":3,"type":"agent.renamed"}' } as PendingEntry]);
    await bus.servers.withNats(0, (nats) => nats.jetstream().publish('remit.events.policy', later));
    for (const child of bus.processes('all')) expect(await child.exited()).toBe('exited with code 1');
    expect(bus.logs('all')).toMatch('has format 3, and this release reads up to 2');
    const [first] = bus.processes('all');
    await first.start().catch(() => undefined);
    expect(await first.exited()).toBe('exited with code 1');
  });
});
