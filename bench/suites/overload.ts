import { globalAgent } from 'node:http';
import { connect as connectNats, type NatsConnection } from 'nats';
import { eventually } from '#launcher';
import { inboxPrefix, SUBJECTS } from '#protocol';
import { connect } from '#sdk';
import { type BenchBus, type Identity, onBus } from '../bench-bus';
import { overHttp } from '../teams';
import { inParallel, timeMs } from '../timing';
import { ms, type Options, runnerOf, type Suite, whole } from '../trial';

/** The longest that anyone waits for an answer while a part of the bus is swamped. */

const TARGET_MS = 1000;
const BURST = 2000;
const FLOOD = 10_000;
const READS = 8000;
/** For a reader that has too much open, and for a read that has waited too long for its turn. */
const OVERLOAD_CODES = ['RATE_LIMITED', 'UNAVAILABLE'];
const UNSIGNED = { signed: false };

const note = (body: string): object => ({ type: 'message', to: 'reader', body });

const natsAs = ({ natsUrl }: BenchBus, { id, token }: Identity): Promise<NatsConnection> =>
  connectNats({ servers: natsUrl, user: id, pass: token, inboxPrefix: inboxPrefix(id), noAsyncTraces: true });

/** The longest that `action` takes, done again and again until `load` has ended. */
async function longestBeside(load: Promise<unknown>, action: () => unknown): Promise<number> {
  let [longest, ended] = [0, false];
  const ending = load.finally(() => (ended = true));
  while (!ended) longest = Math.max(longest, await timeMs(action));
  await ending;
  return longest;
}

/** Two bursts at once. `keptConnections` of their 512 connections are open when they begin. */
const burstWithRedisPaused = (keptConnections: number): ((options: Options) => Promise<number>) =>
  onBus({}, async (bus) => {
    globalAgent.maxFreeSockets = keptConnections;
    await bus.register('reader');
    const call = await overHttp(bus, await bus.register('sender', UNSIGNED));
    let longest = 0;
    const burst = (prefix: string): Promise<void> =>
      inParallel(BURST, 256, async (i) => {
        longest = Math.max(longest, await timeMs(() => call('send', { ...note('Hello.'), id: prefix + i })));
      });
    await Promise.all([burst('old'), burst('other')]);
    await bus.settled();
    await bus.kill('redis', 'SIGSTOP');
    longest = 0;
    // The repeats need their rows from a store.
    await Promise.all([burst('new'), burst('old')]).finally(() => bus.kill('redis', 'SIGCONT'));
    return longest;
  });

export const trials = {
  pausedRedis: burstWithRedisPaused(512),
  newConnections: burstWithRedisPaused(256),

  floodedDropBox: onBus({}, async (bus) => {
    const heard = new Map<string, number>();
    (await bus.join('reader')).onMessage(({ from }) => heard.set(from, (heard.get(from) ?? 0) + 1));
    const dropperOf = async (id: string): Promise<() => Promise<unknown>> => {
      const stream = (await natsAs(bus, await bus.register(id, UNSIGNED))).jetstream({ timeout: 60_000 });
      return () => stream.publish(SUBJECTS.dropBox(id), JSON.stringify(note('x'.repeat(500))));
    };
    const [flood, drop] = [await dropperOf('flooder'), await dropperOf('other')];
    const arrival = (id: string, count: number): Promise<unknown> =>
      eventually(() => heard.get(id) === count, { timeoutMs: 120_000 });
    let dropped = 0;
    return longestBeside(
      inParallel(FLOOD, 1000, flood).then(() => arrival('flooder', FLOOD)),
      () => drop().then(() => arrival('other', ++dropped)),
    );
  }),

  pipelinedReads: onBus({}, async (bus) => {
    await bus.register('reader');
    const greedy = await bus.register('greedy', { ...UNSIGNED, trust_level: 2 });
    const lead = await connect(greedy);
    await inParallel(100, 8, (i) =>
      lead.send({ type: 'task_delegation', to: 'reader', task: { id: `t${i}`, description: 'Wait.' } }),
    );
    const nats = await natsAs(bus, greedy);
    const neighbour = await bus.join('neighbour');
    const read = async (): Promise<void> => {
      const reply = await nats.request(SUBJECTS.api(greedy.id, 'listTasks'), '{}', { timeout: 120_000 });
      const { error } = reply.json<{ error?: { code: string } }>();
      if (error && !OVERLOAD_CODES.includes(error.code)) throw new Error(`A read failed with ${error.code}.`);
    };
    return longestBeside(Promise.all(Array.from({ length: READS }, read)), async () => {
      await neighbour.send({ type: 'message', to: 'reader', body: 'Hello.' });
      await neighbour.call('listTasks', {});
    });
  }),
};

export const overload: Suite = async function* (options) {
  const run = runnerOf<typeof trials>(__filename, options);
  for (const [name, label] of [
    ['pausedRedis', `a send in a burst of ${whole(2 * BURST)}, half of them repeats, with Redis paused`],
    ['newConnections', 'the same, when 256 of its 512 connections are new'],
    ['floodedDropBox', `another sender's drop, until it is delivered, beside a flood of ${whole(FLOOD)}`],
    ['pipelinedReads', `a neighbour's send and read, beside ${whole(READS)} pipelined reads`],
  ] as const) {
    const longest = await run(name);
    yield { case: label, figure: ms(longest), target: `under ${ms(TARGET_MS)}`, met: longest < TARGET_MS };
  }
};
