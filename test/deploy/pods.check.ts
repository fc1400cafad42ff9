import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'nats';
import { inboxPrefix, SERVICES, SUBJECTS } from '#protocol';
import { TestClient, eventually, expectStatus, runCli } from '../support';
import { certificate, FULL } from './chart';
import { Release } from './release';

/** The chart's own commands, environment, probes and server configuration, as plain processes. */

const NODES = ['remit-nats-0', 'remit-nats-1', 'remit-nats-2'];
const [first, second] = [new Release(), new Release()];
let secrets: Record<string, string>;
let dev: TestClient;

const at = (release: Release, id: string, token: string) =>
  new TestClient({ id, token, url: `http://${release.addressOf('remit-gateway')}:8080`, nats_url: '' });

const send = (id: string) =>
  eventually(async () => {
    const admin = at(first, 'admin', secrets['admin-token']!);
    expectStatus(202, await admin.send({ id, type: 'message', to: 'dev', body: id }));
  });

beforeAll(async () => {
  secrets = JSON.parse((await runCli(['secrets', 'generate', '--json'])).stdout).stringData;
  for (const release of [first, second]) {
    await release.install();
    release.secrets['remit-secrets'] = secrets;
  }
});

afterAll(() => Promise.all([first.stop(), second.stop()]));

it('runs on three NATS nodes with TLS, and takes mail through HTTP and NATS', async () => {
  const hosts = [...NODES, 'remit-redis'].map((name) => first.addressOf(name));
  const tls = (first.secrets['remit-tls'] = certificate(first.dir, hosts));
  first.render(FULL);
  await first.start('nats', 'redis');
  await first.start(...SERVICES);

  const admin = at(first, 'admin', secrets['admin-token']!);
  dev = at(first, 'dev', expectStatus(201, await admin.post('/api/v1/agents', { id: 'dev' })).token);
  await send('by HTTP');
  const nats = await connect({
    servers: hosts[1],
    user: admin.id,
    pass: admin.token,
    inboxPrefix: inboxPrefix(admin.id),
    tls: { ca: tls['ca.crt'] },
  });
  await nats.request(
    SUBJECTS.dropBox(admin.id),
    JSON.stringify({ type: 'message', to: 'dev', body: 'by NATS' }),
    { timeout: 10_000 },
  );
  await nats.close();
  await eventually(async () =>
    expect((await dev.receive()).map(({ body }) => body)).toEqual(['by HTTP', 'by NATS']),
  );

  const varz: any = await (await fetch(`http://${hosts[0]}:8222/varz`)).json();
  expect(varz).toMatchObject({
    tls_required: true,
    jetstream: { config: { sync_always: true }, meta: { cluster_size: 3 } },
  });
}, 180_000);

it('goes on after a NATS node is evicted', async () => {
  expect(await first.evict(NODES[0]!)).toBe('exited with code 0');
  await send('after the eviction');
});

it("restores the CronJob's backup into a new install", async () => {
  expect(first.exec('CronJob', 'remit-backup')).toContain('Saved');
  const backups = first.folder('remit-backups');
  for (const service of SERVICES) expect(await first.evict(`remit-${service}`)).toBe('exited with code 0');
  await Promise.all(first.children.map((child) => child.kill()));

  second.render({ maintenance: true });
  await second.start('nats', 'redis');
  const restore = ['remit', 'restore', join(backups, readdirSync(backups)[0]!)];
  expect(second.exec('StatefulSet', 'remit-maintenance', restore)).toContain('Restored');
  second.render({});
  await second.start(...SERVICES);

  const mail = await eventually(() => at(second, 'dev', dev.token).receive({ wait: 10 }));
  expect(mail.map(({ body }) => body)).toEqual(['by HTTP', 'by NATS', 'after the eviction']);
  const jsz: any = await (
    await fetch(`http://${second.addressOf(NODES[0]!)}:8222/jsz?acc=BUS&streams=1&config=1`)
  ).json();
  const copies = jsz.account_details[0].stream_detail.map(({ config }: any) => config.num_replicas);
  expect(new Set(copies)).toEqual(new Set([3]));
}, 180_000);
