import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { TestClient, down, expectStatus, runCli, up } from '../support';

const EVENT_TYPES = {
  agent: ['registered', 'revoked', 'rotated', 'updated'],
  approval: ['approved', 'expired', 'frozen', 'rejected', 'requested', 'reserved', 'revoked', 'settled'],
  artifact: ['cited', 'deleted', 'released', 'reserved', 'stored'],
  audit: ['checkpoint', 'key_set'],
  channel: ['joined', 'left'],
  conflict: ['opened', 'resolved'],
  contract: ['abandoned', 'finalized', 'gate_refused', 'opened', 'reaped', 'resumed', 'verified', 'written'],
  dropbox: ['skipped'],
  escalation: ['answered', 'closed', 'opened'],
  log: ['restored'],
  message: [
    'accepted',
    'acked',
    'dead_lettered',
    'delivered',
    'discarded',
    'expired',
    'extended',
    'issued',
    'released',
    'replayed',
  ],
  refusals: ['summarized'],
  request: ['refused'],
  service: ['elected'],
  task: ['closed', 'cut', 'heartbeat', 'opened', 'overdue', 'progressed', 'resumed', 'reviewed'],
  webhook: ['delivered', 'failed'],
};

const CENTURY_MS = String(100 * 365 * 24 * 3600 * 1000);
const NO_TIMEOUTS = {
  REMIT_MESSAGE_TTL_MS: CENTURY_MS,
  REMIT_IDLE_MS: CENTURY_MS,
  REMIT_APPROVAL_ANSWER_MS: CENTURY_MS,
};

const root = mkdtempSync(join(tmpdir(), 'remit-format-1-'));
afterAll(() => rmSync(root, { recursive: true }));

const fixture = (name: string) => join(__dirname, '../fixtures/format-1', name);
const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));
const oldExport = gunzipSync(readFileSync(fixture('export.jsonl.gz'))).toString();
/** The last line is the checkpoint. */
const oldLines = oldExport.trimEnd().split('\n').slice(0, -1);

async function remit(...args: string[]) {
  const { code, stdout, stderr } = await runCli(args, { cwd: root });
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

describe('an audit export in format 1', () => {
  it('holds every type of event', () => {
    const types = Object.entries(EVENT_TYPES).flatMap(([family, names]) =>
      names.map((name) => `${family}.${name}`),
    );
    expect(new Set(oldLines.map((line) => JSON.parse(line).type))).toEqual(new Set(types));
  });

  it('verifies, with its signatures', async () => {
    writeFileSync(join(root, 'old.jsonl'), oldExport);
    const verdict = await remit('audit', 'verify', 'old.jsonl', '--key', fixture('audit.key'));
    expect(verdict).toContain(`OK: all ${oldLines.length} records`);
    expect(verdict).toMatch(/signatures checked: [1-9]/);
  });
});

describe.each([
  {
    source: 'data folder',
    data: 'data',
    unpack: () => execFileSync('tar', ['xzf', fixture('data.tar.gz')], { cwd: root }),
    approval: 'pending',
  },
  {
    source: 'backup',
    data: 'restored',
    unpack: () => remit('restore', fixture('backup'), '--data', 'restored'),
    // A restore voids every open approval.
    approval: 'expired',
  },
])('a $source in format 1', ({ data, unpack, approval }) => {
  const adminFile = join(root, data, 'admin.json');

  function as(id: string) {
    const admin = readJson(adminFile);
    return new TestClient({ ...admin, id, ...readJson(fixture('agents.json'))[id] });
  }
  const call = async (id: string, operation: string, input = {}, headers = {}) =>
    expectStatus(200, await as(id).post(`/api/v1/call/${operation}`, input, headers));
  const read = (operation: string, input = {}) => call('admin', operation, input);
  const contractOf = async (id: string) => ({ contract_id: (await read('getTask', { id })).contract_id });

  beforeAll(async () => {
    await unpack();
    await up(data, { cwd: root, env: NO_TIMEOUTS });
  });
  afterAll(down);

  it('has its identities', async () => {
    const { agents } = await read('listAgents', { revoked: true });
    expect(Object.fromEntries(agents.map((agent) => [agent.id, agent]))).toMatchObject({
      lead: { trust_level: 4, description: 'Plans the work' },
      dev: { capabilities: ['typescript'], reputation: { completed: 1, verification_passed: 1 } },
      qa: { trust_level: 2, description: 'Checks the work' },
      reader: { channels: ['team'], backlog: 3 },
      gone: { revoked: true },
    });
    expect((await call('qa', 'whoami')).agent.id).toBe('qa');
  });

  it('has its finished work', async () => {
    const task = (id: string) => read('getTask', { id });
    expect(await task('verified')).toMatchObject({ status: 'completed', assurance: 'verified' });
    expect(await task('cancelled')).toMatchObject({ status: 'cancelled', reason: 'The customer left' });
    expect(await task('rejected')).toMatchObject({ status: 'rejected', parent_task_id: 'verified' });
    expect(await task('abandoned')).toMatchObject({ status: 'cancelled', turn: 5 });
    expect(await read('getContract', await contractOf('verified'))).toMatchObject({
      state: 'COMPLETE',
      envelope: { evidence_report: { key_outputs: ['It works'] } },
      history: [{ outcome: { answer: 'Go on' } }, { outcome: { by: 'qa', evidence: 'Ran the tests' } }],
    });
  });

  it('has its approvals, questions and conflicts', async () => {
    const { approvals } = await read('listApprovals');
    expect(Object.fromEntries(approvals.map(({ commands, status }) => [commands[0], status]))).toEqual({
      'echo unanswered': 'expired',
      'echo unsettled': 'frozen',
      'echo rejected': 'rejected',
      'echo revoked': 'revoked',
      'echo executed': 'executed',
      'echo pending': approval,
    });
    const escalations = async (status: string) => (await read('listEscalations', { status })).escalations;
    expect(await escalations('open')).toMatchObject([{ question: 'Which branch?' }]);
    expect(await escalations('answered')).toMatchObject([{ answer: 'retry' }]);
    expect((await read('listConflicts')).conflicts).toMatchObject([{ files_in_conflict: ['open.sql'] }]);
  });

  it('has its queued mail, its dead letter and its artifact', async () => {
    const mail = await as('reader').receive({ wait: 10 });
    expect(mail.filter(({ from }) => from === 'lead')).toMatchObject([
      { body: 'Queued 😀', delivery: { auth: 'signature' } },
      { context: { release: 'Friday' } },
    ]);
    const url = mail.find(({ from }) => from === 'dev').body.replace('See ', '');
    expect((await as('reader').get(url)).text).toBe('All 14 tests pass.');

    const { dead_letters } = await read('listDeadLetters');
    expect(dead_letters).toHaveLength(1);
    await read('replayDeadLetter', { ref: dead_letters[0].ref });
    expect(await as('flaky').receive({ wait: 10 })).toMatchObject([{ body: 'Dead' }]);
  });

  it('knows an old retry, and lets its open task be finished', async () => {
    const contract = await contractOf('open');
    const finding = { ...contract, field: 'evidence_report.key_outputs', value: 'Half' };
    expect(
      await call('dev', 'addContractEntry', finding, { 'idempotency-key': 'first finding' }),
    ).toMatchObject({
      duplicate: true,
      counts: { key_outputs: 1 },
    });
    const patch = {
      agent_status: { agent_state: 'COMPLETE', next_action: 'done' },
      evidence_report: { verification: { type: 'self_review', reviewed: 'The diff', result: 'pass' } },
    };
    await call('dev', 'finalizeContract', { ...contract, patch, result: 'Whole' });
    expect(await read('getTask', { id: 'open' })).toMatchObject({ status: 'completed', result: 'Whole' });
  });

  it('finds old records, keeps them byte for byte, and extends the old checkpoint', async () => {
    const { records } = await read('searchAudit', { agent: 'qa', type: 'request.refused' });
    expect(records).toMatchObject([{ v: 1, message: expect.stringContaining('The customer left') }]);

    const file = join(root, `${data}.jsonl`);
    await remit('audit', 'export', '--out', file, '--creds', adminFile);
    expect(readFileSync(file, 'utf8').split('\n').slice(0, oldLines.length)).toEqual(oldLines);
    await remit('audit', 'verify', file, '--key', fixture('audit.key'), '--since', fixture('checkpoint'));
  });

  it('lets an old task be erased, and still extends the old checkpoint', async () => {
    await read('erase', { task_id: 'verified', reason: 'Customer data' });
    expect(await read('getContract', await contractOf('verified'))).toMatchObject({
      goal: '[erased]',
      history: [{ outcome: { answer: '[erased]' } }, { outcome: { by: 'qa', evidence: '[erased]' } }],
    });
    const file = join(root, `${data}-erased.jsonl`);
    await remit('audit', 'export', '--out', file, '--creds', adminFile);
    expect(oldExport).toContain('Ran the tests');
    expect(readFileSync(file, 'utf8')).not.toContain('Ran the tests');
    await remit('audit', 'verify', file, '--key', fixture('audit.key'), '--since', fixture('checkpoint'));
  });

  it('can be backed up again, with its old and new events', async () => {
    await remit('backup', '--data', data, '--out', `${data}.backup`);
    const { records } = JSON.parse(await remit('restore', `${data}.backup`, '--check', '--json'));
    expect(records).toBeGreaterThan(oldLines.length);
  });
});
