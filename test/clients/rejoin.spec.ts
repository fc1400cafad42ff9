import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { joinCommand } from '#protocol';
import type { TaskHandler } from '#sdk';
import { type Bus, eventually, startBus, type TestClient } from '../support';
import { gate, until, useAgents } from '../support/sdk';

const WRITE_LIMIT = 20;

let bus: Bus;
let human: TestClient;
beforeAll(async () => {
  bus = await startBus({ env: { REMIT_RATE_LIMIT: '10000', REMIT_CONTRACT_WRITE_LIMIT: `${WRITE_LIMIT}` } });
  human = await bus.register('human', { role: 'human' });
});
afterAll(() => bus?.stop());
const { agent, errors, register, start } = useAgents(() => bus);

const read = async (path: string) => (await human.get(`/api/v1${path}`)).body;
const forever = new Promise(() => undefined);

/** Gives a task to an identity that runs `handler`. `stop` and `resume` replace the instance that runs it. */
async function running(handler: TaskHandler, terms = {}) {
  const [lead, identity] = [await agent(), await register()];
  let instance = (await start(identity)).onTask(handler);
  const id = `task-${identity.id}`;
  const response = lead.delegate<any>(identity.id, { id, description: 'Do it', ...terms });
  response.catch(() => undefined);
  const stop = () => instance.close({ drainMs: 0 });
  const resume = async () => void (instance = (await start(identity)).onTask(handler));
  return { id, lead, response, stop, resume };
}

/** An agent that answers each task with the number of its run. */
async function counter(work: (run: number) => unknown = () => undefined) {
  const helper = await agent();
  const counted = { id: helper.id, runs: 0 };
  helper.onTask(async () => {
    const run = ++counted.runs;
    await work(run);
    return run;
  });
  return counted;
}

const openQuestion = (id: string) =>
  eventually(async () => (await read(`/a2a/escalations?status=open&task_id=${id}`)).escalations[0] ?? false);

it.each([
  ['no id', () => ({})],
  ['ids of its own', (step) => ({ id: `fixed-${step}` })],
])('rejoins a finished and a running sub-task that are alike, with %s', async (_name, idOf) => {
  const finish = gate();
  const helper = await counter((run) => run === 2 && finish);
  let calls = 0;
  const task = await running(async (_task, { delegate, signal }) => {
    const results = [];
    for (const step of [1, 2]) {
      const deadline = new Date(Date.now() + 3_600_000 + ++calls).toISOString();
      results.push(
        (await delegate(helper.id, { description: 'Count', deadline, ...idOf(step) }, { signal })).result,
      );
    }
    return results;
  });
  await until(() => helper.runs, 2);
  await task.stop();
  await task.resume();
  await until(() => calls, 4);
  finish.release();
  expect((await task.response).result).toEqual([1, 2]);
  expect([helper.runs, errors]).toEqual([2, []]);
});

it('rejoins a sub-task that the bus took only at a second try', async () => {
  const registered = gate();
  const refusals = [];
  const task = await running(async (_task, { delegate }) => {
    const count = () => delegate('latecomer', { description: 'Count' });
    const { result } = await count().catch(async ({ code }) => {
      refusals.push(code);
      await registered;
      return count();
    });
    return result;
  });
  await until(() => refusals, ['UNKNOWN_RECIPIENT']);
  const helper = await start(await bus.register('latecomer', { contracts: false }));
  registered.release();
  await until(async () => (await read(`/a2a/tasks/${task.id}`)).open_children, 1);
  await task.stop();
  await task.resume();
  let runs = 0;
  helper.onTask(() => ++runs);
  expect((await task.response).result).toBe(1);
  expect((await read(`/a2a/tasks/${task.id}`)).children).toHaveLength(1);
});

it('still refuses one id for two sub-tasks of a run', async () => {
  const helper = await counter();
  const task = await running(async (_task, { delegate }) => {
    await delegate(helper.id, { id: 'twice', description: 'One' });
    return delegate(helper.id, { id: 'twice', description: 'Another' }).catch(({ code }) => code);
  });
  expect((await task.response).result).toBe('TASK_EXISTS');
});

it('finds an answer that was given while it was down, and a question that is still open', async () => {
  let asked = 0;
  const task = await running(async (_task, { ask }) => [await ask('Go?'), await (asked++, ask('Go?'))]);
  const answer = async (text) =>
    human.post(`/api/v1/a2a/escalations/${(await openQuestion(task.id)).id}/answer`, { answer: text });
  await openQuestion(task.id);
  await task.stop();
  await answer('first');
  await task.resume();
  await openQuestion(task.id);
  await task.stop();
  await task.resume();
  await until(() => asked, 2);
  await answer('second');
  expect((await task.response).result).toEqual(['first', 'second']);
  expect((await read(`/a2a/escalations?task_id=${task.id}`)).escalations).toHaveLength(2);
});

it("finds its delegator's and the humans' answers to its contract", async () => {
  let runs = 0;
  const task = await running(async (_task, { contract }) => {
    runs++;
    await contract.phase('planning');
    const version = await contract.needsInput('Which?', ['4', '5']);
    await contract.phase('executing');
    return [version, await contract.blocked('Open the firewall')];
  });
  const waitsIn = (state) => until(async () => (await read(`/a2a/tasks/${task.id}`)).waiting_for?.[0], state);
  await waitsIn('NEEDS_INPUT');
  const { contract_id } = await read(`/a2a/tasks/${task.id}`);
  await task.stop();
  await task.lead.answer(contract_id, '5');
  await task.resume();
  await waitsIn('BLOCKED');
  await task.stop();
  await task.resume();
  await until(() => runs, 3);
  await human.post(`/api/v1/contracts/${contract_id}/answer`, { answer: 'open' });
  expect((await task.response).result).toEqual(['5', 'open']);
  expect((await read(`/contracts/${contract_id}`)).history).toHaveLength(2);
});

it('has commands signed once and run once', async () => {
  const file = join(bus.dir, 'ran');
  const command = joinCommand([
    process.execPath,
    '-p',
    `fs.appendFileSync(${JSON.stringify(file)}, 'x'), 'pushed'`,
  ]);
  const helper = await counter();
  let finished = 0;
  const task = await running(async (_task, { contract, delegate }) => {
    await delegate(helper.id, { description: 'Count' });
    const approval = await contract.requestApproval({ commands: [command], rationale: 'Ship' });
    const ran = approval.status === 'approved' && (await contract.runApproved(approval));
    return ++finished === 1 ? forever : ran;
  });
  const approvals = async () => (await read(`/approvals?task_id=${task.id}`)).approvals;
  const { approval_id, fingerprint } = await eventually(async () => (await approvals())[0] ?? false);
  await task.stop();
  await task.resume();
  await human.post(`/api/v1/approvals/${approval_id}/approve`, { fingerprint });
  await until(() => finished, 1);
  await task.stop();
  await task.resume();
  expect((await task.response).result).toEqual([{ command, exitCode: 0, output: 'pushed\n' }]);
  expect([readFileSync(file, 'utf8'), (await approvals()).length, helper.runs]).toEqual(['x', 1, 1]);
});

it('on a retry, reuses the sub-task that completed and repeats the one that failed', async () => {
  const helper = await counter((run) => run === 2 && Promise.reject(new Error('429')));
  const task = await running(
    async (_task, { delegate }) => {
      const responses = [
        await delegate(helper.id, { description: 'One' }),
        await delegate(helper.id, { description: 'Two' }),
      ];
      if (responses.some(({ status }) => status !== 'completed')) throw new Error('A part failed');
      return responses.map(({ result }) => result);
    },
    { retries: 1 },
  );
  expect((await task.response).result).toEqual([1, 3]);
});

it('runs again, and does not fail, when a limit has kept its evidence out of the contract', async () => {
  const [lead, worker] = [
    await agent(),
    await start(await register({ contracts: true }), { retryMs: 10_000 }),
  ];
  let runs = 0;
  worker.onTask(async (_task, { contract }) => {
    if (++runs > 1) return forever;
    for (let i = 0; i < WRITE_LIMIT; i++) await contract.add('key_outputs', `finding ${i}`);
    void contract.add('key_outputs', 'one too many');
    void contract.reviewed('the findings');
  });
  const outcome = await Promise.race([
    lead.delegate(worker.id, { description: 'Look' }),
    until(() => runs, 2).then(() => 'ran again'),
  ]);
  expect(outcome).toBe('ran again');
  expect(new Set(errors.map(({ code }) => code))).toEqual(new Set(['RATE_LIMITED']));
});

it('delegates anew for work that its verifier sent back', async () => {
  const [helper, verifier] = [await counter(), await agent()];
  verifier.onMessage((notice: any) =>
    verifier.verify(notice, notice.close === 1 ? 'fail' : 'pass', 'Read it'),
  );
  const task = await running(
    async (_task, { contract, delegate }) => {
      const { result } = await delegate(helper.id, { description: 'Count' });
      await contract.add('key_outputs', `counted ${result}`);
      await contract.reviewed('the count');
      return result;
    },
    { verifier: verifier.id },
  );
  expect((await task.response).result).toBe(2);
});

it('holds up no other instance while a task waits for a human, nor does one delegator hold up another', async () => {
  const [pool, leads] = [await register(), await register()];
  const handler: TaskHandler = ({ description }, { ask }) =>
    description === 'ask' ? ask('Go?') : description;
  for (const instance of [await start(pool), await start(pool)]) instance.onTask(handler);
  const [one, other] = [await start(leads), await start(leads)];
  const waiting = one.delegate(pool.id, { id: 'asks', description: 'ask' });
  const { id } = await openQuestion('asks');
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const responses = await Promise.all(
    names.map((description, i) => (i % 2 ? one : other).delegate(pool.id, { description })),
  );
  expect(responses.map(({ result }) => result)).toEqual(names);
  await human.post(`/api/v1/a2a/escalations/${id}/answer`, { answer: 'yes' });
  expect((await waiting).result).toBe('yes');
});
