import { once } from 'node:events';
import { TaskRejection } from '#sdk';
import { type Bus, type TestClient, eventually, startBus } from '../support';
import { upTo } from '../support/doors';
import { gate, inboxOf, say, until, useAgents } from '../support/sdk';

/** The SDK renews after a quarter of a limit, which leaves a stalled machine the rest. */
const LIMIT_MS = 5000;

let bus: Bus;
let human: TestClient;
const { errors, register, start, agent, pair } = useAgents(() => bus);

beforeAll(async () => {
  bus = await startBus({ env: { REMIT_RATE_LIMIT: '100000', REMIT_MAX_ATTEMPTS: '3' } });
  human = await bus.register('human', { role: 'human' });
});
afterAll(() => bus?.stop());

const task = async (id) => (await human.get(`/api/v1/a2a/tasks/${id}`)).body;
const mailStatus = async (ref) => (await human.get(`/api/v1/a2a/messages/${ref}`)).body.status;
const aborted = (signal) => (signal.aborted ? Promise.resolve() : once(signal, 'abort'));

async function openQuestion(task_id) {
  return eventually(async () => {
    const { escalations } = (await human.get(`/api/v1/a2a/escalations?status=open&task_id=${task_id}`)).body;
    expect(escalations).toHaveLength(1);
    return escalations[0];
  });
}

describe('tasks', () => {
  it('gives each of many signed delegations its own result, big integers intact', async () => {
    const [lead, worker] = await pair();
    worker.onTask(
      (given, { context, delegation }) => ({ n: given.n, context, auth: delegation.delivery.auth }),
      { concurrency: 16 },
    );
    const context = { big: 2n ** 63n + 1n };
    const responses = await Promise.all(
      upTo(200).map((n) => lead.delegate(worker.id, { description: 'Echo', n }, { context })),
    );
    expect(responses.map(({ result }) => result)).toEqual(
      upTo(200).map((n) => ({ n, context, auth: 'signature' })),
    );
    await until(async () => (await human.get(`/api/v1/agents/${worker.id}`)).body.backlog, 0);
    expect(errors).toEqual([]);
  });

  it('takes no parent for a delegation made outside a handler, and passes warnings on', async () => {
    const warnings: string[] = [];
    const onWarning = (warning: string) => warnings.push(warning);
    const [peer, clerk] = await pair();
    const [lead, busy] = [await start(await register({ originator: true }), { onWarning }), await agent()];
    const delegation = (id: string, more = {}) =>
      ({ type: 'task_delegation', to: clerk.id, task: { id, description: 'Pay', ...more } }) as const;
    for (const each of [lead, busy]) {
      const inside = gate<string | undefined>();
      each.onTask(async (_task, { signal }) => {
        inside.release((await each.send(delegation(`inside ${each.id}`))).parent_task_id);
        await aborted(signal);
      });
      await peer.send({ ...delegation(`bait ${each.id}`), to: each.id });
      expect(await inside).toBe(`bait ${each.id}`);
    }
    await lead.send(delegation('payroll', { verifer: peer.id }));
    expect(await task('payroll')).toMatchObject({ parent_task_id: null });
    expect(warnings).toContainEqual(expect.stringContaining('Did you mean task.verifier?'));
    await expect(busy.send(delegation('escape'))).rejects.toMatchObject({ code: 'PARENT_REQUIRED' });
  });

  it('fails a task whose handler throws or whose result cannot be sent, and rejects one on request', async () => {
    const [lead, worker] = await pair();
    worker.onTask(({ description }) => {
      if (description === 'deep') return JSON.parse('['.repeat(100) + ']'.repeat(100));
      throw description === 'throw' ? new Error('No disk') : new TaskRejection('Not my field');
    });
    const outcome = (description) => lead.delegate(worker.id, { description });
    expect(await outcome('throw')).toMatchObject({ status: 'failed', result: { error: 'No disk' } });
    expect(await outcome('reject')).toMatchObject({ status: 'rejected', result: { error: 'Not my field' } });
    expect(await outcome('deep')).toMatchObject({
      status: 'failed',
      result: { error: expect.stringContaining('Flatten it') },
    });
    await expect(lead.delegate('nobody', { description: 'x' })).rejects.toMatchObject({
      code: 'UNKNOWN_RECIPIENT',
    });
  });

  it('puts what concurrent handlers delegate and ask under their own tasks', async () => {
    const [lead, middle, leaf] = await Promise.all([agent(), agent(), agent()]);
    leaf.onTask((_, { delegation }) => delegation.parent_task_id);
    const bothRunning = gate();
    let running = 0;
    middle.onTask(
      async () => {
        if (++running === 2) bothRunning.release();
        await bothRunning;
        return [(await middle.delegate(leaf.id, { description: 'Part' })).result, await middle.ask('Go on?')];
      },
      { concurrency: 2 },
    );
    const ids = ['left', 'right'];
    const responses = Promise.all(ids.map((id) => lead.delegate(middle.id, { id, description: 'Whole' })));
    for (const id of ids) {
      const question = await openQuestion(id);
      expect((await task(id)).status).toBe('waiting');
      await human.post(`/api/v1/a2a/escalations/${question.id}/answer`, { answer: `Yes, ${id}` });
    }
    expect((await responses).map(({ result }) => result)).toEqual(ids.map((id) => [id, `Yes, ${id}`]));
  });

  it('takes mail and cancels while every slot is busy, and never starts a cancelled task', async () => {
    const [lead, worker] = await pair();
    const ran: string[] = [];
    const bodies = inboxOf(worker);
    worker.onTask(async ({ id }, { signal }) => {
      ran.push(id);
      if (id === 'busy') await aborted(signal).then(() => ran.push(signal.reason.message));
    });
    const [busy, queued] = ['busy', 'queued'].map((id) =>
      lead.delegate(worker.id, { id, description: id }).catch(({ code }) => code),
    );
    await until(() => ran, ['busy']);
    await lead.cancel('queued');
    await say(lead, worker, 'still there?');
    await until(() => bodies, ['still there?']);
    await human.send({ type: 'task_cancel', task_id: 'busy', reason: 'Plans changed' });
    expect([await busy, await queued]).toEqual(['TASK_CLOSED', 'TASK_CLOSED']);
    await lead.delegate(worker.id, { id: 'next', description: 'next' });
    expect(ran).toEqual(['busy', expect.stringContaining('Plans changed'), 'next']);
    expect(errors).toEqual([]);
  });

  it("cancels the whole tree when the delegator's signal is aborted", async () => {
    const [lead, middle, leaf] = await Promise.all([agent(), agent(), agent()]);
    const leafSignal = gate<AbortSignal>();
    leaf.onTask((_, { signal }) => (leafSignal.release(signal), aborted(signal)));
    middle.onTask((_, { delegate }) => delegate(leaf.id, { id: 'twig', description: 'Part' }));
    const stop = new AbortController();
    const response = lead.delegate(middle.id, { description: 'Whole' }, { signal: stop.signal });
    const signal = await leafSignal;
    stop.abort(new Error('Enough'));
    await expect(response).rejects.toThrow('Enough');
    await aborted(signal);
    expect((await task('twig')).status).toBe('cancelled');
  });

  it('keeps a task past the ack timeout and the idle limit, and reports its progress', async () => {
    const [lead, worker] = await pair({ ack_timeout_ms: LIMIT_MS, idle_ms: LIMIT_MS });
    let runs = 0;
    worker.onTask(async (_, { progress }) => {
      runs++;
      await progress('half');
      await new Promise((resolve) => setTimeout(resolve, 1.25 * LIMIT_MS));
    });
    const seen: unknown[] = [];
    await lead.delegate(
      worker.id,
      { id: 'long', description: 'Long' },
      { onProgress: ({ result }) => seen.push(result) },
    );
    expect({ runs, seen, ...(await task('long')) }).toMatchObject({
      runs: 1,
      seen: ['half'],
      turn: 1,
      status: 'completed',
    });
    expect((await human.get('/api/v1/audit?task=long&type=message.released')).body.records).toEqual([]);
  });

  it('rejects a delegation that is dead-lettered or fails its scope review', async () => {
    const [lead, middle, broken] = await Promise.all([agent(), agent(), register()]);
    const lost = lead.delegate(broken.id, { description: 'Lost' }).catch(({ message }) => message);
    for (let attempt = 0; attempt < 3; attempt++) {
      const [{ delivery }] = await broken.receive({ wait: 30 });
      await broken.post('/api/v1/a2a/nack', { receipts: [delivery.receipt], delay_ms: 0 });
    }
    expect(await lost).toContain('dead_lettered');

    lead.onMessage(
      ({ event, task_id }: any) =>
        event === 'scope.review_requested' &&
        lead.call('reviewScope', { id: task_id, verdict: 'reject', reason: 'Too wide' }),
    );
    middle.onTask((_, { delegate }) => delegate(broken.id, { description: 'Rewrite everything' }));
    const response = await lead.delegate(middle.id, { description: 'Fix a typo', scope_reviewer: lead.id });
    expect(response).toMatchObject({
      status: 'failed',
      result: { error: expect.stringContaining('Too wide') },
    });
  });

  it('finds a response that another instance took', async () => {
    const [lead, worker] = await Promise.all([register(), agent()]);
    worker.onTask(() => 'done');
    await lead.send({
      type: 'task_delegation',
      to: worker.id,
      task: { id: 'earlier', description: 'Earlier' },
    });
    await lead.ack(await lead.receive({ wait: 30 }));
    expect(await (await start(lead)).responseTo('earlier')).toMatchObject({
      status: 'completed',
      result: 'done',
    });
  });
});

describe('mail', () => {
  it("retries a message whose handler throws ahead of its sender's later ones", async () => {
    const [sender, receiver] = await pair();
    const seen: number[] = [];
    await Promise.all(upTo(6).map((n) => say(sender, receiver, n)));
    receiver.onMessage(({ body, delivery }: any) => {
      seen.push(body);
      if (body === 2 && delivery.attempt === 1) throw new Error('Not yet');
    });
    await until(() => seen, [0, 1, 2, 2, 3, 4, 5]);
    expect(errors.map(({ message }) => message)).toEqual(['Not yet']);
  });

  it('sends large messages in order, and a refused one holds up none', async () => {
    const [sender, receiver] = await pair();
    const bodies = inboxOf(receiver);
    const quotes = '"'.repeat(240_000);
    const sends = upTo(6).map((n) => say(sender, n === 3 ? { id: 'nobody' } : receiver, [n, quotes]));
    const refused = (await Promise.allSettled(sends)).map(({ status }) => status === 'rejected');
    expect(refused).toEqual(upTo(6).map((n) => n === 3));
    await until(() => bodies.map(([n]) => n), [0, 1, 2, 4, 5]);
  });

  it('broadcasts to the members of a channel', async () => {
    const [sender, member] = await pair();
    const heard = gate<unknown>();
    await member.onMessage(heard.release).join('news');
    await sender.broadcast('news', { freeze: true });
    expect(await heard).toMatchObject({ from: sender.id, channel: 'news', context: { freeze: true } });
  });

  it('leaves mail that it has no handler for to another instance, and works on behind it', async () => {
    const [sender, identity] = await Promise.all([agent(), register()]);
    await start(identity);
    (await start(identity)).onTask(() => 'done');
    const { ref } = await say(sender, identity, 'for whoever reads');
    expect((await sender.delegate(identity.id, { description: 'Behind it' })).result).toBe('done');
    expect(await mailStatus(ref)).not.toBe('acked');
    const bodies = inboxOf(await start(identity));
    await until(() => bodies, ['for whoever reads']);
  });

  it('takes no mail once it awaits nothing', async () => {
    const [identity, worker] = await Promise.all([register(), agent()]);
    worker.onTask(() => 'done');
    const lead = await start(identity);
    await lead.delegate(worker.id, { description: 'First' });
    await say(worker, identity, 'later');
    const [message] = await identity.receive({ wait: 30 });
    expect(message).toMatchObject({ body: 'later', delivery: { attempt: 1 } });
    await identity.ack(message);
    expect((await lead.delegate(worker.id, { description: 'Second' })).result).toBe('done');
  });
});
