import { type Action, call, elapse } from '#testing';
import {
  ack,
  cancel,
  change,
  delegate,
  given,
  givenWith,
  mailOf,
  MINUTE,
  respond,
  send,
} from '../testing/team';

const say = (more: object = {}, from = 'lead') =>
  send(from, { type: 'message', to: 'dev', body: 'hi', ...more });
const times = (count: number, action: Action) => Array<Action>(count).fill(action);
const WEEK = 7 * 24 * 60 * MINUTE;
const first = say({ id: 'm' });

describe('dedupe', () => {
  const duplicate = { id: 'm', ref: 'r1', duplicate: true };
  const unlimited = change('lead', { rate_limit: 1000 });

  it('answers a retry with the first ref, and stores nothing', () => {
    const ending = given(first).when(first);
    ending.thenReply(duplicate);
    ending.thenEvents();
  });

  it('refuses another body under the same id', () =>
    given(first)
      .when(say({ id: 'm', body: 'bye' }))
      .thenRefused('ID_REUSED'));

  it("keeps each sender's ids apart", () =>
    given(first)
      .when(say({ id: 'm' }, 'judge'))
      .thenTypes('message.accepted'));

  it('remembers 256 messages or a week, whichever is more', () => {
    given(unlimited, first, ...times(255, say()), elapse(10 * WEEK))
      .when(first)
      .thenReply(duplicate);
    const story = given(unlimited, first, ...times(256, say()), elapse(WEEK));
    story.when(first).thenReply(duplicate);
    story.after(elapse(1)).when(first).thenTypes('message.accepted');
  });

  it('comes before the rules, which the first try has changed', () => {
    const delegation = send('lead', {
      type: 'task_delegation',
      id: 'm',
      to: 'dev',
      task: { id: 't', description: 'Do' },
    });
    givenWith({ rateLimit: 1 }, delegation).when(delegation).thenReply(duplicate);
  });
});

describe('limits', () => {
  it('allow 100 messages in any minute, and say how long to wait', () => {
    const story = given(say(), elapse(MINUTE - 1000), ...times(99, say()));
    expect(story.when(say()).refusal).toMatchObject({ code: 'RATE_LIMITED', retry_after_ms: 1000 });
    story.when(say({}, 'judge')).thenTypes('message.accepted');
    story.after(elapse(1000), say()).when(say()).thenRefused('RATE_LIMITED');
  });

  it('charge nothing for a refusal', () => {
    const story = given(change('lead', { rate_limit: 1 }));
    story.when(say({ to: 'nobody' })).thenRefused('UNKNOWN_RECIPIENT');
    story.after(say()).when(say()).thenRefused('RATE_LIMITED', 'may send 1 messages');
  });

  it("count a day's bytes until midnight UTC", () => {
    const large = say({ body: 'é'.repeat(300) });
    const story = givenWith({ dailyBytes: 1000 }, large, elapse(23 * 60 * MINUTE));
    expect(story.when(large).refusal).toMatchObject({ code: 'RATE_LIMITED', retry_after_ms: 60 * MINUTE });
    story
      .after(elapse(60 * MINUTE))
      .when(large)
      .thenTypes('message.accepted');
  });

  it('refuse mail for a full inbox until it is acked', () => {
    const story = givenWith({ inboxLimit: 1 }, say());
    story.when(say()).thenRefused('INBOX_FULL');
    story.after(ack('dev')).when(say()).thenTypes('message.accepted');
  });

  it('let what ends work through a full inbox and a full disk', () => {
    for (const end of [cancel('t', 'lead'), respond('t', 'dev', 'failed')]) {
      const story = givenWith({ inboxLimit: 1 }, delegate('t', 'lead', 'dev'), say({ to: 'lead' }, 'dev'));
      story.bus.storageFull = true;
      story.when(say({ to: 'judge' })).thenRefused('STORAGE_FULL');
      story.when(end).thenTypes('message.accepted', 'task.closed');
    }
  });
});

describe('channels', () => {
  const join = (agent: string, by = agent) => call(by, 'joinChannel', { name: 'news', agent });
  const broadcast = send('lead', { type: 'context_broadcast', channel: 'news', context: 1 });

  it('reach every member but the sender, leaving out a full inbox', () => {
    const ending = givenWith({ inboxLimit: 1 }, join('lead'), join('dev'), join('tester'), say()).when(
      broadcast,
    );
    expect(mailOf(ending.events)).toEqual(['tester: context_broadcast']);
    expect(ending.reply).toMatchObject({ warnings: [expect.stringContaining('1 of the members')] });
  });

  it('let no agent enrol another', () => given().when(join('dev', 'lead')).thenRefused('FORBIDDEN'));

  it('keep their history for members alone', async () => {
    const { bus } = given(broadcast, join('dev'));
    expect((await bus.query('dev', 'listChannelMessages', { name: 'news' })).messages).toMatchObject([
      { context: 1 },
    ]);
    await expect(async () =>
      bus.query('judge', 'listChannelMessages', { name: 'news' }),
    ).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });
});
