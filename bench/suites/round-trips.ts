import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterOptions } from '#launcher';
import { type BenchBus, onBus } from '../bench-bus';
import { a2aTeam } from '../interop';
import { type PeerName, startPeer } from '../peer';
import { overHttp, overNats, plainly, plainTeam, sdkTeam, withContract } from '../teams';
import { IN_FLIGHT, measure, type Speed, type Subject } from '../timing';
import { type Finding, ms, type Options, runnerOf, type Suite, times, whole } from '../trial';

/** With 256 in flight, and then, on the same warm system, with one. */
type SpeedTrial = (options: Options) => Promise<{ busy: Speed; alone?: Speed }>;

async function speedsOf(subject: Subject, seconds: number, alone: boolean): ReturnType<SpeedTrial> {
  const busy = await measure(subject, IN_FLIGHT, seconds);
  return { busy, alone: alone ? await measure(subject, 1, seconds) : undefined };
}

const peer =
  (name: PeerName, { alone = false } = {}): SpeedTrial =>
  async ({ seconds }) =>
    speedsOf(await startPeer(name), seconds, alone);

const remit = (
  team: (bus: BenchBus) => Promise<Subject>,
  { alone = false, layout }: { alone?: boolean } & Pick<ClusterOptions, 'layout'> = {},
): SpeedTrial =>
  onBus({ layout }, async (bus, { seconds, profile }) => {
    const cpuSeconds = (): Promise<number> => bus.total(/^process_cpu_seconds_total/);
    const speeds = speedsOf({ ...(await team(bus)), cpuSeconds }, seconds, alone);
    if (!profile) return speeds;
    await bus.inspect(async (inspector, name) => {
      await inspector.startProfile();
      await speeds;
      writeFileSync(join(profile, `${name}.cpuprofile`), JSON.stringify(await inspector.endProfile()));
    });
    return speeds;
  });

export const trials = {
  'a2a-sqlite': peer('a2a-sqlite'),
  jetstream: peer('jetstream', { alone: true }),
  bullmq: peer('bullmq'),
  signed: remit((bus) => sdkTeam(bus, 2), { alone: true }),
  'signed-100': remit((bus) => sdkTeam(bus, 100)),
  'signed-separate': remit((bus) => sdkTeam(bus, 2), { layout: 'separate' }),
  'one-slot': onBus({}, async (bus, { seconds }) =>
    measure(await sdkTeam(bus, 2, {}, plainly, 1), 1, seconds),
  ),
  contract: remit((bus) => sdkTeam(bus, 2, { contracts: true }, withContract)),
  'contract-100': remit((bus) => sdkTeam(bus, 100, { contracts: true }, withContract)),
  token: remit((bus) => sdkTeam(bus, 2, { signed: false })),
  http: remit((bus) => plainTeam(bus, overHttp)),
  a2a: remit(a2aTeam),
  nats: remit((bus) => plainTeam(bus, overNats)),
};

export const roundTrips: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);
  const against = async (
    label: string,
    ours: Exclude<keyof typeof trials, 'one-slot'>,
    theirs: PeerName,
    goal?: number,
  ): Promise<Finding> => {
    const [their, our] = [(await run(theirs)).busy.perSecond, (await run(ours)).busy.perSecond];
    const figure = `${whole(our)}/s, ${times(our / their)} ${theirs} (${whole(their)}/s)`;
    return { case: label, figure, ...(goal && { target: `${goal}x`, met: our / their >= goal }) };
  };
  yield against('signed, SDK, 2 agents', 'signed', 'a2a-sqlite', 2);
  yield against('signed, SDK, 100 agents', 'signed-100', 'a2a-sqlite', 2);
  yield against('signed, SDK, 2 agents, contract gate on', 'contract', 'a2a-sqlite', 2);
  yield against('signed, SDK, 100 agents, contract gate on', 'contract-100', 'a2a-sqlite', 2);
  const apart = (await run('signed-separate')).busy.perSecond;
  const share = apart / (await run('signed')).busy.perSecond;
  yield {
    case: 'signed, SDK, 2 agents, a process for each service',
    figure: `${whole(apart)}/s, ${times(share)} one process`,
    target: '0.85x',
    met: share >= 0.85,
  };
  yield against('signed, plain HTTP', 'http', 'a2a-sqlite', 1);
  yield against('signed, plain NATS', 'nats', 'a2a-sqlite', 1.5);
  yield against('the official A2A client, to an SDK worker', 'a2a', 'a2a-sqlite', 1);
  yield against('token only, SDK', 'token', 'jetstream', 2);
  yield against('token only, SDK', 'token', 'bullmq', 1);

  const theirs = (await run('jetstream')).alone as Speed;
  const { p50Ms, p99Ms } = (await run('signed')).alone as Speed;
  const figure = `${ms(p50Ms)}, ${times(p50Ms / theirs.p50Ms)} jetstream (${ms(theirs.p50Ms)})`;
  yield { case: 'one in flight, signed: p50', figure, target: 'within 2x', met: p50Ms <= 2 * theirs.p50Ms };
  yield {
    case: 'one in flight, signed: p99',
    figure: `${ms(p99Ms)}, ${times(p99Ms / p50Ms)} our p50`,
    target: 'within 4x',
    met: p99Ms <= 4 * p50Ms,
  };
  const oneSlot = (await run('one-slot')).p50Ms;
  yield {
    case: 'one in flight, signed, to a worker with one slot: p50',
    figure: `${ms(oneSlot)}, ${times(oneSlot / theirs.p50Ms)} jetstream`,
  };

  for (const name of ['token', 'signed', 'signed-100', 'contract'] as const) {
    const { servicesUs, agentsUs } = (await run(name)).busy;
    yield {
      case: `CPU for a round trip: ${name}`,
      figure: `services ${whole(servicesUs)} µs, agents ${whole(agentsUs)} µs`,
    };
  }
};
