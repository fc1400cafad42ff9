import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { CONFINEMENT } from '#domain';
import { type OperationName, operations, type Role, ROLES } from '#protocol';
import { type Bus, eventually, expectStatus, NO_ACK_TIMEOUT, startBus, type TestClient } from '../support';
import { closeDoors, NatsClient, Socket } from '../support/doors';

/** Every operation, tried on the team `ours` by each role of the team `blue`. All that is ours has MARK in it. */

const MARK = 'ours';

let bus: Bus;
const ours = {} as Record<Role | 'lead', TestClient>;
const blue = {} as Record<Role, TestClient>;
const made: Record<string, any> = {};

function call(client: TestClient, name: OperationName, input: Record<string, any> = {}) {
  const { method, path } = operations[name];
  const rest = { ...input };
  const url = path.replace(/:(\w+)/g, (_all, field) => {
    delete rest[field];
    return encodeURIComponent(input[field]);
  });
  const inQuery = method === 'GET' || method === 'DELETE';
  return inQuery
    ? client.request(method, `${url}?${new URLSearchParams(rest)}`)
    : client.request(method, url, rest);
}

async function must(...args: Parameters<typeof call>) {
  const answer = await call(...args);
  if (answer.status >= 300) throw new Error(`${args[1]}: ${answer.text}`);
  return answer.body;
}

const delegation = (id: string, to: string, more = {}) => ({
  type: 'task_delegation',
  to,
  task: { id, description: `Fix ${id}`, ...more },
});

beforeAll(async () => {
  bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '1' } });
  for (const role of ROLES) {
    const profile = { role, trust_level: 4, originator: true };
    ours[role] = await bus.register(`ours-${role}`, { ...profile, team: 'ours', capabilities: ['fix'] });
    blue[role] = await bus.register(`blue-${role}`, { ...profile, team: 'blue' });
  }
  const { agent, human, admin } = ours;
  const lead = (ours.lead = await bus.register('ours-lead', { team: 'ours', trust_level: 4 }));
  const send = (client: TestClient, message: object) => must(client, 'send', message);

  made.ref = (await send(agent, { type: 'message', to: lead.id, body: MARK })).ref;
  await eventually(async () => {
    const receipts = (await lead.receive()).map(({ delivery }) => delivery.receipt);
    await call(lead, 'nack', { receipts, delay_ms: 0 });
    expect((await must(human, 'listDeadLetters')).total).toBe(1);
  });
  await send(lead, delegation('ours-task', agent.id, { repository: 'app', scope: { paths: ['src/**'] } }));
  await send(lead, delegation('ours-erased', agent.id));
  made.erasure = (await must(admin, 'erase', { task_id: 'ours-erased', reason: MARK })).id;
  made.contract_id = (await must(lead, 'getTask', { id: 'ours-task' })).contract_id;
  await must(agent, 'reportUsage', { id: 'ours-task', usd: 1, model: MARK });
  const commands = { contract_id: made.contract_id, commands: ['echo ours'], rationale: MARK };
  made.approval = await must(agent, 'requestApproval', commands);
  const escalation = { reason: MARK, question: MARK };
  made.question = (await send(agent, { type: 'human_escalation', escalation })).ref;
  const conflict = {
    files_in_conflict: ['ours.ts'],
    change_a: { agent: agent.id },
    change_b: { agent: lead.id },
  };
  made.conflict = (await send(agent, { type: 'conflict_arbitration', to: human.id, conflict })).ref;
  for (const name of ['general', 'ours-news']) await must(agent, 'joinChannel', { name, agent: agent.id });
  await send(lead, { type: 'context_broadcast', channel: 'general', context: { MARK } });
  made.sha256 = expectStatus(
    201,
    await agent.post('/api/v1/artifacts', MARK, { 'content-type': 'text/plain' }),
  ).sha256;
  await must(human, 'pause', { agent: lead.id, reason: MARK });
  made.index = (await must(human, 'searchAudit', { type: 'task.opened' })).records[0].index;
}, 180_000);
afterEach(closeDoors);
afterAll(() => bus?.stop());

/** `refused` must be refused as hidden or forbidden. `empty` may succeed, and then shows and changes nothing of ours. */
type Attempts = { refused?: object[]; empty?: object[] };

function attempts(): Record<OperationName, Attempts> {
  const { contract_id, ref, sha256, index } = made;
  const { approval_id, fingerprint } = made.approval;
  const [agent, task_id, team] = ['ours-agent', 'ours-task', 'ours'];
  const refused = (...inputs: object[]) => ({ refused: inputs });
  const list = (...filters: object[]) => ({ empty: [{}, ...filters] });
  const [identity, task] = [refused({ id: agent }), refused({ id: task_id })];
  const contract = (more = {}) => refused({ contract_id, ...more });
  const approval = (more = {}) => refused({ approval_id, ...more });
  const field = contract({ field: 'evidence_report.key_outputs', value: 'x' });
  const receipts = { empty: [{ receipts: [] }] };
  const pauses = { ...refused({ agent: 'ours-lead' }, { task_id }, { team }), ...list() };
  const conflict = { files_in_conflict: ['a'], change_a: {}, change_b: {} };
  return {
    whoami: list(),
    registerAgent: refused({ id: 'new', team }, { id: 'new', team: null }),
    listAgents: list({ team }, { capability: 'fix' }, { revoked: true }),
    getAgent: refused({ id: agent }, { id: 'admin' }),
    updateAgent: refused(
      { id: agent, disabled: true },
      { id: 'blue-admin', team },
      { id: 'blue-admin', team: null },
    ),
    putAgent: refused({ id: agent }, { id: 'admin' }, { id: 'blue-admin', team: null }),
    revokeAgent: identity,
    rotateToken: refused({ id: agent }, { id: 'admin' }),
    getAgentMetrics: identity,
    getReputation: identity,
    putTeam: refused({ name: 'blue' }),
    listTeams: list(),
    send: {
      refused: [
        { type: 'message', to: agent, body: 'x' },
        { type: 'message', to: 'admin', body: 'x' },
        { type: 'message', to: agent, body: 'x', in_reply_to: ref },
        { type: 'message', task_id, body: 'x' },
        delegation('b', agent),
        delegation('b', 'capability:fix'),
        ...[
          { verifier: agent },
          { scope_reviewer: agent },
          { depends_on: [task_id] },
          { retry_of: 'ours-erased' },
          { parent_task_id: task_id },
        ].map((terms) => delegation('b', 'blue-spare', terms)),
        { type: 'task_response', task_id, status: 'failed' },
        { type: 'task_cancel', task_id },
        { type: 'conflict_arbitration', to: agent, conflict },
        { type: 'conflict_resolution', conflict_id: made.conflict, decision: 'both', rationale: 'x' },
      ],
      empty: [{ type: 'context_broadcast', channel: 'general', context: { from: 'blue' } }],
    },
    receive: list(),
    ack: receipts,
    nack: receipts,
    extend: receipts,
    getMessage: refused({ ref }),
    listDeadLetters: list({ agent }),
    replayDeadLetter: refused({ ref }),
    discardDeadLetter: refused({ ref }),
    joinChannel: {
      ...refused({ name: 'general', agent }, { name: 'general', agent: 'blue-agent', team }),
      empty: [{ name: 'general', agent: 'blue-agent' }],
    },
    leaveChannel: refused({ name: 'general', agent }),
    listChannels: list(),
    listChannelMessages: { ...refused({ name: 'general', team }), empty: [{ name: 'general' }] },
    getTask: task,
    listTasks: list(
      { to: agent },
      { status: 'open' },
      { status: 'closed' },
      { search: 'fix' },
      { parent_task_id: task_id },
    ),
    getTaskTree: task,
    listTaskMessages: task,
    listDependencies: task,
    cancelTasks: { ...refused({ agent }), empty: [{ all: true }] },
    heartbeat: task,
    disputeTask: refused({ id: task_id, reason: 'x' }),
    reviewScope: refused({ id: task_id, verdict: 'reject' }),
    reportUsage: refused({ id: task_id, usd: 1 }),
    getUsage: { ...refused({ team }), ...list({ agent }) },
    pause: pauses,
    resume: pauses,
    listPauses: list(),
    listEscalations: list({ task_id }),
    getEscalation: refused({ id: made.question }),
    answerEscalation: refused({ id: made.question, answer: 'x' }),
    listConflicts: list(),
    getConflict: refused({ id: made.conflict }),
    initContract: refused({ contract_id }, { task_id }),
    listContracts: list({ agent }, { task_id }, { tree: task_id }),
    getContract: contract(),
    setContractField: field,
    addContractEntry: field,
    fillContract: contract({ patch: {} }),
    finalizeContract: contract(),
    validateContract: contract(),
    gateContract: contract(),
    answerContract: contract({ answer: 'x' }),
    verifyContract: contract({ result: 'pass', evidence: 'x', close: 1 }),
    requestApproval: contract({ commands: ['ls'], rationale: 'x' }),
    listApprovals: list({ agent }, { task_id }),
    getApproval: approval(),
    signApproval: approval({ fingerprint }),
    rejectApproval: approval(),
    revokeApproval: approval(),
    reserveCommand: approval({ command: 'ls' }),
    settleCommand: approval({ exit_code: 0 }),
    // Its own refusals are on record, with the names that it tried.
    searchAudit: {
      empty: [
        { agent },
        { type: 'task' },
        { type: 'agent' },
        { type: 'message', bodies: true },
        { contract: contract_id },
      ],
    },
    getCheckpoint: list(),
    exportAudit: refused({}),
    proveAudit: refused({ approval: approval_id }, { task: 'ours-erased' }, { index }),
    getInclusionProof: refused({ index, size: index + 1 }),
    getConsistencyProof: { empty: [{ from: 1, to: 2 }] },
    getPulse: list(),
    listTrees: list({ to: agent }),
    getTree: task,
    getTimeline: task,
    listPools: list(),
    getFlows: list({ agent }),
    listPassages: {
      empty: [{ agent }, { kind: 'task_delegation' }, { kind: 'context_broadcast', previews: true }],
    },
    getActivity: list({ agents: [agent] }),
    getArtifact: refused({ sha256 }),
    deleteArtifact: refused({ sha256, agent }),
    erase: refused({ task_id, reason: 'x' }, { ref, reason: 'x' }, { record: 0, reason: 'x' }),
    getErasure: refused({ id: made.erasure }),
  };
}

/** Its records, apart from those of its own reads. Whatever changed something of ours would be among them. */
async function recordsOfOurs() {
  const { records } = await must(bus.asAdmin, 'searchAudit', { limit: 1000, agent: 'ours-agent' });
  const { tasks } = await must(ours.human, 'listTasks');
  const { pauses } = await must(ours.human, 'listPauses');
  return { records, tasks, pauses };
}

it('shows another team nothing, and lets it change nothing, in any role', async () => {
  const matrix = attempts();
  expect(Object.keys(matrix).sort()).toEqual(Object.keys(operations).sort());
  await bus.register('blue-spare', { team: 'blue' });
  const before = await recordsOfOurs();
  const faults: string[] = [];
  for (const [name, { refused = [], empty = [] }] of Object.entries(matrix) as [OperationName, Attempts][]) {
    if (CONFINEMENT[name] === 'global') expect(empty).toEqual([]);
    for (const input of [...refused, ...empty]) {
      await Promise.all(
        ROLES.map(async (role) => {
          const { status, body, text } = await call(blue[role], name, input);
          const isHidden = ['FORBIDDEN', 'NOT_FOUND', 'UNKNOWN_RECIPIENT', 'AGENT_EXISTS'].includes(
            body.error?.code,
          );
          const isClean = status < 300 && empty.includes(input) && !text.includes(MARK);
          if (!isHidden && !isClean)
            faults.push(`${role} ${name} ${JSON.stringify(input)}: ${text.slice(0, 200)}`);
        }),
      );
    }
  }
  expect(faults).toEqual([]);
  expect(await recordsOfOurs()).toEqual(before);
}, 180_000);

it("shows all of that to the team's own human, and to a global admin", async () => {
  const matrix = attempts();
  const reads = (Object.keys(operations) as OperationName[]).filter(
    (name) => CONFINEMENT[name] === 'team' && operations[name].method === 'GET',
  );
  const blind: string[] = [];
  for (const name of reads.filter((each) => each !== 'getPulse')) {
    const { refused, empty } = matrix[name];
    for (const client of [ours.human, bus.asAdmin]) {
      const { status, text } = await call(client, name, (refused ?? empty)![0]);
      const namesNothing = ['getAgentMetrics', 'getReputation', 'listDependencies'].includes(name);
      if (status !== 200 || !(namesNothing || text.includes(MARK)))
        blind.push(`${client.id} ${name}: ${text}`);
    }
  }
  expect(blind).toEqual([]);
});

it('keeps a team out of the doors that are not operations: downloads, A2A and metrics', async () => {
  const card = (client: TestClient) =>
    client.post(
      '/agents/ours-agent/',
      { jsonrpc: '2.0', id: 1, method: 'GetExtendedAgentCard', params: {} },
      { 'a2a-version': '1.0' },
    );
  expect((await card(ours.human)).text).toContain('"fix"');
  expect((await card(blue.human)).text).not.toContain('"fix"');
  const path = `/api/v1/artifacts/${made.sha256}`;
  expect([(await ours.auditor.get(path)).status, (await blue.auditor.get(path)).status]).toEqual([200, 404]);
  expect((await bus.asAdmin.get('/metrics')).text).toContain('ours-agent');
  expect((await blue.admin.get('/metrics')).text).not.toContain('ours-agent');
});

it('keeps a team out over WebSocket, NATS and MCP', async () => {
  const doors = async (client: TestClient) => {
    const [socket, nats] = [await Socket.subscribe(client), await NatsClient.connect(client)];
    const params = { name: 'find_tasks', arguments: {} };
    const rpc = { jsonrpc: '2.0', id: 1, method: 'tools/call', params };
    const answers = [
      await socket.ask({ type: 'call', operation: 'listTasks', input: {} }),
      await nats.call('listTasks'),
      (await client.post('/mcp', rpc, { accept: 'application/json, text/event-stream' })).text,
    ];
    return answers.map((answer) => JSON.stringify(answer).includes('ours-task'));
  };
  expect(await doors(blue.auditor)).toEqual([false, false, false]);
  expect(await doors(ours.auditor)).toEqual([true, true, true]);
});

it("keeps a team's auditor from the stream that has every team's records", async () => {
  const streamInfo = async (client: TestClient) =>
    (await NatsClient.connect(client)).nats.request('$JS.API.STREAM.INFO.AUDIT', '', { timeout: 30_000 });
  const global = await bus.register('global-auditor', { role: 'auditor' });
  await eventually(async () =>
    expect((await streamInfo(global)).json()).toHaveProperty('config.name', 'AUDIT'),
  );
  await expect(streamInfo(blue.auditor)).rejects.toThrow(/Permissions Violation/i);
});

it("counts all of a team's artifacts against its quota", async () => {
  const store = (client: TestClient, text: string) =>
    client.post('/api/v1/artifacts', text, { 'content-type': 'text/plain' });
  await must(bus.asAdmin, 'putTeam', { name: 'blue', artifact_bytes: 100_000 });
  const { sha256 } = expectStatus(201, await store(blue.agent, 'a'.repeat(60_000)));
  expect((await store(blue.human, 'b'.repeat(60_000))).body.error).toMatchObject({
    code: 'TOO_LARGE',
    message: expect.stringContaining('The team blue'),
  });
  expectStatus(201, await store(ours.human, 'c'.repeat(60_000)));
  await must(blue.admin, 'deleteArtifact', { sha256, agent: blue.agent.id });
  expectStatus(201, await store(blue.human, 'b'.repeat(60_000)));
});

it("shows one team's usage on the command line", async () => {
  const usageOf = async (team: string) =>
    (await bus.cli(['usage', '--team', team], { as: bus.asAdmin })).stdout;
  expect(await usageOf('ours')).toContain('ours-agent');
  expect(await usageOf('blue')).toContain('No usage');
}, 120_000);

it('gives a team a proof of its own task that verifies', async () => {
  const file = join(await mkdtemp(join(tmpdir(), 'remit-proof-')), 'proof.jsonl');
  const as = ours.auditor;
  const key = (await bus.cli(['audit', 'key'], { as })).stdout.trim();
  expect(await bus.cli(['audit', 'prove', '--task', 'ours-task', '--out', file], { as })).toMatchObject({
    code: 0,
  });
  expect(await bus.cli(['audit', 'verify', file, '--key', key])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('records for task ours-task'),
  });
  await rm(dirname(file), { recursive: true });
}, 120_000);

it('logs no refusal for a wait on a task', async () => {
  const waiter = await bus.register('ours-waiter', { team: 'ours', role: 'human' });
  const { stderr } = await bus.cli(['wait', 'ours-task', '--timeout', '0'], { as: waiter });
  expect(stderr).toContain('is still');
  await call(waiter, 'getTask', { id: 'missing' });
  await eventually(async () => {
    const { records } = await must(bus.asAdmin, 'searchAudit', { agent: waiter.id, type: 'request.refused' });
    expect(records).toMatchObject([{ operation: 'getTask' }]);
  });
}, 120_000);

it('applies teams from a file, and prunes only the teams that the file has', async () => {
  const apply = async (as: TestClient, input: string) =>
    JSON.parse((await bus.cli(['apply', '-f', '-', '--json', '--prune'], { as, input })).stdout).agents;
  await bus.register('green-old', { team: 'green' });
  const file =
    'teams: [{ name: green, daily_usd: 5 }]\nagents: [{ id: green-dev, team: green, accepts_from: ["team:blue"] }]';
  expect(await apply(bus.asAdmin, file)).toMatchObject([
    { id: 'team:green', change: 'updated', fields: ['daily_usd'] },
    { id: 'green-old', change: 'pruned' },
    { id: 'green-dev', change: 'created' },
  ]);
  expect((await bus.cli(['team', 'list'], { as: bus.asAdmin })).stdout).toMatch(/green .*0 of 5/);
  expect((await bus.cli(['pause'], { as: blue.human })).stdout).toContain('Paused team blue.');
}, 120_000);
