import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { neutralEnv } from '#launcher';
import { message } from '#protocol';
import { type Bus, startBus } from '../support';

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

it('runs the demo twice on the same bus', async () => {
  const you = await bus.register('you', { role: 'human' });
  const options = JSON.stringify({ admin: bus.admin, human: you.credentials, dataDir: bus.dir });
  const script = `require(process.argv[1]).runDemo({ ...${options}, signal: new AbortController().signal })`;
  for (let run = 0; run < 2; run++) {
    const { stdout, stderr } = await node(['-e', script, built('demo.js')]);
    expect(stderr).toBe('');
    expect(stdout).toContain('3 passed');
    expect(stdout.match(/[├└]─ .*demo-orchestrator → demo-\w+ {2}completed/g)).toHaveLength(3);
  }
  expect(readFileSync(join(bus.dir, 'demo/docs/coupons.md'), 'utf8')).toMatch(
    /applyCoupon[^]*one order\? No\./,
  );
  expect(readFileSync(join(bus.dir, 'demo/public/coupons.md'), 'utf8')).toContain('# Coupons');
  const { approvals } = (await you.get('/api/v1/approvals')).body;
  expect(approvals).toMatchObject(Array(2).fill({ status: 'executed', approved_by: 'you' }));
  const { contracts } = (await you.get('/api/v1/contracts?agent=demo-tests')).body;
  expect(contracts).toMatchObject(Array(2).fill({ state: 'COMPLETE', counts: { commands_run: 1 } }));
  const { escalations } = (await you.get('/api/v1/a2a/escalations')).body;
  expect(escalations.map(({ answered_by }) => answered_by)).toEqual(['you', 'you']);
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
