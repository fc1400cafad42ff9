import { randomBytes } from 'node:crypto';
import { eventually } from '#launcher';
import type { Agent } from '#sdk';
import { onBus } from '../bench-bus';
import { sdkTeam } from '../teams';
import { checkedTrip, IN_FLIGHT, inParallel, measure, timeMs } from '../timing';
import { mb, ms, type Options, runnerOf, type Suite, times, whole } from '../trial';
import { trials as roundTrips } from './round-trips';

const PAYLOAD_BYTES = 1000;
const BROADCAST_BYTES = 100_000;
const OFFLINE_AGENTS = 100;

const rateOf = async (subject: Parameters<typeof measure>[0], { seconds }: Options): Promise<number> =>
  (await measure(subject, IN_FLIGHT, seconds)).perSecond;

export const trials = {
  hundred: roundTrips['signed-100'],

  crowd: onBus({}, async (bus, options) => {
    const team = await sdkTeam(bus, 10_000 * options.scale);
    const perSecond = await rateOf(team, options);
    const residentBytes = await bus.residentBytes();
    await bus.kill('all', 'SIGTERM');
    await bus.start('all');
    const backMs = await timeMs(() => Promise.all(team.agents.map((agent) => agent.call('whoami', {}))));
    const failedLogins = await bus.total(/^remit_refusals_total.*UNAUTHENTICATED/);
    return { agents: team.agents.length, perSecond, residentBytes, backMs, failedLogins };
  }),

  broadcast: onBus({}, async (bus, { scale }) => {
    const members: Agent[] = [];
    let heard = 0;
    await inParallel(1000 * scale, 32, async (i) => {
      const member = (await bus.join(`member-${i}`)).onMessage(() => void heard++);
      await member.join('news');
      members.push(member);
    });
    const speaker = await bus.join('speaker');
    const before = await bus.logBytes();
    const sentMs = await timeMs(() =>
      speaker.broadcast('news', randomBytes(BROADCAST_BYTES / 2).toString('hex')),
    );
    const heardMs = sentMs + (await timeMs(() => eventually(() => heard === members.length)));
    await eventually(async () => (await bus.total(/^remit_backlog_messages/)) === 0);
    return { members: members.length, storedBytes: (await bus.logBytes()) - before, heardMs };
  }),

  backlog: onBus({}, async (bus, options) => {
    const team = await sdkTeam(bus, 2);
    const sender = await bus.join('sender', { signed: false });
    await inParallel(OFFLINE_AGENTS, 8, (i) => bus.register(`offline-${i}`));
    const [rateBefore, heapBefore] = [await rateOf(team, options), await bus.heapBytes()];
    const count = 1_000_000 * options.scale;
    await inParallel(count, IN_FLIGHT, (i) =>
      sender.send({ type: 'message', to: `offline-${i % OFFLINE_AGENTS}`, body: 'Later.' }),
    );
    await bus.settled();
    const bytesEach = ((await bus.heapBytes()) - heapBefore) / count;
    return { count, bytesEach, rateBefore, rateAfter: await rateOf(team, options) };
  }),

  disk: onBus({}, async (bus, { scale }) => {
    const { roundTrip } = await sdkTeam(bus, 2);
    const tasks = 100_000 * scale;
    await inParallel(tasks, IN_FLIGHT, () => checkedTrip(roundTrip));
    await bus.settled();
    return bus.diskBytes() / tasks;
  }),
};

export const scale: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);

  const [hundred, crowd] = [await run('hundred'), await run('crowd')];
  const share = crowd.perSecond / hundred.busy.perSecond;
  const connected = `${whole(crowd.agents)} connected agents`;
  yield {
    case: `${connected}: rate`,
    figure: `${whole(crowd.perSecond)}/s, ${whole(100 * share)}% of 100 agents'`,
    target: '75%',
    met: share >= 0.75,
  };
  yield {
    case: `${connected}: services' memory`,
    figure: mb(crowd.residentBytes),
    target: 'under 1 GB',
    met: crowd.residentBytes < 1e9,
  };
  yield {
    case: `${connected}: restart`,
    figure: `all back in ${ms(crowd.backMs)}, ${crowd.failedLogins} failed logins`,
    target: 'none fails',
    met: crowd.failedLogins === 0,
  };

  const { members, storedBytes, heardMs } = await run('broadcast');
  const stored = `${whole(storedBytes / 1000)} KB stored with every delivery and ack; heard in ${ms(heardMs)}`;
  const once = storedBytes < 2 * BROADCAST_BYTES + 500 * members;
  yield {
    case: `a 100 KB broadcast to ${whole(members)} members`,
    figure: stored,
    target: 'body stored once',
    met: once,
  };

  const { count, bytesEach, rateBefore, rateAfter } = await run('backlog');
  const queued = `${whole(count)} messages queued`;
  yield {
    case: `${queued}: heap`,
    figure: `${whole(bytesEach)} bytes each`,
    target: 'under 200',
    met: bytesEach < 200,
  };
  yield {
    case: `${queued}: others' rate`,
    figure: `${whole(rateAfter)}/s, ${times(rateAfter / rateBefore)}`,
    target: '0.9x',
    met: rateAfter >= 0.9 * rateBefore,
  };

  const disk = await run('disk');
  yield {
    case: "NATS's disk for each round trip",
    figure: `${whole(disk)} bytes, ${times(disk / PAYLOAD_BYTES)} the payload`,
    target: 'under 2x',
    met: disk < 2 * PAYLOAD_BYTES,
  };
};
