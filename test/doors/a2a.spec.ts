import { randomBytes, randomUUID } from 'node:crypto';
import { ListTasksRequest, Message, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import * as legacy from 'a2a-sdk-0.3/client';
import { createSigner } from '#protocol';
import { type Bus, type TestClient, eventually, expectStatus, startBus } from '../support';

// The client needs it only to check a card's signature, and jest cannot require an ES module.
jest.mock('jose', () => ({}));

let bus: Bus;
beforeAll(async () => (bus = await startBus({ env: { REMIT_RATE_LIMIT: '1000' } })));
afterAll(() => bus?.stop());

const base = (id: string) => `${bus.admin.url}/agents/${id}/`;

const fetchAs = (who: TestClient) => (url, init) =>
  fetch(url, { ...init, headers: { ...init.headers, authorization: `Bearer ${who.token}` } });

function clientOf(who: TestClient, agent: TestClient) {
  const fetchImpl = fetchAs(who);
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(
    base(agent.id),
  );
}

let pairs = 0;
async function pair({ caller: profile = {}, worker: workerProfile = {}, signed = false } = {}) {
  const caller = await bus.register(`caller-${++pairs}`, { trust_level: 2, ...profile }, { signed });
  const worker = await bus.register(`worker-${pairs}`, { contracts: false, ...workerProfile });
  const respond = async (task_id, status, result?) =>
    expectStatus(202, await worker.send({ type: 'task_response', task_id, status, result }));
  const next = async () => {
    const [message] = await worker.receive({ wait: 30, max: 1 });
    await worker.ack(message);
    return message;
  };
  const client = await clientOf(caller, worker);
  const send = async (request, options?): Promise<any> => {
    const answer = await client.sendMessage(request, options);
    return 'messageId' in answer ? Message.toJSON(answer) : Task.toJSON(answer);
  };
  const ask = async ({ contract_id }) => {
    const input_request = { question: 'Which major?', options: ['4', '5'] };
    const patch = { agent_status: { agent_state: 'NEEDS_INPUT', next_action: 'ask' }, input_request };
    expectStatus(200, await worker.post(`/api/v1/contracts/${contract_id}/finalize`, { patch }));
    return input_request;
  };
  return { caller, worker, client, respond, next, send, ask };
}

const say = (text: string, more = {}, configuration = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...more },
    configuration,
  });
const AT_ONCE = { returnImmediately: true };
const byId = (id: string) => ({ id, tenant: '', metadata: undefined });
const nextEvent = async (stream): Promise<any> => StreamResponse.toJSON((await stream.next()).value);

const rpc = (who: TestClient, agent: string, method: string, params, headers = {}) =>
  who.post(
    `/agents/${agent}/`,
    { jsonrpc: '2.0', id: 7, method, params },
    { 'a2a-version': '1.0', ...headers },
  );

describe('a card', () => {
  it('tells a stranger how to log in and nothing else, and a caller what the agent does', async () => {
    const { caller, worker } = await pair({
      worker: { description: 'Audits lockfiles', capabilities: ['audit'] },
    });
    const publicCard = async (id) => (await fetch(`${base(id)}.well-known/agent-card.json`)).text();
    expect(await publicCard(worker.id)).toBe((await publicCard('nobody')).replaceAll('nobody', worker.id));
    expect(JSON.parse(await publicCard(worker.id)).supportedInterfaces).toEqual([
      { url: base(worker.id), protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
      { url: base(worker.id), protocolBinding: 'JSONRPC', protocolVersion: '0.3' },
    ]);

    const described = { description: 'Audits lockfiles', skills: [{ id: 'audit' }] };
    expect(await (await clientOf(caller, worker)).getAgentCard()).toMatchObject(described);
    expect((await caller.get(`/agents/${worker.id}/.well-known/agent-card.json`)).body).toMatchObject(
      described,
    );
    expect((await caller.get('/agents/nobody/.well-known/agent-card.json')).status).toBe(404);
  });

  it('is sent again only when it has changed', async () => {
    const { caller, worker } = await pair();
    const read = (headers = {}) => fetch(`${base(worker.id)}.well-known/agent-card.json`, { headers });
    const { headers } = await read();
    const known = { 'if-none-match': headers.get('etag') };
    expect((await read(known)).status).toBe(304);
    expect((await read({ 'if-modified-since': headers.get('last-modified') })).status).toBe(304);
    expect(await (await read({ ...known, 'a2a-version': '1.0' })).json()).not.toHaveProperty('url');

    const authorization = `Bearer ${caller.token}`;
    const own = { authorization, 'if-none-match': (await read({ authorization })).headers.get('etag') };
    expect((await read(own)).status).toBe(304);
    expectStatus(200, await bus.asAdmin.patch(`/api/v1/agents/${worker.id}`, { description: 'New' }));
    expect(await (await read(own)).json()).toMatchObject({ description: 'New' });
  });
});

describe('SendMessage', () => {
  it('delegates text, data and files, and waits for the result', async () => {
    const { caller, worker, send, next, respond } = await pair();
    const file = randomBytes(1024 ** 2);
    const parts = [
      { text: 'Check this' },
      { data: { depth: 2 } },
      { raw: file.toString('base64'), filename: 'a.bin' },
    ];
    const metadata = { remit: { successCriteria: ['No CVEs'], escalation_path: 'security' } };
    const answer = send(say('', { parts, contextId: 'talk', metadata }));

    const { from, task, context } = await next();
    expect([from, task]).toMatchObject([
      caller.id,
      { description: 'Check this', success_criteria: ['No CVEs'], escalation_path: 'security' },
    ]);
    expect(context.a2a.parts).toEqual([parts[0], parts[1], { url: expect.any(String), filename: 'a.bin' }]);
    expect((await worker.get(`${context.a2a.parts[2].url}/info`)).body.bytes).toBe(file.length);
    const report = (await worker.post('/api/v1/artifacts', 'long report', { 'content-type': 'text/plain' }))
      .body;
    await respond(task.id, 'completed', { found: 0, report: report.url });

    expect(await answer).toMatchObject({
      id: task.id,
      contextId: 'talk',
      status: { state: 'TASK_STATE_COMPLETED' },
      artifacts: [{ parts: [{ data: { found: 0 } }, { url: bus.admin.url + report.url }] }],
      metadata: { remit: { assurance: 'unverified', openGaps: [], verifiedBy: null } },
    });
    expect((await caller.get(report.url)).text).toBe('long report');
  });

  it.each([
    ['completed', 'Done', { artifacts: [{ parts: [{ text: 'Done' }] }] }],
    ['completed', { parts: [{ raw: 'aGk=' }] }, { artifacts: [{ parts: [{ raw: 'aGk=' }] }] }],
    ['completed', { reply: 'Hello' }, { role: 'ROLE_AGENT', parts: [{ text: 'Hello' }] }],
    [
      'failed',
      { error: 'No disk' },
      { status: { state: 'TASK_STATE_FAILED', message: { parts: [{ text: 'No disk' }] } } },
    ],
    ['rejected', undefined, { status: { state: 'TASK_STATE_REJECTED' } }],
  ])('shows a task that is %s with %j', async (status, result, expected) => {
    const { send, next, respond } = await pair();
    const answer = send(say('Go'));
    await respond((await next()).task.id, status, result);
    expect(await answer).toMatchObject(expected);
  });

  it('gives a caller that waits what was said on the way', async () => {
    const { send, next, respond } = await pair();
    const answer = send(say('Go'));
    const { task } = await next();
    await respond(task.id, 'in_progress', 'Half way');
    await respond(task.id, 'completed', 'Done');
    expect((await answer).history.map(({ parts }) => parts[0].text)).toEqual(['Go', 'Half way']);
  });

  it('runs a repeated messageId once, and refuses it for another message', async () => {
    const { worker, send } = await pair();
    const request = say('Once', { messageId: 'm' }, AT_ONCE);
    const [first, second] = await Promise.all([send(request), send(request)]);
    expect([first.status.state, second.id]).toEqual(['TASK_STATE_SUBMITTED', first.id]);
    await expect(send(say('Twice', { messageId: 'm' }, AT_ONCE))).rejects.toThrow(
      'another message with the messageId "m"',
    );
    expect(await worker.receive()).toHaveLength(1);
  });

  it('takes what it has shown out of the inbox, and leaves all other mail as it was', async () => {
    const { caller, worker, client, send, next, respond } = await pair();
    await worker.send({ type: 'message', to: caller.id, body: 'before' });
    const unread = await send(say('Never asked after', {}, AT_ONCE));
    await respond((await next()).task.id, 'completed');
    const answers = Array.from({ length: 20 }, () => send(say('Go')));
    for (let i = 0; i < answers.length; i++) {
      const { task } = await next();
      await respond(task.id, 'in_progress');
      await respond(task.id, 'completed');
    }
    await Promise.all(answers);
    await worker.send({ type: 'message', to: caller.id, body: 'after' });

    const mail = await caller.receive();
    expect(mail.map((each) => [each.body ?? each.task_id, each.delivery.attempt])).toEqual([
      ['before', 1],
      [unread.id, 1],
      ['after', 1],
    ]);
    await caller.post('/api/v1/a2a/nack', { receipts: [mail[0].delivery.receipt], unhandled: true });
    await client.getTask(byId(unread.id));
    expect((await caller.receive()).map(({ body }) => body)).toEqual(['before', 'after']);
  });

  it('costs an identity with auto_ack none of its mail', async () => {
    const { caller, worker, send, next, respond } = await pair({ caller: { auto_ack: true } });
    await worker.send({ type: 'message', to: caller.id, body: 'keep' });
    const answer = send(say('Go'));
    await respond((await next()).task.id, 'completed');
    await answer;
    expect((await caller.receive())[0].body).toBe('keep');
  });

  it('has an identity with a key sign the very bytes that are stored', async () => {
    const { caller, worker, send } = await pair({ signed: true });
    const request = say('Signed', {}, AT_ONCE);
    const refusal = await send(request).catch((error) => error);
    const [{ reason, metadata }] = refusal.data;
    expect(reason).toBe('BAD_SIGNATURE');
    const signing = (text) => ({
      serviceParameters: { 'Remit-Signature': createSigner(caller.credentials.private_key)(text) },
    });
    await expect(send(request, signing('something else'))).rejects.toThrow('does not match');
    await send(request, signing(metadata.sign));
    const [{ delivery }] = await worker.receive({ proof: 1 });
    expect([delivery.auth, Buffer.from(delivery.proof.signed, 'base64').toString()]).toEqual([
      'signature',
      metadata.sign,
    ]);
  });

  it('asks for input, and resumes the same task with the answer', async () => {
    const { caller, send, next, respond, ask } = await pair({ worker: { contracts: true } });
    const asking = send(say('Upgrade it'));
    const { task, contract_id } = await next();
    const input_request = await ask({ contract_id });
    expect((await asking).status).toMatchObject({
      state: 'TASK_STATE_INPUT_REQUIRED',
      message: { parts: [{ text: 'Which major?' }, { data: input_request }] },
    });

    const answer = say('5', { taskId: task.id }, AT_ONCE);
    for (let tries = 0; tries < 2; tries++)
      expect((await send(answer)).status.state).toBe('TASK_STATE_WORKING');
    expect(await next()).toMatchObject({ type: 'notice', answer: '5' });
    const ending = send(say('And hurry', { taskId: task.id }));
    expect(await next()).toMatchObject({
      type: 'message',
      task_id: task.id,
      body: { task_id: task.id, text: 'And hurry' },
    });
    await respond(task.id, 'failed');
    const { history } = await ending;
    expect(history.map(({ role, parts }) => [role, parts[0].text])).toEqual([
      ['ROLE_USER', 'Upgrade it'],
      ['ROLE_AGENT', 'Which major?'],
      ['ROLE_USER', '5'],
    ]);
    expect(await caller.receive()).toEqual([]);
  });

  it('takes a message with only a contextId as the answer that its context waits for, once', async () => {
    const { send, next, respond, ask } = await pair({ worker: { contracts: true } });
    const opening = say('Upgrade it', { contextId: 'talk' }, AT_ONCE);
    const { id } = await send(opening);
    await ask(await next());
    await eventually(async () => (await send(opening)).status.state === 'TASK_STATE_INPUT_REQUIRED');

    const answer = say('5', { contextId: 'talk' }, AT_ONCE);
    expect([await send(answer), await send(answer)]).toMatchObject([{ id }, { id }]);
    expect(await next()).toMatchObject({ type: 'notice', answer: '5' });
    await respond(id, 'failed');
    expect(await send(answer)).toMatchObject({ id, status: { state: 'TASK_STATE_FAILED' } });

    const sameWords = await send(say('5', { contextId: 'talk' }, AT_ONCE));
    const another = await send(say('6', { contextId: 'talk' }, AT_ONCE));
    expect(new Set([id, sameWords.id, another.id]).size).toBe(3);
    await ask(await next());
    await ask(await next());
    await expect(send(say('Yes', { contextId: 'talk' }))).rejects.toThrow('2 tasks in this context wait');
  });

  it('waits through a failed attempt that is retried, and keeps none of its artifacts', async () => {
    const { caller, send, next, respond } = await pair();
    const answer = send(say('Go', { metadata: { remit: { retries: 1 } } }));
    const { task } = await next();
    await respond(task.id, 'in_progress', { artifacts: [{ parts: [{ text: 'Half a report' }] }] });
    await respond(task.id, 'failed', 'Timed out');
    expect((await next()).turn).toBe(2);
    await respond(task.id, 'completed', 'Done');
    expect(await answer).toMatchObject({
      status: { state: 'TASK_STATE_COMPLETED' },
      artifacts: [{ parts: [{ text: 'Done' }] }],
      history: [
        { role: 'ROLE_USER' },
        { parts: [{ text: expect.stringMatching(/failed/) }, { text: 'Timed out' }] },
      ],
      metadata: { remit: { turn: 2, retriesLeft: 0 } },
    });
    expect(await caller.receive()).toEqual([]);
  });

  it('holds the worker to the checks that the caller set', async () => {
    const { worker, client, send, next } = await pair();
    const { id } = await send(say('Fix it', { metadata: { remit: { checks: ['npm test'] } } }, AT_ONCE));
    expect((await next()).task.checks).toEqual(['npm test']);
    const refused = await worker.send({ type: 'task_response', task_id: id, status: 'completed' });
    expect(refused.text).toContain('npm test');
    expect(Task.toJSON(await client.getTask(byId(id)))).toMatchObject({
      status: { state: 'TASK_STATE_WORKING' },
      metadata: { remit: { checks: ['npm test'] } },
    });
  });
});

describe('version 0.3, through its official client', () => {
  const legacyClient = (who: TestClient, agent: TestClient): Promise<any> =>
    new legacy.ClientFactory({
      transports: [new legacy.JsonRpcTransportFactory({ fetchImpl: fetchAs(who) })],
    }).createFromUrl(base(agent.id));
  const said = (text: string, more = {}) => ({
    message: {
      kind: 'message',
      messageId: randomUUID(),
      role: 'user',
      parts: [{ kind: 'text', text }],
      ...more,
    },
  });

  it('sends, reads and cancels tasks', async () => {
    const { caller, worker, next, respond } = await pair({ worker: { description: 'Counts' } });
    const client = await legacyClient(caller, worker);
    expect(await client.getAgentCard()).toMatchObject({ description: 'Counts', url: base(worker.id) });

    const parts = [
      { kind: 'text', text: 'Count' },
      { kind: 'file', file: { name: 'a.txt', bytes: 'aGk=' } },
    ];
    const answer = client.sendMessage(said('', { parts }));
    const { task, context } = await next();
    expect((await worker.get(context.a2a.parts[1].url)).text).toBe('hi');
    await respond(task.id, 'completed', { words: 1 });
    expect(await answer).toMatchObject({
      kind: 'task',
      status: { state: 'completed' },
      artifacts: [{ parts: [{ kind: 'data', data: { words: 1 } }] }],
    });
    expect(await client.getTask({ id: task.id })).toEqual(await answer);

    const { id } = await client.sendMessage({ ...said('Later'), configuration: { blocking: false } });
    expect((await client.cancelTask({ id })).status.state).toBe('canceled');
    await expect(client.getTask({ id: 'none' })).rejects.toBeInstanceOf(legacy.TaskNotFoundError);
    await expect(client.sendMessage(said('', { parts: [{ kind: 'text' }] }))).rejects.toThrow('parts.0');
  });

  it('waits unless it is told not to, and gets a long number whole', async () => {
    const { caller, worker, next } = await pair();
    const params = { ...said('Go'), configuration: { acceptedOutputModes: ['text'], historyLength: null } };
    const answer = rpc(caller, worker.id, 'message/send', params, { 'a2a-version': '' });
    const { task } = await next();
    const response = `{"type":"task_response","task_id":"${task.id}","status":"completed","result":354224848179261915075}`;
    expectStatus(202, await worker.post('/api/v1/a2a/send', response));
    expect((await answer).body.result.artifacts[0].parts).toEqual([
      { kind: 'text', text: '354224848179261915075' },
    ]);
  });

  it('ends a stream at a question, with a final event', async () => {
    const { caller, worker, next, ask } = await pair({ worker: { contracts: true } });
    const stream = (await legacyClient(caller, worker)).sendMessageStream(said('Upgrade it'));
    expect((await stream.next()).value).toMatchObject({ kind: 'task', status: { state: 'submitted' } });
    await ask(await next());
    const events = [];
    for await (const event of stream) events.push(event);
    expect(events.filter(({ final }) => final)).toEqual([events.at(-1)]);
    expect(events.at(-1).status.state).toBe('input-required');
  });
});

describe('streams', () => {
  it('sends the task, each change, and ends with it', async () => {
    const { client, next, respond } = await pair();
    const stream = client.sendMessageStream(say('Go'));
    const { task } = await nextEvent(stream);
    expect(task.status.state).toBe('TASK_STATE_SUBMITTED');
    await next();
    expect((await nextEvent(stream)).statusUpdate.status.state).toBe('TASK_STATE_WORKING');
    await respond(task.id, 'in_progress', 'Halfway');
    expect((await nextEvent(stream)).statusUpdate.status.message.parts).toEqual([{ text: 'Halfway' }]);
    await respond(task.id, 'in_progress', { artifacts: [{ artifactId: 'log', parts: [{ text: 'line' }] }] });
    expect((await nextEvent(stream)).artifactUpdate.artifact.artifactId).toBe('log');
    await respond(task.id, 'completed', 'Done');
    expect((await nextEvent(stream)).artifactUpdate.artifact.parts).toEqual([{ text: 'Done' }]);
    expect((await nextEvent(stream)).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
    expect((await stream.next()).done).toBe(true);
  });

  it('says why a task is held, and goes on when it is let go', async () => {
    const { client, send, next, respond } = await pair();
    const first = await send(say('First', {}, AT_ONCE));
    await next();
    const stream = client.sendMessageStream(
      say('Second', { metadata: { remit: { dependsOn: [first.id] } } }),
    );
    const { task } = await nextEvent(stream);
    expect(task).toMatchObject({
      status: { message: { parts: [{ text: 'Waiting for the tasks that it depends on.' }] } },
      metadata: { remit: { waitingFor: [`dependency:${first.id}`] } },
    });
    const until = async (text?: string) => {
      while ((await nextEvent(stream)).statusUpdate.status.message?.parts[0].text !== text);
    };
    await respond(first.id, 'completed');
    expect((await next()).task.id).toBe(task.id);
    await until(undefined);
    expectStatus(200, await bus.asAdmin.post('/api/v1/pause', { task_id: task.id }));
    await until('Paused until a human resumes it.');
    expectStatus(200, await bus.asAdmin.post('/api/v1/resume', { task_id: task.id }));
    await until(undefined);
    await stream.return();
  });

  it('lets a caller subscribe again, and cancel', async () => {
    const { client, send, next, respond } = await pair();
    const { id } = await send(say('Go', {}, AT_ONCE));
    expect((await next()).type).toBe('task_delegation');
    const stream = client.resubscribeTask(byId(id));
    expect((await nextEvent(stream)).task.id).toBe(id);
    for (let tries = 0; tries < 2; tries++)
      expect(Task.toJSON(await client.cancelTask(byId(id)))).toMatchObject({
        status: { state: 'TASK_STATE_CANCELED' },
      });
    expect((await nextEvent(stream)).statusUpdate.status.state).toBe('TASK_STATE_CANCELED');
    expect((await next()).type).toBe('task_cancel');
    await expect(client.resubscribeTask(byId(id)).next()).rejects.toMatchObject({ envelopeCode: -32004 });
    await expect(send(say('More', { taskId: id }))).rejects.toMatchObject({ envelopeCode: -32004 });

    const done = await send(say('Go', {}, AT_ONCE));
    await respond(done.id, 'completed');
    await expect(client.cancelTask(byId(done.id))).rejects.toMatchObject({ envelopeCode: -32002 });
  });

  it('shows a revoked caller nothing more', async () => {
    const { caller, client, respond } = await pair();
    const stream = client.sendMessageStream(say('Go'));
    const { task } = await nextEvent(stream);
    await bus.asAdmin.post(`/api/v1/agents/${caller.id}/rotate`, {});
    await respond(task.id, 'completed', 'Secret');
    await expect(stream.next()).rejects.toThrow('UNAUTHENTICATED');
  });
});

it('ListTasks pages by last change, and filters', async () => {
  const { client, send, respond } = await pair();
  const ids = [];
  for (const contextId of ['a', 'a', 'b']) {
    const { id, status } = await send(say('Go', { contextId }, AT_ONCE));
    ids.push(id);
    // So that no two changes share a millisecond.
    await eventually(() => Date.now() > Date.parse(status.timestamp));
  }
  await respond(ids[0], 'completed', 'Done');
  const list = (filter) => client.listTasks(ListTasksRequest.fromJSON(filter));
  const idsOf = async (filter) => (await list(filter)).tasks.map(({ id }) => id);

  const first = await list({ pageSize: 2, historyLength: 0 });
  expect(first).toMatchObject({
    totalSize: 3,
    pageSize: 2,
    tasks: [{ id: ids[0], artifacts: [], history: [] }, { id: ids[2] }],
  });
  expect(await list({ pageSize: 2, pageToken: first.nextPageToken })).toMatchObject({
    tasks: [{ id: ids[1] }],
    nextPageToken: '',
  });
  expect(await idsOf({ contextId: 'a' })).toEqual([ids[0], ids[1]]);
  expect(await idsOf({ status: 'TASK_STATE_SUBMITTED' })).toEqual([ids[2], ids[1]]);
  expect(await idsOf({ statusTimestampAfter: first.tasks[0].status.timestamp })).toEqual([ids[0]]);
  expect((await list({ includeArtifacts: true })).tasks[0].artifacts).toHaveLength(1);
});

it('ListTasks gives each closed task once, however many closed together', async () => {
  const { caller, client, send } = await pair();
  const sent = await Promise.all(Array.from({ length: 30 }, () => send(say('Go', {}, AT_ONCE))));
  await bus.asAdmin.post('/api/v1/a2a/tasks/cancel', { agent: caller.id });
  const list = (filter) => client.listTasks(ListTasksRequest.fromJSON(filter));
  await eventually(async () => (await list({ status: 'TASK_STATE_CANCELED', pageSize: 1 })).totalSize === 30);
  const ids = [];
  for (let pageToken; pageToken !== '';) {
    const page = await list({ pageSize: 4, pageToken });
    expect(page.totalSize).toBe(30);
    ids.push(...page.tasks.map(({ id }) => id));
    pageToken = page.nextPageToken;
  }
  expect(ids.sort()).toEqual(sent.map(({ id }) => id).sort());
});

describe('errors', () => {
  const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'Go' }] };

  it("has the specification's codes", async () => {
    const { caller, worker } = await pair();
    const codeOf = async (method, params, headers?) =>
      (await rpc(caller, worker.id, method, params, headers)).body.error?.code;
    const raw = async (text) =>
      (await caller.post(`/agents/${worker.id}`, text, { 'a2a-version': '1.0' })).body.error.code;
    const deep = JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'SendMessage',
      params: { message: { ...message, parts: [{ data: 0 }] } },
    });
    expect({
      notJson: await raw('{'),
      batch: await raw('[]'),
      nested: await raw(deep.replace('"data":0', `"data":${'['.repeat(50_000)}${']'.repeat(50_000)}`)),
      method: await codeOf('message/send', {}),
      noParts: await codeOf('SendMessage', { message: { ...message, parts: [] } }),
      nullPart: await codeOf('SendMessage', { message: { ...message, parts: [null] } }),
      badTerm: await codeOf('SendMessage', {
        message: { ...message, metadata: { remit: { deadline: 'soon' } } },
      }),
      pageSize: await codeOf('ListTasks', { pageSize: 101 }),
      pageToken: await codeOf('ListTasks', { pageToken: 'x' }),
      task: await codeOf('GetTask', { id: 'none' }),
      push: await codeOf('CreateTaskPushNotificationConfig', { taskId: 'x' }),
      type: await codeOf('ListTasks', {}, { 'content-type': 'text/plain' }),
      typeFirst: (await caller.post(`/agents/${worker.id}`, '<a/>', { 'content-type': 'text/xml' })).body
        .error.code,
      newVersion: await codeOf('ListTasks', {}, { 'a2a-version': '2.0' }),
      noVersion: await codeOf('ListTasks', {}, { 'a2a-version': '' }),
      ownType: await codeOf('ListTasks', {}, { 'content-type': 'application/a2a+json' }),
    }).toEqual({
      notJson: -32700,
      batch: -32600,
      nested: -32602,
      method: -32601,
      noParts: -32602,
      nullPart: -32602,
      badTerm: -32602,
      pageSize: -32602,
      pageToken: -32602,
      task: -32001,
      push: -32003,
      type: -32005,
      typeFirst: -32005,
      newVersion: -32009,
      noVersion: -32009,
      ownType: undefined,
    });
  });

  it("keeps the bus's rules", async () => {
    const { caller, worker, send } = await pair();
    const stranger = await bus.register('stranger');
    expect((await fetch(base(worker.id), { method: 'POST', body: '{}' })).status).toBe(401);
    for (const method of ['SendMessage', 'SendStreamingMessage']) {
      expect(await rpc(stranger, worker.id, method, { message })).toMatchObject({
        status: 403,
        body: { id: 7, error: { code: -32000, data: [{ reason: 'CANNOT_DELEGATE' }] } },
      });
    }
    const { id } = await send(say('Private', {}, AT_ONCE));
    expect((await rpc(stranger, worker.id, 'GetTask', { id })).body.error.code).toBe(-32001);
    expect((await rpc(caller, stranger.id, 'GetTask', { id })).body.error.code).toBe(-32001);
    expect((await rpc(stranger, worker.id, 'ListTasks', {})).body.result.totalSize).toBe(0);
  });
});
