import { once } from 'node:events';
import { WebSocket } from 'ws';
import { WEBSOCKET_PATH } from '#protocol';
import { type BenchBus, type Identity, onBus } from '../bench-bus';
import { HostileAgent } from '../hostile-agent';
import { sdkTeam } from '../teams';
import { inParallel, measure } from '../timing';
import { mb, ms, runnerOf, type Suite, times, whole } from '../trial';

/** What one badly behaved agent costs the others, who keep 8 round trips in flight. */

const OTHERS_IN_FLIGHT = 8;
/** An empty setting has its default. The rate limit is set on the identity, since the others need theirs raised. */
const DEFAULT_QUOTAS = {
  REMIT_DAILY_BYTES: '',
  REMIT_CONTRACT_WRITE_LIMIT: '',
  REMIT_CONTRACT_QUESTION_LIMIT: '',
  REMIT_CONTRACT_OPEN_QUESTIONS: '',
};

async function subscribe({ url, id, token }: Identity): Promise<WebSocket> {
  const socket = new WebSocket(url + WEBSOCKET_PATH).on('error', () => undefined);
  await once(socket, 'open');
  socket.send(JSON.stringify({ type: 'subscribe', agent_id: id, token }));
  return socket;
}

const beside = (misbehave: (bus: BenchBus) => Promise<() => string>, env: Record<string, string> = {}) =>
  onBus({ env }, async (bus, options) => {
    // Neither run waits for audit to catch up, which it never does beside a flood.
    const { roundTrip } = await sdkTeam(bus, 2);
    await measure({ roundTrip }, OTHERS_IN_FLIGHT, options.seconds / 2);
    const [before, heapBefore] = [
      await measure({ roundTrip }, OTHERS_IN_FLIGHT, options.seconds),
      await bus.heapBytes(),
    ];
    const finish = await misbehave(bus);
    const after = await measure({ roundTrip }, OTHERS_IN_FLIGHT, options.seconds);
    return { before, after, grownBytes: (await bus.heapBytes()) - heapBefore, note: finish() };
  });

export const trials = {
  /** It never reads its socket, with 200 MB of mail waiting. */
  deaf: beside(async (bus) => {
    (await subscribe(await bus.register('deaf'))).pause();
    const sender = await bus.join('sender');
    await inParallel(2000, 4, () => sender.send({ type: 'message', to: 'deaf', body: 'x'.repeat(100_000) }));
    await bus.settled();
    return () => 'a receiver that never reads its 200 MB of mail';
  }),

  /** It keeps 2,000 sends outstanding, far past its rate limit, and ignores every refusal. */
  flood: beside(async (bus) => {
    const socket = await subscribe(await bus.register('flooder', { signed: false, rate_limit: 100 }));
    const frame = JSON.stringify({ type: 'message', to: 'admin', body: 'x'.repeat(500) });
    let answers = 0;
    socket.on('message', () => {
      answers++;
      socket.send(frame);
    });
    for (let i = 0; i < 2000; i++) socket.send(frame);
    return () => `a sender that floods past its limit (${whole(answers)} refusals)`;
  }),

  worst: beside(async (bus) => {
    const profile = { signed: false, contracts: true, trust_level: 0, rate_limit: 100 };
    const agent = new HostileAgent(await bus.register('hostile', profile));
    await agent.start();
    return () => `an agent at its worst (${agent.stop()})`;
  }, DEFAULT_QUOTAS),
};

export const neighbours: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);
  for (const name of ['deaf', 'flood', 'worst'] as const) {
    const { before, after, grownBytes, note } = await run(name);
    const share = after.perSecond / before.perSecond;
    const figure = `${times(share)} their rate; p99 ${ms(before.p99Ms)} to ${ms(after.p99Ms)}; heap grew ${mb(grownBytes)}`;
    yield { case: `others beside ${note}`, figure, target: 'within 20%', met: share >= 0.8 };
  }
};
