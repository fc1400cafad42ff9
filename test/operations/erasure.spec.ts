import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InMemoryService } from '#testing/in-memory-service';
import { contracts } from '../../apps/contracts/src/contracts';
import { policy } from '../../apps/policy/src/policy';
import { type Bus, eventually, expectStatus, startBus, type TestClient } from '../support';
import { closeDoors, NatsClient, Socket } from '../support/doors';
import { filesWith, newSecret, readLog, tracesOf } from '../support/traces';
import { FINISHED } from '../support/turns';

const ERASED = '[erased]';
const outside = mkdtempSync(join(tmpdir(), 'remit-erasure-'));

let bus: Bus;
let lead: TestClient, dev: TestClient, helper: TestClient, owner: TestClient;

beforeAll(async () => {
  // Snapshots are saved all the time, so that they hold open contracts.
  bus = await startBus({
    env: { REMIT_RATE_LIMIT: '10000', REMIT_SNAPSHOT_BYTES: '1024', REMIT_LEASE_MS: '1000' },
  });
  lead = await bus.register('lead', { trust_level: 4 }, { signed: true });
  dev = await bus.register('dev', { trust_level: 4 });
  helper = await bus.register('helper', { contracts: false });
  owner = await bus.register('owner', { role: 'human' });
});
afterAll(async () => {
  await closeDoors();
  await bus?.stop();
  rmSync(outside, { recursive: true });
});

const call = async (who: TestClient, operation: string, input = {}) =>
  expectStatus(200, await who.post(`/api/v1/call/${operation}`, input));
const read = (operation: string, input = {}) => call(bus.asAdmin, operation, input);
const send = async (who: TestClient, message: object) => expectStatus(202, await who.send(message));
const erase = async (target: object) =>
  expectStatus(200, await bus.asAdmin.post('/api/v1/erasures', { ...target, reason: 'It held a secret' }));

async function delegate(from: TestClient, to: TestClient, task: object, context?: unknown) {
  const { ref } = await send(from, { type: 'task_delegation', to: to.id, task, context });
  for (;;) {
    const messages = await to.receive({ wait: 30 });
    await to.ack(messages);
    const delegation = messages.find(({ delivery }) => delivery.ref === ref);
    if (delegation) return { ref, contract_id: delegation.contract_id };
  }
}

async function upload(who: TestClient, text: string) {
  return expectStatus(201, await who.post('/api/v1/artifacts', text, { 'content-type': 'text/plain' })).url;
}

async function remit(...args: string[]) {
  const { code, stdout, stderr } = await bus.cli(args, { as: bus.asAdmin });
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

describe('an open task with all below it', () => {
  const names = [
    'goal',
    'context',
    'finding',
    'question',
    'answer',
    'command',
    'sub',
    'result',
    'file',
  ] as const;
  const secret = Object.fromEntries(names.map((name) => [name, newSecret()]));
  const secrets = Object.values(secret);
  const bystander = newSecret();
  let contract_id: string, erasure: any, before: Awaited<ReturnType<typeof readLog>>, checkpoint: any;
  let own: string, shared: string;

  beforeAll(async () => {
    [own, shared] = [await upload(dev, secret.file!), await upload(dev, 'a shared file')];
    await send(dev, { type: 'message', to: 'owner', body: `${bystander} ${shared}` });
    const task = { id: 'top', description: `Use ${secret.goal}`, success_criteria: [secret.goal] };
    ({ contract_id } = await delegate(lead, dev, task, { [secret.context!]: 1 }));
    const value = `${secret.finding} ${own} ${shared}`;
    await call(dev, 'addContractEntry', { contract_id, field: 'evidence_report.open_gaps', value });
    const approval = { contract_id, commands: [`echo ${secret.command}`], rationale: secret.command };
    expectStatus(201, await dev.post('/api/v1/call/requestApproval', approval));
    await delegate(dev, helper, { id: 'sub', description: secret.sub, parent_task_id: 'top' });
    await send(helper, { type: 'task_response', task_id: 'sub', status: 'completed', result: secret.result });
    const escalation = { reason: 'unsure', question: secret.question, task_id: 'top' };
    const { ref: id } = await send(dev, { type: 'human_escalation', escalation });
    await call(owner, 'answerEscalation', { id, answer: secret.answer });
    await eventually(() => filesWith(bus.dir, [secret.finding!]).some((file) => file.includes('SNAPSHOTS')));
    for (const each of secrets) expect(filesWith(bus.dir, [each])).not.toEqual([]);

    expect((await read('listTasks', { search: secret.result })).tasks).toHaveLength(1);

    checkpoint = await read('getCheckpoint');
    before = await readLog(bus);
    erasure = await erase({ task_id: 'top' });
  });

  it('leaves no trace of its text, and leaves other text alone', async () => {
    expect(await tracesOf(bus, secrets)).toEqual([]);
    expect(await tracesOf(bus, [bystander])).toContain('message.accepted');
  });

  it('is on record with who and why', async () => {
    const facts = {
      status: 'completed',
      task_id: 'top',
      by: 'admin',
      reason: 'It held a secret',
      artifacts: 1,
    };
    expect(erasure).toMatchObject(facts);
    expect(await call(owner, 'getErasure', { id: erasure.id })).toEqual(erasure);
    const { records } = await read('searchAudit', { task: 'top', type: 'erasure.requested', bodies: true });
    expect(records).toMatchObject([{ by: 'admin', body: '{"reason":"It held a secret"}' }]);
  });

  it('is cancelled, and every view says that it is erased', async () => {
    expect(await read('getTask', { id: 'top' })).toMatchObject({
      status: 'cancelled',
      description: ERASED,
      context: ERASED,
    });
    const socket = await Socket.subscribe(owner);
    expect(await socket.ask({ type: 'call', operation: 'getTask', input: { id: 'sub' } })).toMatchObject({
      result: { status: 'completed', description: ERASED, result: ERASED },
    });
    expect(await read('getContract', { contract_id })).toMatchObject({
      goal: ERASED,
      next_action: ERASED,
      envelope: { evidence_report: { open_gaps: [ERASED] } },
    });
    expect((await read('listApprovals')).approvals).toMatchObject([
      { commands: [ERASED], rationale: ERASED },
    ]);
    expect((await read('listEscalations')).escalations).toMatchObject([{ question: ERASED, answer: ERASED }]);
    for (const message of (await read('listTaskMessages', { id: 'top' })).messages)
      expect(message.erased).toBe(true);
    expect(await dev.receive({ wait: 30 })).toContainEqual(expect.objectContaining({ erased: true }));
    expect(await remit('task', 'show', 'top')).toContain(ERASED);
    expect((await read('listTasks', { search: secret.result })).tasks).toEqual([]);
  });

  it('takes with it the artifact that nothing else cites', async () => {
    expect((await dev.get(own)).status).toBe(404);
    expect((await owner.get(shared)).text).toBe('a shared file');
  });

  it('gives the same state on a replay from the start', async () => {
    const after = await readLog(bus);
    for (const spec of [policy, contracts] as any[]) {
      const [live, replayed] = [[...before, ...after.slice(before.length)], after].map((log) => {
        const service = new InMemoryService(spec);
        for (const batch of log) service.apply(batch);
        return {
          tables: service.store.dump(),
          rows: service.archive.rows,
          postings: service.archive.postings,
        };
      });
      expect(replayed).toEqual(live);
    }
  });

  it('still verifies, and only with the record of the erasure', async () => {
    const [file, key, since] = ['log.jsonl', 'key', 'checkpoint'].map((name) => join(outside, name)) as [
      string,
      string,
      string,
    ];
    writeFileSync(key, checkpoint.key);
    writeFileSync(since, checkpoint.checkpoint);
    await remit('audit', 'export', '--out', file);
    expect(await remit('audit', 'verify', file, '--key', key, '--since', since)).toContain(
      `as the log records: ${erasure.bodies}.`,
    );
    writeFileSync(join(outside, 'bundle.jsonl'), (await read('proveAudit', { task: 'sub' })).text);
    expect(await remit('audit', 'verify', join(outside, 'bundle.jsonl'), '--key', key)).toContain(
      'as the log records',
    );

    const lines = readFileSync(file, 'utf8').split('\n');
    const index = lines.findIndex((line) => line.includes(bystander));
    writeFileSync(file, lines.with(index, lines[index]!.replace(/,"salt":.*/, ',"erased":true}')).join('\n'));
    expect(await bus.cli(['audit', 'verify', file, '--key', key])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Record ${index} had its body removed`),
    });
    expect(filesWith(outside, secrets)).toEqual([]);
  });
});

describe('a message', () => {
  it('that came through the drop box and is still queued is delivered as erased, and its retry stores nothing', async () => {
    const [secret, reader] = [newSecret(), await bus.register('reader')];
    const message = { type: 'message', id: 'leak', to: 'reader', body: secret };
    await (await NatsClient.connect(dev)).drop(message);
    const { ref } = await eventually(
      async () =>
        (await read('searchAudit', { agent: 'reader', type: 'message.accepted' })).records[0] ?? false,
    );
    expect(await remit('erase', '--ref', ref, '--reason', 'A password')).toContain('Erased 1 ');
    expect(await send(dev, message)).toMatchObject({ ref, duplicate: true });
    expect(await reader.receive({ wait: 30 })).toMatchObject([
      { id: 'leak', from: 'dev', body: ERASED, erased: true },
    ]);
    expect(await tracesOf(bus, [secret])).toEqual([]);
  });

  it("is gone from the drop box though another sender's mail waits there", async () => {
    const [secret, slow] = [newSecret(), await bus.register('slow', { rate_limit: 1 })];
    const reader = await bus.register('patient');
    const drop = async (from: TestClient, body: string) =>
      (await NatsClient.connect(from)).drop({ type: 'message', to: 'patient', body });
    const next = async () => {
      const messages = await reader.receive({ wait: 30 });
      await reader.ack(messages);
      return messages[0];
    };
    await drop(slow, 'first').then(next);
    await drop(slow, 'second');
    const { delivery } = await drop(dev, secret).then(next);
    await erase({ ref: delivery.ref });
    expect(await tracesOf(bus, [secret])).toEqual([]);
    await bus.asAdmin.patch('/api/v1/agents/slow', { rate_limit: 100 });
    expect(await next()).toMatchObject({ from: 'slow', body: 'second' });
  });

  it("takes with it the bus's copies of its text, and no other text of its task", async () => {
    const [secret, goal] = [newSecret(), newSecret()];
    await delegate(lead, dev, { id: 'dropped', description: goal });
    await delegate(dev, helper, { id: 'below', description: 'A part', parent_task_id: 'dropped' });
    const { ref } = await send(lead, { type: 'task_cancel', task_id: 'dropped', reason: `Leaked ${secret}` });
    const late = await helper.send({ type: 'task_response', task_id: 'below', status: 'completed' });
    expect(late.text).toContain(secret);
    await eventually(async () =>
      expect(await tracesOf(bus, [secret])).toEqual(
        expect.arrayContaining(['request.refused', 'task.closed']),
      ),
    );
    await erase({ ref });
    expect(await tracesOf(bus, [secret])).toEqual([]);
    expect(await read('getTask', { id: 'below' })).toMatchObject({ description: 'A part', reason: ERASED });
    expect(await read('getTask', { id: 'dropped' })).toMatchObject({ description: goal });
    expect(JSON.stringify(await read('listPassages', { previews: true }))).not.toContain(secret);
  });

  it('is gone from the task that depends on it, and from the questions that quote it', async () => {
    const [result, goal] = [newSecret(), newSecret()];
    await delegate(lead, helper, { id: 'source', description: 'Find it' });
    const { ref } = await send(helper, {
      type: 'task_response',
      task_id: 'source',
      status: 'completed',
      result,
    });
    const task = { id: 'user', description: goal, depends_on: ['source'], scope_reviewer: 'owner' };
    const user = await delegate(lead, dev, task);
    await send(dev, {
      type: 'task_delegation',
      to: 'helper',
      task: { id: 'held', description: 'A part', parent_task_id: 'user' },
    });
    const delivered = async () => (await read('getMessage', { ref: user.ref })).message;
    expect(await delivered()).toMatchObject({ dependencies: [{ result }] });
    await erase({ ref });
    expect(await delivered()).toMatchObject({
      task: { description: goal },
      dependencies: [{ result: ERASED }],
    });

    expect(await tracesOf(bus, [goal])).toContain('escalation.opened');
    await erase({ ref: user.ref });
    expect(await tracesOf(bus, [result, goal])).toEqual([]);
    expect(await read('getTask', { id: 'held' })).toMatchObject({
      status: 'cancelled',
      description: 'A part',
    });
  });

  it('that the bus made from a contract takes the result out of that too', async () => {
    const secret = newSecret();
    const { contract_id } = await delegate(lead, dev, { id: 'done', description: 'Finish' });
    await call(dev, 'finalizeContract', { contract_id, patch: FINISHED, result: secret });
    const { messages } = await read('listTaskMessages', { id: 'done' });
    await erase({ ref: messages.find(({ type }) => type === 'task_response').ref });
    expect(await read('getTask', { id: 'done' })).toMatchObject({ description: 'Finish', result: ERASED });
    expect(await tracesOf(bus, [secret])).toEqual([]);
    // The same commits are redacted a second time.
    await erase({ task_id: 'done' });
    expect(await read('getTask', { id: 'done' })).toMatchObject({ description: ERASED, result: ERASED });
  });
});

it('takes the words of an open task out of the search index', async () => {
  const secret = newSecret();
  await delegate(lead, helper, { id: 'indexed', description: secret });
  // A search indexes it. Cancelling it then replaces that document by one that is not yet indexed.
  expect((await read('listTasks', { search: secret })).tasks).toHaveLength(1);
  await erase({ task_id: 'indexed' });
  expect(await tracesOf(bus, [secret])).toEqual([]);
});

it('takes a result of keys and numbers out of the notice of its retry', async () => {
  const secret = newSecret();
  await delegate(lead, helper, { id: 'retried', description: 'Try', retries: 1 });
  const failure = { type: 'task_response', task_id: 'retried', status: 'failed', result: { [secret]: 401 } };
  const { ref } = await send(helper, failure);
  expect(await tracesOf(bus, [secret])).toContain('message.issued');
  await erase({ ref });
  expect(await tracesOf(bus, [secret])).toEqual([]);
});

it("takes a task's text out of the refusals that name only its contract", async () => {
  const [check, field] = [newSecret(), newSecret()];
  const task = { id: 'checked', description: 'Pass', checks: [`echo ${check}`] };
  const { ref, contract_id } = await delegate(lead, dev, task);
  expectStatus(422, await dev.post('/api/v1/call/finalizeContract', { contract_id, patch: FINISHED }));
  expectStatus(422, await dev.post('/api/v1/call/addContractEntry', { contract_id, field, value: 1 }));
  for (const secret of [check, field])
    await eventually(async () => (await tracesOf(bus, [secret])).includes('request.refused'));
  await erase({ ref });
  expect(await tracesOf(bus, [check])).toEqual([]);
  await erase({ task_id: 'checked' });
  expect(await tracesOf(bus, [field])).toEqual([]);
  expect(JSON.stringify(await read('listPassages', { previews: true }))).not.toContain(field);
});

it('erases by its record a reason that belongs to no task, with its copies', async () => {
  const [paused, cancelled] = [newSecret(), newSecret()];
  const worker = await bus.register('worker', { contracts: false, trust_level: 4 });
  await delegate(lead, worker, { id: 'bulk', description: 'Kept' });
  await delegate(worker, helper, { id: 'bulk-part', description: 'A part', parent_task_id: 'bulk' });
  await call(owner, 'pause', { agent: 'worker', reason: paused });
  await eventually(async () => JSON.stringify(await worker.receive({ wait: 1 })).includes(paused));
  await call(owner, 'cancelTasks', { agent: 'worker', reason: cancelled });
  await eventually(async () => (await read('getTask', { id: 'bulk' })).reason === cancelled);

  for (const type of ['work.paused', 'task.cancel_requested']) {
    const [{ index }] = (await read('searchAudit', { type })).records;
    await remit('erase', '--record', String(index), '--reason', 'A password');
  }
  expect(await tracesOf(bus, [paused, cancelled])).toEqual([]);
  expect((await read('listPauses')).pauses).toMatchObject([{ agent: 'worker', reason: ERASED }]);
  expect(await read('getTask', { id: 'bulk' })).toMatchObject({ description: 'Kept', reason: ERASED });
});

it.each([
  [{ record: 0 }, 400],
  [{ record: 1e9 }, 404],
  [{}, 400],
  [{ task_id: 'top', ref: 'r' }, 400],
  [{ task_id: 'top', reason: ' ' }, 400],
  [{ task_id: 'unknown' }, 404],
  [{ ref: 'unknown' }, 404],
])('refuses %j', async (input, status) => {
  expectStatus(status, await bus.asAdmin.post('/api/v1/erasures', { reason: 'Why', ...input }));
});

it('is for admins alone', async () => {
  for (const who of [lead, owner])
    expectStatus(403, await who.post('/api/v1/erasures', { task_id: 'top', reason: 'Why' }));
});

it('erases one text after another while Redis is away, and answers once it is back', async () => {
  const secrets = [newSecret(), newSecret()];
  const sent = await Promise.all(secrets.map((body) => send(lead, { type: 'message', to: 'owner', body })));
  await bus.kill('redis');
  const answers = Promise.all(sent.map(({ ref }) => erase({ ref })));
  await eventually(() => filesWith(bus.dir, secrets).length === 0);
  await bus.start('redis');
  expect(await answers).toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
});

it('finishes by itself after a crash', async () => {
  const secret = newSecret();
  await delegate(lead, helper, { id: 'crash', description: secret });
  for (let step = 0; step < 40; step++)
    await send(helper, {
      type: 'task_response',
      task_id: 'crash',
      status: 'in_progress',
      result: `${secret} ${step}`,
    });
  // The process is killed at the first copy that it stores, before it has deleted many originals.
  await bus.servers.withNats(
    0,
    async (nats) => {
      const copies = nats.subscribe('remit.redacted.*', { max: 1 });
      await nats.flush();
      void bus.asAdmin.once
        .post('/api/v1/erasures', { task_id: 'crash', reason: 'Why' })
        .catch(() => undefined);
      await copies[Symbol.asyncIterator]().next();
      await bus.kill('all');
    },
    30_000,
  );
  await bus.kill('nats');
  expect(filesWith(bus.dir, [secret])).not.toEqual([]);
  await bus
    .start('nats')
    .then(() => bus.start())
    .then(() => bus.ready());
  const [{ erasure_id: id }] = (await read('searchAudit', { task: 'crash', type: 'erasure.requested' }))
    .records;
  await eventually(async () => (await read('getErasure', { id })).status === 'completed');
  expect(await tracesOf(bus, [secret])).toEqual([]);
});
