import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLI } from '#launcher';
import { type Bus, type TestClient, eventually, expectStatus, NO_ACK_TIMEOUT, startBus } from '../support';

let bus: Bus;
let human: TestClient;
const clients: Client[] = [];
beforeAll(async () => {
  bus = await startBus({ env: { ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '1' } });
  human = await bus.register('human', { role: 'human' });
});
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await bus?.stop();
});

async function connect(transport, options?) {
  const client = new Client({ name: 'spec', version: '1' }, options);
  clients.push(client);
  await client.connect(transport);
  const attempt = async (name: string, input = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: input });
    return { text: (content[0] as any).text as string, isError };
  };
  const text = async (name: string, input?) => {
    const answer = await attempt(name, input);
    if (answer.isError) throw new Error(answer.text);
    return answer.text;
  };
  /** The first line of every result is JSON. */
  const use = async (name: string, input?) => JSON.parse((await text(name, input)).split('\n')[0]);
  const receive = async (input?) => {
    const { ref, message } = await use('receive', input);
    return { ...message, ref };
  };
  return { client, text, use, receive };
}

const overHttp = ({ token }: TestClient, options?) =>
  connect(
    new StreamableHTTPClientTransport(new URL('/mcp', bus.admin.url), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    }),
    options,
  );

const overStdio = (identity: TestClient) =>
  connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, 'mcp', '--creds', bus.credentialsFile(identity)],
    }),
  );

let agents = 0;
const agent = (profile = {}, options?) =>
  bus.register(`agent-${++agents}`, { trust_level: 2, ...profile }, options);
const assign = async (to: TestClient, id: string) =>
  expectStatus(
    202,
    await human.send({ type: 'task_delegation', to: to.id, task: { id, description: `Do ${id}` } }),
  );

const SESSIONLESS = { versionNegotiation: { mode: 'auto' } };
const NOW = { wait_seconds: 0 };
const EVIDENCE = {
  evidence_report: {
    key_outputs: ['3 passed'],
    verification: { result: 'pass', type: 'command', command: 'npm test' },
  },
};

it.each([
  ['the 2025 handshake', undefined, 'legacy'],
  ['the 2026 revision', SESSIONLESS, 'modern'],
])('offers its tools and the guide under %s', async (_name, options, era) => {
  const me = await agent({ capabilities: [era] });
  const { client, use } = await overHttp(me, options);
  expect(client.getProtocolEra()).toBe(era);
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['delegate', 'receive', 'finalize_contract']),
  );
  const { messages } = await client.getPrompt({ name: 'working_guide' });
  expect((messages[0].content as any).text).toContain('finalize_contract');
  expect((messages[0].content as any).text).not.toContain('remit ');
  expect(await use('find_agents', { capability: era })).toMatchObject({
    you: me.id,
    agents: [{ id: me.id }],
  });
});

it('carries a task from one model to another, through a question, to its result', async () => {
  const [one, other] = [await agent(), await agent()];
  const [lead, coder] = [await overHttp(one), await overHttp(other)];
  const request = { to: other.id, description: 'Upgrade express', task_id: 'upgrade', ...NOW };
  expect(await lead.text('delegate', request)).toMatch(/^{"advice":"Not over yet. Call wait with .*upgrade/);
  expect((await lead.use('delegate', request)).status).toBe('pending');

  const shown = await coder.text('receive');
  expect(shown).toContain('# Your Contract');
  expect(shown.match(/Upgrade express/g)).toHaveLength(1);
  const { ref, contract_id } = await coder.receive();
  const input_request = { question: 'Which major?', options: ['4', '5'] };
  await coder.use('finalize_contract', { contract_id, state: 'NEEDS_INPUT', patch: { input_request } });
  expect(await lead.use('wait', { task_id: 'upgrade' })).toMatchObject({
    status: 'waiting',
    ...input_request,
  });
  await lead.use('answer_contract', { contract_id, answer: '5' });
  expect(await coder.receive({ ack: [ref] })).toMatchObject({ type: 'notice', answer: '5' });

  await coder.use('write_contract', { contract_id, patch: { work_phase: 'verifying', ...EVIDENCE } });
  await coder.use('finalize_contract', { contract_id, state: 'COMPLETE', result: { version: 5 } });
  expect(await lead.use('wait', { task_id: 'upgrade' })).toMatchObject({
    status: 'completed',
    assurance: 'self_reported',
    result: { version: 5 },
  });
  expect((await lead.use('find_tasks', { search: 'express 5' })).tasks).toMatchObject([
    { task_id: 'upgrade' },
  ]);
  expect((await lead.use('read_contract', { contract_id })).envelope.evidence_report.key_outputs).toEqual([
    '3 passed',
  ]);
  expect(await one.receive()).toEqual([]);
});

it('without a session, holds no lease while a model thinks, and loses nothing to a result that never arrives', async () => {
  const me = await agent();
  const { text, receive } = await overHttp(me, SESSIONLESS);
  await assign(me, 'slow');
  const next = (await human.send({ type: 'message', to: me.id, body: 'next' })).body;
  const first = await receive();
  expect((await me.get('/api/v1/a2a/tasks/slow')).body.status).toBe('in_progress');
  // No ack timeout runs on what is queued. Had the look cost its one attempt, it would be a dead letter.
  for (const { ref } of [first, next])
    expect((await human.get(`/api/v1/a2a/messages/${ref}`)).body.status).toBe('queued');

  expect(await (await overHttp(me, SESSIONLESS)).receive()).toEqual(first);
  const second = await receive({ ack: [first.ref] });
  expect(second.body).toBe('next');
  expect(await text('receive', { ack: [first.ref, second.ref], ...NOW })).toMatch(/^No mail/);
  expect((await me.get('/api/v1/a2a/tasks/slow')).body.turn).toBe(1);
});

it('takes one task at a time, and skips one that has been cancelled', async () => {
  const me = await agent();
  const { use, receive } = await overHttp(me);
  for (const id of ['gone', 'now', 'later']) await assign(me, id);
  await (await overHttp(human)).use('cancel_task', { task_id: 'gone' });
  expect((await receive()).task.id).toBe('now');
  expect((await me.get('/api/v1/a2a/tasks/later')).body.status).toBe('pending');
  await use('respond', { task_id: 'now', status: 'rejected', result: 'Not mine' });
  expect((await receive()).task.id).toBe('later');
});

it.each([
  ['HTTP', overHttp],
  ['stdio', overStdio],
])('over %s, shares tasks among sessions, and passes on that of one which has gone', async (door, open) => {
  const me = await agent();
  const [one, other] = await Promise.all([open(me), overHttp(me)]);
  for (const name of ['a', 'b']) await assign(me, `${door}-${name}`);
  expect(await other.text('receive', { take_task: false, ...NOW })).toMatch(/^No mail/);
  const [first, second] = [await one.receive(), await other.receive()];
  expect([first.task.id, second.task.id]).toEqual([`${door}-a`, `${door}-b`]);
  expect(await one.receive()).toEqual(first);
  expect(await other.text('receive', { ack: [second.ref], ...NOW })).toMatch(/^No mail/);
  await one.client.close();
  expect(await other.receive()).toEqual(first);
});

it('gives a later session the outcomes of the same requests, and lists them in its briefing', async () => {
  const [me, helper] = [await agent(), await agent({ contracts: false })];
  await assign(me, 'rejoin');
  const part = { to: helper.id, description: 'Count', ...NOW };
  const requestAll = async ({ use, receive }) => {
    const { contract_id } = await receive();
    return [
      await use('delegate', part),
      await use('ask_human', { question: 'Today?', reason: 'risk', ...NOW, task_id: 'rejoin' }),
      await use('request_approval', { contract_id, commands: ['git push'], rationale: 'Ship', ...NOW }),
    ];
  };
  const first = await overHttp(me);
  const [{ task_id }, { escalation_id }, { approval_id }] = await requestAll(first);
  await first.client.close();
  await helper.send({ type: 'task_response', task_id, status: 'completed', result: 42 });
  await human.post(`/api/v1/a2a/escalations/${escalation_id}/answer`, { answer: 'yes' });
  await human.post(`/api/v1/approvals/${approval_id}/reject`, {});

  const second = await overHttp(me);
  const briefing = await eventually(
    async () => /# Contract Draft[^]*/.exec(await second.text('receive'))?.[0] ?? false,
  );
  expect(briefing).toMatch(
    /sub_tasks:\n.*"completed","result":"42"[^]*"answer":"yes"[^]*git push.*"rejected"/,
  );
  expect(await requestAll(second)).toMatchObject([
    { task_id, result: 42 },
    { escalation_id, answer: 'yes' },
    { approval_id, status: 'rejected' },
  ]);
  expect((await second.use('delegate', part)).advice).toContain('pass "occurrence":2');
  expect((await second.use('delegate', { ...part, occurrence: 2 })).status).toBe('pending');
});

it('plans, steers and reports usage, and shows a task its dependencies and instructions', async () => {
  const lead = await overHttp(await agent());
  const worker = await overHttp(await agent({ capabilities: ['plans'], contracts: false }));
  const terms = { to: 'capability:plans', description: 'Do it', ...NOW };
  await lead.use('delegate', { ...terms, task_id: 'draft' });
  await lead.use('delegate', { ...terms, task_id: 'edit', depends_on: ['draft'], budget: { usd: 1 } });
  const draft = await worker.receive();
  await worker.use('respond', { task_id: 'draft', status: 'in_progress', result: 'half' });
  expect(await lead.use('wait', { task_id: 'draft', ...NOW })).toMatchObject({ progress: 'half' });

  await lead.use('steer_task', { task_id: 'draft', instruction: 'Be brief' });
  const completing = { task_id: 'draft', status: 'completed', result: 'A draft' };
  await expect(worker.use('respond', completing)).rejects.toThrow(/INSTRUCTION_UNREAD: Call receive/);
  const instruction = await worker.receive({ ack: [draft.ref], take_task: false });
  expect(instruction).toMatchObject({ task_id: 'draft', body: 'Be brief' });
  await lead.use('steer_task', { task_id: 'edit', instruction: 'Keep the title' });
  await worker.use('respond', completing);

  await eventually(async () =>
    expect(await worker.text('receive', NOW)).toMatch(
      /"task_id":"draft","result":"A draft"[^]*follow:\n.*Keep the title/,
    ),
  );
  expect((await worker.use('read_more', { task_id: 'edit', field: 'dependencies' })).text).toContain(
    'A draft',
  );
  const report = { task_id: 'edit', id: 'call-1', usd: 0.25 };
  await worker.use('report_usage', report);
  expect(await worker.use('report_usage', report)).toMatchObject({
    budget_left: { usd: 0.75 },
    duplicate: true,
  });
});

it('shows an instruction that a wait came across, since the bus then takes it for delivered', async () => {
  const [identity, helper] = await Promise.all([agent(), agent({ contracts: false })]);
  const middle = await overHttp(identity);
  await assign(identity, 'whole');
  await middle.text('receive', { ack: [(await middle.receive()).ref], ...NOW });
  await middle.use('delegate', { to: helper.id, description: 'A part', task_id: 'part', ...NOW });
  await human.send({ type: 'message', task_id: 'whole', body: 'Use euros' });
  await helper.send({ type: 'task_response', task_id: 'part', status: 'completed' });
  await eventually(async () => expect(await middle.text('wait', { task_id: 'part' })).toContain('Use euros'));
});

it('asks a human, and for an approval, with waits that can be resumed', async () => {
  const me = await agent();
  const { use, text, receive } = await overHttp(me);
  await assign(me, 'ship');
  const { contract_id, ref } = await receive();
  const { escalation_id } = await use('ask_human', {
    question: 'Today?',
    reason: 'risk',
    task_id: 'ship',
    ...NOW,
  });
  const answered = use('wait', { escalation_id, wait_seconds: 600 });
  await human.post(`/api/v1/a2a/escalations/${escalation_id}/answer`, { answer: 'yes' });
  expect(await answered).toMatchObject({ answer: 'yes', answered_by: 'human' });

  const commands = ['git push origin fix'];
  const { approval_id, fingerprint } = await use('request_approval', {
    contract_id,
    commands,
    rationale: 'Ship',
    ...NOW,
  });
  expectStatus(200, await human.post(`/api/v1/approvals/${approval_id}/approve`, { fingerprint }));
  expect(await text('wait', { approval_id })).toContain('run_approved');
  expect(await use('run_approved', { approval_id })).toMatchObject({ command: commands[0] });
  expect(await use('run_approved', { approval_id, exit_code: 0, output: 'ok' })).toMatchObject({
    status: 'executed',
  });
  await expect(use('run_approved', { approval_id })).rejects.toThrow();
  expect(await text('receive', { ack: [ref], ...NOW })).toMatch(/^No mail/);
});

it('broadcasts, writes, and reads an artifact in slices of whole characters', async () => {
  const [one, other] = [await agent(), await agent()];
  const [sender, reader] = [await overHttp(one), await overHttp(other)];
  const log = '€'.repeat(10_000);
  const { url } = (await one.post('/api/v1/artifacts', log)).body;
  await expect(reader.use('read_artifact', { url })).rejects.toThrow('NOT_FOUND');
  await expect(reader.use('read_artifact', { url: url.slice(0, -1) })).rejects.toThrow('Give its URL');
  await reader.use('channel', { action: 'join', name: 'news' });
  await sender.use('broadcast', { channel: 'news', context: { url } });
  await sender.use('send_message', { to: other.id, body: 'Seen it?' });
  expect(await reader.text('receive')).toMatch(/context_broadcast[^]*Seen it\?/);
  expect((await reader.use('channel', { action: 'read', name: 'news' })).messages).toMatchObject([
    { context: { url } },
  ]);
  await reader.use('channel', { action: 'leave', name: 'news' });
  expect((await reader.use('channel', { action: 'list' })).joined).toEqual([]);
  const start = await reader.use('read_artifact', { url });
  const end = await reader.use('read_artifact', { url, offset: start.next_offset });
  expect([start.text + end.text === log, end.next_offset]).toEqual([true, null]);
});

it('lists only what an identity may use, in under 9,000 characters for a worker', async () => {
  const toolsOf = async (profile) => (await (await overHttp(await agent(profile))).client.listTools()).tools;
  const worker = await toolsOf({ trust_level: 1 });
  expect(JSON.stringify(worker).length).toBeLessThan(9000);
  expect(worker.map(({ name }) => name)).not.toContain('delegate');
  expect((await toolsOf({ role: 'auditor' })).map(({ name }) => name)).toContain('find_tasks');
  expect((await toolsOf({ role: 'auditor' })).map(({ name }) => name)).not.toContain('send_message');
});

it('reads arguments as hosts send them, and leaves text that may be text', async () => {
  const [me, helper] = [await agent(), await agent()];
  const { use, receive } = await overHttp(me);
  await assign(me, 'lenient');
  const { contract_id } = await receive({ ack: null, take_task: 'true', session: '', wait_seconds: '30' });
  const unused = { parent_task_id: null, verifier: '', deadline: null, budget: { usd: null, tokens: '' } };
  const asText = {
    retries: '2',
    success_criteria: '["It works"]',
    checks: 'npm test',
    scope: '{"paths":["a.ts"],"actions":null}',
  };
  await use('delegate', {
    to: helper.id,
    description: '42',
    task_id: 7,
    context: '{"a":1}',
    ...unused,
    ...asText,
    ...NOW,
  });
  expect((await me.get('/api/v1/a2a/tasks/7')).body).toMatchObject({
    description: '42',
    context: '{"a":1}',
    parent_task_id: 'lenient',
    budget: null,
    retries: 2,
    success_criteria: ['It works'],
    checks: ['npm test'],
    scope: { paths: ['a.ts'] },
  });
  await expect(use('wait', { task_ids: '["7",' })).rejects.toThrow('task_ids');
  await use('cancel_task', { task_id: '7', reason: null });
  const patch = JSON.stringify({ ...EVIDENCE, work_phase: null });
  expect(await use('finalize_contract', { contract_id, state: 'COMPLETE', patch, turn: '1' })).toMatchObject({
    state: 'COMPLETE',
  });
});

it('bounds a result, leads with what to do, and gives the rest on request', async () => {
  const [me, helper] = [await agent(), await agent({ contracts: false })];
  const { client, use } = await overHttp(me);
  const call = async (name, input): Promise<any> => {
    const { content, structuredContent } = await client.callTool({ name, arguments: input });
    for (const form of [(content[0] as any).text, JSON.stringify(structuredContent)])
      expect([Buffer.byteLength(form) <= 24_000, /\p{Surrogate}|\\ud83d/u.test(form)]).toEqual([true, false]);
    return structuredContent;
  };
  const result = '😀 "quoted"\n'.repeat(4000);
  await use('delegate', { to: helper.id, description: 'Write', task_id: 'long', ...NOW });
  await helper.send({ type: 'task_response', task_id: 'long', status: 'completed', result });
  const cut = await call('wait', { task_id: 'long' });
  expect([Object.keys(cut)[0], cut.status]).toEqual(['advice', 'completed']);
  const source = JSON.parse(/read_more with ({.*})/.exec(cut.advice)[1]);
  let whole = '';
  for (let offset = 0; offset !== null;) {
    const part = await call('read_more', { ...source, offset });
    [whole, offset] = [whole + part.text, part.next_offset];
  }
  expect(whole === result).toBe(true);

  const context = { rows: Array.from({ length: 20_000 }, (_, i) => ({ i })), note: 'half \ud83d' };
  await human.send({
    type: 'task_delegation',
    to: me.id,
    task: { id: 'wide', description: result },
    context,
  });
  expect(await call('receive', {})).toMatchObject({
    advice: expect.stringMatching(/"ack".*read_more with {"task_id":"wide"}/),
    mail: [{ briefing: expect.stringContaining('close_as'), message: { context: { note: 'half \ufffd' } } }],
  });
  expect((await call('read_more', { task_id: 'wide', field: 'context.rows.19999' })).text).toBe(
    '{"i":19999}',
  );
});

it('waits for the first of several tasks, and acks what it has shown', async () => {
  const [me, helper] = [await agent(), await agent({ contracts: false })];
  const { use } = await overHttp(me);
  const task_ids = ['left', 'right'];
  for (const task_id of task_ids)
    await use('delegate', { to: helper.id, description: 'Go', task_id, ...NOW });
  await helper.send({ type: 'task_response', task_id: 'left', status: 'in_progress', result: 'half' });
  const waiting = use('wait', { task_ids });
  await helper.send({ type: 'task_response', task_id: 'right', status: 'completed', result: 2 });
  expect((await waiting).outcomes).toMatchObject([{ progress: 'half' }, { status: 'completed', result: 2 }]);
  expect(await me.receive()).toEqual([]);
});

it('names the results that were cut, among those of many tasks', async () => {
  const [me, writer] = [await agent(), await agent({ contracts: false })];
  const { use } = await overHttp(me);
  const task_ids = [1, 2, 3, 25_000, 30_000].map((length) => `length-${length}`);
  for (const task_id of task_ids) {
    await use('delegate', { to: writer.id, description: 'Write', task_id, ...NOW });
    const result = 'x'.repeat(Number(task_id.slice(7)));
    await writer.send({ type: 'task_response', task_id, status: 'completed', result });
  }
  expect((await use('wait', { task_ids })).advice).toContain(
    'read_more with {"task_id":"length-30000","field":"result"} or {"task_id":"length-25000","field":"result"}.',
  );
});

it('names a tool and no HTTP request when there is no such recipient', async () => {
  const { text } = await overHttp(await agent());
  for (const to of ['nobody', 'capability:none']) {
    const { message } = await text('delegate', { to, description: 'Go' }).catch((error) => error);
    expect(message).toContain('Call find_agents');
    expect(message).not.toContain('/api/');
  }
});

it('offers each client that has no session a name, by which only one claims a task', async () => {
  const me = await agent();
  const both = [await overHttp(me, SESSIONLESS), await overHttp(me, SESSIONLESS)];
  for (const id of ['one', 'two']) await assign(me, `unnamed-${id}`);
  const claims = [];
  for (const { use } of both)
    claims.push(JSON.parse(/receive with ({.*})/.exec((await use('receive')).advice)[1]));
  const tasks = await Promise.all(both.map(({ receive }, i) => receive(claims[i])));
  expect(tasks.map(({ task }) => task.id).sort()).toEqual(['unnamed-one', 'unnamed-two']);
  expect(await both[0].receive(claims[0])).toEqual(tasks[0]);
  expect(await both[0].text('receive', NOW)).toMatch(/^No mail/);
});

it('takes a conflict to its resolver, and the ruling back', async () => {
  const [one, judge] = [await agent(), await agent()];
  const [asker, resolver] = [await overHttp(one), await overHttp(judge)];
  const changes = { change_a: { description: 'Tabs' }, change_b: { description: 'Spaces' } };
  const { conflict_id } = await asker.use('raise_conflict', { to: judge.id, files: ['a.ts'], ...changes });
  expect((await resolver.receive()).ref).toBe(conflict_id);
  await resolver.use('resolve_conflict', { conflict_id, decision: 'change_b', rationale: 'The style guide' });
  expect(await asker.receive()).toMatchObject({ type: 'conflict_resolution', decision: 'change_b' });
});

it('runs approved commands itself on stdio, once', async () => {
  const me = await agent();
  const { use, text, receive } = await overStdio(me);
  await assign(me, 'run');
  const { contract_id, ref } = await receive();
  const request = { contract_id, commands: ['echo shipped'], rationale: 'Ship', ...NOW };
  const { approval_id, fingerprint } = await use('request_approval', request);
  await expect(use('run_approved', { approval_id })).rejects.toThrow('NOT_APPROVED');
  expectStatus(200, await human.post(`/api/v1/approvals/${approval_id}/approve`, { fingerprint }));
  expect((await use('run_approved', { approval_id, ...NOW })).status).toBe('running');
  expect(await use('run_approved', { approval_id })).toMatchObject({
    status: 'executed',
    output: 'shipped\n',
  });
  expect(await text('receive', { ack: [ref], ...NOW })).toMatch(/^No mail/);
});

it('tells a model how to repair a call', async () => {
  const me = await agent();
  const { use, receive } = await overHttp(me);
  await assign(me, 'repair');
  const { contract_id } = await receive();
  await expect(use('delegate', { to: 'nobody', description: 'x' })).rejects.toThrow('Call find_agents');
  await expect(use('delegate', { to: 'human' })).rejects.toThrow('description');
  await expect(use('wait', {})).rejects.toThrow('Give task_id');
  await expect(use('respond', { task_id: 'repair', status: 'completed' })).rejects.toThrow(
    'Call finalize_contract',
  );
  await expect(use('finalize_contract', { contract_id, state: 'COMPLETE' })).rejects.toThrow(/verification/);
  await expect(use('write_contract', { contract_id, patch: { key_outputs: ['x'] } })).rejects.toThrow(
    'evidence_report.key_outputs',
  );
});

it('answers a call that is too large or too deep with a tool error', async () => {
  const { client, use } = await overHttp(await agent());
  const write = (length: number) => ({ to: 'human', body: 'x'.repeat(length) });
  expect(await client.callTool({ name: 'send_message', arguments: write(600_000) })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/^TOO_LARGE: [^/]*send less[^/]*$/) }],
  });
  const body = JSON.parse('['.repeat(100) + ']'.repeat(100));
  expect(await client.callTool({ name: 'send_message', arguments: { to: 'human', body } })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining('Flatten it') }],
  });
  await expect(use('send_message', write(1024 ** 2))).rejects.toThrow('Send less');
});

it('refuses a request that has a key twice, or nests far too deep', async () => {
  const call = async (args: string) => {
    const response = await fetch(`${bus.url}/mcp`, {
      method: 'POST',
      headers: { authorization: `Bearer ${human.token}`, accept: 'application/json, text/event-stream' },
      body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"send_message","arguments":${args}}}`,
    });
    return `${response.status} ${await response.text()}`;
  };
  expect(await call('{"to":"a","to":"b","body":"x"}')).toMatch(/^400 .*same key twice/);
  expect(await call(`{"body":${'['.repeat(9000)}${']'.repeat(9000)}}`)).toMatch(/^400 .*nests 9003 deep/);
});

it('tells a model how to pass a check of which only an observed run counts', async () => {
  const me = await agent();
  const { use, receive } = await overHttp(me);
  const task = { id: 'observed', description: 'Fix it', checks: ['npm test'] };
  expectStatus(202, await human.send({ type: 'task_delegation', to: me.id, task }));
  const { contract_id } = await receive();
  const seen = { field: 'evidence_report.commands_run', value: 'npm test -> exit 1', observed: true };
  expectStatus(200, await me.post(`/api/v1/contracts/${contract_id}/add`, seen));
  const finalize = () => use('finalize_contract', { contract_id, state: 'COMPLETE', patch: EVIDENCE });
  const { message } = await finalize().catch((error) => error);
  expect(message).toContain('request_approval and run_approved');
  expect(message).not.toContain('remit ');

  const request = { contract_id, commands: ['npm test'], rationale: 'Check', ...NOW };
  const { approval_id, fingerprint } = await use('request_approval', request);
  expectStatus(200, await human.post(`/api/v1/approvals/${approval_id}/approve`, { fingerprint }));
  await use('run_approved', { approval_id });
  await use('run_approved', { approval_id, exit_code: 0 });
  expect(await finalize()).toMatchObject({ state: 'COMPLETE' });
});

it('wants a token, and refuses a page of another origin', async () => {
  const ping = (headers) =>
    human.post(
      '/mcp',
      { jsonrpc: '2.0', id: 1, method: 'ping' },
      { accept: 'application/json, text/event-stream', ...headers },
    );
  const answers = await Promise.all(
    [
      {},
      { origin: bus.admin.url },
      { origin: 'http://localhost.example' },
      { origin: 'null' },
      { authorization: '' },
    ].map(ping),
  );
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 403, 403, 401]);
  expect(answers[0].headers.has('mcp-session-id')).toBe(false);
});

it('signs on stdio, where HTTP sends an identity with a key', async () => {
  const [me, verifier] = [await agent({}, { signed: true }), await agent()];
  await expect((await overHttp(me)).use('send_message', { to: verifier.id, body: 'hi' })).rejects.toThrow(
    'remit mcp',
  );

  const { use, receive } = await overStdio(me);
  await use('send_message', { to: verifier.id, body: 'hi' });
  expect((await verifier.receive())[0].delivery.auth).toBe('signature');

  await human.send({
    type: 'task_delegation',
    to: me.id,
    task: { id: 'checked', description: 'x', verifier: verifier.id },
  });
  const { contract_id } = await receive();
  await use('write_contract', { contract_id, patch: { evidence_report: { open_gaps: ['load'] } } });
  await use('finalize_contract', { contract_id, state: 'NEEDS_VERIFICATION', patch: EVIDENCE, result: 'ok' });
  await (
    await overHttp(verifier)
  ).use('verify_contract', { contract_id, close: 1, result: 'pass', evidence: 'Ran it too' });
  expect(await use('wait', { task_id: 'checked' })).toMatchObject({
    assurance: 'verified',
    verified_by: verifier.id,
    result: 'ok',
    open_gaps: ['load'],
  });
});

describe('numbers that a double cannot hold', () => {
  const NUMBERS = '[12345678901234567.89,18446744073709551615,1e400,-0]';
  const HELLO = `"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"spec","version":"1"}}`;

  // The library's client cannot write such numbers, so the requests are text.
  const overHttp = async (me: TestClient, request: string) =>
    (await me.post('/mcp', request, { accept: 'application/json, text/event-stream' })).text;

  async function overStdio(me: TestClient, request: string) {
    const child = spawn(process.execPath, [CLI, 'mcp', '--creds', bus.credentialsFile(me)]);
    child.stdin.write(`{"jsonrpc":"2.0","id":1,${HELLO}}\nnot JSON\n${request}\r\n`);
    try {
      for await (const line of createInterface(child.stdout)) if (JSON.parse(line).id === 2) return line;
    } finally {
      child.stdin.end();
      expect(await once(child, 'exit')).toEqual([0, null]);
    }
  }

  it.each([
    ['http', overHttp],
    ['stdio', overStdio],
  ])('come through finalize unchanged over %s', async (id, ask) => {
    const me = await agent();
    await assign(me, id);
    const [{ contract_id }] = await me.receive({ wait: 10 });
    const call = (name: string, input: string) =>
      ask(
        me,
        `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"${name}","arguments":{${input}}}}`,
      );
    const closing = JSON.stringify({ contract_id, state: 'COMPLETE', patch: EVIDENCE }).slice(1, -1);
    expect(
      await call('finalize_contract', `${closing},"result":${NUMBERS},"confidence":0.90000000000000002`),
    ).toContain('self_reported');
    const task = await human.get(`/api/v1/a2a/tasks/${id}`);
    expect(task.text).toContain(`"result":${NUMBERS}`);
    expect(task.text).toContain('"confidence":0.9,');
    expect(await call('wait', `"task_id":"${id}"`)).toContain(NUMBERS);
  });
});

it("holds a model to its task's checks, and takes no observed mark from it", async () => {
  const [boss, dev] = await Promise.all([agent(), agent()]);
  const { use } = await overHttp(dev);
  const { contract_id } = await (
    await overHttp(boss)
  ).use('delegate', { to: dev.id, description: 'Fix it', checks: ['npm run lint'], ...NOW });
  const finalize = () => use('finalize_contract', { contract_id, state: 'COMPLETE', patch: EVIDENCE });
  await expect(finalize()).rejects.toThrow(/npm run lint[^`]*`[^`]*call write_contract/);
  const patch = { evidence_report: { commands_run: ['npm run lint -> exit 0'] } };
  await expect(use('write_contract', { contract_id, patch, observed: true })).rejects.toThrow('observed');
  await use('write_contract', { contract_id, patch });
  expect((await finalize()).assurance).toBe('self_reported');
  expect((await use('read_contract', { contract_id })).observed).toEqual({});
});
