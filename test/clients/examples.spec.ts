import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { neutralEnv, type Program } from '#launcher';
import { message } from '#protocol';
import { createProject, SOURCE, sourceWith, TESTS } from '../../examples/demo/project';
import { type Bus, eventually, startBus, type TestClient } from '../support';
import { obtainPython } from '../support/python';
import { type ScriptedModel, startScriptedModel } from '../support/scripted-model';
import { git } from '../support/workshop';

const built = (name) => join(__dirname, '../../dist/examples', name);
const MESSAGES = join(__dirname, '../../examples/messages');
const node = (args, env = {}) =>
  promisify(execFile)(process.execPath, args, { env: { ...neutralEnv(), ...env } });

let bus: Bus;
beforeAll(async () => (bus = await startBus()));
afterAll(() => bus?.stop());

it('runs the worker and the delegator, and both exit by themselves', async () => {
  const counter = await bus.register('counter', {}, { signed: true });
  const asker = await bus.register('asker', { trust_level: 2 }, { signed: true });
  const worker = spawn(process.execPath, [built('worker.js')], {
    env: { ...neutralEnv(), REMIT_CREDS: bus.credentialsFile(counter) },
  });
  try {
    const args = [built('delegator.js'), 'counter', 'one two three four'];
    const { stdout } = await node(args, { REMIT_CREDS: bus.credentialsFile(asker) });
    expect(stdout).toBe('completed {"words":4}\n');
  } finally {
    worker.kill('SIGTERM');
  }
  expect(await once(worker, 'exit')).toEqual([0, null]);
});

describe('the demo', () => {
  let you: TestClient;
  beforeAll(async () => (you = await bus.register('you', { role: 'human' }, { signed: true })));

  it.each([1, 2])('ends verified in run %i on the same bus', async (run) => {
    const options = JSON.stringify({ admin: bus.admin, human: you.credentials, dataDir: bus.dir });
    const script = `require(process.argv[1]).runDemo({ ...${options}, signal: new AbortController().signal })`;
    const { stdout, stderr } = await node(['-e', script, built('demo/demo.js')]);
    expect(stderr).toBe('');
    expect(stdout).toMatch(
      /Refused `Edit test.*`npm test` exited with 1.*approve: git push.*assurance +verified.*audit prove/s,
    );
    expect(git(join(bus.dir, 'demo/shop.git'), 'log', '--all', '-1', '--patch')).toMatch(/^\+.*Math.floor/m);
    const { approvals } = (await you.get('/api/v1/approvals')).body;
    expect(approvals).toMatchObject(Array(run).fill({ status: 'executed', approved_by: 'you' }));
  });
});

describe('an agent for `remit worker`', () => {
  let model: ScriptedModel;
  let python: Program;
  beforeAll(
    async () => ([model, python] = await Promise.all([startScriptedModel(), obtainPython()])),
    10 * 60_000,
  );
  afterAll(() => model?.close());

  it.each(['ai-sdk/agent.mjs', 'python/agent.py'])(
    '%s repairs its work when a check fails',
    async (script) => {
      const [name] = script.split('/');
      const repo = join(bus.dir, name);
      createProject(repo);
      const write = (rounding) => ({
        tool: 'write_file',
        input: { path: SOURCE, content: sourceWith(rounding) },
      });
      const read = (path) => ({ tool: 'read_file', input: { path } });
      model.play([
        read(SOURCE),
        read(`../${name}/package.json`),
        write('ceil'),
        'Fixed.',
        write('floor'),
        'Repaired.',
      ]);
      const { file, env } = name === 'python' ? python : { file: process.execPath, env: {} };
      const variables = Object.entries({
        ...env,
        PATH: process.env.PATH,
        MODEL_URL: model.url,
        MODEL: 'scripted',
      });
      const agent = ['env', '-i', ...variables.map((pair) => pair.join('=')), file, script];
      const check = `node ${TESTS}`;
      bus.spawnCli(['worker', '--repo', repo, '--allow', check, '--', ...agent], {
        as: await bus.register(name),
        cwd: join(__dirname, '../../examples'),
      });

      const lead = await bus.register(`lead-of-${name}`, { trust_level: 2 });
      await lead.send({
        type: 'task_delegation',
        to: name,
        task: { id: name, description: 'Fix it', checks: [check] },
      });
      await eventually(async () =>
        expect((await lead.get(`/api/v1/a2a/tasks/${name}`)).body.closed_at).toBeTruthy(),
      );
      expect((await lead.get(`/api/v1/a2a/tasks/${name}`)).body).toMatchObject({
        status: 'completed',
        result: { output: 'Repaired.\n', files: [SOURCE] },
      });
      const told = model.requests.map(({ messages }) => messages.at(-1).content);
      expect(told.slice(1, 3)).toEqual([
        sourceWith('round'),
        expect.stringContaining("outside the task's folder"),
      ]);
      expect(told[4]).toMatch(/goal: Fix it.*exited with 1.*rounds down/s);
    },
  );
});

it('has a message of each type, which the bus accepts', async () => {
  const types = message.options.map(({ shape }) => `${shape.type.value}.json`);
  expect(readdirSync(MESSAGES).sort()).toEqual(types.sort());

  const lead = await bus.register('lead', { trust_level: 2 });
  const worker = await bus.register('worker', { contracts: false });
  const send = async (sender, type, change = (text) => text) => {
    const { status, body } = await sender.send(change(readFileSync(join(MESSAGES, `${type}.json`), 'utf8')));
    expect({ type, status, error: body.error }).toEqual({ type, status: 202 });
    return body.ref;
  };
  const other = (text) => text.replace('slow-search', 'another');
  await send(lead, 'task_delegation');
  await send(worker, 'task_response');
  await send(lead, 'task_delegation', other);
  await send(lead, 'task_cancel', other);
  for (const type of ['message', 'context_broadcast', 'human_escalation']) await send(lead, type);
  const ref = await send(worker, 'conflict_arbitration');
  await send(lead, 'conflict_resolution', (text) => text.replace('REF-OF-THE-ARBITRATION', ref));
});
