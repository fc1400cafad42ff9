import { join } from 'node:path';
import type { NatsConnection } from 'nats';
import { EventStream, migrationStatus } from '#event-store';
import { StreamMigration } from '#event-store/log/stream-migration';
import { type Cluster, startServers } from '#launcher';
import { readArchive } from '../../apps/cli/src/backup/archive';

const logger: any = { info: jest.fn(), warn: jest.fn() };
const CHANGES = /^\$JS\.API\.STREAM\.(CREATE|UPDATE|DELETE)/;
const PUBLISHES_PER_RUN = 100;

let cluster: Cluster;
afterEach(() => cluster?.stop());

const withNats = <T>(use: (nats: NatsConnection) => Promise<T>) => cluster.servers.withNats(0, use, 10_000);

/** Makes EVENTS as format 1 had it, with the fixture's own settings and messages. */
async function storeOldLog(nats: NatsConnection) {
  const { streams } = await nats.jetstreamManager();
  const log = { id: '', messages: [] as [subject: string, data: string][] };
  for await (const record of readArchive(join(__dirname, '../fixtures/format-1/backup'))) {
    if (record.kind === 'stream' && record.config.name === 'EVENTS') {
      expect(record.config).toMatchObject({ deny_delete: true, deny_purge: true });
      log.id = (await streams.add(record.config)).config.metadata!.remit_log_id!;
    }
    if (record.kind !== 'message' || !record.subject.startsWith('remit.events.')) continue;
    await nats.jetstream().publish(record.subject, record.data);
    log.messages.push([record.subject, Buffer.from(record.data!).toString('base64')]);
  }
  return log;
}

async function readLog(nats: NatsConnection) {
  const stream = await EventStream.open(nats, 1);
  const sequences = Array.from({ length: stream.sequenceAtOpen }, (_, i) => i + 1);
  const batches = await Promise.all(sequences.map((sequence) => stream.download(sequence)));
  const messages = batches.map(({ service, stored }) => [
    `remit.events.${service}`,
    Buffer.from(stored).toString('base64'),
  ]);
  return { id: stream.id, messages };
}

/** Runs the migration as a process that dies after one change to a stream, or a number of messages. */
async function migrateBriefly(nats: NatsConnection) {
  const manager = await nats.jetstreamManager();
  const request = nats.request.bind(nats);
  let left = PUBLISHES_PER_RUN;
  jest.spyOn(nats, 'request').mockImplementation(async (subject, ...rest) => {
    if (left <= 0) throw new Error('killed');
    if (!subject.startsWith('$JS.API')) left--;
    const reply = await request(subject, ...rest);
    // Freezing the old stream is repeated in each run.
    if (CHANGES.test(subject) && !frozenBefore(subject, reply)) left = 0;
    return reply;
  });
  await new StreamMigration(nats, manager, logger, () => undefined).run().catch((error) => {
    if (error.message !== 'killed') throw error;
  });
}

let freezes = 0;
const frozenBefore = (subject: string, reply) =>
  subject.includes('UPDATE') && reply.json().config.deny_delete && freezes++ > 0;

it('keeps every message at its sequence, though it and NATS are killed after each step', async () => {
  cluster = await startServers();
  const before = await withNats(storeOldLog);
  const status = () => withNats(async (nats) => migrationStatus(await nats.jetstreamManager()));
  let runs = 0;
  for (; (await status()) === 'due'; runs++) {
    await withNats(migrateBriefly);
    await cluster.kill('nats');
    await cluster.start('nats');
    await cluster.servers.ready();
    // A service that starts now finds the whole log, or waits. It never makes a new one.
    const found = await withNats(readLog).catch((error: Error) => error.message);
    if (typeof found === 'string') expect(found).toMatch(/being migrated|not made by Remit/);
    else expect(found).toEqual(before);
  }
  expect(runs).toBeGreaterThanOrEqual(8);
  expect(await withNats(readLog)).toEqual(before);
  await withNats(async (nats) => {
    const { streams } = await nats.jetstreamManager();
    expect(await streams.names().next()).toEqual(['EVENTS']);
    const { config } = await streams.info('EVENTS');
    expect(config).toMatchObject({ deny_delete: false, deny_purge: false, subjects: ['remit.events.>'] });
    expect(config.subject_transform).toBeUndefined();
  });
});

it('leaves the old stream in use where there is no room for a second copy', async () => {
  cluster = await startServers({ storageBytes: 1024 * 1024 });
  await withNats(async (nats) => {
    await storeOldLog(nats);
    const manager = await nats.jetstreamManager();
    await nats.jetstream().publish('remit.events.policy', Buffer.alloc(600 * 1024));
    await new StreamMigration(nats, manager, logger, () => undefined).run();
    expect(await migrationStatus(manager)).toBe('postponed');
    expect(logger.warn).toHaveBeenCalledWith({ why: expect.stringContaining('no room') }, expect.anything());
    await nats.jetstream().publish('remit.events.policy', 'still writable');
  });
});
