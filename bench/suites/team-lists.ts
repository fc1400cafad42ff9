import { HttpClient } from '#sdk';
import { onBus } from '../bench-bus';
import { inParallel, medianMs } from '../timing';
import { ms, runnerOf, type Suite, times, type Trial } from '../trial';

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

const withTeams = (count: number): ((options: Parameters<Trial>[0]) => Promise<Record<string, number>>) =>
  onBus({}, async (bus, { scale }) => {
    const humans: HttpClient[] = [];
    for (let i = 0; i < count; i++) {
      const team = `team-${i}`;
      await bus.register(`worker-${i}`, { team, signed: false });
      humans.push(new HttpClient(await bus.register(`human-${i}`, { team, role: 'human', signed: false })));
    }
    // Teams take turns, so that one team's rows lie scattered among the others'.
    let sent = 0;
    await inParallel(count * Math.max(25, Math.round(TASKS_PER_TEAM * scale)), 64, async () => {
      const n = sent++;
      const task = { id: `t-${n}`, description: `Check invoice ${n}` };
      await humans[n % count]?.call('send', { type: 'task_delegation', to: `worker-${n % count}`, task });
    });
    await bus.settled();
    const medians: Record<string, number> = {};
    for (const [name, list] of Object.entries(LISTS)) {
      const read = (): Promise<unknown> => list(humans[0] as HttpClient);
      // The first round warms the process up, which the larger set-up would otherwise do for one side only.
      await medianMs(RUNS, read);
      medians[name] = await medianMs(RUNS, read);
    }
    return medians;
  });

export const trials = { one: withTeams(1), hundred: withTeams(100) };

export const teamLists: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);
  const [one, hundred] = [await run('one'), await run('hundred')];
  for (const name of Object.keys(LISTS)) {
    const [alone, among] = [one[name] as number, hundred[name] as number];
    yield {
      case: `A team's ${name}, with 100 teams against 1`,
      figure: `${times(among / alone)} (${ms(among)} against ${ms(alone)})`,
      target: `at most ${times(TARGET)}`,
      met: among / alone <= TARGET,
    };
  }
};
