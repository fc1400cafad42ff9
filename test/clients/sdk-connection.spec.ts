import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type Bus, startBus } from '../support';
import { upTo } from '../support/doors';
import { gate, inboxOf, say, until, useAgents } from '../support/sdk';

let bus: Bus;
const { errors, register, start, agent, pair } = useAgents(() => bus);

beforeAll(async () => {
  // Until a second instance has connected, a frozen one is handed its task again, at an attempt each time.
  const env = { REMIT_MAX_ATTEMPTS: '100', REMIT_RATE_LIMIT: '100000', REMIT_LEASE_MS: '1000' };
  bus = await startBus({ env });
});
afterAll(() => bus?.stop());

async function restart(signal: NodeJS.Signals) {
  await bus.kill('all', signal);
  await bus.start('all');
  await bus.ready();
}

it('waits out a rate limit in order, or throws if it may not wait so long', async () => {
  const [identity, receiver] = await Promise.all([register({ rate_limit: 2 }), agent()]);
  const bodies = inboxOf(receiver);
  const sender = await start(identity);
  const sends = upTo(4).map((n) => say(sender, receiver, n));
  await sends[1];
  await expect(say(await start(identity, { retryMs: 0 }), receiver, 'hasty')).rejects.toMatchObject({
    code: 'RATE_LIMITED',
  });
  await bus.asAdmin.patch(`/api/v1/agents/${identity.id}`, { rate_limit: 100 });
  // A reconnect ends the pause, which saves this test a minute.
  await restart('SIGTERM');
  await Promise.all(sends);
  await until(() => bodies, upTo(4));
});

it('loses, repeats and reorders nothing when the bus is killed', async () => {
  const [lead, worker] = await pair();
  const bodies = inboxOf(worker);
  const restarted = gate();
  let runs = 0;
  worker.onTask(() => (runs++, restarted.then(() => 'survived')));
  const response = lead.delegate(worker.id, { description: 'Outlive the bus' });
  await until(() => runs, 1);
  const sends = upTo(600).map((n) => say(lead, worker, n));
  await sends[100];
  await restart('SIGKILL');
  await Promise.all(sends);
  restarted.release();
  expect((await response).result).toBe('survived');
  await until(() => bodies, upTo(600));
  expect({ runs, errors }).toEqual({ runs: 1, errors: [] });
});

it('aborts a handler whose task went to another instance while its process stood still', async () => {
  const [lead, identity] = await Promise.all([agent(), register({ ack_timeout_ms: 2000 })]);
  const script = `require('remit-bus').connect({ creds: process.argv[1] }).then((agent) =>
      agent.onTask((_, { signal }) => new Promise(() => {
        signal.onabort = () => console.log(signal.reason.code);
        console.log('running');
      })))`;
  const frozen = spawn(process.execPath, ['-e', script, bus.credentialsFile(identity)], { cwd: __dirname });
  try {
    const response = lead.delegate(identity.id, { id: 'frozen', description: 'Work' });
    await once(frozen.stdout, 'data');
    frozen.kill('SIGSTOP');
    const said = once(frozen.stdout, 'data');
    (await start(identity)).onTask(async () => {
      // Or a slow moment here could hand the task back.
      await bus.asAdmin.patch(`/api/v1/agents/${identity.id}`, { ack_timeout_ms: null });
      frozen.kill('SIGCONT');
      return said.then(() => 'other');
    });
    expect(String(await said)).toBe('LEASE_LOST\n');
    expect((await response).result).toBe('other');
  } finally {
    frozen.kill('SIGKILL');
  }
});

it('finishes running work on close, and gives the rest back at no cost', async () => {
  const [lead, identity] = await Promise.all([agent(), register()]);
  const [running, finish] = [gate(), gate()];
  const first = (await start(identity)).onTask(() => (running.release(), finish.then(() => 'first')));
  const responses = Promise.all(upTo(3).map(() => lead.delegate(identity.id, { description: 'Work' })));
  await running;
  const closing = first.close();
  finish.release();
  await closing;
  await expect(say(first, lead, 'late')).rejects.toThrow('is closed');
  (await start(identity)).onTask((_, { delegation }) => `attempt ${delegation.delivery.attempt}`);
  expect((await responses).map(({ result }) => result)).toEqual(['first', 'attempt 1', 'attempt 1']);
});

it('stops for good when its identity is revoked', async () => {
  const [identity, absent] = await Promise.all([register(), register()]);
  const lead = await start(identity);
  const waiting = lead.delegate(absent.id, { description: 'Never' }).catch(({ code }) => code);
  await absent.receive({ wait: 30 });
  await bus.asAdmin.delete(`/api/v1/agents/${identity.id}`);
  expect(await lead.closed).toMatchObject({ code: 'UNAUTHENTICATED' });
  expect(await waiting).toBe('UNAUTHENTICATED');
  await expect(start(identity)).rejects.toMatchObject({ code: 'UNAUTHENTICATED' });
});
