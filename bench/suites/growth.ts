import { execFileSync } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CLI } from '#launcher';
import { connect } from '#sdk';
import { onBus } from '../bench-bus';
import { sdkTeam } from '../teams';
import { checkedTrip, IN_FLIGHT, inParallel, median, timeMs, medianMs } from '../timing';
import { type Finding, ms, runnerOf, type Suite, times, whole } from '../trial';

/** Checks that operations do not get slower as the bus stores more. */

const SAMPLES = 500;
const RECORDS_PER_TRIP = 8;

/** The median times of some actions, taken in turns so that a change in the machine falls on all alike. */
async function inTurns<Name extends string>(
  samples: number,
  actions: Record<Name, () => unknown>,
): Promise<Record<Name, number>> {
  const all = Object.entries<() => unknown>(actions).map(([name, action]) => ({
    name,
    action,
    taken: [] as number[],
  }));
  for (let i = 0; i < samples; i++) for (const { action, taken } of all) taken.push(await timeMs(action));
  return Object.fromEntries(all.map(({ name, taken }) => [name, median(taken)])) as Record<Name, number>;
}

export const trials = {
  openTasks: onBus({ env: { REMIT_INBOX_LIMIT: '1000000' } }, async (bus, { scale }) => {
    const lead = await bus.join('lead', { trust_level: 4 });
    const dev = await bus.join('dev', { trust_level: 4 });
    await bus.register('tester');
    const open = (): Promise<unknown> =>
      lead.send({ type: 'task_delegation', to: 'dev', task: { id: randomUUID(), description: 'Open' } });
    const scope = { paths: ['src/**'] };
    await lead.send({
      type: 'task_delegation',
      to: 'dev',
      task: { id: 'parent', description: 'Parent', scope },
    });
    /** Each is cancelled again, outside the timing, so that the number of open tasks holds. */
    const delegationMs = async (): Promise<number> => {
      const taken: number[] = [];
      while (taken.length < 4 * SAMPLES) {
        const task = {
          id: randomUUID(),
          description: 'Child',
          parent_task_id: 'parent',
          scope: { paths: ['src/a/**'] },
        };
        taken.push(await timeMs(() => dev.send({ type: 'task_delegation', to: 'tester', task })));
        await dev.cancel(task.id);
      }
      return median(taken.slice(-SAMPLES));
    };
    await inParallel(99, 8, open);
    const fewMs = await delegationMs();
    const many = 100_000 * scale;
    await inParallel(many - 100, IN_FLIGHT, open);
    await bus.settled();
    return { many, fewMs, manyMs: await delegationMs() };
  }),

  contract: onBus({}, async (bus, { scale }) => {
    const identity = await bus.register('worker', { signed: false });
    const worker = await connect(identity);
    const draft = async (): Promise<string> =>
      (await worker.call('initContract', { task_id: null })).contract_id;
    const add = (contract_id: string): Promise<unknown> =>
      worker.call('addContractEntry', {
        contract_id,
        field: 'evidence_report.key_outputs',
        value: randomUUID(),
      });
    const long = await draft();
    const entries = 10_000 * scale;
    await inParallel(entries, 8, () => add(long));
    const fresh: string[] = [];
    while (fresh.length < 200) fresh.push(await draft());
    const calls = await inTurns(fresh.length, {
      send: () => worker.send({ type: 'message', to: 'admin', body: randomUUID() }),
      first: () => add(fresh.pop() as string),
      last: () => add(long),
    });
    const env = { ...process.env, REMIT_URL: identity.url, REMIT_TOKEN: identity.token };
    const commands = await inTurns(40, {
      node: () => execFileSync(process.execPath, ['-e', '0']),
      cli: () =>
        execFileSync(
          process.execPath,
          [CLI, 'contract', 'add', 'key_outputs', randomUUID(), '--draft-id', long],
          { env },
        ),
    });
    return { entries, ...calls, ...commands };
  }),

  audit: onBus({}, async (bus, { scale }) => {
    const team = await sdkTeam(bus, 20);
    const { operator } = bus;
    const tasks: string[] = [];
    const anyTask = (): string => tasks[randomInt(tasks.length)] as string;
    const stageAt = async (records: number): Promise<Record<string, number>> => {
      const trip = (): Promise<void> =>
        checkedTrip((id, task) => {
          tasks.push(id);
          return team.roundTrip(id, task);
        });
      await inParallel(records / RECORDS_PER_TRIP - tasks.length, IN_FLIGHT, trip);
      await bus.settled();
      const { size } = await operator.call('getCheckpoint', {});
      const reads = {
        'search by task': () => operator.call('searchAudit', { task: anyTask() }),
        'search by agent and type': () =>
          operator.call('searchAudit', {
            agent: `worker-${randomInt(10)}`,
            type: 'task.closed',
            after: randomInt(size >> 1),
            limit: 20,
          }),
        'inclusion proof': () => operator.call('getInclusionProof', { index: randomInt(size), size }),
        'consistency proof': () =>
          operator.call('getConsistencyProof', { from: randomInt(1, size), to: size }),
        "a task's bundle": () => operator.call('proveAudit', { task: anyTask() }),
      };
      await inTurns(SAMPLES, reads);
      return inTurns(SAMPLES, reads);
    };
    const [few, many] = [await stageAt(10_000), await stageAt(1_000_000 * scale)];

    const file = join(bus.dir, 'export.jsonl');
    const env = { ...process.env, REMIT_URL: bus.url, REMIT_TOKEN: bus.admin.token };
    const remit = (...args: string[]): unknown =>
      execFileSync(process.execPath, [CLI, 'audit', ...args], { env, stdio: 'pipe' });
    const exportMs = await timeMs(() => remit('export', '--out', file));
    const { key, size } = await operator.call('getCheckpoint', {});
    const parse = (): Promise<unknown> =>
      new Promise((resolve) =>
        createInterface(createReadStream(file)).on('line', JSON.parse).on('close', resolve),
      );
    const parseMs = await medianMs(3, parse);
    const verifyMs = await medianMs(3, () => remit('verify', file, '--key', key, '--no-signatures'));
    return { size, few, many, exportMs, parseMs, verifyMs };
  }),
};

function within(label: string, timeTaken: number, base: number, of: string, limit: number): Finding {
  const ratio = timeTaken / base;
  return {
    case: label,
    figure: `${ms(timeTaken)}, ${times(ratio)} ${of}`,
    target: `within ${limit}x`,
    met: ratio <= limit,
  };
}

export const growth: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);

  const { many: open, fewMs, manyMs } = await run('openTasks');
  yield within(`a sub-delegation with ${whole(open)} open tasks`, manyMs, fewMs, 'with 100', 1.5);

  const { entries, send, first, last, node, cli } = await run('contract');
  yield within('contract add, 1st entry', first, send, 'a plain send', 1.5);
  yield within(`contract add, ${whole(entries)}th entry`, last, send, 'a plain send', 1.5);
  yield within('`remit contract add`', cli, node, '`node -e 0`', 1.6);

  const { size, few, many, exportMs, parseMs, verifyMs } = await run('audit');
  for (const [read, taken] of Object.entries(many)) {
    yield within(`audit of ${whole(size)} records: ${read}`, taken, few[read] as number, 'with 10,000', 2);
  }
  yield within('`remit audit verify --no-signatures` of them', verifyMs, parseMs, 'parsing the file', 3);
  yield { case: '`remit audit export` of them', figure: ms(exportMs) };
};
