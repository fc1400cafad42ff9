import { type Cluster, eventually, startServers } from '#launcher';
import { RemitError } from '#protocol';
import { connectProcess, type TestProcess } from '#service/testing/resources';
import { TimerRunner } from './leader/timer-runner';
import { Host } from './host';
import { Leader, RecordPending } from './leader/leader';
import { Snapshots } from './state/snapshots';

const silent: any = { debug() {}, info() {}, warn: jest.fn(), error() {}, fatal() {} };

const counter: any = {
  service: 'policy',
  version: 1,
  reads: [],
  createState: (store) => ({ sums: store.table('sums') }),
  evolve: ({ sums }, { event }) => event.type === 'added' && sums.set('n', (sums.get('n') ?? 0) + 1),
  timers: [],
};
const add = (more = {}, times = 1) => ({
  decide: ({ sums }) => ({
    events: Array(times).fill({ type: 'added', ...more }),
    reply: (sums.get('n') ?? 0) + 1,
  }),
});
const refuse = (code) => ({
  decide() {
    throw new RemitError(code, 'No.');
  },
});
const endings = (outcomes) => outcomes.map(({ result, error }) => error?.code ?? result);

let servers: Cluster;
let resources: TestProcess;
let host: Host<any, any, any>;
let base: number;
const start = () =>
  Host.start<any, any, any>({
    ...resources,
    decider: counter,
    config: {},
    leaseMs: 60_000,
    snapshotBytes: 1e9,
    historyDir: servers.servers.historyDir,
    redisBytes: 1e9,
    logger: silent,
  });

beforeAll(async () => {
  servers = await startServers();
  resources = await connectProcess(servers.env(), silent);
  host = await start();
});
beforeEach(async () => {
  await eventually(() => host.leader?.signal.aborted === false);
  base = host.state.sums.get('n') ?? 0;
});
afterAll(async () => {
  await host?.stop();
  await resources?.close();
  await servers?.stop();
});

it('commits what arrives together as one message, each decided on top of the last', async () => {
  const before = resources.log.sequence;
  const outcomes = await Promise.all([1, 2, 3].map(() => host.leader.submit([add()])));
  expect(endings(outcomes.flat())).toEqual([base + 1, base + 2, base + 3]);
  expect(resources.log.sequence).toBe(before + 1);
});

it('goes on after a lasting refusal, and refuses the rest after a passing one', async () => {
  const outcomes = await host.leader.submit([refuse('FORBIDDEN'), add(), refuse('RATE_LIMITED'), add()]);
  expect(endings(outcomes)).toEqual(['FORBIDDEN', base + 1, 'RATE_LIMITED', 'RATE_LIMITED']);
});

it('refuses a decision that no message could hold, and is not held up by it', async () => {
  const body = { text: '€'.repeat(1024 ** 2) };
  const outcomes = await host.leader.submit([add({ body }, 3), add({}, 70_000), add({ body }, 2)]);
  expect(endings(outcomes)).toEqual(['TOO_LARGE', 'TOO_LARGE', base + 1]);
});

it('stores an append once when its answer is lost', async () => {
  const { log } = resources;
  const append = log.append.bind(log);
  jest.spyOn(log, 'append').mockImplementationOnce(async (...args) => {
    void append(...args);
    throw new Error('TIMEOUT');
  });
  expect(endings(await host.leader.submit([add()]))).toEqual([base + 1]);
  expect(endings(await host.leader.submit([add()]))).toEqual([base + 2]);
  expect(silent.warn).toHaveBeenCalledWith({ err: new Error('TIMEOUT'), attempt: 1 }, 'a commit failed');
});

describe('an early decision', () => {
  const early = { decide: (state) => ({ ...add().decide(state), early: true }) };

  it('is answered before its commit, which a read waits for', async () => {
    expect(endings(await host.leader.submit([early]))).toEqual([base + 1]);
    expect(host.state.sums.get('n') ?? 0).toBe(base);
    await host.leader.catchUp();
    expect(host.state.sums.get('n')).toBe(base + 1);
  });

  it('is committed though no one waits for it', async () => {
    await host.leader.submit([early, early]);
    await eventually(() => host.state.sums.get('n') === base + 2);
  });

  it('ends the term if it is lost', async () => {
    const { leader } = host;
    const full = Object.assign(new Error('full'), { api_error: { err_code: 10077 } });
    jest.spyOn(resources.log, 'append').mockRejectedValueOnce(full);
    await leader.submit([early]);
    await eventually(() => leader.signal.aborted);
    expect(host.state.sums.get('n')).toBe(base);
  });
});

it('decides again while a record is pending, and refuses for now if it does not come', async () => {
  const pendingUntil = (sum: number) => ({
    decide({ sums }) {
      if ((sums.get('n') ?? 0) < sum) throw new RecordPending('Not yet.');
      return { events: [], reply: 'known' };
    },
  });
  const waiting = host.leader.submit([pendingUntil(base + 1), pendingUntil(Infinity), add()]);
  await host.leader.submit([add()]);
  expect(endings(await waiting)).toEqual(['known', 'UNAVAILABLE', 'UNAVAILABLE']);
});

it('fences out a leader that has not heard of its rival', async () => {
  const stale = new Leader({ ...host.replica, store: host.replica.store } as any, resources.log, {}, silent);
  await host.leader.submit([add()]);
  const append = jest.spyOn(resources.log, 'append').mockClear();
  const outcomes = stale.submit([add()]);
  await eventually(() => append.mock.calls.length > 1);
  stale.end();
  expect(endings(await outcomes)).toEqual(['UNAVAILABLE']);
  await resources.log.catchUp();
  expect(host.state.sums.get('n')).toBe(base + 1);
});

it('takes a jump of the clock for an outage, and fires no timer by it', async () => {
  const fire = jest.fn(() => []);
  const { leader } = host;
  await leader.submit([add()]);
  const dueAt = Date.now() + 3_600_000;
  new TimerRunner({ table: ({ sums }) => sums, dueAt: () => dueAt, fire }, leader);
  const now = jest.spyOn(Date, 'now').mockReturnValue(dueAt + 1);
  await new Promise((resolve) => leader.signal.addEventListener('abort', resolve));
  now.mockRestore();
  expect(fire).not.toHaveBeenCalled();
});

it('starts from the snapshot that it left, without reading the log before it', async () => {
  await host.leader.submit([add()]);
  await host.stop();
  const evolve = jest.spyOn(counter, 'evolve');
  host = await start();
  expect(host.state.sums.get('n')).toBe(base + 1);
  expect(evolve.mock.calls.filter(([, { event }]: any) => event.type === 'added')).toEqual([]);
});

it('shares a snapshot once it leads, if it kept its last to itself as a follower', async () => {
  const follower = await start();
  const kept = jest.spyOn(follower.history, 'saveSnapshot');
  follower.snapshotSoon();
  await eventually(() => kept.mock.calls.length > 0);
  await host.stop();
  host = follower;
  await eventually(() => host.leader !== undefined);
  const shared = new Snapshots(resources.snapshots, `${resources.log.id}:policy:1`);
  await eventually(async () => (await shared.load())?.sequence === host.replica.sequence);
  expect(kept).toHaveBeenCalledTimes(2);
});

it('stops if the log is replaced by another', async () => {
  const fail = jest.spyOn(resources.control, 'fail').mockImplementation(() => undefined);
  const { streams } = await resources.nats.jetstreamManager();
  await streams.update('EVENTS', { metadata: { remit_log_id: 'another' } });
  await expect(resources.log.catchUp()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect(String(fail.mock.calls[0])).toMatch('EVENTS was replaced');
});
