import { type Action, call, elapse, START } from '#testing';
import {
  ack,
  answer,
  ask,
  change,
  contract,
  delegate,
  eventsOf,
  finalize,
  given,
  mailOf,
  MINUTE,
  queueIn,
  respond,
  SILENCE,
  taskIn,
} from '../testing/team';

const taken = [delegate('t1', 'lead', 'dev'), ack('dev')];
const heartbeat = (turn?: number) => call('dev', 'heartbeat', { id: 't1', turn });
const CUT = ['task.cut', 'message.issued', 'message.issued'] as const;

function expectCutAfter(ms: number, story: ReturnType<typeof given>) {
  story.when(elapse(ms - 1)).thenEvents();
  story.when(elapse(1)).thenTypes(...CUT);
}

describe('turns', () => {
  const lostTurn = [elapse(SILENCE), ack('dev')];
  const exhausted = [...taken, ...lostTurn, ...lostTurn, ...lostTurn, elapse(SILENCE)];

  it('do not run until the task is taken', () =>
    expect(eventsOf(given(taken[0]!).when(elapse(100 * SILENCE)).events, 'task.cut')).toEqual([]));

  it('deliver a silent task again as the next turn, and tell the delegator', () => {
    const { events } = given(...taken).when(elapse(SILENCE));
    expect(mailOf(events)).toEqual(['dev: task_delegation t1', 'lead: task.cut t1']);
    expect(events[1]).toMatchObject({ from: 'lead', stamps: { turn: 2 } });
  });

  it.each<[string, Action]>([
    ['a heartbeat', heartbeat()],
    ['a response', respond('t1', 'dev', 'in_progress')],
    ['a contract write', contract('written', 't1')],
  ])('are kept by %s', (_, life) => expectCutAfter(SILENCE, given(...taken, elapse(20 * MINUTE), life)));

  it('allow the whole limit after a heartbeat that was too soon to store', () => {
    const story = given(...taken, elapse(MINUTE));
    story.when(heartbeat()).thenEvents();
    story.when(elapse(30 * MINUTE)).thenEvents();
  });

  it('refuse a write from an older turn', () => {
    const story = given(...taken, elapse(SILENCE));
    story.when(heartbeat(1)).thenRefused('LEASE_LOST');
    story.when(respond('t1', 'dev', 'completed', { turn: 1 })).thenRefused('LEASE_LOST');
    story.when(respond('t1', 'dev', 'completed', { turn: 2 })).thenTypes('message.accepted', 'task.closed');
  });

  it.each<[string, Action, Action]>([
    ['children', delegate('t2', 'dev', 'tester'), respond('t2', 'tester', 'completed')],
    ['an answer', ask('dev', { task_id: 't1', blocking: true }), answer('This one')],
    ['input', finalize('t1', 'NEEDS_INPUT'), contract('resumed', 't1', { by: 'lead' })],
  ])('stop while the task waits for %s', (_, wait, end) => {
    const story = given(...taken, wait);
    expect(eventsOf(story.when(elapse(100 * SILENCE)).events, 'task.cut')).toEqual([]);
    expectCutAfter(SILENCE, story.after(end));
  });

  it('stop while the bus is down', () =>
    expectCutAfter(
      SILENCE,
      given(...taken, (bus) => bus.outage(100 * SILENCE)),
    ));

  it("follow the agent's own limit", () =>
    expectCutAfter(1050, given(...taken, change('dev', { idle_ms: 1000 }))));

  it('escalate once after three resumes', async () => {
    const story = given(...exhausted, elapse(100 * SILENCE));
    expect(await taskIn(story, 't1')).toMatchObject({ turn: 4, status: 'waiting' });
    expect(await queueIn(story)).toMatchObject([{ reason: 'task_silent', task_id: 't1', raised_by: 'bus' }]);
  });

  it('escalate as soon for a worker that never comes back, and pile up no copies', async () => {
    const story = given(...taken, elapse(4 * SILENCE));
    expect(await queueIn(story)).toMatchObject([{ reason: 'task_silent' }]);
    expect(await taskIn(story, 't1')).toMatchObject({ turn: 2 });
  });

  it('go on, or end, as the human says', async () => {
    expect(await taskIn(given(...exhausted, answer('retry')), 't1')).toMatchObject({
      turn: 5,
      status: 'in_progress',
    });
    expect(await taskIn(given(...exhausted, answer('Cancel.')), 't1')).toMatchObject({ status: 'cancelled' });
  });

  it('are not taken from a worker that came back before the human answered', async () =>
    expect(
      await taskIn(given(...exhausted, elapse(10 * MINUTE), heartbeat(4), answer('retry')), 't1'),
    ).toMatchObject({ turn: 4 }));
});

describe('deadlines', () => {
  const due = delegate('t1', 'lead', 'dev', {
    deadline: new Date(START + MINUTE).toISOString(),
    escalation_path: 'ops',
  });

  it('escalate once along the path, and a late result is still taken', async () => {
    const story = given(due);
    story.when(elapse(MINUTE - 1)).thenEvents();
    expect(mailOf(story.when(elapse(1)).events)).toEqual(['lead: task.overdue t1']);
    expect(await queueIn(story)).toMatchObject([{ reason: 'task_overdue', escalation_path: 'ops' }]);
    story
      .after(answer('wait'), (bus) => bus.outage(MINUTE))
      .when(elapse(20 * MINUTE))
      .thenEvents();
    expect(await taskIn(story.after(respond('t1', 'dev', 'completed')), 't1')).toMatchObject({
      status: 'completed',
      overdue: true,
    });
  });

  it('never take an answer that speaks of cancelling for a wait', async () => {
    const statusAfter = async (text: string) =>
      (await taskIn(given(due, elapse(MINUTE), answer(text)), 't1')).status;
    const answers = ['Cancel it', 'cancel it, it is too late', 'wait: do not cancel'];
    expect(await Promise.all(answers.map(statusAfter))).toEqual(['cancelled', 'cancelled', 'pending']);
    for (const text of ['please cancel', 'cancel nothing yet', 'cancel it if it fails again'])
      given(due, elapse(MINUTE)).when(answer(text)).thenRefused('INVALID_REQUEST', 'wait, cancel');
  });

  it('ask once along each path, however many sub-tasks inherited them', async () => {
    const story = given(
      due,
      delegate('t2', 'dev', 'tester'),
      delegate('t3', 'dev', 'writer', { escalation_path: 'docs' }),
    );
    expect(eventsOf(story.when(elapse(MINUTE)).events, 'task.overdue')).toHaveLength(3);
    expect((await queueIn(story)).map(({ escalation_path }) => escalation_path)).toEqual(['ops', 'docs']);
  });

  it('withdraw the question when the result comes', async () =>
    expect(await queueIn(given(due, elapse(MINUTE), respond('t1', 'dev', 'completed')))).toEqual([]));

  it('cancel the tree only if the human says just that', async () => {
    const late = [due, delegate('t2', 'dev', 'tester'), elapse(MINUTE)];
    expect(await taskIn(given(...late, answer('cancel: too late')), 't2')).toMatchObject({
      status: 'cancelled',
    });
    expect(await taskIn(given(...late, answer('give it an hour')), 't2')).toMatchObject({
      status: 'pending',
    });
  });
});
