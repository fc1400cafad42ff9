import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateKeyPair, LIMITS } from '#protocol';
import { hashLeaf, NoteSigner, openCheckpoint, parseKey, signCheckpoint, verifyInclusion } from '#tlog';
import { type Bus, type TestClient, eventually, expectStatus, startBus } from '../support';

const HOSTILE = 'red \u001b[31m\u009b\u202e "quoted" é😀';

let bus: Bus;
let lead: TestClient;
let dev: TestClient;
let auditor: TestClient;
let key: string;

const get = async (path: string) => expectStatus(200, await auditor.get(`/api/v1/audit${path}`));
const types = async (query: string) => (await get(`?${query}`)).records.map(({ type }: any) => type);
const audit = (...args: string[]) => bus.cli(['audit', ...args], { as: auditor });
const offline = (...args: string[]) => bus.cli(['audit', 'verify', ...args]);
const read = (file: string) => readFileSync(join(bus.dir, file), 'utf8');
const write = (file: string, text: string) => writeFileSync(join(bus.dir, file), text);
const say = async (body: string) => expectStatus(202, await lead.send({ type: 'message', to: 'dev', body }));

beforeAll(async () => {
  bus = await startBus({ env: { REMIT_AUDIT_ORIGIN: 'example.com/remit' } });
  lead = await bus.register('lead', { trust_level: 2 }, { signed: true });
  dev = await bus.register('dev', { contracts: false }, { signed: true });
  auditor = await bus.register('ops', { role: 'auditor' });
  await lead.send({ type: 'task_delegation', to: 'dev', task: { id: 't-1', description: HOSTILE } });
  await dev.ack(await dev.receive({ wait: 10 }));
  expectStatus(
    202,
    await dev.send({ type: 'task_response', task_id: 't-1', status: 'completed', result: 1 }),
  );
  key = (await audit('key')).stdout.trim();
});
afterAll(() => bus?.stop());

describe('the API', () => {
  it("tells a task's story", async () => {
    expect(await types('task=t-1')).toEqual([
      'message.accepted',
      'task.opened',
      'message.delivered',
      'message.acked',
      'message.accepted',
      'task.closed',
    ]);
    expect(await types('task=t-1&type=task&order=desc')).toEqual(['task.closed', 'task.opened']);
  });

  it('is for overseers, and records the refusal of anyone else', async () => {
    expect((await dev.get('/api/v1/audit')).status).toBe(403);
    const { records } = await eventually(async () => {
      const found = await get('?agent=dev&type=request.refused');
      expect(found.records).toHaveLength(1);
      return found;
    });
    expect(records[0]).toMatchObject({ code: 'FORBIDDEN', operation: 'searchAudit' });
  });

  it("gives a checkpoint that covers the caller's last write, and proves it", async () => {
    const { ref } = await say('just now');
    const answer = await get('/checkpoint');
    const checkpoint = openCheckpoint(answer.checkpoint, parseKey(key)!);
    expect(answer).toMatchObject({ ...checkpoint, origin: 'example.com/remit', key });
    const [{ index }] = (await get('?type=message.accepted&order=desc&limit=1')).records;
    const { leaf, proof } = await get(`/inclusion?index=${index}&size=${checkpoint.size}`);
    expect(JSON.parse(leaf).ref).toBe(ref);
    expect(verifyInclusion(index, hashLeaf(leaf), proof, checkpoint)).toBe(true);
  });

  it('signs nothing new when nothing has happened', async () => {
    expect(await get('/checkpoint')).toEqual(await get('/checkpoint'));
  });

  it.each([
    ['?after=x', 400],
    ['?since=yesterday', 400],
    ['/export?after=0.0', 400],
    ['/export?after=999999.0', 400],
    ['/inclusion?index=3&size=3', 400],
    ['/inclusion?index=0&size=999999', 400],
    ['/consistency?from=3&to=2', 400],
    ['/proof', 400],
    ['/proof?task=a&approval=b', 400],
    ['/proof?task=none', 404],
    ['/proof?index=999999', 404],
  ])('refuses %s', async (path, status) => {
    expect((await auditor.get(`/api/v1/audit${path}`)).status).toBe(status);
  });
});

describe('the command line', () => {
  it('proves one task offline, with the keys that its signatures need and nothing else', async () => {
    expect((await audit('prove', '--task', 't-1')).code).toBe(0);
    const records = read('t-1.proof.jsonl')
      .trim()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    expect(records.filter(({ task_id }) => task_id !== 't-1')).toMatchObject([
      { type: 'agent.registered', agent: 'lead' },
      { type: 'agent.registered', agent: 'dev' },
    ]);
    const { stdout } = await offline('t-1.proof.jsonl', '--key', key, '--json');
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, subject: 'task t-1', records: 8, signatures: 2 });
  });

  it("keeps agents' control characters from the terminal, and follows new records", async () => {
    const tail = bus.spawnCli(['audit', 'tail', '--type', 'message.accepted', '--bodies'], { as: auditor });
    await eventually(async () => expect(tail.output.stdout).toContain('\\u009b\\u202e'));
    await say('followed');
    await eventually(async () => expect(tail.output.stdout).toContain('followed'));
    tail.child.kill();
    const { stdout } = await audit('search', '--task', 't-1', '--bodies', '--since', '1h', '--json');
    expect(JSON.parse(JSON.parse(stdout).records[0].body).task.description).toBe(HOSTILE);
    for (const raw of '\u001b\u009b\u202e') expect(stdout + tail.output.stdout).not.toContain(raw);
    expect(tail.output.stdout.match(/followed/g)).toHaveLength(1);
  });

  it('pages a large export on one checkpoint while traffic goes on', async () => {
    for (let i = 0; i < 6; i++) await say('x'.repeat(500_000));
    const pages = [await get('/export')];
    while (pages.at(-1).next) {
      await say('meanwhile');
      await get('/checkpoint');
      pages.push(await get(`/export?after=${pages.at(-1).next}`));
    }
    expect(pages.length).toBeGreaterThan(1);
    for (const { text } of pages) expect(Buffer.byteLength(text)).toBeLessThanOrEqual(LIMITS.pageBytes);
    write('paged.jsonl', pages.map(({ text }) => text).join(''));
    const { stdout } = await offline('paged.jsonl', '--key', key, '--json');
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, records: pages[0].total, withheld: 0 });
    expect((await get('?bodies=true&limit=1000')).next).not.toBeNull();
  });

  it('exports, and exits 1 naming a record that was edited', async () => {
    write('earlier', (await audit('checkpoint')).stdout.replaceAll('\n', '\r\n'));
    await say('later');
    await audit('export', '--out', 'log.jsonl');
    expect(await offline('log.jsonl', '--key', key, '--since', 'earlier')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('extends the earlier checkpoint'),
    });
    const { index } = (await get('?type=task.closed')).records[0];
    write('edited.jsonl', read('log.jsonl').replace('"status":"completed"', '"status":"failed"'));
    expect(await offline('edited.jsonl', '--key', key)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Record ${index} was edited`),
    });
    expect((await offline('log.jsonl', '--key', generateKeyPair().publicKey)).code).toBe(1);
    expect((await offline('log.jsonl', '--key', 'nonsense')).code).toBe(2);
    expect((await offline('absent.jsonl', '--key', key)).code).toBe(2);
  });

  it('withholds bodies on request, and never holds a secret', async () => {
    await audit('export', '--out', 'bare.jsonl', '--no-bodies');
    expect(read('bare.jsonl')).not.toContain('quoted');
    expect(JSON.parse((await offline('bare.jsonl', '--key', key, '--json')).stdout)).toMatchObject({
      ok: true,
      bodies: 0,
    });
    const { auditKey, adminToken } = bus.servers.secrets;
    for (const secret of [auditKey, adminToken, lead.token, lead.credentials.private_key!]) {
      expect((read('log.jsonl') + bus.logs()).includes(secret)).toBe(false);
    }
  });

  it('leaves no file when it is refused', async () => {
    expect((await bus.cli(['audit', 'export', '--out', 'no.jsonl'], { as: dev })).code).toBe(1);
    expect(readdirSync(bus.dir).filter((name) => name.startsWith('no.'))).toEqual([]);
  });

  it('witnesses growth, and raises the alarm when the log is not what it saw', async () => {
    const look = () => audit('witness', '--dir', 'w', '--once');
    expect((await look()).code).toBe(0);
    await say('growth');
    expect((await look()).code).toBe(0);
    expect(read('w/history.jsonl').trim().split('\n')).toHaveLength(2);

    // As if the bus had once shown it another history.
    const signer = new NoteSigner('example.com/remit', Buffer.from(bus.servers.secrets.auditKey, 'base64'));
    for (const size of [5, 999_999]) {
      const other = signCheckpoint({ size, root: hashLeaf('another history') }, signer);
      write('w/checkpoint', other);
      expect(await look()).toMatchObject({ code: 1, stderr: expect.stringMatching(/^ALARM.*rewritten/) });
      expect(read('w/checkpoint')).toBe(other);
    }
    const wrongKey = await audit('witness', '--dir', 'x', '--once', '--key', generateKeyPair().publicKey);
    expect(wrongKey).toMatchObject({ code: 1, stderr: expect.stringContaining('not signed with this key') });
    expect(existsSync(join(bus.dir, 'x/checkpoint'))).toBe(false);
  });
});

describe('work under a contract', () => {
  let approvalId: string;

  const post = async (caller: TestClient, path: string, body: object) => {
    const answer = await caller.post(`/api/v1${path}`, body);
    expect(answer.body.error).toBeUndefined();
    return answer.body;
  };

  async function prove(...subject: string[]) {
    expect(await audit('prove', ...subject, '--out', 'work.jsonl')).toMatchObject({ code: 0 });
    const lines = read('work.jsonl').trim().split('\n');
    const records = lines.slice(0, -1).map((line) => JSON.parse(line));
    const verdict = JSON.parse((await offline('work.jsonl', '--key', key, '--json')).stdout);
    expect(verdict).toMatchObject({
      ok: true,
      signatures: records.filter(({ signature }) => signature).length,
    });
    return records;
  }

  beforeAll(async () => {
    const owner = await bus.register('owner', { role: 'human' }, { signed: true });
    const worker = await bus.register('worker', {}, { signed: true });
    const task = { id: 't-2', description: 'Ship it', plan_task_id: 'p-1' };
    await lead.send({ type: 'task_delegation', to: 'worker', task });
    const [{ contract_id }] = await worker.receive({ wait: 10 });
    const command = 'git push origin fix';
    const { approval_id, fingerprint } = await post(worker, '/approvals', {
      contract_id,
      commands: [command],
      rationale: 'publish',
    });
    approvalId = approval_id;
    await post(owner, `/approvals/${approval_id}/approve`, { approval_id, fingerprint });
    await post(worker, `/approvals/${approval_id}/reserve`, { approval_id, command });
    await post(worker, `/approvals/${approval_id}/settle`, { approval_id, exit_code: 0 });
    const patch = {
      agent_status: { agent_state: 'NEEDS_VERIFICATION', next_action: 'review' },
      evidence_report: {
        key_outputs: ['pushed'],
        verification: { type: 'command', command: 'npm test', result: 'pass' },
      },
    };
    await post(worker, `/contracts/${contract_id}/finalize`, { contract_id, patch, result: 'shipped' });
    await post(lead, `/contracts/${contract_id}/verify`, {
      contract_id,
      close: 1,
      result: 'pass',
      evidence: 'seen',
    });
    await eventually(async () => expect(await types('task=t-2')).toContain('task.closed'));
  });

  it('proves who asked, who approved, who did it and who checked', async () => {
    const signed = (await prove('--task', 't-2')).filter(({ signature }) => signature);
    expect(signed.map(({ type, by, agent, from }) => `${by ?? agent ?? from} ${type}`)).toEqual(
      expect.arrayContaining([
        'lead message.accepted',
        'owner approval.approved',
        'worker contract.finalized',
        'lead contract.verified',
      ]),
    );
  });

  it('proves an approval, and names the record whose commands were changed', async () => {
    const records = (await prove('--approval', approvalId)).filter(({ type }) => type !== 'agent.registered');
    expect(records.map(({ type }) => type)).toEqual(
      ['requested', 'approved', 'reserved', 'settled'].map((step) => `approval.${step}`),
    );
    write('forged.jsonl', read('work.jsonl').replace('origin fix', 'origin main'));
    const { code, stdout } = await offline('forged.jsonl', '--key', key, '--json');
    expect([code, JSON.parse(stdout).first_bad_record]).toEqual([1, records[0].index]);
  });
});

it('documents every type of record', () => {
  const source = (path: string) => readFileSync(join(__dirname, '../..', path), 'utf8');
  const folder = 'libs/domain/src/events';
  const declared = readdirSync(join(__dirname, '../..', folder))
    .flatMap((file) => source(`${folder}/${file}`).match(/\btype: '[^;]+/g) ?? [])
    .flatMap((union) => union.match(/\w+\.\w+/g)!);
  const table = source('docs/audit.md').split('## Record types')[1]!;
  const documented = [...table.matchAll(/^\| `(\w+)\.[^|]+/gm)].flatMap(([cell, family]) =>
    cell.match(/\.\w+/g)!.map((name) => family + name),
  );
  expect(documented.sort()).toEqual([...declared, 'service.elected', 'log.trimmed'].sort());
});

it('refuses to start without a key', async () => {
  const outcome = await bus.cli(['serve', 'audit'], { env: { ...bus.env(), REMIT_AUDIT_KEY: '' } });
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining('REMIT_AUDIT_KEY') });
});
