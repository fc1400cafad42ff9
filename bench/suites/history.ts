import { execFile } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DAY_MS } from '#domain';
import { CLI, eventually } from '#launcher';
import { type BenchBus, bytesIn, onBus } from '../bench-bus';
import { sdkTeam, withContract } from '../teams';
import { checkedTrip, IN_FLIGHT, inParallel, medianMs, timeMs } from '../timing';
import { type Finding, mb, ms, runnerOf, type Suite, times, whole } from '../trial';
import { taskFor } from '../workload';

/** What finished work costs as it piles up, and what losing a store of it does to sends. */

const SAMPLES = 200;
const SCREEN_SAMPLES = 5;
const RESTARTS = 5;
/** A restart replays the log since the last snapshot, so each is timed at the same distance from one. */
const TASKS_SINCE_SNAPSHOT = 2000;
const WATCHED_SENDS = 500;
const EXPORT_TARGET_MS = 7000;
const RETENTION_MS = 10_000;
const RETENTION_ROUNDS = 10;
/** Enough to fill several of NATS's files, which it frees only whole. */
const TASKS_PER_ROUND = 20_000;

/** From the end of the process until the next is ready. */
async function restartMs(bus: BenchBus, signal: NodeJS.Signals): Promise<number> {
  await bus.kill('all', signal);
  return timeMs(() => bus.start('all').then(() => bus.ready()));
}

/** The longest that one send takes, from `fault` until some more have gone after its end. */
async function longestSendMs(send: () => unknown, fault: () => Promise<unknown>): Promise<number> {
  let left = Infinity;
  let longest = 0;
  const sending = async (): Promise<void> => {
    while (left-- > 0) longest = Math.max(longest, await timeMs(send));
  };
  await Promise.all([sending(), fault().finally(() => (left = WATCHED_SENDS))]);
  return longest;
}

/** What each of the dashboard's screens reads when it opens. */
const screenReads = ({ operator }: BenchBus): (() => Promise<unknown>[])[] => [
  () => [
    operator.call('listEscalations', { status: 'open', limit: 20 }),
    operator.call('listApprovals', { status: 'pending', limit: 20 }),
    operator.call('listContracts', { status: 'waiting', state: 'NEEDS_VERIFICATION', limit: 200 }),
    operator.call('listTasks', { overdue: true, limit: 20 }),
    operator.call('listDeadLetters', { limit: 20 }),
  ],
  () => [
    operator.call('listTrees', { status: 'open' }),
    operator.call('listTrees', { status: 'closed', limit: 20 }),
  ],
  () => [operator.call('listTrees', { status: 'failed', limit: 20 })],
  () => [operator.call('getFlows', {}), operator.call('listPassages', { previews: true })],
  () => [operator.call('listAgents', { limit: 25 }), operator.call('getActivity', {})],
  () => [operator.call('listPools', {}), operator.call('getUsage', {})],
  () => [operator.call('getCheckpoint', {}), operator.call('searchAudit', { order: 'desc', limit: 40 })],
];

export const trials = {
  history: onBus({}, async (bus, { scale }) => {
    const { operator } = bus;
    const team = await sdkTeam(bus, 2, { contracts: true }, withContract);
    const ids: string[] = [];
    const finish = async (count: number): Promise<void> => {
      await inParallel(count, IN_FLIGHT, () =>
        checkedTrip((id, task) => (ids.push(id), team.roundTrip(id, task))),
      );
      await bus.settled();
    };
    const stageAt = async (tasks: number): Promise<Record<'redis' | 'heap' | 'restart', number>> => {
      await finish(tasks - ids.length);
      const [redis, heap] = [await bus.redisBytes(), await bus.heapBytes()];
      let restart = 0;
      for (let run = 0; run < RESTARTS; run++) {
        // A leader that stops in good order leaves a snapshot.
        await eventually(async () => !(await bus.metrics(/^remit_leader/)).includes(0));
        await restartMs(bus, 'SIGTERM');
        await finish(TASKS_SINCE_SNAPSHOT * scale);
        restart += (await restartMs(bus, 'SIGKILL')) / RESTARTS;
      }
      return { redis, heap, restart };
    };
    const [few, many] = [await stageAt(100_000 * scale), await stageAt(1_000_000 * scale)];
    await bus.settled();
    const databaseBytes = await bus.total(/^remit_history_bytes/);
    const filterBytes = await bus.total(/^remit_history_filter_bytes/);

    const oldId = (): string => ids[randomInt(ids.length >> 1)] as string;
    const search = async (words: string): Promise<void> => {
      const { tasks } = await operator.call('listTasks', { search: words, limit: 20 });
      if (tasks.length === 0) throw new Error(`No task was found by "${words}".`);
    };
    const readMs = await medianMs(SAMPLES, () => operator.call('getTask', { id: oldId() }));
    const rareWordMs = await medianMs(SAMPLES, () => search(oldId().slice(-12)));
    const commonWordsMs = await medianMs(SAMPLES, () =>
      search(taskFor(oldId()).split(' ').slice(5, 7).join(' ')),
    );

    let slowestScreenMs = 0;
    for (const reads of screenReads(bus))
      slowestScreenMs = Math.max(slowestScreenMs, await medianMs(SCREEN_SAMPLES, () => Promise.all(reads())));

    const env = { ...process.env, REMIT_URL: bus.url, REMIT_TOKEN: bus.admin.token };
    const args = [CLI, 'audit', 'export', '--out', join(bus.dir, 'export.jsonl')];
    const exportMs = await timeMs(() => promisify(execFile)(process.execPath, args, { env }));
    const { size: records } = await operator.call('getCheckpoint', {});

    const sender = await bus.join('sender');
    await bus.join('reader').then((reader) => reader.onMessage(() => undefined));
    const send = (): Promise<unknown> => sender.send({ type: 'message', to: 'reader', body: 'Still there?' });
    const redisPauseMs = await longestSendMs(send, () => bus.wipeRedis());
    let rebuildMs = 0;
    const rebuildPauseMs = await longestSendMs(send, async () => {
      const areUp = async (): Promise<boolean> => !(await bus.metrics(/^remit_history_up/)).includes(0);
      bus.servers.wipeHistory();
      await eventually(async () => !(await areUp()));
      rebuildMs = await timeMs(() => eventually(areUp, { timeoutMs: 3_600_000 }));
    });

    const reads = { readMs, rareWordMs, commonWordsMs, slowestScreenMs };
    const losses = { redisPauseMs, rebuildPauseMs, rebuildMs };
    return { tasks: ids.length, few, many, databaseBytes, filterBytes, reads, exportMs, records, losses };
  }),

  /** The disk in use after each round of work, once retention has removed it. */
  retention: onBus(
    { env: { REMIT_RETENTION_DAYS: String(RETENTION_MS / DAY_MS) } },
    async (bus, { scale }) => {
      const team = await sdkTeam(bus, 2, { contracts: true }, withContract);
      const diskBytes: number[] = [];
      for (let round = 0; round < RETENTION_ROUNDS; round++) {
        const { size } = await bus.operator.call('getCheckpoint', {});
        await inParallel(TASKS_PER_ROUND * scale, IN_FLIGHT, () =>
          checkedTrip((id, task) => team.roundTrip(id, task)),
        );
        const { size: end } = await bus.operator.call('getCheckpoint', {});
        // The last records of a round may be the services' own, which are never worth a trim.
        const isTrimmed = async (): Promise<boolean> =>
          (await bus.total(/^remit_retention_removed_records/)) >= end - (end - size) / 20;
        await eventually(isTrimmed, { timeoutMs: 600_000 });
        await bus.settled();
        diskBytes.push(bytesIn(join(bus.dir, 'nats-1'), bus.servers.historyDir));
      }
      return { tasks: RETENTION_ROUNDS * TASKS_PER_ROUND * scale, diskBytes };
    },
  ),
};

const under = (label: string, takenMs: number, limitMs: number): Finding => ({
  case: label,
  figure: ms(takenMs),
  target: `under ${ms(limitMs)}`,
  met: takenMs < limitMs,
});

export const history: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);
  const { tasks, few, many, databaseBytes, filterBytes, reads, exportMs, records, losses } =
    await run('history');
  const after = `${whole(tasks)} tasks with contracts`;
  for (const [what, field, show] of [
    ['Redis', 'redis', mb],
    ['heap', 'heap', mb],
    ['restart', 'restart', ms],
  ] as const) {
    const ratio = many[field] / few[field];
    const figure = `${show(many[field])}, ${times(ratio)} with a tenth`;
    yield { case: `${after}: ${what}`, figure, target: 'within 1.2x', met: ratio <= 1.2 };
  }
  yield { case: 'the filters of used ids, outside the heap', figure: mb(filterBytes) };
  yield { case: 'history databases, for each task', figure: `${whole(databaseBytes / tasks)} bytes` };
  yield under('reading an old task', reads.readMs, 10);
  yield under('a search by a rare word', reads.rareWordMs, 100);
  yield under('a search by two words of prose', reads.commonWordsMs, 100);
  yield under("the reads of the dashboard's slowest screen", reads.slowestScreenMs, 500);
  yield under('`remit audit export`, for each million records', (exportMs * 1e6) / records, EXPORT_TARGET_MS);
  yield under('the longest send when Redis is wiped', losses.redisPauseMs, 1000);
  yield under('the longest send while the databases are rebuilt', losses.rebuildPauseMs, 1000);
  yield { case: 'rebuilding all four databases', figure: ms(losses.rebuildMs) };
};

export const retention: Suite = async function* (options) {
  const { tasks, diskBytes } = await runnerOf<typeof trials>(__filename, options)('retention');
  const half = diskBytes.length / 2;
  const [early, late] = [Math.max(...diskBytes.slice(0, half)), Math.max(...diskBytes.slice(half))];
  yield {
    case: `${whole(tasks)} tasks under retention: NATS and the databases on disk`,
    figure: `${mb(late)}, ${times(late / early)} with half`,
    target: 'within 1.2x',
    met: late / early <= 1.2,
  };
};
