import { BOUNDS, MINUTE_MS, Traffic } from './traffic';
import { activityOf, flowsOf, visibleRecords } from './views';

const START = Date.parse('2030-05-04T16:00:00Z');
const minute = (n: number) => START + n * MINUTE_MS;
const human = { id: 'you', role: 'human' } as const;
const agent = (id: string) => ({ id, role: 'agent' }) as const;

const sent = (from: string, recipients: string[], more = {}) => ({
  type: 'message.accepted',
  kind: 'message',
  from,
  recipients,
  ...more,
});
const refused = (agent?: string) => ({ type: 'request.refused', agent, code: 'FORBIDDEN', message: 'No.' });
const closed = (task_id: string, status: string, responded?: true) => ({
  type: 'task.closed',
  task_id,
  agent: 'dev',
  status,
  responded,
});

function trafficOf(events: [at: number, event: object][], bounds = {}) {
  const traffic = new Traffic({ ...BOUNDS, ...bounds });
  events.forEach(([at, event], position) => traffic.observe({ at, event, position } as any));
  return traffic;
}

describe('flows', () => {
  it('counts each link within the period asked for, troubled ones first', () => {
    const traffic = trafficOf([
      [minute(0), sent('lead', ['dev'])],
      [minute(9), sent('lead', ['dev'])],
      [minute(10), sent('lead', ['dev'])],
      [minute(10), sent('dev', ['lead', 'qa'], { kind: 'context_broadcast', channel: 'news' })],
      [minute(10), { type: 'message.dead_lettered', from: 'dev', agent: 'qa' }],
      [minute(10), refused('qa')],
      [minute(10), refused()],
      [minute(10), { type: 'refusals.summarized', agent: 'qa', counts: { RATE_LIMITED: 40 } }],
    ]);
    expect(flowsOf(traffic, human, { minutes: 5, limit: 10 }, minute(10))).toEqual({
      links: [
        { from: 'dev', to: 'qa', messages: 0, dead_letters: 1 },
        { from: 'lead', to: 'dev', messages: 2, dead_letters: 0 },
        { from: 'dev', to: '#news', messages: 1, dead_letters: 0 },
      ],
      refused: [{ agent: 'qa', refusals: 41 }],
      total: { links: 3, messages: 3, refusals: 42 },
    });
  });

  it('keeps the totals right past its bounds, and makes room after an idle hour', () => {
    const events: [number, object][] = ['a', 'b', 'c'].map((from) => [minute(0), sent(from, ['z'])]);
    const bounds = { links: 2, agents: 2 };
    const full = trafficOf(events, bounds);
    expect(flowsOf(full, human, { minutes: 60, limit: 10 }, minute(0)).total).toMatchObject({
      links: 2,
      messages: 3,
    });
    expect(full.agents.size).toBe(2);

    const later = trafficOf([...events, [minute(60), sent('c', ['z'])]], bounds);
    expect(flowsOf(later, human, { minutes: 60, limit: 10 }, minute(60)).links).toEqual([
      { from: 'c', to: 'z', messages: 1, dead_letters: 0 },
    ]);
  });
});

describe('activity', () => {
  it('times the tasks that were answered, and counts no cancel as an error', () => {
    const traffic = trafficOf([
      ...['t1', 't2', 't3'].map((task_id): [number, object] => [minute(0), { type: 'task.opened', task_id }]),
      [minute(1) + 1000, closed('t1', 'completed', true)],
      [minute(1) + 3000, closed('t2', 'failed', true)],
      [minute(1) + 9000, closed('t3', 'cancelled')],
      [minute(2), refused('dev')],
    ]);
    const [dev] = activityOf(traffic, human, { agents: ['dev'] }, minute(2)).series;
    expect(dev!.response_ms.slice(-3)).toEqual([null, 62_000, null]);
    expect(dev!.errors.slice(-3)).toEqual([0, 1, 1]);
  });

  it('takes events out of order, and reuses the place of a minute an hour old', () => {
    const traffic = trafficOf([0, 1, 60, 59, 0].map((n) => [minute(n), sent('lead', ['dev'])]));
    expect(activityOf(traffic, human, {}, minute(60)).series[0]!.sent).toEqual([
      1,
      ...Array(57).fill(0),
      1,
      1,
    ]);
  });
});

describe('recent messages', () => {
  it('keeps the newest, and no flood of them pushes out a refusal', () => {
    const flood = Array.from({ length: 7 }, (): [number, object] => [START, sent('lead', ['dev'])]);
    const traffic = trafficOf([[START, refused('qa')], ...flood], { messages: 3 });
    expect(
      visibleRecords(traffic, human, { limit: 10, previews: false }).map(({ position }) => position),
    ).toEqual([7, 6, 5, 0]);
  });
});

describe('an agent', () => {
  const traffic = trafficOf([
    [START, sent('lead', ['qa'])],
    [START, sent('judge', ['lead', 'dev'], { kind: 'conflict_resolution' })],
    [START, refused('qa')],
  ]);

  it('sees its own links, refusals and series only', () => {
    expect(flowsOf(traffic, agent('dev'), { minutes: 5, limit: 10 }, START)).toEqual({
      links: [{ from: 'judge', to: 'dev', messages: 1, dead_letters: 0 }],
      refused: [],
      total: { links: 1, messages: 1, refusals: 0 },
    });
    expect(flowsOf(traffic, agent('dev'), { agent: 'qa', minutes: 5, limit: 10 }, START).total).toEqual({
      links: 0,
      messages: 0,
      refusals: 0,
    });
    expect(activityOf(traffic, agent('dev'), { agents: ['qa', 'dev'] }, START).series).toMatchObject([
      { agent: 'dev' },
    ]);
  });

  it('does not learn who else got a message', () => {
    const ask = (filter = {}) =>
      visibleRecords(traffic, agent('dev'), { limit: 10, previews: false, ...filter });
    expect(ask()).toMatchObject([{ from: 'judge', to: ['dev'], recipients: 1 }]);
    expect(ask({ agent: 'lead' })).toEqual([]);
  });
});

it('lists a broadcast for those who got it, and tells an agent of no other member', () => {
  const news = { kind: 'context_broadcast', channel: 'news' };
  const traffic = trafficOf([
    [START, sent('lead', ['dev', 'qa'], news)],
    [START, sent('lead', ['qa', 'ops'], news)],
  ]);
  const positions = (viewer, filter = {}) =>
    visibleRecords(traffic, viewer, { limit: 10, previews: false, ...filter }).map(
      ({ position }) => position,
    );
  expect(positions(human, { agent: 'dev' })).toEqual([0]);
  expect(positions(agent('qa'))).toEqual([1, 0]);
  expect(positions(agent('qa'), { after: '1' })).toEqual([0]);
  expect(positions(agent('qa'), { agent: 'dev' })).toEqual([]);
});
