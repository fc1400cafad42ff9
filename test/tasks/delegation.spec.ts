import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { type Bus, type TestClient, eventually, expectStatus, startBus } from '../support';

const A2A = '/api/v1/a2a';
const SECRET = `whsec_${randomBytes(24).toString('base64')}`;

/** The operator's webhook. It gives each question the statuses in `script`, and then 204. */
const calls: { url?: string; headers: IncomingHttpHeaders; body: string }[] = [];
const script = new Map<string, number[]>();
const receiver = createServer(async (request, response) => {
  const body = await text(request);
  calls.push({ url: request.url, headers: request.headers, body });
  const status = script.get(JSON.parse(body).escalation?.question)?.shift() ?? 204;
  response.writeHead(status, { location: '/elsewhere' }).end();
});
const callsAbout = (id: string) => calls.filter(({ headers }) => headers['webhook-id'] === id);

let bus: Bus;
let human: TestClient;
let lead: TestClient;

beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  bus = await startBus({
    replicas: 2,
    env: {
      REMIT_WEBHOOK_URL: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/hook`,
      REMIT_WEBHOOK_SECRET: SECRET,
      REMIT_RATE_LIMIT: '1000',
    },
  });
  human = await bus.register('human', { role: 'human' });
  lead = await bus.register('lead', { trust_level: 4 });
});

afterAll(async () => {
  await bus?.stop();
  receiver.close().closeAllConnections();
});

const worker = (id: string, profile?: object) =>
  bus.register(id, { trust_level: 4, contracts: false, ...profile });
const sent = async (from: TestClient, message: object) => expectStatus(202, await from.send(message));
const read = async (who: TestClient, path: string) => expectStatus(200, await who.get(A2A + path));

const delegation = (id: string, to: TestClient, task?: object) => ({
  id: `delegate ${id}`,
  type: 'task_delegation',
  to: to.id,
  task: { id, description: `Do ${id}`, ...task },
});
const response = (task_id: string, status: string, more?: object) => ({
  type: 'task_response',
  task_id,
  status,
  ...more,
});
const question = (question: string, more?: object) => ({
  type: 'human_escalation',
  escalation: { reason: 'unsure', question, ...more },
});
const answer = (id: string, answer: string, by = human) =>
  by.post(`${A2A}/escalations/${id}/answer`, { answer });

/** Acks an agent's mail until there is a message that it wants. */
function awaitMail(agent: TestClient, wanted: (message: any) => boolean) {
  return eventually(async () => {
    const messages = await agent.receive({ wait: 1 });
    if (messages.length > 0) await agent.ack(messages);
    return messages.find(wanted) ?? false;
  });
}

async function everyPage(who: TestClient, list: string, filter: string) {
  const ids: string[] = [];
  let after = '';
  for (;;) {
    const page = await read(who, `/${list}?limit=2&${filter}${after}`);
    expect(page[list].length).toBeLessThanOrEqual(2);
    ids.push(...page[list].map(({ id }: any) => id));
    if (page.next === null) return ids;
    after = `&after=${page.next}`;
  }
}

it('brings a question up from any depth, and the results back in order', async () => {
  const [dev, tester, stranger] = [await worker('dev'), await worker('tester'), await worker('stranger')];
  await sent(lead, delegation('feature', dev, { repository: 'acme/shop', scope: { paths: ['src/**'] } }));
  await dev.receive({ wait: 20 });
  const wider = await dev.send(delegation('tests', tester, { scope: { paths: ['src/../ci/**'] } }));
  expect([wider.status, wider.body.error.code]).toEqual([403, 'SCOPE_EXCEEDED']);
  expect(await sent(dev, delegation('tests', tester))).toMatchObject({ parent_task_id: 'feature' });
  expect(await awaitMail(tester, () => true)).toMatchObject({
    depth: 2,
    parent_task_id: 'feature',
    repository: 'acme/shop',
    scope: { paths: ['src/**'] },
  });

  const { ref } = await sent(tester, question('Which browser?', { task_id: 'tests', blocking: true }));
  expect(await read(lead, '/tasks/tests')).toMatchObject({ status: 'waiting' });
  expect((await answer(ref, 'Any', lead)).status).toBe(403);
  const race = await Promise.all(bus.gatewayUrls.map((url) => answer(ref, 'Firefox', human.at(url))));
  expect(race.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect(await awaitMail(tester, () => true)).toMatchObject({
    event: 'escalation.answered',
    answer: 'Firefox',
  });

  expect((await dev.send(response('feature', 'completed'))).body.error.code).toBe('CHILDREN_OPEN');
  await sent(tester, response('tests', 'completed', { result: 'green' }));
  await sent(dev, response('feature', 'completed'));
  expect(await read(lead, '/tasks/tests')).toMatchObject({ status: 'completed', result: 'green' });

  const auditor = await bus.register('auditor', { role: 'auditor' });
  const statuses = (path: string) =>
    Promise.all(
      [human, auditor, lead, tester, stranger].map(async (who) => (await who.get(A2A + path)).status),
    );
  expect(await statuses('/tasks/feature/tree')).toEqual([200, 200, 200, 404, 404]);
  expect(await statuses('/tasks/tests')).toEqual([200, 200, 200, 200, 404]);
  expect(await statuses(`/escalations/${ref}`)).toEqual([200, 200, 404, 200, 404]);
  expect(await everyPage(stranger, 'tasks', 'parent_task_id=feature')).toEqual([]);
});

it('lets no work go on under a cancel that its agent has yet to read', async () => {
  const [busy, helper] = [await worker('busy'), await worker('helper')];
  await sent(lead, delegation('doomed', busy));
  await sent(busy, response('doomed', 'accepted'));
  await sent(human, { type: 'task_cancel', task_id: 'doomed' });
  expect((await busy.send(delegation('stray', helper))).body.error.code).toBe('TASK_CLOSED');
  await awaitMail(busy, ({ type }) => type === 'task_cancel');
  await sent(busy, delegation('fresh', helper));
});

it('delivers a silent task again, and in the end asks a human', async () => {
  const mute = await worker('mute');
  const setIdle = async (idle_ms: number | null) =>
    expectStatus(200, await bus.asAdmin.patch('/api/v1/agents/mute', { idle_ms }));
  await sent(lead, delegation('quiet', mute));
  await setIdle(500);
  await awaitMail(mute, ({ turn }) => turn === 1);
  const asked = await eventually(async () => {
    const messages = await mute.receive();
    if (messages.length > 0) await mute.ack(messages);
    return (await read(human, '/escalations?task_id=quiet')).escalations[0] ?? false;
  });
  expect(asked).toMatchObject({ reason: 'task_silent', raised_by: 'bus' });
  expect((await mute.send(response('quiet', 'completed', { turn: 1 }))).body.error.code).toBe('LEASE_LOST');
  await setIdle(null);
  expectStatus(200, await answer(asked.id, 'cancel'));
  expect(await read(lead, '/tasks/quiet')).toMatchObject({ status: 'cancelled' });
});

it('pages through tasks and escalations, open and closed, with nothing lost or repeated', async () => {
  const pager = await worker('pager');
  const refs: string[] = [];
  for (const [i, urgency] of ['low', 'high', 'low', 'critical', 'high', 'medium', 'low'].entries()) {
    await sent(lead, delegation(`p${i}`, pager, { escalation_path: 'paging' }));
    refs.push((await sent(pager, question(`About p${i}`, { task_id: `p${i}`, urgency }))).ref);
  }
  for (const i of [0, 4]) expectStatus(200, await answer(refs[i]!, 'Yes'));
  await sent(pager, response('p0', 'completed'));
  await sent(pager, response('p4', 'completed'));
  await sent(pager, response('p5', 'failed'));

  const tasks = async (who: TestClient, filter: string) => (await everyPage(who, 'tasks', filter)).join(' ');
  expect(await tasks(pager, '')).toBe('p6 p5 p4 p3 p2 p1 p0');
  expect(await tasks(human, 'to=pager&status=open')).toBe('p6 p3 p2 p1');
  expect(await tasks(lead, 'to=pager&status=closed')).toBe('p5 p4 p0');
  expect(await tasks(lead, 'to=pager&status=completed&roots=true')).toBe('p4 p0');

  const queue = async (who: TestClient, filter: string) =>
    (await everyPage(who, 'escalations', filter)).map((id) => refs.indexOf(id));
  expect(await queue(human, 'escalation_path=paging')).toEqual([3, 1, 2, 6, 5, 4, 0]);
  expect(await queue(pager, 'status=open')).toEqual([3, 1, 2, 6]);
  expect(await queue(pager, 'status=answered')).toEqual([4, 0]);
  expect((await human.get(`${A2A}/tasks?after=nonsense`)).status).toBe(400);
});

it('signs what it tells the webhook, tries again after a failure, and follows no redirect', async () => {
  const words = 'May I ping <!channel>?';
  script.set(words, [500, 307]);
  const { ref } = await sent(lead, question(words));
  await eventually(() => callsAbout(ref).length >= 3);
  for (const { url, headers, body } of callsAbout(ref)) {
    new Webhook(SECRET).verify(body, headers as Record<string, string>);
    expect(url).toBe('/hook');
    expect(JSON.parse(body)).toMatchObject({
      event: 'escalation.opened',
      text: expect.stringContaining('[medium] lead asks: May I ping &lt;!channel&gt;?'),
      escalation: { id: ref, question: words },
    });
  }
});

it('escalates each deadline once, across takeovers and a restart', async () => {
  const [boss, late] = [await worker('boss'), await worker('late')];
  const ids: string[] = [];
  const due = async (id: string, inMs: number, gateway: number) => {
    const message = delegation(id, late, {
      deadline: new Date(Date.now() + inMs).toISOString(),
      escalation_path: 'late',
    });
    ids.push(id);
    await sent(boss.at(bus.gatewayUrls[gateway]!), message);
  };
  const escalated = (gateway: number) =>
    eventually(async () => {
      const { escalations } = await read(
        human.at(bus.gatewayUrls[gateway]!),
        '/escalations?escalation_path=late',
      );
      return escalations.some(({ task_id }: any) => task_id === ids.at(-1)) && escalations;
    });

  await due('before', 0, 0);
  await escalated(0);
  // Whichever of the two led, one of these rounds is a takeover.
  for (const victim of [0, 1]) {
    await due(`takeover ${victim}`, 500, victim);
    await bus.kill(`all-${victim + 1}`);
    await escalated(1 - victim);
    await bus.start().then(() => bus.ready());
  }
  await due('restart', 500, 0);
  await bus.kill('all');
  await bus.start().then(() => bus.ready());

  const escalations = await escalated(0);
  expect(escalations.map(({ task_id }: any) => task_id)).toEqual(ids);
  const notices = await boss.receive({ max: 100 });
  expect(notices.map(({ event, task_id }) => `${event} ${task_id}`)).toEqual(
    ids.map((id) => `task.overdue ${id}`),
  );
  await eventually(() => escalations.every(({ id }: any) => callsAbout(id).length > 0));
  await sent(late, response('before', 'completed'));
});
