import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, HttpClient } from '#sdk';
import { type BenchBus, onBus } from '../bench-bus';
import { startPeer } from '../peer';
import { inParallel, medianMs, timeMs } from '../timing';
import { ms, type Options, runnerOf, type Suite, times, whole } from '../trial';
import { type RoundTrip, taskFor, work } from '../workload';

/** Pools, claims, usage reports and pauses. */

const INSTANCES = 50;
const POOL_TASKS = 2000;
const BACKLOG = 100_000;
const DEEPEST_CHAIN = 32;

/** From 20 ms to a second, most of them short, and the same for each system. */
const lengthsMs = (count: number): number[] =>
  Array.from({ length: count }, (_, i) => Math.round(20 * 50 ** ((i * 0.618034) % 1)));

async function workSlowly(task: string): Promise<string> {
  await sleep(Number(task.slice(task.lastIndexOf(' '))));
  return work(task);
}

async function drain(roundTrip: RoundTrip, { scale }: Options): Promise<{ tookMs: number; idealMs: number }> {
  const run = (lengths: number[]): Promise<unknown> =>
    Promise.all(
      lengths.map(async (length) => {
        const id = randomUUID();
        const task = `${taskFor(id)} ${length}`;
        if ((await roundTrip(id, task)) !== work(task)) throw new Error(`The result of task ${id} is wrong.`);
      }),
    );
  await run(lengthsMs(4 * INSTANCES));
  const lengths = lengthsMs(POOL_TASKS * scale);
  return { tookMs: await timeMs(() => run(lengths)), idealMs: lengths.reduce((a, b) => a + b) / INSTANCES };
}

/** Queues tasks for `worker`, from two delegators, since one may keep only so much open. */
async function queue(bus: BenchBus, from: string, count: number): Promise<void> {
  const leads = await Promise.all(
    [0, 1].map(async (i) =>
      connect({
        ...(await bus.register(`${from}-${i}`, { trust_level: 2, signed: false })),
        onWarning: () => undefined,
      }),
    ),
  );
  await inParallel(count, 256, (i) =>
    leads[i % 2]?.send({
      type: 'task_delegation',
      to: 'worker',
      task: { id: randomUUID(), description: 'Wait' },
    }),
  );
  await bus.settled();
}

export const trials = {
  bullmq: async (options: Options): ReturnType<typeof drain> => {
    const { roundTrip } = await startPeer('bullmq', {
      work: workSlowly,
      workerCount: INSTANCES,
      inFlight: INSTANCES,
    });
    return drain(roundTrip, options);
  },

  pool: onBus({}, async (bus, options) => {
    const identity = await bus.register('worker');
    await inParallel(INSTANCES, 10, async () =>
      (await connect(identity)).onTask((task) => workSlowly(task.description), { concurrency: 1 }),
    );
    const lead = await bus.join('lead', { trust_level: 2 });
    return drain(
      async (id, description) => (await lead.delegate('worker', { id, description })).result,
      options,
    );
  }),

  backlog: onBus({ env: { REMIT_INBOX_LIMIT: String(2 * BACKLOG) } }, async (bus, { scale }) => {
    const worker = new HttpClient(await bus.register('worker', { signed: false }));
    const claim = async (): Promise<number> =>
      (await worker.call('receive', { max_tasks: 1 })).messages.length;
    const claimMs = (): Promise<number> =>
      medianMs(100, async () => {
        if ((await claim()) !== 1) throw new Error('A claim got no task.');
      });
    await queue(bus, 'warm-up', 250);
    await claimMs();
    const shortMs = await claimMs();
    await queue(bus, 'lead', BACKLOG * scale);
    const longMs = await claimMs();
    const pauseMs = await timeMs(async () => {
      await bus.operator.call('pause', {});
      const { messages } = await worker.call('receive', { max_tasks: 1, wait: 5 });
      if (messages.length === 0 || messages.some(({ type }) => type !== 'notice'))
        throw new Error('The pause let a task through, or told no handler.');
    });
    return { shortMs, longMs, pauseMs, queued: BACKLOG * scale };
  }),

  reports: onBus({}, async (bus) => {
    const human = new HttpClient(await bus.register('owner', { role: 'human', signed: false }));
    const worker = new HttpClient(await bus.register('worker', { signed: false }));
    for (let depth = 1; depth <= DEEPEST_CHAIN; depth++) {
      const parent_task_id = depth === 1 ? null : `level-${depth - 1}`;
      const task = { id: `level-${depth}`, description: 'Spend', parent_task_id, budget: { usd: 1000 } };
      await human.call('send', { type: 'task_delegation', to: 'worker', task });
    }
    const report = (depth: number) => () => worker.call('reportUsage', { id: `level-${depth}`, usd: 0.001 });
    const send = (): Promise<unknown> => worker.call('send', { type: 'message', to: 'owner', body: 1 });
    const timesMs = [];
    for (const action of [send, report(1), send, report(1), report(DEEPEST_CHAIN)])
      timesMs.push(await medianMs(1000, action));
    const [sendMs, rootMs, deepMs] = timesMs.slice(2) as [number, number, number];
    return { sendMs, rootMs, deepMs };
  }),
};

export const workQueue: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);
  const [theirs, { tookMs, idealMs }] = [await run('bullmq'), await run('pool')];
  const pool = `${INSTANCES} instances, ${whole(POOL_TASKS * options.scale)} uneven tasks`;
  yield {
    case: pool,
    figure: `${ms(tookMs)}, ${times(tookMs / idealMs)} the ideal time`,
    target: 'within 1.1x',
    met: tookMs <= 1.1 * idealMs,
  };
  yield {
    case: pool,
    figure: `${times(tookMs / theirs.tookMs)} bullmq's time (${ms(theirs.tookMs)})`,
    target: 'within 1x',
    met: tookMs <= theirs.tookMs,
  };

  const { shortMs, longMs, pauseMs, queued } = await run('backlog');
  yield {
    case: `a claim with ${whole(queued)} tasks queued`,
    figure: `${ms(longMs)}, ${times(longMs / shortMs)} that with 100`,
    target: 'within 1.5x',
    met: longMs <= 1.5 * shortMs,
  };
  yield {
    case: `a pause of ${whole(queued)} open tasks, until a handler is told`,
    figure: ms(pauseMs),
    target: 'under 1 s',
    met: pauseMs < 1000,
  };

  const { sendMs, rootMs, deepMs } = await run('reports');
  for (const [depth, reportMs] of [
    [1, rootMs],
    [DEEPEST_CHAIN, deepMs],
  ] as const)
    yield {
      case: `a usage report at depth ${depth}`,
      figure: `${ms(reportMs)}, ${times(reportMs / sendMs)} a plain send`,
      target: 'within 1x',
      met: reportMs <= sendMs,
    };
};
