import { call, elapse, permissionMatrix, registered } from '#testing';
import { MAX_DEAD_LETTERS } from './dead-letters';
import { poolsOf } from './pools';
import { router } from './router';
import { accepted, copy, deadLettered, given, nack, poll, refsOf } from './testing/mail';

const replay = (ref, who = 'ann') => call(who, 'replayDeadLetter', { ref });
const refs = (count) => Array.from({ length: count }, (_, i) => `m${i}`);

it('expires nothing just after the clock has jumped, and lets what does expire be replayed once', () => {
  const story = given(accepted('a'), (bus) => bus.outage(8 * 24 * 3_600_000));
  story.when(elapse(599_999)).thenEvents();
  story.when(elapse(1)).thenTypes('message.expired', 'message.issued');
  story.when(replay('a', 'cy')).thenRefused('NOT_FOUND');
  story.when(replay('a')).thenReply({ ref: 'a', replayed: ['bob'] });
  story.when(replay('a')).thenRefused('NOT_FOUND');
  expect(refsOf(story.when(poll()))).toEqual(['a']);
});

it('keeps only the newest dead letters in memory, and can still replay an older one', () => {
  const all = refs(MAX_DEAD_LETTERS + 2);
  const dead = all.map((ref) => ({
    type: 'message.dead_lettered',
    ...copy(ref),
    cause: 'nack',
    attempts: 3,
  }));
  const story = given(
    all.map((ref) => accepted(ref)),
    dead,
  );
  story
    .when(elapse(0))
    .thenEvents({ type: 'message.archived', ...copy('m0') }, { type: 'message.archived', ...copy('m1') });
  expect(story.bus.state(router).deadLetters.size).toBe(MAX_DEAD_LETTERS);
  expect(refsOf(story.after(replay('m0')).when(poll()))).toEqual(['m0']);
});

it('slows down an agent that gives its mail back without end', () => {
  const story = given(accepted('a'));
  story.bus.state(router).repeats.set('bob', story.bus.now + 250_000 - 10);
  const giveBack = nack('ann.a.L', { unhandled: true });
  story.after(poll(), giveBack, poll(), giveBack, poll());
  story.when(call('bob', 'extend', { receipts: ['ann.a.L'] })).thenRefused('RATE_LIMITED');
  story.after(giveBack).when(poll()).thenEvents();
  expect(refsOf(story.after(elapse(5)).when(poll()))).toEqual(['a']);
});

it('makes no redelivery or replay free while the storage is nearly full', () => {
  const story = given(...deadLettered, accepted('b'), poll());
  story.bus.storageFull = true;
  expect(story.when(nack('ann.b.L', { unhandled: true })).events).toMatchObject([{ charged: true }]);
  story.when(replay('a')).thenRefused('STORAGE_FULL');
});

describe('permissions', () => {
  const parties = ['ann', 'bob', 'ops', 'root'];
  const held = { history: [accepted('a'), poll()], input: { receipts: ['ann.a.L'] } };
  const dead = { history: deadLettered, input: { ref: 'a' } };
  const others = ['ann', 'cy', 'ops', 'root', 'watcher'];
  permissionMatrix({
    service: 'router',
    cast: [...parties, 'cy', 'watcher'],
    given: () => given(registered('root', { role: 'admin' }), registered('watcher', { role: 'auditor' })),
    rows: [
      {
        operation: 'receive',
        history: [accepted('a')],
        perform: (bus, agent) => poll({ agent })(bus),
        answers: { ok: ['bob'] },
      },
      { operation: 'ack', ...held, answers: { ok: ['bob'], LEASE_LOST: others } },
      { operation: 'nack', ...held, answers: { ok: ['bob'], LEASE_LOST: others } },
      { operation: 'extend', ...held, answers: { ok: ['bob'], LEASE_LOST: others } },
      {
        operation: 'listPools',
        history: [{ type: 'task.opened', task_id: 't', from: 'ann', to: 'bob', ref: 'a' }],
        perform: (bus, who) =>
          poolsOf(bus.state(router), [], { caller: bus.caller(who), input: { limit: 10 } } as any),
        answers: { ok: ['bob', 'ops', 'root', 'watcher'] },
      },
      { operation: 'getMessage', ...dead, answers: { ok: [...parties, 'watcher'] } },
      { operation: 'listDeadLetters', history: deadLettered, answers: { ok: [...parties, 'watcher'] } },
      { operation: 'replayDeadLetter', ...dead, answers: { ok: parties } },
      { operation: 'discardDeadLetter', ...dead, answers: { ok: parties } },
    ],
  });
});
