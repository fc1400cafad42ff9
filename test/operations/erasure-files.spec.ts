import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { STREAMS, SUBJECTS } from '#protocol';
import { readArchive } from '../../apps/cli/src/backup/archive';
import { type Bus, eventually, expectStatus, startBus, type TestClient } from '../support';
import { filesWith, newSecret } from '../support/traces';

/** The files of NATS that keep a deleted text: a cluster's Raft logs, and those of a drop box that is not empty. */

let bus: Bus;
let dev: TestClient, slow: TestClient, reader: TestClient;

beforeAll(async () => {
  bus = await startBus({ natsNodes: 3, env: { REMIT_RATE_LIMIT: '100000', REMIT_SNAPSHOT_BYTES: '1024' } });
  dev = await bus.register('dev', { trust_level: 4 });
  slow = await bus.register('slow', { rate_limit: 1 });
  reader = await bus.register('reader');
});
afterAll(() => bus?.stop());

const call = async (who: TestClient, operation: string, input = {}) =>
  expectStatus(200, await who.post(`/api/v1/call/${operation}`, input));
const erase = (target: object) => call(bus.asAdmin, 'erase', { ...target, reason: 'It held a secret' });
const note = (body: unknown, to = 'reader') => JSON.stringify({ type: 'message', to, body });

const drop = (from: TestClient, ...messages: string[]) =>
  bus.servers.withNats(0, async (nats) => {
    for (const message of messages) await nats.jetstream().publish(SUBJECTS.dropBox(from.id), message);
  });

const infoOf = (stream: string) =>
  bus.servers.withNats(0, async (nats) => (await nats.jetstreamManager()).streams.info(stream));

async function collect(who: TestClient, count: number) {
  const mail: any[] = [];
  while (mail.length < count) {
    const messages = await who.receive({ wait: 30 });
    await who.ack(messages);
    mail.push(...messages);
  }
  return mail;
}

/** On each node, the Raft logs that hold a secret. NATS names their folders at random. */
const raftLogsWith = (secret: string) =>
  bus.servers.nats.map(({ name }) => {
    const files = filesWith(join(bus.dir, name, 'jetstream', 'SYS'), [secret]);
    return new Set(files.map((file) => file.split('/')[1])).size;
  });

/** A node deletes a file in the background. Left alone, NATS would take two minutes or more. */
const expectGone = (...secrets: string[]) =>
  eventually(() => expect(filesWith(bus.dir, secrets)).toEqual([]), {
    timeoutMs: 30_000,
  });

it("leaves no text in any node's Raft logs", async () => {
  const [goal, file, finding] = [newSecret(), newSecret(), newSecret()];
  const uploaded = await dev.post('/api/v1/artifacts', file, { 'content-type': 'text/plain' });
  const task = { id: 'top', description: `${goal} ${expectStatus(201, uploaded).url}` };
  await drop(dev, JSON.stringify({ type: 'task_delegation', to: 'reader', task }));
  const [{ contract_id }] = await collect(reader, 1);
  await call(reader, 'addContractEntry', { contract_id, field: 'evidence_report.open_gaps', value: finding });
  // Each is in EVENTS or the artifacts. The goal is in the drop box too, and the finding in a snapshot.
  await eventually(async () => {
    // Snapshots are saved only as the log grows.
    expectStatus(202, await dev.send({ type: 'message', to: 'slow', body: 'More' }));
    const fewest = [goal, file, finding].map((secret) => Math.min(...raftLogsWith(secret)));
    expect(fewest.map((count, i) => count >= [2, 1, 2][i]!)).toEqual([true, true, true]);
  });

  await erase({ task_id: 'top' });
  await expectGone(goal, file, finding);
  expect(await collect(reader, 1)).toMatchObject([{ type: 'task_cancel' }]);
});

describe('with mail waiting in the drop box, and more coming', () => {
  const [secret, waited] = [newSecret(), newSecret()];
  const large = 'x'.repeat(200_000);
  let steadyCount = 0;

  beforeAll(async () => {
    await drop(slow, note(0), note(waited));
    await collect(reader, 1);
    // Mail waits both in an earlier file than the secret's and in the same one, which NATS therefore keeps.
    await drop(dev, ...Array(45).fill(note(large, 'nobody')));
    await drop(slow, note(2));
    await drop(dev, note(secret));
    const [{ delivery }] = await collect(reader, 1);
    expect(filesWith(bus.dir, [secret]).filter((file) => file.includes('DROPBOX'))).not.toEqual([]);

    let isErased = false;
    const steady = bus.servers.withNats(0, async (nats) => {
      while (!isErased) await nats.jetstream().publish(SUBJECTS.dropBox('dev'), note(steadyCount++));
    });
    await Promise.all([erase({ ref: delivery.ref }).finally(() => (isErased = true)), steady]);
  });

  it('leaves no text in its files', () => expectGone(secret));

  it('loses none of the mail that came meanwhile, and keeps its order', async () => {
    const mail = await collect(reader, steadyCount);
    expect(mail.map(({ body }) => body)).toEqual([...Array(steadyCount).keys()]);
  });

  it("has the waiting mail in a backup's drop box, ahead of its sender's later mail", async () => {
    await drop(slow, note(3));
    const file = join(bus.dir, 'backup');
    const { stdout } = await bus.cli(['backup', '--out', file, '--json'], { env: bus.env() });
    const saved: string[] = [];
    for await (const record of readArchive(file))
      if (record.kind === 'message' && record.subject === SUBJECTS.dropBox('slow'))
        saved.push(`${record.data}`);
    rmSync(file);
    expect([JSON.parse(stdout).waiting_mail, saved]).toEqual([3, [waited, 2, 3].map((body) => note(body))]);
  });

  it('delivers the waiting mail in order after a restart, and then keeps no copy of it', async () => {
    await bus.kill('all', 'SIGTERM');
    await bus.start('all').then(() => bus.ready());
    await bus.asAdmin.patch('/api/v1/agents/slow', { rate_limit: 100 });
    const mail = await collect(reader, 3);
    expect(mail.map(({ body }) => body)).toEqual([waited, 2, 3]);
    await eventually(async () => (await infoOf(STREAMS.movedMail)).state.messages === 0);
    await erase({ ref: mail[0].delivery.ref });
    await expectGone(waited);
  });
});
