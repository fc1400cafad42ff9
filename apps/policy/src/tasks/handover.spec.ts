import { type Action, call } from '#testing';
import { ack, cancel, change, delegate, given, routed, send, taskIn } from '../testing/team';

const bait = delegate('bait', 'dev', 'lead', { scope: { paths: ['docs/**'] } });
const payroll = (task: object = {}) =>
  delegate('payroll', 'lead', 'tester', { parent_task_id: undefined, ...task });
const handed = routed('message.delivered', 'lead');

/** The router takes back a message of `dev`'s. */
const released =
  (ref: string, cause = 'nack', task_id?: string): Action =>
  (bus) =>
    bus.given({ type: 'message.released', ref, from: 'dev', agent: 'lead', task_id, cause } as never);

const about = { agent: 'lead', instance: 'one' };
const pushesAhead =
  (push_ahead: string): Action =>
  (bus) =>
    bus.given({ type: 'message.delivered', ref: 'earlier', from: 'dev', ...about, push_ahead } as never);

async function parentAfter(...history: Action[]) {
  const story = given(...history, payroll());
  return (await taskIn(story, 'payroll')).parent_task_id;
}

describe('a task that is only queued', () => {
  it('is no parent', async () => expect(await parentAfter(bait)).toBeNull());

  it('blocks nothing, however many there are and whoever sent or cancelled them', async () => {
    const history = [
      change('dev', { trust_level: 2 }),
      bait,
      delegate('b', 'dev', 'lead'),
      delegate('c', 'dev', 'lead'),
      cancel('c', 'dev'),
    ];
    expect(await parentAfter(...history)).toBeNull();
    given(...history)
      .when(payroll({ parent_task_id: null }))
      .thenTypes('message.accepted', 'task.opened');
  });

  it('does not stand beside the one that was handed over', async () =>
    expect(await parentAfter(bait, handed, delegate('queued', 'judge', 'lead'))).toBe('bait'));
});

describe('a task under a lease', () => {
  it('binds its assignee', () => {
    given(bait, handed)
      .when(payroll({ scope: { paths: ['pay/**'] } }))
      .thenRefused('SCOPE_EXCEEDED');
    given(bait, handed)
      .when(payroll({ parent_task_id: null }))
      .thenRefused('PARENT_REQUIRED');
  });

  it('still binds when the ack is late', async () =>
    expect(await parentAfter(bait, handed, released('r1', 'timeout', 'bait'))).toBe('bait'));

  it.each(['nack', 'disconnect'])(
    'is queued again after a %s, until it is handed over again',
    async (cause) => {
      const back = released('r1', cause, 'bait');
      expect(await parentAfter(bait, handed, back)).toBeNull();
      expect(await parentAfter(bait, handed, back, handed)).toBe('bait');
    },
  );

  it('no longer binds as a dead letter', async () =>
    expect(await parentAfter(bait, handed, routed('message.dead_lettered', 'lead'))).toBeNull());

  it('cannot be shed by a nack once work on it has begun', async () => {
    const accepted = send('lead', { type: 'task_response', task_id: 'bait', status: 'accepted' });
    expect(await parentAfter(bait, handed, accepted, released('r1', 'nack', 'bait'))).toBe('bait');
  });
});

describe('a task that is cancelled before it is started', () => {
  const cancelled = cancel('bait', 'dev');
  const became =
    (type: string): Action =>
    (bus) =>
      bus.given({ type, ref: 'r1', from: 'dev', agent: 'lead', task_id: 'bait' } as never);

  it.each([
    ['is recorded before the cancel', [handed, cancelled]],
    ['is recorded after the cancel', [cancelled, became('message.delivered')]],
    ['is in doubt', [cancelled, became('message.maybe_delivered'), became('message.withdrawn')]],
  ])('binds until the cancel is acked, if its delivery %s', async (_, history) => {
    given(bait, ...history)
      .when(payroll())
      .thenRefused('TASK_CLOSED');
    expect(await parentAfter(bait, ...history, ack('lead'))).toBeNull();
  });

  it.each(['message.withdrawn', 'message.expired'])(
    'has an agent that is pushed ahead wait for its %s',
    async (type) => {
      given(pushesAhead('tasks'), bait, cancelled).when(payroll()).thenRefused('UNAVAILABLE');
      expect(await parentAfter(pushesAhead('tasks'), bait, cancelled, became(type))).toBeNull();
    },
  );
});

describe("a delegation's answer", () => {
  const task = { id: 'payroll', description: 'Pay', verifer: 'judge' };
  const sent = send('lead', { type: 'task_delegation', id: 'm', to: 'tester', task });
  const warnings = [expect.stringContaining('Did you mean task.verifier?')];

  it('names the parent and any near miss, to a retry too', () => {
    const story = given(bait, handed);
    for (const duplicate of [false, true])
      story.when(sent).thenReply({ id: 'm', ref: 'r2', duplicate, parent_task_id: 'bait', warnings });
  });

  it('names no parent for a new tree', () =>
    given(bait).when(sent).thenReply({ id: 'm', ref: 'r2', duplicate: false, warnings }));
});

describe('a task that may have been pushed ahead of its record', () => {
  const stopped: Action = (bus) => bus.given({ type: 'agent.push_ahead_stopped', ...about });

  it('has a delegation wait for the record, which says which of two is the parent', async () => {
    given(pushesAhead('tasks'), bait).when(payroll()).thenRefused('UNAVAILABLE');
    const other = delegate('other', 'judge', 'lead');
    given(pushesAhead('tasks'), other, bait).when(payroll()).thenRefused('UNAVAILABLE');
    expect(await parentAfter(pushesAhead('tasks'), other, bait, handed)).toBe('bait');
  });

  it('has a paused agent wait for the record, which says whether it may start', () => {
    const paused = () => given(pushesAhead('tasks'), bait, call('human', 'pause', { agent: 'lead' }));
    const start = send('lead', { type: 'task_response', task_id: 'bait', status: 'accepted' });
    paused().when(start).thenRefused('UNAVAILABLE');
    paused().after(stopped).when(start).thenRefused('TASK_WAITING');
    paused().after(handed).when(start).thenTypes('message.accepted', 'task.progressed');
  });

  it('is only queued if the socket has no free slot, or has gone', async () => {
    expect(await parentAfter(pushesAhead('replies'), bait)).toBeNull();
    expect(await parentAfter(pushesAhead('tasks'), bait, stopped)).toBeNull();
  });
});
