import { type Bus, expectStatus, startBus, type TestClient } from '../support';
import { useAgents } from '../support/sdk';

let bus: Bus;
let human: TestClient;
beforeAll(async () => {
  bus = await startBus({ layout: 'separate' });
  human = await bus.register('human', { role: 'human' });
});
afterAll(() => bus?.stop());
const { register, start } = useAgents(() => bus);

const TASKS = '/api/v1/a2a/tasks';
const cancel = (task_id: string) => human.send({ type: 'task_cancel', task_id });

async function assign(id: string) {
  const worker = await register({ contracts: true });
  await human.send({ type: 'task_delegation', to: worker.id, task: { id, description: 'Work' } });
  const [{ contract_id }] = await worker.receive({ wait: 20 });
  return { worker, contract_id };
}

/** Starts a long wait, and returns once a short one that began later has ended. `answer` is the long one's. */
async function waitOn(client: TestClient, path: string, status: string, query = '') {
  const answer = client.once.get(`${path}?wait=60${query}`).then(({ body }) => body);
  expect((await client.get(`${path}?wait=0.1${query}`)).body.status).toBe(status);
  return { answer };
}

it('answers when a task closes, to its parties alone, and refuses a wait that is too long', async () => {
  const { worker } = await assign('plain');
  const { answer } = await waitOn(human, `${TASKS}/plain`, 'pending');
  const overSocket = (await start(worker)).call('getTask', { id: 'plain', wait: 60 });
  expect((await (await register()).get(`${TASKS}/plain?wait=60`)).status).toBe(404);
  expect((await human.get(`${TASKS}/plain?wait=61`)).status).toBe(400);
  await cancel('plain');
  expect([(await answer).status, (await overSocket).status]).toEqual(['cancelled', 'cancelled']);
});

it('answers when a question is answered, though the leader changed meanwhile', async () => {
  const asker = await register();
  const { body } = await asker.send({
    type: 'human_escalation',
    escalation: { reason: 'r', question: 'Go?' },
  });
  const path = `/api/v1/a2a/escalations/${body.ref}`;
  const { answer } = await waitOn(asker, path, 'open');
  const leader = await bus.leaderOf('policy');
  await bus.kill(leader);
  await bus.start(leader);
  await bus.ready();
  expectStatus(200, await human.post(`${path}/answer`, { answer: 'yes' }));
  expect(await answer).toMatchObject({ status: 'answered', answer: 'yes' });
});

it.each(['rejected', 'cancelled'])('answers when an approval is %s', async (status) => {
  const { worker, contract_id } = await assign(status);
  const { body } = await worker.post('/api/v1/approvals', {
    contract_id,
    commands: ['true'],
    rationale: 'r',
  });
  const path = `/api/v1/approvals/${body.approval_id}`;
  const { answer } = await waitOn(worker, path, 'pending');
  await (status === 'rejected' ? human.post(`${path}/reject`, {}) : cancel(status));
  expect((await answer).status).toBe(status);
});

it('with until=actionable, answers when the task has a question for the caller', async () => {
  const { worker, contract_id } = await assign('asks');
  const { answer } = await waitOn(human, `${TASKS}/asks`, 'pending', '&until=actionable');
  await worker.post(`/api/v1/contracts/${contract_id}/finalize`, {
    contract_id,
    patch: {
      agent_status: { agent_state: 'NEEDS_INPUT' },
      input_request: { question: 'Which?', options: ['a', 'b'] },
    },
  });
  expect((await answer).waiting_for).toContain('NEEDS_INPUT');
});

it("refuses an identity's wait past 1,000, and serves its other calls meanwhile", async () => {
  const { worker } = await assign('busy');
  const [one, other] = [await start(worker, { retryMs: 0 }), await start(worker, { retryMs: 0 })];
  const waits = Array.from({ length: 1001 }, (_, i) =>
    (i % 2 ? one : other).call('getTask', { id: 'busy', wait: 60 }).then(
      ({ status }) => status,
      ({ code }) => code,
    ),
  );
  expect(await Promise.race(waits)).toBe('RATE_LIMITED');
  expect((await worker.get(`${TASKS}/busy`)).status).toBe(200);
  await cancel('busy');
  expect((await Promise.all(waits)).filter((each) => each === 'cancelled')).toHaveLength(1000);
});
