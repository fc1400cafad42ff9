import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, neutralEnv, type Program } from '#launcher';
import { type Bus, type TestClient, expectStatus, startBus } from '../support';
import { obtainPython } from '../support/python';

const EXAMPLES = join(__dirname, '../../examples');

let bus: Bus;
let lead: TestClient;
beforeAll(async () => {
  bus = await startBus();
  lead = await bus.register('lead', { trust_level: 2 });
});
afterAll(() => bus?.stop());

const delegate = async (to: TestClient, id: string, description = 'x') =>
  expectStatus(202, await lead.send({ type: 'task_delegation', to: to.id, task: { id, description } }));

describe('the Python worker', () => {
  let python: Program;
  let worker: ChildProcess;
  beforeAll(async () => (python = await obtainPython()), 10 * 60_000);
  afterAll(() => worker?.kill());

  it('completes a task under its signature and contract, after one that was cancelled', async () => {
    const counter = await bus.register('counter', {}, { signed: true });
    await delegate(counter, 'cancelled');
    await lead.send({ type: 'task_cancel', task_id: 'cancelled' });
    await delegate(counter, 'count', 'Zähle these three');
    const args = [join(EXAMPLES, 'python/worker.py'), bus.credentialsFile(counter)];
    worker = spawn(python.file, args, { env: { ...process.env, ...python.env }, stdio: 'ignore' });

    expect(await lead.receive({ wait: 60 })).toMatchObject([
      {
        task_id: 'count',
        status: 'completed',
        result: { words: 3 },
        assurance: 'self_reported',
        delivery: { auth: 'signature' },
      },
    ]);
  });
});

describe('the stop hook', () => {
  const settings = JSON.parse(readFileSync(join(EXAMPLES, 'hooks/settings.json'), 'utf8'));
  const [{ command }] = settings.hooks.Stop[0].hooks;
  let project: string;
  beforeAll(() => {
    mkdirSync((project = join(bus.dir, 'my project')));
    writeFileSync(join(project, 'remit'), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, {
      mode: 0o755,
    });
  });

  /** As the host runs it: through a shell, with the event on standard input. */
  function stop(stop_hook_active = false) {
    const event = {
      session_id: 's',
      transcript_path: '/t.jsonl',
      cwd: project,
      hook_event_name: 'Stop',
      stop_hook_active,
    };
    const env = { ...neutralEnv(), CLAUDE_PROJECT_DIR: project, PATH: `${project}:${process.env.PATH}` };
    const { status, stdout, stderr } = spawnSync(command, {
      shell: true,
      env,
      input: JSON.stringify(event),
      encoding: 'utf8',
    });
    return { status, stdout, stderr };
  }

  it('keeps a model going until it has finalized, or has been refused twice, and never for a slip of its own', async () => {
    expect(stop()).toMatchObject({ status: 1, stderr: expect.stringContaining('coder.creds.json') });
    const coder = await bus.register('coder');
    renameSync(bus.credentialsFile(coder), join(project, 'coder.creds.json'));

    await delegate(coder, 'finished');
    const [delegation] = await coder.receive();
    await coder.ack(delegation);
    expect(stop()).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringContaining('CLOSING_STATE_REQUIRED'),
    });
    const patch = { agent_status: { agent_state: 'BLOCKED', next_action: 'Someone must grant access' } };
    expectStatus(200, await coder.post(`/api/v1/contracts/${delegation.contract_id}/finalize`, { patch }));
    expect(stop(true)).toEqual({ status: 0, stdout: '', stderr: '' });

    await delegate(coder, 'stubborn');
    const [stubborn] = await coder.receive();
    await coder.ack(stubborn);
    expect([stop(), stop(true), stop(true)].map(({ status }) => status)).toEqual([2, 2, 0]);
    expect((await lead.get(`/api/v1/contracts/${stubborn.contract_id}`)).body.degraded).toBe(true);
  });
});
