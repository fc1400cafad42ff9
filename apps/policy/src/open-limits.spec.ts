import type { Proposal } from '#domain';
import { type Action, call, elapse } from '#testing';
import { MAX_OPEN_BYTES, MAX_OPEN_CONFLICTS, MAX_OPEN_ESCALATIONS } from './open-limits';
import { policy } from './policy';
import {
  answer,
  ask,
  cancel,
  delegate,
  eventsOf,
  givenWith,
  mailOf,
  MINUTE,
  queueIn,
  revoke,
  send,
} from './testing/team';

const given = (...history: (Action | Proposal[])[]) =>
  givenWith({ rateLimit: 1e6, replyHops: 0 }, ...history);

/** As the log holds them, whatever limit there was when they were asked. */
const questions = (count: number, agent: string, task_id?: string): Proposal[] =>
  Array.from({ length: count }, (_, i) => ({
    type: 'escalation.opened',
    escalation_id: `q${i}`,
    agent,
    urgency: 'low',
    blocking: true,
    task_id,
  }));

const dispute = (from: string) =>
  send(from, {
    type: 'conflict_arbitration',
    to: 'judge',
    conflict: { files_in_conflict: ['a.ts'], change_a: {}, change_b: {} },
  });
const rule = send('judge', {
  type: 'conflict_resolution',
  conflict_id: 'r1',
  decision: 'both',
  rationale: 'They agree',
});
const heldReply = send('dev', { type: 'message', to: 'lead', body: 'again', in_reply_to: 'm' });

describe('an identity with the most open', () => {
  it.each([
    ['a question', ask('dev')],
    ['a reply that would be held', heldReply],
  ])('escalations cannot add %s until one is answered', (_name, another) => {
    const story = given(questions(MAX_OPEN_ESCALATIONS, 'dev'));
    story.when(another).thenRefused('TOO_LARGE', '1000 open escalations');
    story.when(ask('tester')).thenTypes('message.accepted', 'escalation.opened');
    story.after((bus) => bus.call('human', 'answerEscalation', { id: 'q0', answer: 'Yes' }));
    story.when(another).thenTypes('message.accepted', 'escalation.opened');
  });

  it('escalations is told of an overdue task, and the humans are not', () => {
    const late = delegate('t', 'lead', 'dev', { deadline: '2020-01-01T00:00:00Z' });
    const { bus } = given(questions(MAX_OPEN_ESCALATIONS, 'lead'), late);
    expect(bus.advance(1).map(({ type }) => type)).toEqual(['task.overdue', 'message.issued']);
  });

  it('conflicts cannot raise another until one has a ruling', () => {
    const story = given(...Array<Action>(MAX_OPEN_CONFLICTS).fill(dispute('dev')));
    story.when(dispute('dev')).thenRefused('TOO_LARGE', '1000 open conflicts');
    story.after(rule).when(dispute('dev')).thenTypes('message.accepted', 'conflict.opened');
  });

  it('tasks cannot delegate until one closes', () => {
    const nearlyFull: Action = (bus) => bus.state(policy).openBytes.set('lead', MAX_OPEN_BYTES - 1000);
    const scope = { paths: Array.from({ length: 20 }, (_, i) => `f${i}`) };
    const story = given(nearlyFull, delegate('wide', 'lead', 'dev', { scope }));
    story.when(delegate('t', 'lead', 'dev')).thenRefused('TOO_LARGE', 'open tasks and conflicts');
    story.after(cancel('wide', 'lead'));
    expect(story.bus.state(policy).openBytes.get('lead')).toBe(MAX_OPEN_BYTES - 1000);
    story.when(delegate('t', 'lead', 'dev')).thenTypes('message.accepted', 'task.opened');
  });
});

it('cancels a task in one small commit however many questions it has, and then closes them', () => {
  const { events, bus } = given(delegate('t', 'lead', 'dev'), questions(300, 'dev', 't')).when(
    cancel('t', 'lead'),
  );
  expect(events.map(({ type }) => type)).toEqual(['message.accepted', 'task.closed']);
  expect(mailOf(bus.advance(0))).toEqual(Array(300).fill('dev: escalation.closed t'));
  expect(bus.state(policy).escalations.size).toBe(0);
});

describe('revoking an agent', () => {
  it('is one event, after which its channels, questions, held replies and conflicts are closed', async () => {
    const join = call('dev', 'joinChannel', { name: 'news', agent: 'dev' });
    const story = given(dispute('dev'), elapse(61 * MINUTE), ask('dev'), heldReply, ask('tester'), join);
    expect(await queueIn(story)).toHaveLength(4);
    story.when(revoke('dev')).thenTypes('agent.revoked');
    const { bus } = story;
    const closing = bus.advance(0);
    expect([eventsOf(closing, 'escalation.closed').length, mailOf(closing)]).toEqual([
      3,
      ['judge: conflict.closed'],
    ]);
    expect(await queueIn(story)).toMatchObject([{ from: 'tester' }]);
    expect(await bus.query('judge', 'getConflict', { id: 'r1' })).toMatchObject({ status: 'closed' });
    expect((await bus.query('judge', 'listChannels')).channels).toEqual([]);
    story.when(rule).thenRefused('ALREADY_DECIDED');
  });

  it("leaves the bus's questions about the tasks that it delegated", () => {
    const late = delegate('t', 'lead', 'dev', { deadline: '2020-01-01T00:00:00Z' });
    const { events } = given(late, elapse(1), revoke('lead'), elapse(1)).when(answer('cancel'));
    expect(eventsOf(events, 'task.closed')).toMatchObject([{ task_id: 't', status: 'cancelled' }]);
  });
});
