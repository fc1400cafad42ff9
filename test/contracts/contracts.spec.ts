import { randomUUID } from 'node:crypto';
import { fingerprintOf } from '#protocol';
import { type Bus, type TestClient, expectStatus, startBus } from '../support';

let bus: Bus;
let lead: TestClient;
let owner: TestClient;

beforeAll(async () => {
  bus = await startBus({ env: { REMIT_RATE_LIMIT: '10000', REMIT_LEASE_MS: '1000' } });
  lead = await bus.register('lead', { trust_level: 3 });
  owner = await bus.register('owner', { role: 'human' }, { signed: true });
});
afterAll(() => bus?.stop());

const FINISHED = {
  agent_status: { agent_state: 'COMPLETE', next_action: 'done' },
  evidence_report: {
    key_outputs: ['it works'],
    verification: { type: 'command', command: 'npm test', result: 'pass' },
  },
};

/** A new worker with a task that it has taken. */
async function assigned(terms = {}, profile = {}) {
  const task_id = randomUUID();
  const dev = await bus.register(`dev-${task_id}`, profile, { signed: true });
  expectStatus(
    202,
    await lead.send({
      type: 'task_delegation',
      to: dev.id,
      task: { id: task_id, description: 'Fix the relay', ...terms },
    }),
  );
  const [delegation] = await dev.receive({ wait: 30 });
  await dev.ack(delegation);
  const { contract_id } = delegation;
  const path = `/api/v1/contracts/${contract_id}`;
  return {
    dev,
    task_id,
    contract_id,
    path,
    finalize: (request: object) => dev.post(`${path}/finalize`, { contract_id, ...request }),
    view: async () => expectStatus(200, await lead.get(path)),
    task: async () => expectStatus(200, await lead.get(`/api/v1/a2a/tasks/${task_id}`)),
  };
}

async function mailOf(caller: TestClient, wanted: (message: any) => boolean) {
  for (let round = 0; round < 30; round++) {
    const messages = await caller.receive({ wait: 2 });
    if (messages.length > 0) await caller.ack(messages);
    const found = messages.find(wanted);
    if (found) return found;
  }
  throw new Error(`The mail never came to ${caller.id}`);
}

it('completes a task from a finalize with a result, and keeps the record', async () => {
  const { dev, task_id, contract_id, path, finalize, view, task } = await assigned();
  const early = await dev.send({ type: 'task_response', task_id, status: 'completed' });
  expect(early.body.error.code).toBe('CONTRACT_NOT_FINALIZED');
  expectStatus(200, await dev.post(`${path}/set`, { field: 'work_phase', value: ' Investigating' }));
  expectStatus(
    200,
    await dev.post(`${path}/add`, '{"field":"evidence_report.key_outputs","value":{"id":9007199254740993}}'),
  );

  const request = { patch: FINISHED, result: { fixed: true }, confidence: 0.9 };
  expect(expectStatus(200, await finalize(request))).toMatchObject({
    state: 'COMPLETE',
    task_status: 'completed',
    duplicate: false,
  });
  expect(await task()).toMatchObject({
    status: 'completed',
    assurance: 'self_reported',
    result: { fixed: true },
    confidence: 0.9,
  });
  expect(await mailOf(lead, (each) => each.task_id === task_id)).toMatchObject({
    type: 'task_response',
    from: dev.id,
    contract_id,
    result: { fixed: true },
  });
  expect(expectStatus(200, await finalize(request)).duplicate).toBe(true);
  expect(await view()).toMatchObject({
    status: 'closed',
    phase: 'investigating',
    goal: 'Fix the relay',
    counts: { key_outputs: 2 },
  });
  expect((await lead.get(path)).text).toContain('"key_outputs":[{"id":9007199254740993},"it works"]');
});

it('needs a signature that names the contract in the path', async () => {
  const { dev, path } = await assigned();
  expect((await dev.post(`${path}/finalize`, { patch: FINISHED })).status).toBe(400);
  expect((await dev.post(`${path}/finalize`, { contract_id: 'another', patch: FINISHED })).status).toBe(400);
});

it('loses none of many parallel adds, and stores a retried one once', async () => {
  const { dev, path, view } = await assigned();
  const values = Array.from({ length: 60 }, (_, i) => `finding ${i}`);
  const add = (value: string) =>
    dev.post(`${path}/add`, { field: 'evidence_report.key_outputs', value }, { 'Idempotency-Key': value });
  const answers = await Promise.all([...values, ...values].map(add));
  expect(answers.filter(({ body }) => body.duplicate === false)).toHaveLength(60);
  expect((await view()).envelope.evidence_report.key_outputs.sort()).toEqual(values.sort());
});

it('closes once when a finalize races a cancel, and tells each side the truth', async () => {
  const all = await Promise.all(Array.from({ length: 8 }, () => assigned()));
  await Promise.all(
    all.map(async ({ task_id, finalize, task }, i) => {
      const cancel = () => lead.send({ type: 'task_cancel', task_id });
      const [finalized, cancelled] = await Promise.all([
        finalize({ patch: FINISHED, result: 1 }),
        new Promise((resolve) => setTimeout(resolve, i * 5)).then(cancel),
      ]);
      const ends = [(await task()).status, finalized.body.error?.code, cancelled.body.error?.code];
      expect([
        ['completed', undefined, 'TASK_CLOSED'],
        ['cancelled', 'TASK_CLOSED', undefined],
      ]).toContainEqual(ends);
    }),
  );
});

it('routes a question to the delegator and a block to the humans, and resumes', async () => {
  const { dev, task_id, contract_id, path, finalize, task } = await assigned();
  const input_request = { question: 'Which branch?', options: ['main', 'next'] };
  expectStatus(
    200,
    await finalize({ patch: { agent_status: { agent_state: 'NEEDS_INPUT' }, input_request } }),
  );
  expect((await task()).status).toBe('waiting');
  expect(await mailOf(lead, (each) => each.task_id === task_id)).toMatchObject({
    event: 'contract.needs_input',
    contract_id,
    ...input_request,
  });
  expectStatus(200, await lead.post(`${path}/answer`, { answer: 'next' }));
  expect(await mailOf(dev, () => true)).toMatchObject({
    event: 'contract.resumed',
    answer: 'next',
    by: 'lead',
  });

  const { escalation_id } = expectStatus(
    200,
    await finalize({ patch: { agent_status: { agent_state: 'BLOCKED', next_action: 'get broker access' } } }),
  );
  expectStatus(
    200,
    await owner.post(`/api/v1/a2a/escalations/${escalation_id}/answer`, { answer: 'granted' }),
  );
  expect(await mailOf(dev, () => true)).toMatchObject({
    event: 'contract.resumed',
    answer: 'granted',
    by: 'owner',
  });
  expect((await task()).status).toBe('in_progress');
});

it('completes a plan task as verified on the verdict of another identity', async () => {
  const { dev, contract_id, path, finalize, task } = await assigned({ plan_task_id: 'plan-1' });
  expect((await finalize({ patch: FINISHED, result: 7 })).body.error.details).toMatchObject([
    { code: 'BLIND_VERIFICATION_REQUIRED' },
  ]);
  expectStatus(
    200,
    await finalize({
      patch: { ...FINISHED, agent_status: { agent_state: 'NEEDS_VERIFICATION' } },
      result: 7,
    }),
  );
  const verdict = { contract_id, close: 1, result: 'pass', evidence: 'ran the suite: 14 of 14' };
  expect((await dev.post(`${path}/verify`, verdict)).status).toBe(403);
  expectStatus(200, await owner.post(`${path}/verify`, verdict));
  expect(await task()).toMatchObject({ status: 'completed', assurance: 'verified', result: 7 });
});

it('reaps a silent turn with its evidence, and refuses the stale one', async () => {
  const { dev, task_id, contract_id, path, view } = await assigned();
  expectStatus(200, await dev.post(`${path}/fill`, { patch: FINISHED }));
  await bus.asAdmin.patch(`/api/v1/agents/${dev.id}`, { idle_ms: 1000 });
  await dev.send({ type: 'task_response', task_id, status: 'in_progress' });
  const [again] = await dev.receive({ wait: 30 });
  // Or it would be cut again and again, under the rest of this test and the later ones.
  await bus.asAdmin.patch(`/api/v1/agents/${dev.id}`, { idle_ms: null });
  expect(again).toMatchObject({ type: 'task_delegation', contract_id, turn: 2 });
  expect(await view()).toMatchObject({
    cut_reason: 'reaped',
    envelope: {
      agent_status: { agent_state: 'IN_PROGRESS' },
      evidence_report: { key_outputs: ['it works'] },
    },
  });
  expect(
    (await dev.post(`${path}/set`, { field: 'report_prose', value: 'late', turn: 1 })).body.error.code,
  ).toBe('LEASE_LOST');
});

it('carries open drafts, keys and approvals through a crash, and reads ended ones from the log', async () => {
  const [open, ended] = await Promise.all([assigned(), assigned()]);
  const { dev, contract_id, path } = open;
  const add = () =>
    dev.post(
      `${path}/add`,
      { field: 'evidence_report.open_gaps', value: 'load' },
      { 'Idempotency-Key': 'k' },
    );
  await add();
  const commands = ['git push origin fix'];
  const { approval_id, fingerprint } = expectStatus(
    201,
    await dev.post('/api/v1/approvals', { contract_id, commands, rationale: 'publish' }),
  );
  expect(fingerprint).toBe(fingerprintOf(commands));
  const approval = `/api/v1/approvals/${approval_id}`;
  expectStatus(200, await owner.post(`${approval}/approve`, { approval_id, fingerprint }));
  expectStatus(200, await dev.post(`${approval}/reserve`, { command: commands[0] }));
  await ended.finalize({ patch: FINISHED, result: 1 });
  const before = await Promise.all([open.view(), ended.view()]);

  await bus.kill('all');
  await bus.start('all');
  await bus.ready();
  expect(await Promise.all([open.view(), ended.view()])).toEqual(before);
  expect((await add()).body.duplicate).toBe(true);
  expect((await dev.post(`${approval}/reserve`, { command: commands[0] })).body.error.code).toBe(
    'COMMAND_SET_FROZEN',
  );
  expect(expectStatus(200, await dev.post(`${approval}/settle`, { exit_code: 0 })).status).toBe('executed');
});

it('bounds how often one identity reads a contract that is costly to read', async () => {
  const { dev, contract_id, path } = await assigned();
  // Commas count as values wherever they are, so this is costly by the estimate and quick to test.
  const finding = { field: 'evidence_report.key_outputs', value: ','.repeat(500_000) };
  expectStatus(200, await dev.post(`${path}/add`, finding));
  const statusesOf = async (read: () => Promise<{ status: number }>) =>
    new Set((await Promise.all(Array.from({ length: 30 }, read))).map(({ status }) => status));
  expect(await statusesOf(() => dev.get(path))).toEqual(new Set([200, 429]));
  expect(await statusesOf(() => dev.post('/api/v1/contracts', { contract_id }))).toContain(429);
  expectStatus(200, await lead.get(path));
  expectStatus(200, await dev.post(`${path}/finalize`, { contract_id, patch: FINISHED, result: 1 }));
});
