import { execFileSync } from 'node:child_process';
import { CLI } from '#launcher';
import { operations } from '#protocol';
import { connect } from '#sdk';
import { onBus, type Identity } from '../bench-bus';
import { type Door, overHttp, overNats, type PlainClient } from '../teams';
import { median, timeMs } from '../timing';
import { runnerOf, type Suite } from '../trial';
import { buildFixtures, type Case } from './wide-cases';
import { type Row, timeInterop } from './wide-interop';

const SAMPLES = 9;

const overSocket: Door = async (_bus, identity) => {
  const agent = await connect(identity);
  return (operation, input) => agent.call(operation as 'whoami', input as never);
};

const DOORS = { HTTP: overHttp, NATS: overNats, SDK: overSocket };

async function typical({ input }: Case, call: (input: object) => unknown): Promise<number> {
  const taken: number[] = [];
  while (taken.length < SAMPLES) {
    const next = await input();
    taken.push(await timeMs(() => call(next)));
  }
  return median(taken);
}

function remit({ url, token }: Identity, args: string[]): void {
  const env = { ...process.env, REMIT_URL: url, REMIT_TOKEN: token };
  execFileSync(process.execPath, [CLI, ...args], { env, stdio: 'pipe', maxBuffer: Infinity });
}

export const trials = {
  operations: onBus({}, async (bus, { scale }) => {
    const { identities, cases } = await buildFixtures(bus, scale);
    const clients = new Map<string, PlainClient>();
    const rows: Row[] = [];
    for (const each of cases) {
      const { operation, size, by, command } = each;
      const taken: Record<string, number> = {};
      for (const [name, door] of Object.entries(DOORS)) {
        const client = clients.get(name + by) ?? (await door(bus, identities[by]));
        clients.set(name + by, client);
        taken[name] = await typical(each, (input) => client(operation, input));
      }
      if (command) taken.CLI = await typical(each, (input) => remit(identities[by], command(input as never)));
      rows.push({ operation, size, taken });
    }
    return rows.concat(await timeInterop(bus, SAMPLES));
  }),
};

const firstOf = ({ taken }: Row): number => Object.values(taken)[0] as number;

/** Slowest first, since that is the order to fix them in. */
export const wide: Suite = async function* (options) {
  const rows = await runnerOf<typeof trials>(__filename, options)('operations');
  for (const { operation, size, taken } of rows.sort((a, b) => firstOf(b) - firstOf(a))) {
    const figure = Object.entries(taken).map(([door, each]) => `${door} ${each.toFixed(1)}`);
    yield { case: size ? `${operation}, ${size}` : operation, figure: `${figure.join(', ')} ms` };
  }
  const untimed = Object.keys(operations).filter((name) => !rows.some(({ operation }) => operation === name));
  if (untimed.length > 0) yield { case: untimed.join(', '), figure: 'not timed' };
};
