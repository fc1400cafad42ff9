import { type Bus, type TestClient, NO_ACK_TIMEOUT, startBus } from '../support';
import { closeDoors, Socket } from '../support/doors';

/** An agent acts on a task the moment that it comes, which is before its delivery is on record. */

let bus: Bus;
let lead: TestClient;
let helper: TestClient;
let count = 0;

beforeAll(async () => {
  bus = await startBus({ env: NO_ACK_TIMEOUT });
  lead = await bus.register('lead', { trust_level: 4 });
  helper = await bus.register('helper');
});
afterAll(() => closeDoors().then(() => bus?.stop()));

const delegation = (to: TestClient, id: string, terms = {}) => ({
  type: 'task_delegation',
  to: to.id,
  task: { id, description: 'Count.', ...terms },
});
const response = (task_id: string, status: string) => ({ type: 'task_response', task_id, status });
const send = (socket: Socket, input: object) => socket.ask({ type: 'call', operation: 'send', input });
const read = async (path: string) => (await bus.asAdmin.get(`/api/v1/${path}`)).body;

/** An only socket with one slot, whose next task is pushed ahead. */
async function worker() {
  const agent = await bus.register(`worker-${++count}`, { trust_level: 3, contracts: false });
  const socket = await Socket.subscribe(agent, { instance: 'only', max_tasks: 1 });
  await lead.send(delegation(agent, `first-${count}`));
  const [first] = await socket.delivered(1);
  await agent.send(response(first.task.id, 'completed'));
  await agent.ack(first);
  // Mail that finds a slot free has the log say that tasks may go ahead.
  await lead.send({ type: 'message', to: agent.id, body: 'Thanks.' });
  await agent.ack((await socket.delivered(2))[1]);
  const deliveries = await read(`audit?agent=${agent.id}&type=message.delivered`);
  expect(deliveries.records.at(-1).push_ahead).toBe('tasks');

  /** Runs `act` in the very turn of the event loop in which the next message comes. */
  const atOnce = <Result>(act: (message: any) => Promise<Result>) =>
    new Promise<Result>((resolve) =>
      socket.ws.once('message', (data) => resolve(act(JSON.parse(String(data))))),
    );
  return { agent, socket, atOnce, id: `task-${count}` };
}

it('makes a sub-task of what it delegates, though another task is queued for it', async () => {
  const { agent, socket, atOnce, id } = await worker();
  const sender = await Socket.subscribe(lead);
  const answer = atOnce(() => send(socket, delegation(helper, `below-${id}`)));
  sender.send(delegation(agent, id, { scope: { paths: ['docs/**'] } }));
  sender.send(delegation(agent, `after-${id}`));
  expect((await answer).error).toBeUndefined();
  expect(await read(`a2a/tasks/below-${id}`)).toMatchObject({
    parent_task_id: id,
    scope: { paths: ['docs/**'] },
  });
});

it('starts no tree of its own if the task is cancelled before it delegates', async () => {
  const { agent, socket, atOnce, id } = await worker();
  const answer = atOnce(async () => {
    await lead.send({ type: 'task_cancel', task_id: id, reason: 'Not needed.' });
    return send(socket, delegation(helper, `below-${id}`));
  });
  await lead.send(delegation(agent, id, { scope: { paths: ['docs/**'] } }));
  expect((await answer).error).toMatchObject({ code: 'TASK_CLOSED' });
});

it('may start a task that it was handed just before a pause, and is told of the pause', async () => {
  const { agent, socket, atOnce, id } = await worker();
  const admin = await Socket.subscribe(bus.asAdmin);
  const answer = atOnce(() => {
    const paused = new Promise((resolve) => admin.ws.once('message', resolve));
    admin.send({ type: 'call', operation: 'pause', input: { agent: agent.id }, request_id: 'p' });
    return paused.then(() => send(socket, response(id, 'accepted')));
  });
  await lead.send(delegation(agent, id));
  expect((await answer).error).toBeUndefined();
  expect((await socket.delivered(4))[3]).toMatchObject({ event: 'task.paused', task_id: id });
});

it('gets the next turn of a task that it fails', async () => {
  const { agent, socket, atOnce, id } = await worker();
  const failed = atOnce(({ delivery }) =>
    send(socket, response(id, 'failed')).then(() => agent.ack({ delivery })),
  );
  await lead.send(delegation(agent, id, { retries: 1 }));
  expect((await failed).status).toBe(200);
  expect((await socket.delivered(4))[3]).toMatchObject({ turn: 2, delivery: { attempt: 1 } });
});

it('can read, extend and give back the message', async () => {
  const { agent, socket, atOnce, id } = await worker();
  const answers = atOnce(async ({ delivery: { ref, receipt } }) => [
    (await read(`a2a/messages/${ref}`)).status,
    (await agent.post('/api/v1/a2a/extend', { receipts: [receipt] })).body.extended,
    (await agent.post('/api/v1/a2a/nack', { receipts: [receipt], delay_ms: 0 })).body.nacked,
  ]);
  await lead.send(delegation(agent, id));
  expect(await answers).toEqual(['delivered', 1, 1]);
  expect((await socket.delivered(4))[3].delivery.attempt).toBe(2);
});

it('loses an attempt, and the task to another instance, if its socket breaks', async () => {
  const { agent, socket, atOnce, id } = await worker();
  const next = atOnce(() => {
    socket.ws.terminate();
    return Socket.subscribe(agent, { instance: 'next', max_tasks: 1 });
  });
  await lead.send(delegation(agent, id));
  expect(await (await next).delivered(1)).toMatchObject([{ task: { id }, delivery: { attempt: 2 } }]);
});
