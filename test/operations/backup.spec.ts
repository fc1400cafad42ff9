import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { randomBytes } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { headers, type NatsConnection } from 'nats';
import { Batch } from '#event-store';
import { BUCKETS, createSigner, STREAMS, SUBJECTS } from '#protocol';
import { Bus, TestClient, down, eventually, expectStatus, runCli, startBus, up } from '../support';

const dir = mkdtempSync(join(tmpdir(), 'remit-backup-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const mail = (body: string) => ({ type: 'message', to: 'dev', body });

describe('against NATS_URL', () => {
  const file = join(dir, 'bus.backup');
  const artifact = randomBytes(300_000);
  let old: Bus;
  let fresh: Bus;
  let dev: TestClient;
  let saved: any;

  const remit = (bus: Bus, ...args: string[]) => bus.cli([...args, '--json'], { env: bus.env() });
  const inNats = <T>(bus: Bus, use: (nats: NatsConnection) => Promise<T>) => bus.servers.withNats(0, use);
  const logOf = (bus: Bus) =>
    inNats(bus, async (nats) => {
      const { streams } = await nats.jetstreamManager();
      const { state, config } = await streams.info(STREAMS.events);
      const reads = Array.from({ length: state.last_seq }, (_, i) =>
        streams.getMessage(STREAMS.events, { seq: i + 1 }),
      );
      const messages = (await Promise.all(reads)).map(({ subject, data }) => [
        subject,
        Buffer.from(data).toString('base64'),
      ]);
      return { config, messages };
    });

  beforeAll(async () => {
    [old, fresh] = await Promise.all([startBus(), new Bus({ storageBytes: 20_000_000 }).launch([])]);
    dev = await old.register('dev');
    await old.register('lead');
    const signer = await old.register('signer', {}, { signed: true });
    const drop = (body: string) =>
      inNats(old, (nats) => nats.jetstream().publish(SUBJECTS.dropBox('lead'), JSON.stringify(mail(body))));
    await drop('dealt with');
    await dev.receive({ wait: 30 });
    await old.kill('all');
    const text = JSON.stringify({ id: 'one', from: 'signer', ...mail('still waiting') });
    const signed = headers();
    signed.set('remit-signature', createSigner(signer.credentials.private_key!)(text));
    await inNats(old, (nats) =>
      nats.jetstream().publish(SUBJECTS.dropBox('signer'), text, { headers: signed }),
    );
    await inNats(old, async (nats) => {
      const store = await nats.jetstream().views.os(BUCKETS.artifacts);
      for (const name of ['deleted', 'kept']) await store.putBlob({ name }, artifact);
      await store.delete('deleted');
    });
    saved = JSON.parse((await remit(old, 'backup', '--out', file)).stdout);
  });
  afterAll(() => Promise.all([old?.stop(), fresh?.stop()]));

  it('says what it saved, in a private file that it will not replace', async () => {
    expect(saved).toMatchObject({ file, waiting_mail: 1, artifacts: 1, holds_secrets: false });
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(await remit(old, 'backup', '--out', file)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('exists'),
    });
  });

  it.each<[string, (whole: Buffer) => Buffer]>([
    ['cut short', (whole) => whole.subarray(0, -1)],
    ['cut short and compressed again', (whole) => gzipSync(gunzipSync(whole).subarray(0, -50))],
    [
      'edited',
      (whole) =>
        gzipSync(Buffer.from(gunzipSync(whole).toString('latin1').replace('still', 'stale'), 'latin1')),
    ],
    ['two in one', (whole) => Buffer.concat([whole, whole])],
    ['empty', () => Buffer.alloc(0)],
  ])('changes nothing for a file that is %s', async (_, damage) => {
    writeFileSync(join(dir, 'damaged'), damage(readFileSync(file)));
    const outcome = await remit(fresh, 'restore', join(dir, 'damaged'));
    expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining('is damaged') });
    expect(
      await inNats(fresh, async (nats) => (await nats.jetstreamManager()).streams.names().next()),
    ).toEqual([]);
  });

  it('refuses to restore over a log', async () => {
    const before = await logOf(old);
    expect(await remit(old, 'restore', file)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('EVENTS already holds'),
    });
    expect(await logOf(old)).toEqual(before);
  });

  it('starts afresh after a restore that failed, keeps every sequence, and records itself', async () => {
    const obstacle = { name: 'OBSTACLE', subjects: [`$O.${BUCKETS.artifacts}.>`] };
    await inNats(fresh, async (nats) => (await nats.jetstreamManager()).streams.add(obstacle));
    expect(await remit(fresh, 'restore', file)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('The restore stopped'),
    });
    expect((await logOf(fresh)).config.metadata).not.toHaveProperty('remit_log_id');
    await inNats(fresh, async (nats) => (await nats.jetstreamManager()).streams.delete(obstacle.name));

    const restored = JSON.parse((await remit(fresh, 'restore', file)).stdout);
    const [before, after] = await Promise.all([logOf(old), logOf(fresh)]);
    expect(after.messages.slice(0, -1)).toEqual(before.messages);
    const eventsIn = ([, text]: string[]) =>
      new Batch(0, '', Buffer.from(text!, 'base64')).entries.map(({ event }) => event);
    const records = before.messages.flatMap(eventsIn).length;
    const [previous_log_id, log_id] = [before, after].map(({ config }) => config.metadata!.remit_log_id);
    expect(log_id).not.toBe(previous_log_id);
    expect(eventsIn(after.messages.at(-1)!)).toMatchObject([
      { type: 'log.restored', records, backup_sha256: saved.sha256, previous_log_id, log_id },
    ]);
    expect(restored.extends_checkpoints_up_to).toBe(records);
    expect(after.config).toMatchObject({ deny_delete: false, deny_purge: false, compression: 'none' });
  });

  it('then has the artifacts, and delivers each message once', async () => {
    const blob = await inNats(fresh, async (nats) =>
      (await nats.jetstream().views.os(BUCKETS.artifacts)).getBlob('kept'),
    );
    expect(artifact.equals(blob!)).toBe(true);
    await fresh.run(['all']);
    await inNats(fresh, (nats) =>
      nats.jetstream().publish(SUBJECTS.dropBox('lead'), JSON.stringify(mail('new'))),
    );
    await eventually(async () => {
      const messages = await dev.at(fresh.url).receive();
      expect(messages.map(({ body }) => body).sort()).toEqual(['dealt with', 'new', 'still waiting']);
    });
  });
});

describe('of a data folder', () => {
  const remit = (...args: string[]) => runCli(args, { cwd: dir });
  afterAll(down);

  it('holds all that was accepted before it began, while mail keeps coming', async () => {
    const admin = (await up('.remit', { cwd: dir })).as('admin');
    const dev = expectStatus(201, await admin.post('/api/v1/agents', { id: 'dev' }));
    expectStatus(200, await admin.patch('/api/v1/agents/admin', { rate_limit: 100_000 }));
    const checkpoint = async (name: string) =>
      writeFileSync(join(dir, name), (await remit('audit', 'checkpoint')).stdout);
    await checkpoint('earlier');
    writeFileSync(join(dir, 'key'), (await remit('audit', 'key')).stdout);
    let sent = 0;
    const send = async () => expectStatus(202, await admin.send(mail(String(sent++))));
    while (sent < 50) await send();
    let code: number | null | undefined;
    void remit('backup', '--out', 'live.backup').then((outcome) => (code = outcome.code));
    while (code === undefined) await send();
    expect(code).toBe(0);
    await send();
    await checkpoint('later');
    await down();

    const { stdout } = await remit('restore', 'live.backup', '--data', 'restored');
    expect(stdout).toMatch(/no longer extend a checkpoint of more than \d+/);
    expect(existsSync(join(dir, 'restored/admin.json'))).toBe(false);
    const again = (await up('restored', { cwd: dir })).as('admin');
    const messages = await new TestClient({ ...again.credentials, token: dev.token }).receive({
      max: 1000,
      wait: 30,
    });
    expect(messages.length).toBeGreaterThanOrEqual(50);
    expect(messages.map(({ body }) => body)).toEqual(messages.map((_, i) => String(i)));
    expectStatus(202, await again.send(mail('the old admin token works')));
  });

  it('then extends a checkpoint from before the backup, and not one from after it', async () => {
    await remit('audit', 'export', '--out', 'export.jsonl', '--creds', 'restored/admin.json');
    await down();
    expect(readFileSync(join(dir, 'export.jsonl'), 'utf8')).toContain('"type":"log.restored"');
    const verify = async (since: string) =>
      (await remit('audit', 'verify', 'export.jsonl', '--key', 'key', '--since', since)).code;
    expect(await Promise.all([verify('earlier'), verify('later')])).toEqual([0, 1]);
  });

  it('works while the bus is stopped, keeps the newest, and can leave the secrets out', async () => {
    const folder = mkdtempSync(join(dir, 'nightly-'));
    const others = ['notes.txt', 'remit-20200101T000000000Z.backup', 'remit-20200102T000000000Z.backup'];
    for (const name of [...others, `${others[1]}.1.partial`]) writeFileSync(join(folder, name), '');
    const { file } = JSON.parse(
      (await remit('backup', '--out', folder, '--keep', '2', '--no-secrets', '--json')).stdout,
    );
    expect(readdirSync(folder).map((name) => join(folder, name))).toEqual([
      join(folder, others[0]!),
      join(folder, others[2]!),
      file,
    ]);
    const { adminToken } = JSON.parse(readFileSync(join(dir, '.remit/secrets.json'), 'utf8'));
    expect(gunzipSync(readFileSync(file)).includes(adminToken)).toBe(false);
    expect(await remit('restore', file, '--data', 'bare')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('holds no secrets'),
    });
    expect(existsSync(join(dir, 'bare'))).toBe(false);
  });
});
