import { STREAMS, SUBJECTS } from '#protocol';
import { type Bus, eventually, expectStatus, startBus } from '../support';

let bus: Bus;
afterAll(() => bus?.stop());

it('removes a backlog in steps, so that a change of leader undoes only one', async () => {
  bus = await startBus();
  await bus.register('dev');
  expectStatus(200, await bus.asAdmin.patch('/api/v1/agents/dev', { rate_limit: 5 }));
  await bus.kill('all', 'SIGTERM');
  // Repeating that commit is the quickest way to a long log.
  const length = await bus.servers.withNats(0, async (nats) => {
    const { streams } = await nats.jetstreamManager();
    const { subject, data } = await streams.getMessage(STREAMS.events, {
      last_by_subj: SUBJECTS.events('policy'),
    });
    let seq = 0;
    while (seq < 2600) ({ seq } = await nats.jetstream().publish(subject, data));
    return seq;
  });

  // A millisecond, so that all of it is past the limit at the first look.
  const env = { ...bus.env(), REMIT_PORT: '0', REMIT_RETENTION_DAYS: String(1 / 86_400_000) };
  const { output } = bus.spawnCli(['serve', 'all'], { env });
  const trims = () =>
    [...`${output.stdout}${output.stderr}`.matchAll(/"first":(\d+).*the log is trimmed/g)].map(([, first]) =>
      Number(first),
    );
  await eventually(() => trims().length >= 2);
  expect(trims()[0]).toBe(2501);
  expect(trims()[1]).toBeGreaterThan(length);
});
