import { joinCommand } from '#protocol';
import { type Bus, eventually, startBus, type TestClient } from '../support';
import { gate, until, useAgents } from '../support/sdk';

let bus: Bus;
let human: TestClient;
beforeAll(async () => {
  bus = await startBus();
  human = await bus.register('human', { role: 'human' });
});
afterAll(() => bus?.stop());
const { agent, errors, pair, register, start } = useAgents(() => bus);

const read = async (path: string) => (await human.get(`/api/v1${path}`)).body;
const task = (id: string) => read(`/a2a/tasks/${id}`);
const reaches = (id: string, view: object) =>
  eventually(async () => expect(await task(id)).toMatchObject(view));
const inboxEmpties = ({ id }) => until(async () => (await read(`/agents/${id}`)).agent.backlog, 0);
const cli = (command: string, ...more: string[]) => bus.cli([...command.split(' '), ...more], { as: human });
async function remit(command: string, ...more: string[]) {
  const { code, stdout, stderr } = await cli(command, ...more);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}
const question = (task_id: string) =>
  eventually(async () => {
    const found = (await read('/a2a/escalations?status=open')).escalations.find(
      (each) => each.task_id === task_id,
    );
    expect(found).toBeDefined();
    return found;
  });

it('runs a plan through a retry, an instruction, a spent budget, a pause and a restart of the bus', async () => {
  const identity = await register({ capabilities: ['sql'], contracts: true });
  const steered = gate();
  const started: string[] = [];
  const handler = async ({ id }, context) => {
    const { contract, delegation, dependencies, instructions, progress, reportUsage, untilResumed } = context;
    started.push(`${id} ${delegation.turn}`);
    void contract.add('key_outputs', 'done');
    void contract.reviewed('all of it');
    if (id === 'chart') {
      void reportUsage({ usd: 0.1, model: 'small' });
      return dependencies;
    }
    await progress(`turn ${delegation.turn}\u001b[2J`);
    if (delegation.turn === 1) {
      void reportUsage({ usd: 0.2, model: 'large' });
      throw new Error('429');
    }
    await steered;
    void reportUsage({ usd: 0.9, input_tokens: 1000, output_tokens: 200, model: 'large' });
    await untilResumed();
    started.push('resumed');
    return (await instructions()).map(({ body }) => body);
  };
  for (let i = 0; i < 2; i++) (await start(identity)).onTask(handler);

  expect(await remit('task delegate capability:sql Export --id export --retries 1 --budget-usd 1')).toContain(
    `to ${identity.id}`,
  );
  await remit(`task delegate ${identity.id} Chart --id chart --after export --priority high`);
  const following = bus.spawnCli(['task', 'follow', 'export'], { as: human });
  await until(() => started, ['export 1', 'export 2']);
  await remit('task steer export', 'Only this year');
  expect(await remit('task tree chart')).toContain('waiting (dependency:export)');
  steered.release();

  const { id: asked } = await question('export');
  await remit('pause --reason', 'The bill');
  await eventually(() => expect(following.output.stdout).toMatch(/^status: waiting \(.*(pause|budget)/m));
  await Promise.all(['all', 'nats'].map((name) => bus.kill(name)));
  for (const name of ['nats', 'all']) await bus.start(name);
  await bus.ready();
  expect(await remit('pause --list')).toMatch(/the bus +pause +human .*The bill\ntask export +budget/);
  const shown = await remit('task show export');
  expect(shown).toMatch(/^instructions +human: Only this year\nprogress +turn 2\\u001b\[2J$/m);
  expect(shown).toMatch(/^usage +\$1\.10, 1,200 tokens\nbudget +\$1\.00$/m);
  await remit(`escalations answer ${asked}`, 'raise: 5');
  expect(started).toEqual(['export 1', 'export 2']);
  await remit('resume');

  expect(JSON.parse(await remit('wait chart --json')).result).toEqual([
    { task_id: 'export', result: ['Only this year'] },
  ]);
  expect(started).toEqual(['export 1', 'export 2', 'resumed', 'chart 1']);
  const { code, stdout } = await following.outcome;
  expect(code).toBe(0);
  expect(stdout.split('\n').filter((line) => /^(progress:|retry |instruction from)/.test(line))).toEqual([
    'progress: turn 1\\u001b[2J',
    'retry 1 of 1, after: {"error":"429"}',
    'progress: turn 2\\u001b[2J',
    'instruction from human: Only this year',
  ]);
  expect(await remit('task tree export')).toContain('$1.10, 1,200 tokens of $5.00');
  expect(await remit(`usage --by model --agent ${identity.id}`)).toMatch(
    /large +\$1\.10 +1000 +200\nsmall +\$0\.10 [^]*Total: \$1\.20/,
  );
  await inboxEmpties(identity);
  expect(errors).toEqual([]);
});

describe('the SDK', () => {
  it('counts as connected once connect() has returned, before it has a handler', async () => {
    const [absent, present] = await Promise.all([register(), agent()]);
    const warningsFor = async ({ id }) =>
      (await human.send({ type: 'message', to: id, body: 'Hi' })).body.warnings;
    expect(await warningsFor(present)).toBeUndefined();
    expect(await warningsFor(absent)).toEqual([expect.stringContaining('has never connected')]);
  });

  it('shares tasks by capability among a pool, and waits through retries', async () => {
    const [lead, identity] = await Promise.all([agent(), register({ capabilities: ['flaky'] })]);
    const [noise, notices, busy] = [[], [], new Set()] as [unknown[], string[], Set<string>];
    lead.onMessage((message) => noise.push(message));
    const bothBusy = gate();
    for (const instance of await Promise.all([start(identity), start(identity)]))
      instance.onTask(async (_, { delegation: { turn } }) => {
        if (busy.add(instance.instance).size === 2) bothBusy.release();
        await bothBusy;
        throw new Error(`turn ${turn}`);
      });
    const onNotice = ({ event }) => notices.push(event);
    const responses = await Promise.all(
      ['a', 'b'].map((id) =>
        lead.delegate('capability:flaky', { id, description: id, retries: 1 }, { onNotice }),
      ),
    );
    const last = { from: identity.id, status: 'failed', result: { error: 'turn 2' } };
    expect([...responses, await lead.responseTo('a')]).toMatchObject([last, last, last]);
    expect({ notices, noise }).toEqual({ notices: ['task.retrying', 'task.retrying'], noise: [] });
  });

  it('runs a handler again for an instruction that it has not read, and keeps its sub-task and its usage', async () => {
    const [[lead, worker], helper] = await Promise.all([
      pair({ contracts: true }),
      agent({ capabilities: ['count'] }),
    ]);
    let counted = 0;
    helper.onTask(() => ++counted);
    worker.onTask(async ({ id }, { contract, delegate, instructions, reportUsage }) => {
      const told = (await instructions()).map(({ body }) => body);
      const { result } = await delegate('capability:count', { description: 'Count' });
      if (told.length === 1) await lead.steer(id, 'late');
      void contract.add('key_outputs', 'done');
      void contract.reviewed('all of it');
      void reportUsage({ input_tokens: 1 });
      return [result, ...told];
    });
    await human.post('/api/v1/pause', { agent: worker.id });
    await lead.send({
      type: 'task_delegation',
      to: worker.id,
      task: { id: 'steered', description: 'Do it' },
    });
    await lead.steer('steered', 'early');
    await human.post('/api/v1/resume', { agent: worker.id });
    expect((await lead.responseTo('steered')).result).toEqual([1, 'early', 'late']);
    expect(await task('steered')).toMatchObject({ turn: 1, usage: { tokens: 2 } });
    await inboxEmpties(worker);
    expect(errors).toEqual([]);
  });

  it.each([
    [
      'tells the delegator of an instruction that a handler never reads',
      false,
      2,
      [expect.stringContaining('did not read 1')],
    ],
    ['counts an instruction as read once onMessage has it', true, 1, undefined],
  ])('%s', async (_name, listens, result, open_gaps) => {
    const [lead, worker] = await pair();
    const heard = gate();
    if (listens) worker.onMessage(() => heard.release());
    let runs = 0;
    worker.onTask(async ({ id }) => {
      if (++runs === 1) await lead.steer(id, 'Use euros');
      if (listens) await heard;
      return runs;
    });
    const response = await lead.delegate(worker.id, { description: 'Add up' });
    expect([response.status, response.result, response.open_gaps]).toEqual(['completed', result, open_gaps]);
  });

  it('keeps the result of a handler that floods progress and reports bad usage', async () => {
    const [lead, worker] = await pair();
    worker.onTask(async (_, { progress, reportUsage }) => {
      for (let i = 0; i < 2000; i++) await progress(i);
      void reportUsage({ usd: -1 });
      return 'done';
    });
    let reports = 0;
    const { result } = await lead.delegate(
      worker.id,
      { description: 'Chatter' },
      { onProgress: () => reports++ },
    );
    expect(result).toBe('done');
    expect(reports).toBeLessThan(600);
    expect(errors).toMatchObject([{ message: expect.stringContaining('usd') }]);
  });

  it('fetches the results that a delegation omits, and those that are artifacts', async () => {
    const [lead, worker] = await pair();
    worker.onTask(({ id, description }, { delegation, dependencies }) =>
      id === 'sum'
        ? [
            delegation.dependencies?.at(-1)?.omitted,
            dependencies.map(({ result }) => (result as string).length),
          ]
        : 'x'.repeat(Number(description)),
    );
    const sizes = [900_000, ...Array(10).fill(500_000)];
    const depends_on = sizes.map((_, i) => `part-${i}`);
    await Promise.all(
      depends_on.map((id, i) => lead.delegate(worker.id, { id, description: `${sizes[i]}` })),
    );
    const { result } = await lead.delegate(worker.id, { id: 'sum', description: 'Sum', depends_on });
    expect(result).toEqual([true, sizes]);
  });

  it('signals a pause, and holds an approved command until the resume', async () => {
    const [lead, worker] = await pair();
    const signer = await bus.register('signer', { role: 'human' }, { signed: true });
    const approved = gate();
    let signalled = false;
    worker.onTask(async (_, { contract, pauseSignal }) => {
      const commands = [joinCommand([process.execPath, '-p', '6 * 7'])];
      const approval = await contract.requestApproval({ commands, rationale: 'Compute' });
      const paused = new Promise((resolve) => pauseSignal().addEventListener('abort', resolve));
      approved.release();
      await paused;
      signalled = true;
      const [{ output }] = await contract.runApproved(approval);
      return [output.trim(), pauseSignal().aborted];
    });
    const response = lead.delegate(worker.id, { id: 'held', description: 'Compute' });
    await reaches('held', { waiting_for: ['APPROVAL_REQUEST'] });
    const [{ approval_id, fingerprint }] = (await read('/approvals?status=pending')).approvals;
    expect(
      await bus.cli(['approvals', 'approve', approval_id, '--fingerprint', fingerprint], { as: signer }),
    ).toMatchObject({ code: 0 });
    await approved;
    await remit('pause --task held');
    await until(() => signalled, true);
    expect(await remit('task show held')).toMatch(/^waiting_for +pause$/m);
    expect((await read(`/approvals/${approval_id}`)).steps).toEqual([]);
    await remit('resume --task held');
    expect(await response).toMatchObject({ status: 'completed', result: ['42', false] });
  });
});

describe('the command line', () => {
  it('cancels in bulk, and starts a task again without what can no longer be met', async () => {
    const identity = await register();
    const delegate = (terms) =>
      human.send({ type: 'task_delegation', to: identity.id, task: terms, context: { n: 1 } });
    await delegate({ id: 'first', description: 'First' });
    await delegate({
      id: 'second',
      description: 'Second',
      depends_on: ['first'],
      deadline: '2020-01-01T00:00:00Z',
      priority: 'low',
    });
    expect((await cli('task cancel first --all')).code).toBe(2);
    await remit(`task cancel --agent ${identity.id}`);
    await reaches('second', { status: 'cancelled' });

    const seen = gate();
    (await start(identity)).onTask(async (_, { progress }) => void (await progress('half'), await seen));
    const retrying = bus.spawnCli('task retry second --id again --wait'.split(' '), { as: human });
    await eventually(() => expect(retrying.output.stderr).toContain('progress: half'));
    seen.release();
    expect(await retrying.outcome).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/Dropped the deadline .*\n.*Dropped the dependency on "first"/),
    });
    expect(await task('again')).toMatchObject({
      retry_of: 'second',
      deadline: null,
      depends_on: [],
      priority: 'low',
      context: { n: 1 },
    });
    const { code, stdout } = await cli('task follow second --json');
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { event: 'outcome', status: 'cancelled' }]);
  });

  it('does not take a stray argument for a pause of the whole bus', async () => {
    expect((await cli('pause dev')).code).toBe(2);
  });

  it('sets a daily budget', async () => {
    const { id } = await register();
    await bus.cli(['apply', '-f', '-'], { as: bus.admin, input: `agents: [{id: ${id}, daily_usd: 2.5}]` });
    expect((await read(`/agents/${id}`)).agent.daily_usd).toBe(2.5);
    await bus.cli(['agent', 'update', id, '--daily-usd', 'none'], { as: bus.admin });
    expect((await read(`/agents/${id}`)).agent.daily_usd).toBeNull();
  });
});
