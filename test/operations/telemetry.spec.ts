import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { type Bus, eventually, NO_ACK_TIMEOUT, startBus } from '../support';

const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const CALLER_SPAN = '00f067aa0ba902b7';
const traceparent = `00-${TRACE}-${CALLER_SPAN}-01`;

const spans: any[] = [];
const resources: any[] = [];
const collector = createServer(async (request, response) => {
  const { resourceSpans } = (await json(request)) as any;
  spans.push(...resourceSpans.flatMap((each) => each.scopeSpans).flatMap((each) => each.spans));
  resources.push(...resourceSpans.map((each) => [request.headers['x-tenant'], each.resource.attributes]));
  response.end('{}');
});

let bus: Bus;
beforeAll(async () => {
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as any).port}`,
    OTEL_SERVICE_NAME: 'our-bus',
    OTEL_RESOURCE_ATTRIBUTES: 'zone=a',
    OTEL_EXPORTER_OTLP_HEADERS: 'x-tenant=7',
  };
  bus = await startBus({ layout: 'separate', env: { ...env, ...NO_ACK_TIMEOUT, REMIT_MAX_ATTEMPTS: '1' } });
});
afterAll(async () => {
  await bus?.stop();
  collector.close().closeAllConnections();
});

async function metricsOf(service: string) {
  const page = await (await fetch(`${bus.urlOf(service)}/metrics`)).text();
  const samples = page.split('\n').filter((line) => line.startsWith('remit_'));
  return Object.fromEntries(
    samples.map((line) => line.split(/ (?=\S+$)/)).map(([name, value]) => [name, Number(value)]),
  );
}

const shows = (service: string, expected: object) =>
  eventually(async () => expect(await metricsOf(service)).toMatchObject(expected));

it('carries a traceparent down a tree, and exports a span for each task under its parent', async () => {
  const [lead, dev, tester] = await Promise.all(
    ['lead', 'dev', 'tester'].map((id) => bus.register(id, { trust_level: 3, contracts: false })),
  );
  await lead.send(
    { type: 'task_delegation', to: 'dev', task: { id: 'top', description: 'Ship it' } },
    { traceparent },
  );
  await dev.send({
    type: 'task_delegation',
    to: 'tester',
    task: { id: 'below', description: 'Test it', parent_task_id: 'top' },
  });
  const [delegation] = await tester.receive({ wait: 30 });
  expect(delegation.traceparent).toBe(traceparent);
  await tester.ack(delegation);
  await tester.send({ type: 'task_response', task_id: 'below', status: 'failed' });
  await dev.send({ type: 'task_response', task_id: 'top', status: 'completed' });
  const [response] = await lead.receive({ wait: 30 });
  expect(response.traceparent).toBe(traceparent);
  await lead.ack(response);
  await dev.ack(await dev.receive());

  await eventually(() => expect(spans).toHaveLength(2));
  const [below, top] = ['invoke_agent tester', 'invoke_agent dev'].map((name) =>
    spans.find((span) => span.name === name),
  );
  const having = (fields: object) =>
    expect.arrayContaining(
      Object.entries(fields).map(([key, stringValue]) => ({ key, value: { stringValue } })),
    );
  expect(resources[0]).toEqual(['7', having({ 'service.name': 'our-bus', zone: 'a' })]);
  expect(below.attributes).toEqual(
    having({ 'gen_ai.agent.name': 'tester', 'gen_ai.conversation.id': 'top' }),
  );
  expect(top).toMatchObject({
    traceId: TRACE,
    parentSpanId: CALLER_SPAN,
    status: { code: 0 },
  });
  expect(below).toMatchObject({
    traceId: TRACE,
    parentSpanId: top.spanId,
    status: { code: 2 },
  });
  await shows('policy', {
    'remit_tasks_closed_total{status="completed"}': 1,
    'remit_tasks_closed_total{status="failed"}': 1,
    'remit_events_total{service="policy",type="task.opened"}': 2,
    remit_open_tasks: 0,
  });
  expect((await dev.get('/api/v1/agents/tester/metrics')).body).toMatchObject({
    messages_sent: 1,
    messages_received: 1,
    tasks_delegated: 0,
    tasks_completed: 0,
    error_rate: 1,
  });
});

it('shows backlog, dead letters and refusals where ops look for them', async () => {
  const [sender, slow] = await Promise.all(['sender', 'slow'].map((id) => bus.register(id)));
  for (const body of [1, 2, 3]) await sender.send({ type: 'message', to: 'slow', body });
  await sender.send({ type: 'message', to: 'nobody', body: 4 });
  const [first] = await slow.receive({ max: 1 });
  await shows('router', {
    'remit_backlog_messages{state="queued"}': 2,
    'remit_backlog_messages{state="delivered"}': 1,
    'remit_inbox_messages{agent="slow"}': 3,
    remit_dead_letters: 0,
  });
  expect((await metricsOf('router')).remit_oldest_unacked_seconds).toBeGreaterThan(0);

  await slow.post('/api/v1/a2a/nack', { receipts: [first.delivery.receipt] });
  await shows('router', { remit_dead_letters: 1, 'remit_inbox_messages{agent="slow"}': 2 });
  await shows('gateway', {
    'remit_refusals_total{code="UNKNOWN_RECIPIENT"}': 1,
    'remit_requests_total{door="http",operation="nack",code="OK"}': 1,
    'remit_request_duration_seconds_count{door="http",operation="nack"}': 1,
  });
});

it.each(['gateway', 'policy', 'router', 'contracts', 'audit'])(
  'has %s report its lead and lag, and log JSON',
  async (service) => {
    await shows(service, {
      [`remit_leader{service="${service}"}`]: 1,
      [`remit_projection_lag_messages{service="${service}"}`]: 0,
      [`remit_redis_up{service="${service}"}`]: 1,
    });
    const lines = bus.logs(service).trim().split('\n');
    expect(lines.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ level: 'info', msg: 'leading', service }),
    );
    expect(lines.join()).not.toContain(bus.admin.token);
  },
);

it('counts a finalize that carries a result as a message sent, and records a read that was refused', async () => {
  const [boss, worker, nosy] = await Promise.all(
    ['boss', 'worker', 'nosy'].map((id) => bus.register(id, { trust_level: 2 })),
  );
  await boss.send({ type: 'task_delegation', to: 'worker', task: { id: 'private', description: 'Do it' } });
  const [{ contract_id }] = await worker.receive({ wait: 30 });
  const patch = {
    agent_status: { agent_state: 'COMPLETE', next_action: 'done' },
    evidence_report: {
      key_outputs: ['Done'],
      verification: { result: 'pass', type: 'command', command: 'true' },
    },
  };
  await worker.post(`/api/v1/contracts/${contract_id}/finalize`, { patch, result: 1 });
  expect((await boss.get('/api/v1/agents/worker/metrics')).body).toMatchObject({
    messages_sent: 1,
    tasks_completed: 1,
  });

  expect((await nosy.get('/api/v1/a2a/tasks/private')).status).toBe(404);
  await eventually(async () => {
    const { body } = await bus.asAdmin.get('/api/v1/audit?agent=nosy&type=request.refused');
    expect(body.records).toMatchObject([{ operation: 'getTask', code: 'NOT_FOUND' }]);
  });
});
