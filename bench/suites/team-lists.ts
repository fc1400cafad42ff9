import { HttpClient } from '#sdk';
import { type BenchBus, onBus } from '../bench-bus';
import { inParallel, median, timeMs } from '../timing';
import { ms, type Options, runnerOf, type Suite, times } from '../trial';

/** One team's lists, alone on a bus and beside 99 teams that have as much work each. */

const TASKS_PER_TEAM = 400;
const RUNS = 101;
const TARGET = 1.5;

const LISTS = {
  agents: (client) => client.call('listAgents', {}),
  'open tasks': (client) => client.call('listTasks', { status: 'open', limit: 20 }),
  'all tasks': (client) => client.call('listTasks', { limit: 20 }),
  'tasks by a word': (client) => client.call('listTasks', { search: 'invoice', limit: 20 }),
  contracts: (client) => client.call('listContracts', { status: 'active', limit: 20 }),
  'audit records': (client) => client.call('searchAudit', { type: 'task', order: 'desc', limit: 20 }),
} satisfies Record<string, (client: HttpClient) => Promise<unknown>>;

/** Returns a human of the first team. */
async function fill(bus: BenchBus, teams: number, { scale }: Options): Promise<HttpClient> {
  const humans: HttpClient[] = [];
  await inParallel(teams, 16, async (i) => {
    const team = `team-${i}`;
    await bus.register(`worker-${i}`, { team, signed: false });
    humans[i] = new HttpClient(await bus.register(`human-${i}`, { team, role: 'human', signed: false }));
  });
  // Teams take turns, so that one team's rows lie scattered among the others'.
  await inParallel(teams * Math.max(25, Math.round(TASKS_PER_TEAM * scale)), 64, async (n) => {
    const task = { id: `t-${n}`, description: `Check invoice ${n}` };
    await humans[n % teams]?.call('send', { type: 'task_delegation', to: `worker-${n % teams}`, task });
  });
  await bus.settled();
  return humans[0] as HttpClient;
}

/** The two buses are asked in turn, so that whatever else the machine does slows both alike. */
async function compare(alone: HttpClient, among: HttpClient): Promise<Record<string, [number, number]>> {
  const medians: Record<string, [number, number]> = {};
  for (const [name, list] of Object.entries(LISTS)) {
    const [aloneMs, amongMs]: [number[], number[]] = [[], []];
    for (let run = 0; run < RUNS; run++) {
      aloneMs.push(await timeMs(() => list(alone)));
      amongMs.push(await timeMs(() => list(among)));
    }
    medians[name] = [median(aloneMs), median(amongMs)];
  }
  return medians;
}

export const trials = {
  lists: onBus({}, (small, options) =>
    onBus({}, async (large) => compare(await fill(small, 1, options), await fill(large, 100, options)))(
      options,
    ),
  ),
};

export const teamLists: Suite = async function* (options) {
  const medians = await runnerOf<typeof trials>(__filename, options)('lists');
  for (const [name, [alone, among]] of Object.entries(medians)) {
    yield {
      case: `A team's ${name}, with 100 teams against 1`,
      figure: `${times(among / alone)} (${ms(among)} against ${ms(alone)})`,
      target: `at most ${times(TARGET)}`,
      met: among / alone <= TARGET,
    };
  }
};
