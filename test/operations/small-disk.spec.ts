import { randomBytes } from 'node:crypto';
import { type Bus, eventually, NO_ACK_TIMEOUT, startBus } from '../support';
import { closeDoors, NatsClient, note, upTo } from '../support/doors';

const STORAGE_BYTES = 8_000_000;

let bus: Bus;
beforeAll(async () => {
  bus = await startBus({
    storageBytes: STORAGE_BYTES,
    env: { ...NO_ACK_TIMEOUT, REMIT_RATE_LIMIT: '100000' },
  });
});
afterAll(() => closeDoors().then(() => bus?.stop()));

/** Text that does not compress. */
const noise = (bytes: number) => randomBytes(0.75 * bytes).toString('base64');
const codesOf = (answers: any[]) => new Set(answers.map(({ status, body }) => body.error?.code ?? status));
const usedShare = () =>
  bus.servers.withNats(
    0,
    async (nats) => (await (await nats.jetstreamManager()).getAccountInfo()).storage / STORAGE_BYTES,
  );

it('ends work and revokes on a disk that agents fill by every means', async () => {
  const [lead, dev] = [
    await bus.register('lead', { trust_level: 2 }),
    await bus.register('dev', { contracts: false }),
  ];
  const { nats } = await NatsClient.connect(dev);
  const delegate = (n: number) =>
    lead.send({ type: 'task_delegation', to: 'dev', task: { id: `t${n}`, description: 'Do' } });
  const close = (n: number, bytes: number) =>
    dev.send({ type: 'task_response', task_id: `t${n}`, status: 'failed', result: noise(bytes) });
  const BOTH = new Set([202, 'STORAGE_FULL']);
  expect(codesOf(await Promise.all(upTo(400).map(delegate)))).toEqual(new Set([202]));

  // A burst of three times the disk, and then what still fits.
  expect(codesOf(await Promise.all(upTo(48).map(() => dev.send(note(dev, noise(500_000))))))).toEqual(BOTH);
  while ((await dev.send(note(dev, noise(40_000)))).status === 202);
  expect(await usedShare()).toBeLessThan(0.91);

  const long = [];
  for (const n of upTo(10)) long.push(await close(n, 60_000));
  expect(codesOf(long)).toEqual(BOTH);
  expect((await close(9, 100)).status).toBe(202);
  expect((await lead.send({ type: 'task_cancel', task_id: 't10' })).status).toBe(202);

  const short = [];
  for (const n of upTo(400).slice(11, 200)) short.push(await close(n, 1900));
  expect(codesOf(short)).toEqual(BOTH);
  const drop = () => nats.jetstream().publish('remit.send.dev', JSON.stringify(note(dev, noise(5000))));
  const drops = await Promise.allSettled(upTo(100).map(drop));
  expect(new Set(drops.map(({ status }) => status))).toEqual(new Set(['fulfilled', 'rejected']));
  await eventually(async () => (await usedShare()) > 0.98);

  // The first revoke sets off the failing of 200 tasks, which must not take the room of the second.
  for (const id of ['dev', 'lead'])
    expect((await bus.asAdmin.delete(`/api/v1/agents/${id}`)).status).toBe(200);
  expect((await dev.send(note(lead))).status).toBe(401);
});
