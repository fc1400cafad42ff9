import { call, elapse, registered } from '#testing';
import {
  accepted,
  ack,
  closed,
  delegated,
  given,
  hangUp,
  nack,
  poll,
  refsOf,
  released,
} from './testing/mail';

const claim = (instance, max_tasks = 1, more = {}) => poll({ instance, max_tasks, ...more });
const tasks = (...refs) => refs.flatMap((ref) => delegated(ref));
const instruction = (ref, task_id, from = 'ann') => accepted(ref, from, { task_id });
const socket = { since: 1, window: 100, current: true };

describe('claims', () => {
  it("shares one sender's tasks among instances, each as many as it asks for", () => {
    const story = given(tasks('a', 'b', 'c', 'd'));
    const taken = [claim('one'), claim('two', 2), claim('three', 0), claim('one', 5), claim('two')];
    expect(taken.map((each) => refsOf(story.when(each)))).toEqual([['a'], ['b', 'c'], [], ['d'], []]);
  });

  it('goes by priority and then by acceptance, across senders', () => {
    const queued = [
      ...[delegated('a', 'ann', 'low'), delegated('b'), delegated('c', 'cy', 'critical')],
      ...[delegated('d', 'cy'), delegated('e', 'ann', 'high'), delegated('f')],
    ];
    expect(refsOf(given(...queued).when(claim('one', 9)))).toEqual(['c', 'e', 'b', 'd', 'f', 'a']);
    expect(refsOf(given(...queued).when(poll()))).toEqual(['a', 'b', 'c', 'd', 'e', 'f']);
  });

  it("counts a socket's open tasks against its capacity", () => {
    const story = given(tasks('a', 'b', 'c'), claim('one', 2, { socket }));
    story.when(claim('one', 2, { socket })).thenEvents();
    expect(refsOf(story.after(closed('a')).when(claim('one', 2, { socket })))).toEqual(['c']);
  });

  it('counts them with auto_ack too, until they close or go to their verifier', () => {
    const next = (instance) => refsOf(story.when(claim(instance, 1, { socket })));
    const story = given(registered('bob', { auto_ack: true }), tasks('a', 'b', 'c', 'd'));
    expect(['one', 'one', 'two', 'two'].map(next)).toEqual([['a'], [], ['b'], []]);
    story.after(closed('a'), {
      type: 'contract.finalized',
      task_id: 'b',
      state: 'NEEDS_VERIFICATION',
    } as any);
    expect(['one', 'two'].map(next)).toEqual([['c'], ['d']]);
  });

  it("gives a dead instance's task to another at once, ahead of newer ones", () => {
    const story = given(tasks('a', 'b'), claim('one', 1, { socket }), hangUp(true));
    expect(story.when(claim('two')).reply).toMatchObject({ leased: [{ receipt: 'ann.a.L', attempt: 2 }] });
  });

  it('with repeat_tasks, hands an instance its claim again, in place of another', () => {
    const story = given(tasks('a', 'b'), claim('one'));
    expect(refsOf(story.when(claim('one', 1, { repeat_tasks: true })))).toEqual(['a']);
    expect(refsOf(story.when(claim('two', 1, { repeat_tasks: true })))).toEqual(['b']);
  });

  it('keeps an untimed claim for as long as its task is open', () => {
    const story = given(tasks('a'), claim('one', 1, { untimed: true }));
    story.when(elapse(3_600_000)).thenEvents();
    story.after(closed('a')).when(elapse(0)).thenTypes('message.released', 'message.withdrawn');
  });

  it('gives back only the task that was nacked or timed out', () => {
    const story = given(tasks('a', 'b'), claim('one', 2), nack('ann.a.L', { delay_ms: 0 }));
    expect(refsOf(story.when(claim('two', 2)))).toEqual(['a']);
    story.when(ack('ann.b.L')).thenReply({ acked: 1, stale: [] });
  });

  it('lets a pool take over a task that an instance with no capacity gave back', () => {
    const story = given(tasks('a'), accepted('m'), poll(), nack('ann.a.L', { unhandled: true }));
    expect(refsOf(story.when(claim('two', 0)))).toEqual(['m']);
    expect(refsOf(story.when(claim('three')))).toEqual(['a']);
  });
});

it("names each task that goes back behind its sender's earlier message", () =>
  given(accepted('m'), tasks('a'), accepted('n'), poll())
    .when(nack('ann.m.L'))
    .thenEvents(released('m', 'nack', true, 1000), { ...released('a', 'nack', false, 1000), task_id: 'a' }));

describe('order', () => {
  it('keeps the order of acceptance while a slot is free', () => {
    const story = () => given(accepted('m'), tasks('a'), accepted('n'), tasks('b'), accepted('o'));
    expect(refsOf(story().when(claim('one', 2)))).toEqual(['m', 'a', 'n', 'b', 'o']);
    expect(refsOf(story().when(claim('one', 1)))).toEqual(['m', 'a', 'n', 'o']);
    expect(refsOf(story().when(claim('one', 1, { max: 2 })))).toEqual(['m', 'a']);
  });

  it('holds a task back until the context before it is acked', () => {
    const story = given(accepted('m'), delegated('a', 'ann', 'critical'), claim('one', 0));
    story.when(claim('two')).thenEvents();
    expect(refsOf(story.after(ack('ann.m.L')).when(claim('two')))).toEqual(['a']);
  });

  it('holds a task back while the context before it is in back-off', () =>
    given(accepted('m'), claim('one', 0), nack('ann.m.L'), tasks('a')).when(claim('two')).thenEvents());

  it('does not let mail that nobody wants stop a pool', () => {
    const declined = [accepted('m'), claim('one', 0), nack('ann.m.L', { unhandled: true }), claim('one', 0)];
    expect(refsOf(given(...declined, tasks('a')).when(claim('two')))).toEqual(['a']);
  });

  it("gives each instance of a delegator its own responses, whatever the other's are waiting for", () => {
    const responses = ['one', 'two', 'one', 'two'].map((instance, i) =>
      accepted(`r${i}`, 'ann', { instance }),
    );
    const living = ['one', 'two'];
    const story = given(responses);
    expect(refsOf(story.when(claim('two', 0, { living })))).toEqual(['r1', 'r3']);
    expect(refsOf(story.when(claim('one', 0, { living })))).toEqual(['r0', 'r2']);
    story.when(ack('ann.r0.L', 'ann.r1.L', 'ann.r2.L', 'ann.r3.L')).thenReply({ acked: 4, stale: [] });
  });
});

describe('mail about a task', () => {
  it('goes to the instance that claimed it, even if that is too busy to poll', () => {
    const notice = accepted('n', 'cy', { kind: 'notice', task_id: 'a' });
    const story = given(tasks('a'), claim('one'), notice, instruction('i', 'a'));
    story.when(claim('two')).thenEvents();
    expect(refsOf(story.when(claim('one', 0)))).toEqual(['n', 'i']);
  });

  it('puts an instruction ahead of queued tasks', () => {
    const story = given(tasks('a', 'b'), claim('one'), instruction('i', 'a'));
    expect(refsOf(story.when(claim('one', 1, { max: 1 })))).toEqual(['i']);
  });

  it('keeps an instruction until its task starts, and moves it with the task', () => {
    const story = given(tasks('a'), instruction('i', 'a', 'cy'));
    story.when(claim('one', 0)).thenEvents();
    expect(refsOf(story.when(claim('one', 1, { socket })))).toEqual(['a', 'i']);
    expect(refsOf(story.after(hangUp(true)).when(claim('two')))).toEqual(['a', 'i']);
  });
});

describe('a closed task', () => {
  it('is withdrawn from the queue with its instructions, also from the middle of it', async () => {
    const story = given(tasks('a', 'b', 'c'), instruction('i', 'b'), closed('b'));
    expect((await story.bus.query('ann', 'getMessage', { ref: 'b' })).status).toBe('withdrawn');
    expect(refsOf(story.when(poll()))).toEqual(['a', 'c']);
    story.after(delegated('d'), closed('d')).when(elapse(0)).thenTypes('message.withdrawn');
  });

  it('is not handed again to the worker that still holds it, whose ack still counts', () => {
    const story = given(tasks('a'), poll(), closed('a'));
    expect(refsOf(story.when(poll()))).toEqual([]);
    story.when(ack('ann.a.L')).thenReply({ acked: 1, stale: [] });
  });

  it('does not come back when its lease runs out', () => {
    const story = given(tasks('a'), poll(), closed('a'));
    story.when(elapse(10_000)).thenTypes('message.released', 'message.withdrawn');
  });

  it('cannot be replayed as a dead letter', () => {
    const fail = [poll(), nack('ann.a.L', { delay_ms: 0 })];
    given(tasks('a'), ...fail, ...fail, ...fail, closed('a'))
      .when(call('ops', 'replayDeadLetter', { ref: 'a' }))
      .thenRefused('TASK_CLOSED');
  });
});

it.each(['task.heartbeat', 'task.progressed', 'contract.written'])(
  'keeps the lease on a task at %s',
  (type) => {
    const story = given(tasks('a'), poll(), elapse(9000), { type, task_id: 'a' });
    story.when(elapse(9999)).thenEvents();
    story.when(elapse(1)).thenTypes('message.released');
  },
);
