import { connect } from 'nats';
import { eventually, startServers } from '#launcher';
import { inboxPrefix, LOGINS, STREAMS, SUBJECTS } from '#protocol';
import { AuditStream } from './stream';

it('is compressed only while it is not replicated, and keeps its records through the change', async () => {
  const cluster = await startServers({ natsNodes: 3 });
  const user = LOGINS.auditCopy;
  const pass = cluster.servers.secrets.natsPasswords.all;
  const nats = await connect({ servers: cluster.natsUrl, user, pass, inboxPrefix: inboxPrefix(user) });
  try {
    const manager = await nats.jetstreamManager({ checkAPI: false, timeout: 30_000 });
    const { streams } = manager;
    const stream = new AuditStream(
      nats,
      manager,
      { logId: 'log', replicas: 1, maxBytes: 1e6 },
      console as any,
    );
    const compression = async () => (await streams.info(STREAMS.audit)).config.compression;
    const progress = { records: 1, position: 2, checkpoint: 0 };
    await eventually(async () => {
      if ((await stream.inspect()).records === 0)
        await stream.publish(SUBJECTS.auditRecords, '{}\n', progress);
    });
    expect(await compression()).toBe('s2');

    await eventually(() => streams.update(STREAMS.audit, { num_replicas: 3 }));
    await eventually(async () => {
      expect(await stream.inspect()).toMatchObject(progress);
      expect(await compression()).toBe('none');
    });
  } finally {
    await nats.close();
    await cluster.stop();
  }
});
