import { type InMemoryBus, registered } from '#testing';
import { deliver } from './delivery';
import { handOver, hasShortBacklog, takeOver } from './push-ahead';
import { router } from './router';
import { accepted, ack, copy, delegated, given, hangUp, nack, poll, scenario } from './testing/mail';

const socket = { since: 0, window: 256, current: true };
const listening = (more = {}) => ({ socket, alone: true, max_tasks: 5, ...more });
const response = (ref) => accepted(ref, 'ann', { kind: 'task_response', task_id: 'theirs' });

/** The socket has had a first task, and has room for more. */
const started = (more = {}) => given(delegated('first'), poll(listening(more)));
const scopeOf = ({ bus }) => bus.state(router).pushAhead.get('bob')?.scope;

/** Whether the next poll is answered before its events are committed. */
function goesAhead({ bus }, more = {}) {
  const { alone, ...input } = listening(more);
  const others = { lives: () => false, anyWaits: () => false, allowPushAhead: () => alone };
  const asked = { max: 100, wait: 0, instance: 'one', poller: 'p', ...input };
  const { early, reply } = deliver(bus.state(router), bus.caller('bob'), asked, others, bus.context);
  expect(reply.leased).not.toEqual([]);
  return early;
}

const newLeader = (bus: InMemoryBus) =>
  bus.decide(router, (state) => ({ events: takeOver(state, state.pushAhead.get('bob')!), reply: undefined }));

describe('mail goes ahead of its record', () => {
  it('once the log says that it may', () => {
    expect(goesAhead(given(delegated('a')))).toBe(false);
    expect(goesAhead(started().after(delegated('a')))).toBe(true);
    expect(goesAhead(started().after(response('a')))).toBe(true);
  });

  it.each([
    ['a plain message', [accepted('a')], {}],
    ['an instruction', [accepted('a', 'ann', { task_id: 'first' })], {}],
    ['a redelivery', [nack('ann.first.L', { delay_ms: 0 })], {}],
    ['an agent with another instance', delegated('a'), { alone: false }],
    ['another instance', delegated('a'), { instance: 'two' }],
    ['a client that polls', delegated('a'), { socket: undefined }],
    ['a socket that may have missed mail', delegated('a'), { socket: { ...socket, current: false } }],
  ])('but not for %s', (_, history, more) =>
    expect(goesAhead(started().after(...history), more)).toBe(false),
  );

  it('but not with auto_ack, which promises no repeat', () => {
    const story = scenario(registered('ann'), registered('bob', { auto_ack: true }));
    expect(goesAhead(story.after(delegated('first'), poll(listening()), delegated('a')))).toBe(false);
  });

  it('but not into a log that is nearly full', () => {
    const story = started().after(delegated('a'));
    story.bus.storageFull = true;
    expect(goesAhead(story)).toBe(false);
  });

  it('and tasks only if the log says that a slot is free', () => {
    const full = () => started({ max_tasks: 1 });
    expect(scopeOf(full())).toBe('replies');
    expect(goesAhead(full().after(response('a')), { max_tasks: 1 })).toBe(true);
    expect(goesAhead(full().after(ack('ann.first.L'), delegated('a')), { max_tasks: 1 })).toBe(false);
    // This one would record the wider scope.
    expect(goesAhead(full().after(response('a')))).toBe(false);
  });

  it('while little is waiting', () => {
    const { bus } = given(Array.from({ length: 256 }, (_, i) => response(`r${i}`)));
    expect(hasShortBacklog(bus.state(router), 'bob')).toBe(true);
    expect(hasShortBacklog(bus.given(accepted('more', 'cy')).state(router), 'bob')).toBe(false);
  });
});

describe('it stops', () => {
  it('when the socket closes', () => {
    const ending = started().after(ack('ann.first.L')).when(hangUp(true));
    ending.thenEvents({ type: 'agent.push_ahead_stopped', agent: 'bob', instance: 'one' });
    expect(scopeOf(ending)).toBeUndefined();
  });

  it('when a task has to wait', () => {
    const waiting = started().after(delegated('a'));
    waiting.when(poll(listening({ max_tasks: 1 }))).thenTypes('agent.push_ahead_stopped');
    expect(
      scopeOf(started().after(delegated('a'), delegated('b'), poll(listening({ max_tasks: 2 })))),
    ).toBeUndefined();
  });

  it('when another instance gets mail', () =>
    expect(
      scopeOf(started().after(delegated('a'), poll({ instance: 'two', max_tasks: 1 }))),
    ).toBeUndefined());
});

describe('a leader that stops in good order', () => {
  const resigns = (bus: InMemoryBus) =>
    bus.decide(router, (state) => ({ events: handOver(state), reply: undefined }));

  it('records that pushing ahead has stopped, whatever mail is waiting', () =>
    started()
      .after(delegated('a'))
      .when(resigns)
      .thenEvents({ type: 'agent.push_ahead_stopped', agent: 'bob', instance: 'one' }));

  it('but not for a socket whose mail an earlier failure left in doubt', () =>
    expect(scopeOf(started().after(delegated('a'), newLeader, resigns))).toBe('tasks'));
});

describe('a new leader', () => {
  const story = () => started().after(ack('ann.first.L'), delegated('a'), accepted('note', 'cy'));
  const attempts = ({ reply }) => reply.leased.map(({ attempt }) => attempt);

  it('records what may have been pushed, and nothing else', () =>
    story()
      .when(newLeader)
      .thenEvents({ type: 'message.maybe_delivered', ...copy('a'), task_id: 'a', instance: 'one' }));

  it('stops pushing ahead only once no delivery is in doubt', () => {
    expect(scopeOf(started().after(newLeader))).toBeUndefined();
    expect(scopeOf(story().after(newLeader))).toBe('tasks');
    expect(scopeOf(story().after(newLeader, hangUp(true)))).toBeUndefined();
  });

  it('records the second attempt before it makes it', () =>
    expect(goesAhead(started().after(delegated('a'), newLeader))).toBe(false));

  it('delivers that as a second attempt, and counts on from there', () => {
    const after = story().after(newLeader);
    expect(attempts(after.when(poll(listening())))).toEqual([2, 1]);
    expect(attempts(after.after(nack('ann.a.L', { delay_ms: 0 })).when(poll(listening())))).toEqual([3]);
    expect(after.bus.state(router).maybeDelivered.size).toBe(0);
  });

  it('looks at the oldest 256 only', () => {
    const later = Array.from({ length: 300 }, (_, i) => response(`r${i}`));
    const { events } = started().after(later).when(newLeader);
    expect(events.map(({ ref }: any) => ref)).toEqual(later.slice(0, 256).map(({ ref }) => ref));
  });
});
