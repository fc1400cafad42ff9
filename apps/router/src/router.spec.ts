import { PendingEntry } from '#event-store';
import { Fifo } from '#util';
import { call, checkHistories, elapse, registered } from '#testing';
import { deliver } from './delivery';
import { router } from './router';
import {
  accepted,
  ack,
  cast,
  copy,
  deadLettered,
  failOnce,
  given,
  hangUp,
  nack,
  poll,
  receiptsOf,
  released,
  scenario,
  settings,
} from './testing/mail';

describe('delivery', () => {
  it('leases mail in order of acceptance', () =>
    given(accepted('a'), accepted('b', 'cy'))
      .when(poll())
      .thenEvents(
        { type: 'message.delivered', ...copy('a'), instance: 'one', lease: 'L', attempt: 1 },
        { type: 'message.delivered', ...copy('b', 'cy'), instance: 'one', lease: 'L', attempt: 1 },
      ));

  it('gives an instance what it holds before anything new, under the same receipt', () => {
    const again = given(accepted('a'), poll(), accepted('b')).when(poll({ lease: 'M' }));
    expect(receiptsOf(again)).toEqual(['ann.a.L', 'ann.b.M']);
  });

  it("keeps a sender's later mail from a second instance, but not other senders'", () => {
    const history = [accepted('a'), poll(), accepted('b'), accepted('c', 'cy')];
    expect(receiptsOf(given(...history).when(poll({ instance: 'two' })))).toEqual(['cy.c.L']);
  });

  it('tells an instance when another is waiting', () => {
    const sharedIf = (othersWait) => given(accepted('a')).when(poll({ othersWait })).reply.leased[0].shared;
    expect([sharedIf(true), sharedIf(false)]).toEqual([true, undefined]);
  });

  it('lets senders take turns, so that a flood delays no one', () => {
    const flood = ['a', 'b', 'c', 'd'].map((ref) => accepted(ref));
    expect(receiptsOf(given(flood, accepted('e', 'cy')).when(poll({ max: 2 })))).toEqual([
      'ann.a.L',
      'cy.e.L',
    ]);
  });

  it('stops a page at its byte limit, but always gives one', () => {
    const large = ['a', 'b'].map((ref) => accepted(ref, 'ann', { bytes: 3 * 1024 ** 2 }));
    expect(receiptsOf(given(large).when(poll()))).toEqual(['ann.a.L']);
  });

  it("gives each sender one message past a socket's window", () => {
    const socket = { since: 1, window: 2, current: true };
    const history = [['a', 'b', 'c'].map((ref) => accepted(ref)), poll({ socket })];
    const later = [accepted('d', 'cy'), accepted('e', 'cy')];
    expect(receiptsOf(given(...history, later).when(poll({ socket })))).toEqual(['cy.d.L']);
  });

  it("counts a socket's window in bytes too", () => {
    const socket = { since: 1, window: 100, current: true };
    const large = ['a', 'b', 'c'].map((ref) => accepted(ref, 'ann', { bytes: 16 * 1024 ** 2 }));
    const story = given(large, poll({ socket }), poll({ socket }));
    story.when(poll({ socket })).thenEvents();
    expect(receiptsOf(story.after(ack('ann.a.L')).when(poll({ socket })))).toEqual(['ann.c.L']);
  });

  it('keeps mail for the instance that it names only while that lives', () => {
    const reserved = accepted('a', 'ann', { instance: 'two' });
    given(reserved)
      .when(poll({ living: ['two'] }))
      .thenEvents();
    given(reserved).when(poll()).thenTypes('message.delivered');
  });

  it('acks at once for an agent with auto_ack', () =>
    scenario(registered('bob', { auto_ack: true }), accepted('a'))
      .when(poll())
      .thenTypes('message.delivered', 'message.acked'));

  it('does not hand out a notice that is not yet in the log', () => {
    const { bus } = given();
    const overlay = router.decider.createState(bus.services[0].store.overlay());
    router.decider.evolve(
      overlay,
      new PendingEntry(accepted('n', '_bus', { type: 'message.issued' }), bus.now),
    );
    const input = { max: 1, wait: 0, instance: 'one', poller: 'p' };
    const decision = deliver(overlay, bus.caller('bob'), input, undefined, bus.context);
    expect(decision).toMatchObject({ events: [], reply: { leased: [] } });
  });
});

describe('receipts', () => {
  it('acks the good ones and lists the stale', () => {
    const ending = given(accepted('a'), poll()).when(ack('ann.a.L', 'ann.a.L', 'ann.z.L'));
    ending.thenEvents({ type: 'message.acked', ...copy('a'), instance: 'one' });
    ending.thenReply({ acked: 1, stale: ['ann.z.L'] });
  });

  it('takes the same ack again, and records it once', () => {
    const ending = given(accepted('a'), poll(), ack('ann.a.L')).when(ack('ann.a.L'));
    ending.thenEvents();
    ending.thenReply({ acked: 1, stale: [] });
  });

  it.each(['ann.a.M', 'ann.a', 'ann.a.L.x', 'cy.a.L', '', '..'])('refuses the receipt %j', (receipt) =>
    given(accepted('a'), poll()).when(ack(receipt)).thenRefused('LEASE_LOST'),
  );

  it.each(['ack', 'nack', 'extend'] as const)("refuses to %s another's mail, or after a timeout", (name) => {
    const input = { receipts: ['ann.a.L'] };
    given(accepted('a'), poll())
      .when(call('cy', name, input))
      .thenRefused('LEASE_LOST');
    given(accepted('a'), poll(), elapse(11_000), poll({ lease: 'M' }))
      .when(call('bob', name, input))
      .thenRefused('LEASE_LOST');
  });

  it("gives back the sender's later mail with a nacked message", () => {
    const history = [['a', 'b', 'c'].map((ref) => accepted(ref)), poll(), nack('ann.b.L'), elapse(1000)];
    const { reply } = given(...history).when(poll({ lease: 'M' })) as any;
    expect(reply.leased.map(({ receipt, attempt }) => `${receipt} ${attempt}`)).toEqual([
      'ann.a.L 1',
      'ann.b.M 2',
      'ann.c.M 1',
    ]);
  });

  it('charges nothing for mail that was never tried', () =>
    given(accepted('a'), poll())
      .when(nack('ann.a.L', { unhandled: true }))
      .thenEvents(released('a', 'nack', false, 0)));
});

describe('time', () => {
  it('doubles the back-off, and delivers nothing during it', () => {
    const story = given(accepted('a'), poll());
    story.when(elapse(9999)).thenEvents();
    story.when(elapse(1)).thenEvents(released('a', 'timeout', true, 1000));
    story.when(poll()).thenReply({ leased: [], retryAt: story.bus.now + 1000 });
    story
      .after(elapse(1000), poll())
      .when(elapse(10_000))
      .thenEvents(released('a', 'timeout', true, 2000));
  });

  it('offers what an instance failed at to the others first, but not for long', () => {
    const story = () => given(accepted('a'), poll(), elapse(10_000), elapse(1000));
    const [again, other] = [poll({ othersWait: true }), poll({ instance: 'two', othersWait: true })];
    story().when(again).thenEvents();
    story().when(other).thenTypes('message.delivered');
    story().after(elapse(250)).when(again).thenTypes('message.delivered');
  });

  it.each([
    ['an extend', call('bob', 'extend', { receipts: ['ann.b.L'] })],
    ['an ack of the oldest', ack('ann.a.L')],
    ['an outage', (bus) => bus.outage(60_000)],
  ])('starts the ack timeout anew after %s', (_, action) => {
    const story = given(accepted('a'), accepted('b'), poll(), elapse(9000), action);
    story.when(elapse(9999)).thenEvents();
    story.when(elapse(1)).thenTypes('message.released');
  });

  it('charges a lost socket to its oldest message alone', () =>
    given(accepted('a', 'cy'), accepted('b'), poll())
      .when(hangUp(true))
      .thenEvents(released('a', 'disconnect', true, 0, 'cy'), released('b', 'disconnect', false, 0)));

  it('expires waiting mail and tells the sender, and no one of a notice', () => {
    const story = given(accepted('a'));
    const text =
      '{"type":"notice","event":"message.expired","ref":"a","message_id":"id-a","to":"bob","id":"r1","from":"_bus"}';
    story.when(elapse(600_000)).thenEvents(
      { type: 'message.expired', ...copy('a') },
      {
        ...{ type: 'message.issued', ref: 'r1', kind: 'notice', from: '_bus', id: 'r1', recipients: ['ann'] },
        ...{ bytes: text.length, body: { text } },
      },
    );
    story
      .when(elapse(600_000))
      .thenEvents({ type: 'message.expired', ref: 'r1', from: '_bus', agent: 'ann' });
    expect(story.bus.state(router).lanes.size).toBe(0);
  });
});

describe('dead letters', () => {
  it('takes a message out after its last attempt, and frees those behind it', () => {
    const story = given(accepted('a'), accepted('b'), ...failOnce, ...failOnce, poll());
    story.when(nack('ann.a.L')).thenTypes('message.released', 'message.dead_lettered', 'message.issued');
    expect(receiptsOf(story.when(poll()))).toEqual(['ann.b.L']);
  });

  it("replays one behind its sender's other mail, with its attempts back", () => {
    const replay = call('ops', 'replayDeadLetter', { ref: 'a' });
    const { reply } = given(...deadLettered, accepted('b'), accepted('c', 'cy'), replay).when(poll()) as any;
    expect(reply.leased.map(({ receipt, attempt }) => `${receipt} ${attempt}`)).toEqual([
      'ann.b.L 1',
      'cy.c.L 1',
      'ann.a.L 1',
    ]);
  });

  it('hides one from a stranger', async () => {
    const story = given(...deadLettered);
    story.when(call('cy', 'replayDeadLetter', { ref: 'a' })).thenRefused('NOT_FOUND');
    story.when(call('cy', 'discardDeadLetter', { ref: 'a' })).thenRefused('NOT_FOUND');
    const totals = ['ann', 'bob', 'cy', 'ops'].map(
      async (id) => (await story.bus.query(id, 'listDeadLetters')).total,
    );
    expect(await Promise.all(totals)).toEqual([1, 1, 0, 1]);
  });
});

it('shows a sender every copy of a broadcast, and a recipient its own', async () => {
  const { bus } = given(accepted('a', 'ann', { recipients: ['bob', 'cy'] }), poll(), ack('ann.a.L'));
  const view = (id, ref = 'a') => bus.query(id, 'getMessage', { ref });
  const bob = { agent: 'bob', status: 'acked' };
  expect(await view('ann')).toMatchObject({
    status: 'queued',
    recipients: [bob, { agent: 'cy', status: 'queued' }],
  });
  expect(await view('bob')).toMatchObject({ status: 'acked', recipients: [bob] });
  await expect(view('bob', 'a bob')).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

it('loses nothing and keeps order in random histories, which replay alike', () => {
  let receipts: string[];
  return checkHistories([router], {
    settings: { ...settings, maxAttempts: 2, messageTtlMs: 60_000 },
    steps: 200,
    reaches: ['acked', 'extended', 'dead_lettered', 'expired', 'replayed', 'discarded'].map(
      (end) => `message.${end}`,
    ),
    setUp: (bus) => {
      receipts = [];
      bus.given(cast);
    },
    step: (bus, random) => {
      const some = { receipts: [random.pick(receipts.slice(-5)) ?? ''] };
      const dead = { ref: random.pick([...bus.state(router).deadLetters.values()])?.mail.ref ?? 'none' };
      const send = () => {
        const recipients = random.chance(0.2) ? ['bob', 'ops'] : ['bob'];
        bus.given(accepted(`m${bus.log.length}`, random.pick(['ann', 'cy']), { recipients }));
      };
      const receive = () => {
        const input = {
          instance: random.pick(['one', 'two']),
          max: 1 + random.below(4),
          lease: random.hex(4),
        };
        receipts.push(...receiptsOf({ reply: poll(input)(bus) }));
      };
      random.pick([
        ...[send, send, receive, receive],
        () => bus.call('bob', random.pick(['ack', 'ack', 'nack', 'extend']), some),
        () => bus.call('ops', random.pick(['replayDeadLetter', 'discardDeadLetter']), dead),
        () => hangUp(random.chance(0.5))(bus),
        () => bus.advance(random.below(12_000)),
      ])();
    },
    verify: (bus) => {
      // A plain list for each sender and recipient, of what is neither acked nor given up.
      const lanes = new Map<string, { ref: string; holder?: string }[]>();
      const laneOf = (agent, from) =>
        lanes.get(`${agent} ${from}`) ?? lanes.set(`${agent} ${from}`, []).get(`${agent} ${from}`);
      for (const event of bus.events as any[]) {
        for (const agent of event.recipients ?? []) laneOf(agent, event.from).push({ ref: event.ref });
        if (!event.ref || event.recipients) continue;
        const lane = laneOf(event.agent, event.from);
        const index = lane.findIndex(({ ref }) => ref === event.ref);
        if (event.type === 'message.replayed') lane.push({ ref: event.ref });
        else if (event.type !== 'message.discarded') expect(index).not.toBe(-1);
        if (event.type === 'message.delivered') {
          expect(lane.map(({ holder }) => holder)).toEqual(
            lane.map((_, i) => (i < index ? event.instance : undefined)),
          );
          lane[index].holder = event.instance;
        }
        if (event.type === 'message.released') for (const each of lane.slice(index)) each.holder = undefined;
        if (/acked|expired|dead_lettered/.test(event.type)) lane.splice(index, 1);
      }
      const actual = [...bus.state(router).lanes.entries()].map(
        ([
          key,
          {
            tried,
            queues: [untried = Fifo.empty],
          },
        ]) => [
          key,
          [
            ...tried.map(({ mail }) => mail),
            ...Array.from({ length: Fifo.size(untried) }, (_, i) => Fifo.at(untried, i)),
          ].map(({ ref }) => ref),
        ],
      );
      const modelled = [...lanes]
        .filter(([, lane]) => lane.length > 0)
        .map(([key, lane]) => [key, lane.map(({ ref }) => ref)]);
      expect(Object.fromEntries(actual)).toEqual(Object.fromEntries(modelled));
    },
  });
});
