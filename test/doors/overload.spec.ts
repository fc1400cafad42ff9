import { once } from 'node:events';
import { connect, type Socket as Wire } from 'node:net';
import { type Bus, type TestClient, eventually, expectStatus, startBus } from '../support';
import { closeDoors, note, Socket, upTo } from '../support/doors';

const LARGE = 'x'.repeat(500_000);

let bus: Bus;
let neighbour: TestClient;
const wires: Wire[] = [];

beforeAll(async () => {
  bus = await startBus();
  neighbour = await bus.register('neighbour');
});
afterEach(closeDoors);
afterAll(() => bus?.stop());

/** Writes to the HTTP door, and never reads. */
async function write(text: string) {
  const wire = connect(Number(new URL(bus.url).port), '127.0.0.1').on('error', () => undefined);
  wires.push(wire.pause());
  await once(wire, 'connect');
  wire.write(text);
}

const hangUp = () => wires.splice(0).forEach((wire) => wire.destroy());

const head = ({ token }: TestClient, line: string, more = '') =>
  `${line} HTTP/1.1\r\nHost: bus\r\nAuthorization: Bearer ${token}\r\n${more}\r\n`;

/** An agent with a large task, and a large message in its inbox. */
async function laden(id: string) {
  const agent = await bus.register(id, { trust_level: 2 });
  const task = { id, description: 'Read this.' };
  expectStatus(202, await agent.send({ type: 'task_delegation', to: 'neighbour', task, context: { LARGE } }));
  expectStatus(202, await neighbour.send(note(agent, LARGE)));
  return agent;
}

const refusalOf = (agent: TestClient) =>
  eventually(async () => {
    const { status, body } = await agent.get(`/api/v1/a2a/tasks/${agent.id}`);
    return status === 429 && body.error.message;
  });

const isServed = (agent: TestClient) =>
  eventually(async () => (await agent.get(`/api/v1/a2a/tasks/${agent.id}`)).status === 200);

it.each([
  ['tasks', '/api/v1/a2a/tasks/tasks'],
  ['mail', '/api/v1/a2a/messages?wait=1'],
])('stops reading %s for an HTTP client that takes no answers, until it has gone', async (id, path) => {
  const agent = await laden(id);
  await write(head(agent, `GET ${path}`).repeat(200));
  expect(await refusalOf(agent)).toMatch(/32 MiB of your unread answers/);
  expect((await neighbour.get(`/api/v1/a2a/tasks/${id}`)).status).toBe(200);
  hangUp();
  await isServed(agent);
});

it('stops reading for a socket that takes no answers, until it has gone', async () => {
  const agent = await laden('socket');
  const socket = await Socket.subscribe(agent, { receive: false });
  socket.ws.pause();
  for (const request_id of upTo(200))
    socket.send({ type: 'call', request_id, operation: 'getTask', input: { id: agent.id } });
  expect(await refusalOf(agent)).toMatch(/32 MiB of your unread answers/);
  socket.ws.terminate();
  await isServed(agent);
});

it('refuses the rest of a batch once its answers come to 32 MiB', async () => {
  const agent = await laden('batch');
  const socket = await Socket.subscribe(agent, { receive: false });
  const calls = upTo(100).map(() => ({ operation: 'getTask', input: { id: agent.id } }));
  const { outcomes } = await socket.ask({ type: 'batch', calls });
  const ends = outcomes.map(({ result, error }) => result?.id ?? error.code);
  const answered = Math.ceil((32 * 1024 ** 2) / JSON.stringify(outcomes[0].result).length);
  expect(ends).toEqual(upTo(100).map((i) => (i < answered ? agent.id : 'RATE_LIMITED')));
  await isServed(agent);
});

it('has room for 32 MiB of request bodies from one identity, before it reads them', async () => {
  const agent = await laden('bodies');
  const declared = `Content-Type: application/json\r\nContent-Length: ${16 * 1024 ** 2}\r\n`;
  await Promise.all(upTo(2).map(() => write(head(agent, 'POST /agents/neighbour', declared))));
  const ask = (caller: TestClient) => caller.post('/agents/neighbour', {});
  await eventually(async () => (await ask(agent)).body.error.code === 'RATE_LIMITED');
  expect((await ask(neighbour)).status).toBe(200);
  hangUp();
  await eventually(async () => (await ask(agent)).status === 200);
});
