import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { verifyConsistency } from '#tlog';
import { Bus, eventually, expectStatus, startBus, TestClient } from '../support';
import { filesWith, newSecret, readLog, tracesOf } from '../support/traces';
import { FINISHED } from '../support/turns';

const outside = mkdtempSync(join(tmpdir(), 'remit-retention-'));
const archive = join(outside, 'archive');
const [old, erased, open, later] = [newSecret(), newSecret(), newSecret(), newSecret()];
const checkpoints: any[] = [];

let bus: Bus;
let lead: TestClient, dev: TestClient;
let oldArtifact: string, openContract: string;

const call = async (who: TestClient, operation: string, input = {}) =>
  expectStatus(200, await who.post(`/api/v1/call/${operation}`, input));
const read = (operation: string, input = {}) => call(bus.asAdmin, operation, input);
const statusOf = async (id: string) => (await bus.asAdmin.get(`/api/v1/a2a/tasks/${id}`)).status;
const metric = async (name: string) =>
  Number(
    (await (await fetch(`${bus.url}/metrics`)).text())
      .split('\n')
      .find((line) => line.startsWith(name))
      ?.split(' ')[1],
  );

async function ackUntil(who: TestClient, wanted: (message: any) => boolean) {
  for (;;) {
    const messages = await who.receive({ wait: 30 });
    await who.ack(messages);
    if (messages.some(wanted)) return messages.find(wanted);
  }
}

async function begin(id: string, description: string) {
  expectStatus(202, await lead.send({ type: 'task_delegation', to: 'dev', task: { id, description } }));
  const { contract_id } = await ackUntil(dev, ({ task }) => task?.id === id);
  await call(dev, 'addContractEntry', {
    contract_id,
    field: 'evidence_report.key_outputs',
    value: description,
  });
  checkpoints.push(await read('getCheckpoint'));
  return contract_id;
}

async function finish(id: string, contract_id: string, result = 'Done') {
  await call(dev, 'finalizeContract', { contract_id, patch: FINISHED, result });
  await ackUntil(lead, ({ type, task_id }) => type === 'task_response' && task_id === id);
}

async function remit(...args: string[]) {
  const { code, stdout, stderr } = await bus.cli(args, { as: bus.asAdmin });
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

const saved = (name: string, text: string) => (writeFileSync(join(outside, name), text), join(outside, name));
const verify = (file: string, since: string) =>
  remit('audit', 'verify', file, '--key', saved('key', checkpoints[0].key), '--since', saved('since', since));

async function expectLinked() {
  const latest = await read('getCheckpoint');
  for (const older of checkpoints) {
    const { proof } = await read('getConsistencyProof', { from: older.size, to: latest.size });
    expect(verifyConsistency(older, latest, proof)).toBe(true);
  }
}

beforeAll(async () => {
  bus = await startBus({
    env: { REMIT_RETENTION_DAYS: String(1 / 86_400), REMIT_ARCHIVE_DIR: archive, REMIT_LEASE_MS: '1000' },
  });
  lead = await bus.register('lead', { trust_level: 4 }, { signed: true });
  dev = await bus.register('dev');
  // An open task keeps all that follows it, until the set-up is done.
  const first = await begin('old', old);
  // A search puts its words in the index.
  expect((await read('listTasks', { search: old })).tasks).toHaveLength(1);
  oldArtifact = expectStatus(
    201,
    await dev.post('/api/v1/artifacts', old, { 'content-type': 'text/plain' }),
  ).url;
  await finish('erased', await begin('erased', erased));
  await read('erase', { task_id: 'erased', reason: 'A secret' });
  await finish('old', first, oldArtifact);
  openContract = await begin('open', open);
  await finish('later', await begin('later', later));
});
afterAll(async () => {
  await bus?.stop();
  rmSync(outside, { recursive: true });
});

it('removes finished work from every store', async () => {
  await eventually(async () => expect(await tracesOf(bus, [old])).toEqual([]));
  expect(await statusOf('old')).toBe(404);
  expect((await dev.get(oldArtifact)).status).toBe(404);
  expect((await read('listTasks')).tasks.map(({ id }) => id)).toEqual(['later', 'open']);
  expect((await read('searchAudit', { task: 'old' })).records).toEqual([]);
});

it('keeps open work and all after it, and shows what holds the log back', async () => {
  await eventually(async () => (await metric('remit_retention_held_back_seconds{by="task"}')) > 1);
  expect(await read('getContract', { contract_id: openContract })).toMatchObject({ goal: open });
  expect(await read('getTask', { id: 'later' })).toMatchObject({ description: later });
});

it('has exported it first, in files that verify one after another', async () => {
  expect(filesWith(archive, [old])).not.toEqual([]);
  expect(filesWith(archive, [erased])).toEqual([]);
  let since: string | undefined;
  for (const file of readdirSync(archive)
    .sort()
    .map((name) => join(archive, name))) {
    const { checkpoint } = JSON.parse(readFileSync(file, 'utf8').trimEnd().split('\n').at(-1)!);
    await verify(file, since ?? checkpoint);
    since = checkpoint;
  }
});

it('links old checkpoints to new ones, and verifies signatures whose key was set in a removed record', async () => {
  await expectLinked();
  const file = join(outside, 'log.jsonl');
  const said = await remit('audit', 'export', '--out', file);
  const verdict = await verify(file, checkpoints[0].checkpoint);
  expect(verdict).toContain(`It starts at record ${await metric('remit_retention_removed_records')}.`);
  expect(verdict).toMatch(/signatures checked: [1-9]/);
  const lines = readFileSync(file, 'utf8').split('\n');
  expect(said).toContain(`Wrote ${lines.filter((line) => line.startsWith('{"index"')).length} records`);
  for (const [without, complaint] of [
    ['{"subtrees"', 'lacks the hashes'],
    ['{"s', 'Record 0 is missing'],
  ] as const) {
    const cut = saved('cut.jsonl', lines.filter((line) => !line.startsWith(without)).join('\n'));
    const args = ['audit', 'verify', cut, '--key', join(outside, 'key'), '--since', join(outside, 'since')];
    expect(await bus.cli(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(complaint) });
  }
  const bundle = saved('bundle.jsonl', (await read('proveAudit', { task: 'later' })).text);
  expect(await remit('audit', 'verify', bundle, '--key', join(outside, 'key'))).toMatch(
    /signatures checked: [1-9]/,
  );
});

it('is backed up, passes the doctor, and is rebuilt from its base alone', async () => {
  await read('erase', { task_id: 'later', reason: 'A secret' });
  const file = join(outside, 'backup');
  const views = () => Promise.all([read('listTasks'), read('getContract', { contract_id: openContract })]);
  const before = await views();
  expect(await bus.cli(['backup', '--out', file], { env: bus.env() })).toMatchObject({ code: 0 });
  expect(await bus.cli(['doctor'], { env: bus.env() })).toMatchObject({ code: 0 });

  const { secrets } = bus.servers;
  const { env } = bus.options;
  await bus.stop();
  bus = await new Bus({ secrets, env }).launch([]);
  expect(await bus.cli(['restore', file], { env: bus.env() })).toMatchObject({ code: 0 });
  // At its next start, NATS 2.10 would empty a stream with a message at its `first_seq` setting.
  for (const stream of ['EVENTS', 'DROPBOX']) {
    const { config, state } = await bus.servers.withNats(0, async (nats) =>
      (await nats.jetstreamManager()).streams.info(stream),
    );
    expect(state.first_seq).toBe(config.first_seq + 1);
  }
  await bus.kill('nats-1', 'SIGTERM');
  await bus.start('nats-1');
  await bus.run(['all']);
  [lead, dev] = [lead.at(bus.url), dev.at(bus.url)];
  expect(await views()).toEqual(before);
  expect(await tracesOf(bus, [old, erased, later])).toEqual([]);
  await expectLinked();
});

it('goes on once the open work has finished, after a kill too', async () => {
  await finish('open', openContract);
  await bus.kill('all');
  await bus.start().then(() => bus.ready());
  await eventually(async () => expect(await tracesOf(bus, [open])).toEqual([]));
  expect((await read('listTasks')).tasks).toEqual([]);
  expect((await readLog(bus))[0]!.sequence).toBeGreaterThan(1);
  await expectLinked();
  await finish('old', await begin('old', 'The id is free again'));
});
