import { BUCKETS, objectStreamOf, STREAMS } from '#protocol';
import { type Bus, eventually, expectStatus, startBus } from '../support';
import { filesWith, newSecret } from '../support/traces';

let bus: Bus;
afterAll(() => bus?.stop());

/** As NATS does by itself every few minutes. A node that is away must then catch up from a snapshot. */
const compactRaftLog = (stream: string) =>
  bus.servers.withNats(0, async (nats) => {
    const { streams } = await nats.jetstreamManager();
    const padding = { filter: 'x'.repeat(512 * 1024), keep: Number.MAX_SAFE_INTEGER };
    for (let count = 0; count < 28; count++) await eventually(() => streams.purge(stream, padding));
  });

it('leaves no text on a NATS node that was down for long when an erasure was asked for', async () => {
  bus = await startBus({ natsNodes: 3 });
  const dev = await bus.register('dev');
  const [text, file] = [newSecret(), newSecret()];
  // It shares a file with the other, which NATS therefore keeps.
  expectStatus(201, await dev.post('/api/v1/artifacts', 'Kept', { 'content-type': 'text/plain' }));
  const { url } = expectStatus(
    201,
    await dev.post('/api/v1/artifacts', file, { 'content-type': 'text/plain' }),
  );
  const { ref } = expectStatus(202, await dev.send({ type: 'message', to: 'admin', body: `${text} ${url}` }));
  const onNode = (secret: string) =>
    filesWith(`${bus.dir}/nats-3`, [secret]).filter((each) => each.includes('streams'));
  await eventually(() => [text, file].every((secret) => onNode(secret).length > 0));

  await bus.kill('nats-3', 'SIGTERM');
  await eventually(async () =>
    expectStatus(202, await dev.send({ type: 'message', to: 'admin', body: 'Up' })),
  );
  const erase = async () =>
    expectStatus(200, await bus.asAdmin.post('/api/v1/call/erase', { ref, reason: 'A secret' }));
  const erased = eventually(erase, { timeoutMs: 80_000 });
  await eventually(() => bus.logs('all').includes('nats-3 is behind'));
  for (const stream of [STREAMS.events, objectStreamOf(BUCKETS.artifacts)]) await compactRaftLog(stream);
  await bus.start('nats-3');

  await erased;
  await eventually(() => expect(filesWith(bus.dir, [text, file])).toEqual([]), { timeoutMs: 15_000 });
});
