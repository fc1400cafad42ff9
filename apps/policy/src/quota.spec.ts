import { bytesUsedToday, DAY_MS, CLOSING_RESERVE_BYTES } from '#domain';
import { type Action, call, elapse } from '#testing';
import { policy } from './policy';
import { answer, ask, cancel, change, delegate, givenWith, respond, revoke, send } from './testing/team';

const say = (from: string, body = 'hi') => send(from, { type: 'message', to: 'writer', body });
const join = (name: string) => call('dev', 'joinChannel', { name, agent: 'dev' });
const leave = (name: string) => call('dev', 'leaveChannel', { name, agent: 'dev' });
const dispute = send('lead', {
  type: 'conflict_arbitration',
  to: 'judge',
  conflict: { files_in_conflict: ['a.ts'], change_a: { agent: 'dev' }, change_b: { agent: 'tester' } },
});

/** The conflict is r1. */
const OPEN_WORK = [dispute, delegate('t', 'lead', 'dev'), join('news'), ask('tester')];

const ENDINGS: [string, Action][] = [
  ['a cancel', cancel('t', 'lead')],
  ['a closing response', respond('t', 'dev', 'completed', { result: 'done' })],
  [
    'a resolution',
    send('judge', {
      type: 'conflict_resolution',
      conflict_id: 'r1',
      decision: 'both',
      rationale: 'They agree',
    }),
  ],
  ['an answer', answer('Left')],
  ['a revoke', revoke('dev')],
  ['a disable', change('dev', { disabled: true })],
];

const OTHER_WRITES: [string, Action][] = [
  ['a message', say('dev')],
  ['a progress report', respond('t', 'dev', 'in_progress')],
  ['a heartbeat', call('dev', 'heartbeat', { id: 't' })],
  ['a join', join('other')],
  ['a leave', leave('news')],
  ['a question', ask('dev')],
];

const lower =
  (settings: object): Action =>
  (bus) =>
    Object.assign(bus.config, settings);
const fillTo =
  (storageShare: number): Action =>
  (bus) =>
    Object.assign(bus, { storageFull: true, storageShare });

describe('with every limit reached', () => {
  it.each(ENDINGS)('%s passes', (_name, ending) => {
    const limits = lower({ dailyBytes: 1, rateLimit: 1, inboxLimit: 0 });
    const story = givenWith({}, ...OPEN_WORK, say('dev'), say('judge'), limits, fillTo(0.95));
    expect(story.when(ending).events).not.toEqual([]);
  });

  it('a failure that leaves retries passes', () => {
    givenWith({}, delegate('t', 'lead', 'dev', { retries: 1 }), lower({ dailyBytes: 1 }), fillTo(0.95))
      .when(respond('t', 'dev', 'failed'))
      .thenTypes('message.accepted', 'task.retrying', 'message.issued');
  });

  it.each(OTHER_WRITES)('%s is refused', (_name, write) => {
    givenWith({}, ...OPEN_WORK, lower({ dailyBytes: 1 }))
      .when(write)
      .thenRefused('RATE_LIMITED', 'REMIT_DAILY_BYTES');
    givenWith({}, ...OPEN_WORK, fillTo(0.9))
      .when(write)
      .thenRefused('STORAGE_FULL');
  });
});

describe("a day's bytes", () => {
  it('count each header and body against whoever caused it', () => {
    const { bus } = givenWith({}, delegate('t', 'lead', 'dev'));
    const [accepted, opened] = bus.log.at(-1)!.pending;
    const used = (id: string) => bytesUsedToday(bus.state(policy), id, bus.now);
    const bytes = accepted!.header.length + accepted!.body!.text.length + opened!.header.length;
    expect([used('lead'), used('dev')]).toEqual([bytes, 0]);
  });

  it('are used up by writes that have no body, until midnight', () => {
    const story = givenWith({ dailyBytes: 200 }, join('a'), leave('a'));
    story.when(join('a')).thenRefused('RATE_LIMITED');
    story.after(elapse(DAY_MS)).when(join('a')).thenTypes('channel.joined');
  });
});

describe('a long request that ends work', () => {
  const long = respond('t', 'dev', 'failed', { result: 'x'.repeat(500_000) });
  const short = respond('t', 'dev', 'failed');

  it('may use only a part of the storage reserve', () => {
    givenWith({}, ...OPEN_WORK, fillTo(0.93))
      .when(long)
      .thenTypes('message.accepted', 'task.closed');
    const story = givenWith({}, ...OPEN_WORK, fillTo(0.94));
    story.when(long).thenRefused('STORAGE_FULL', 'Shorten this to 2048 bytes');
    story.when(short).thenTypes('message.accepted', 'task.closed');
  });

  it('may pass the daily bytes only so far', () => {
    const used =
      (bytes: number): Action =>
      (bus) =>
        bus.state(policy).usage.update('dev', { bytes: bus.config.dailyBytes + bytes });
    givenWith({}, ...OPEN_WORK, used(CLOSING_RESERVE_BYTES - 600_000))
      .when(long)
      .thenTypes('message.accepted', 'task.closed');
    const story = givenWith({}, ...OPEN_WORK, used(CLOSING_RESERVE_BYTES));
    story.when(long).thenRefused('RATE_LIMITED', 'Shorten this to 2048 bytes');
    story.when(short).thenTypes('message.accepted', 'task.closed');
  });
});

it('lets an agent join or leave 1,000 channels in a minute', () => {
  const story = givenWith({}, ...Array.from({ length: 500 }, () => [join('a'), leave('a')]).flat());
  story.when(join('a')).thenRefused('RATE_LIMITED', '1000 channels a minute');
  story.after(elapse(60_000)).when(join('a')).thenTypes('channel.joined');
});
