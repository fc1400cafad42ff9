import { DAY_MS } from '#domain';
import { checkHistories } from '#testing';
import { policy } from '../../apps/policy/src/policy';
import { FINISHED, refusal } from '../support/turns';
import { AGENTS, DECIDERS, TEAM, verbsOf, workQueue } from '../support/work-queue';

const MINUTE = 60_000;
const codeOf = (act: () => unknown) => refusal(act).code;

/** lead gave `root` to dev, who is at work on it and gave `a` and `b` to qa, who has claimed `a`. */
async function tree(terms: object = {}, settings = {}) {
  const queue = workQueue(settings);
  queue.delegate('root', 'lead', 'dev', terms);
  await queue.receive('dev');
  for (const id of ['a', 'b']) queue.delegate(id, 'dev', 'qa');
  await queue.receive('qa', { max_tasks: 1 });
  const report = (id: string, usage: object, idempotencyKey?: string) =>
    queue.call(id === 'root' ? 'dev' : 'qa', 'reportUsage', { id, ...usage }, { idempotencyKey });
  return { ...queue, report };
}

describe('a task that has not gone out', () => {
  it('takes no report and no sub-task from its assignee, open or cancelled', async () => {
    const { delegate, report, send, task } = await tree({ budget: { usd: 1 } });
    delegate('later', 'dev', 'qa', { depends_on: ['a'] });
    expect(codeOf(() => report('later', { usd: 5 }))).toBe('TASK_WAITING');
    expect(codeOf(() => delegate('early', 'qa', 'ops', { parent_task_id: 'later' }))).toBe('TASK_WAITING');
    send('dev', { type: 'task_cancel', task_id: 'later' });
    expect(codeOf(() => report('later', { usd: 5 }))).toBe('TASK_CLOSED');
    expect(await task('root')).toMatchObject({ usage: { usd: 0 }, waiting_for: [] });
  });
});

describe('usage', () => {
  it('sums exactly up the tree, by every way of reporting, and once for each key', async () => {
    const { report, respond, call, task, send, bus } = await tree();
    report('a', { usd: 0.1, input_tokens: 5, model: 'small' }, 'k');
    expect(report('a', { usd: 0.1, input_tokens: 5, model: 'small' }, 'k')).toMatchObject({
      duplicate: true,
      usage: { usd: 0.1, tokens: 5 },
    });
    expect(codeOf(() => report('a', { usd: 9 }, 'k'))).toBe('ID_REUSED');
    respond('a', 'qa', 'completed', { usage: { usd: 0.2, output_tokens: 7, model: 'large' } });
    expect(report('a', { usd: 0.1, input_tokens: 5, model: 'small' }, 'k').duplicate).toBe(true);
    expect(codeOf(() => report('a', { usd: 1 }))).toBe('TASK_CLOSED');
    send('dev', { type: 'task_cancel', task_id: 'b' });
    const { contract_id } = await task('root');
    const finalize = { contract_id, patch: FINISHED, result: 1, usage: { usd: 1 } };
    for (let tries = 0; tries < 2; tries++) call('dev', 'finalizeContract', finalize);
    report('b', { usd: 0.4, model: 'small' });
    expect((await Promise.all(['a', 'b', 'root'].map(task))).map(({ usage }) => usage)).toEqual([
      { usd: 0.3, tokens: 12 },
      { usd: 0.4, tokens: 0 },
      { usd: 1.7, tokens: 12 },
    ]);
    const { rows } = await bus.query('owner', 'getUsage', { by: 'model' });
    expect(rows.map(({ model, usd }) => [model, usd])).toEqual([
      [null, 1],
      ['small', 0.5],
      ['large', 0.2],
    ]);
  });

  it('is kept by day, and an agent reads only its own', async () => {
    const { report, bus } = await tree({}, { idleMs: 10 * DAY_MS });
    for (const usd of [1, 2, 4]) {
      report('a', { usd });
      report('root', { usd: 10 });
      bus.advance(DAY_MS);
    }
    const { rows, total } = await bus.query('qa', 'getUsage', { since: '2030-01-02' });
    expect([rows.map(({ day, usd }) => `${day} ${usd}`), total.usd]).toEqual([
      ['2030-01-03 4', '2030-01-02 2'],
      6,
    ]);
    expect((await bus.query('owner', 'getUsage', { until: '2030-01-01' })).total.usd).toBe(11);
  });
});

describe('a budget', () => {
  it('gives a sub-task no more than is left', async () => {
    const { report, delegate } = await tree({ budget: { usd: 1, tokens: 100 } });
    expect(report('a', { usd: 0.3, input_tokens: 10 }).budget_left).toEqual({ usd: 0.7, tokens: 90 });
    for (const budget of [{ usd: 0.71 }, { tokens: 91 }])
      expect(codeOf(() => delegate('c', 'dev', 'ops', { budget }))).toBe('BUDGET_EXCEEDED');
    delegate('c', 'dev', 'ops', { budget: { usd: 0.7 } });
  });

  it('warns at 80%, pauses the tree at 100%, and goes on when raised', async () => {
    const { bus, report, names, delegate, questions, answer, task } = await tree({ budget: { usd: 0.7 } });
    report('a', { usd: 0.55 });
    expect(await names('lead')).toEqual([]);
    report('a', { usd: 0.01 });
    report('a', { usd: 0.01 });
    expect(await names('lead')).toEqual(['budget.warning']);
    expect(report('root', { usd: 0.13 }).paused).toBe(true);
    expect(await names('lead')).toEqual(['budget.exhausted']);
    delegate('unrelated', 'ops', 'qa');
    expect(await names('qa', { max_tasks: 9 })).toEqual(['task.paused', 'unrelated']);
    expect(await names('dev')).toEqual(['task.paused']);
    expect(codeOf(() => delegate('c', 'dev', 'ops'))).toBe('BUDGET_EXCEEDED');
    expect(await task('b')).toMatchObject({ status: 'waiting', waiting_for: ['budget'] });
    expect(await questions()).toMatchObject([{ reason: 'budget_exhausted', task_id: 'root' }]);
    for (const bad of ['yes', 'raise: 0.7', 'raise: 5,000', 'raise: -1'])
      await expect(answer(bad)).rejects.toMatchObject({ code: 'INVALID_REQUEST' });
    await answer('raise: 5');
    expect((await names('qa', { max_tasks: 9 })).sort()).toEqual(['b', 'task.unpaused']);
    expect(await task('root')).toMatchObject({ status: 'in_progress', budget: { usd: 5 } });
    expect(bus.state(policy).treePauses.size).toBe(0);
  });

  it('stays paused while another unit is used up, and can be cancelled', async () => {
    const { report, answer, task, questions } = await tree({ budget: { usd: 1, tokens: 10 } });
    report('a', { usd: 1, output_tokens: 10 });
    await answer('raise: 2');
    expect((await task('a')).waiting_for).toEqual(['budget']);
    await answer('cancel');
    expect([(await task('b')).status, await questions()]).toEqual(['cancelled', []]);
  });

  it("is used up by a sub-task's finalize too", async () => {
    const { call, task, questions } = await tree({ budget: { usd: 1 } });
    call('qa', 'finalizeContract', {
      contract_id: (await task('a')).contract_id,
      patch: FINISHED,
      result: 1,
      usage: { usd: 1 },
    });
    expect([(await task('a')).status, (await questions()).length]).toEqual(['completed', 1]);
  });

  it('for the day pauses its agent until it is raised or midnight comes', async () => {
    const { bus, call, report, names, answer, questions, task } = await tree();
    call('admin', 'updateAgent', { id: 'qa', daily_usd: 2 });
    report('a', { usd: 2 });
    expect(await names('qa', { max_tasks: 9 })).toEqual(['task.paused']);
    await answer('raise: 3');
    expect((await task('b')).status).toBe('pending');
    report('a', { usd: 1 });
    expect((await task('b')).waiting_for).toEqual(['budget']);
    bus.advance(DAY_MS);
    expect([await questions(), (await names('qa', { max_tasks: 9 })).includes('b')]).toEqual([[], true]);
  });
});

describe('a pause', () => {
  it.each([{}, { agent: 'qa' }, { task_id: 'root' }])(
    'of %j starts nothing, stops clocks, and lets work end',
    async (target) => {
      const { bus, call, names, delegate, respond, send, task, receive } = await tree();
      expect([
        call('admin', 'pause', { ...target, reason: 'Incident' }).changed,
        call('owner', 'pause', target).changed,
      ]).toEqual([true, false]);
      delegate('c', 'dev', 'qa');
      send('dev', { type: 'message', to: 'qa', body: 'mail goes on' });
      expect(await receive('qa')).toMatchObject([
        { event: 'task.paused', task_id: 'a', by: 'admin', reason: 'Incident' },
        { type: 'message' },
      ]);
      expect((await bus.query('owner', 'listPauses')).pauses).toMatchObject([
        { ...target, reason: 'Incident' },
      ]);
      await receive('dev');
      bus.advance(8 * DAY_MS);
      expect(await task('a')).toMatchObject({ turn: 1, status: 'waiting', waiting_for: ['pause'] });
      const starts = [() => respond('b', 'qa', 'in_progress'), () => call('qa', 'heartbeat', { id: 'c' })];
      expect(starts.map(codeOf)).toEqual(['TASK_WAITING', 'TASK_WAITING']);
      respond('a', 'qa', 'completed');
      expect(await names('qa', { max_tasks: 9 })).toEqual([]);
      call('owner', 'resume', target);
      bus.advance(MINUTE);
      expect(await names('qa', { max_tasks: 9 })).toEqual(['b', 'c']);
      expect(await names('dev')).not.toContain('task.unclaimed');
    },
  );

  it('keeps back a task whose worker dies meanwhile', async () => {
    const { bus, call, receive, names } = await tree();
    await receive('qa', { max_tasks: 1, keep: true });
    call('owner', 'pause', { task_id: 'root' });
    bus.advance(5 * MINUTE);
    expect(await names('qa', { instance: 'two', max_tasks: 9 })).not.toContain('b');
    call('owner', 'resume', { task_id: 'root' });
    expect(await names('qa', { instance: 'two', max_tasks: 9 })).toContain('b');
  });

  it('grants no approved command', async () => {
    const { call, task } = await tree();
    const { contract_id } = await task('a');
    const { approval_id, fingerprint } = call('qa', 'requestApproval', {
      contract_id,
      commands: ['git push'],
      rationale: 'Ship',
    });
    call('owner', 'signApproval', { approval_id, fingerprint });
    call('owner', 'pause', { task_id: 'root' });
    const reserve = () => call('qa', 'reserveCommand', { approval_id, command: 'git push' });
    expect(codeOf(reserve)).toBe('PAUSED');
    call('owner', 'resume', { task_id: 'root' });
    expect(reserve().index).toBe(0);
  });
});

it("cancels all of an agent's tasks, or every tree, in one call", async () => {
  const { call, delegate, task } = await tree();
  delegate('other', 'lead', 'ops');
  expect(codeOf(() => call('owner', 'cancelTasks', {}))).toBe('INVALID_REQUEST');
  expect(call('owner', 'cancelTasks', { agent: 'qa', reason: 'Broken' })).toEqual({ cancelled: 2 });
  expect([await task('a'), await task('root')]).toMatchObject([
    { status: 'cancelled', reason: 'Broken' },
    { status: 'in_progress' },
  ]);
  expect(call('admin', 'cancelTasks', { all: true })).toEqual({ cancelled: 2 });
  expect((await task('other')).status).toBe('cancelled');
});

describe('a loop ends in a question:', () => {
  it('a tree that keeps making tasks', async () => {
    const { delegate, respond, questions, answer } = await tree({}, { maxTreeTasks: 3 });
    respond('a', 'qa', 'completed');
    delegate('c', 'dev', 'qa');
    expect(codeOf(() => delegate('d', 'dev', 'qa'))).toBe('TOO_MANY_CHILDREN');
    expect(await questions()).toMatchObject([{ reason: 'tree_too_large', options: ['raise: 6', 'cancel'] }]);
    await answer('raise: 6');
    delegate('d', 'dev', 'qa');
  });

  it('messages that go round with no in_reply_to', async () => {
    const { send, receive, questions, answer } = workQueue();
    const ring = ['lead', 'dev', 'qa'];
    let hops = 0;
    do send(ring[hops % 3]!, { type: 'message', to: ring[++hops % 3], body: hops });
    while (hops < 200 && (await receive(ring[hops % 3]!)).length > 0);
    expect([hops, await questions()]).toMatchObject([62, [{ reason: 'reply_loop' }]]);
    await answer('continue');
    expect(await receive(ring[hops % 3]!)).toMatchObject([{ body: 62 }]);
  });

  it('several messages in one ring, whose agents also write to a human', async () => {
    const { send, receive, questions } = workQueue();
    const next = { lead: 'dev', dev: 'qa', qa: 'lead' };
    for (const [from, to] of Object.entries(next)) send(from, { type: 'message', to, body: 0 });
    for (let round = 0; round < 30; round++)
      for (const [from, to] of Object.entries(next))
        for (let left = (await receive(from)).length; left > 0; left--)
          for (const each of ['owner', to]) send(from, { type: 'message', to: each, body: round });
    expect(await questions()).toMatchObject(Array(3).fill({ reason: 'reply_loop' }));
  });

  it('but not a pipeline whose last stage writes back now and then', async () => {
    const { send, receive, questions } = workQueue({ chainHops: 6 });
    const pass = async (from: string, to: string) => {
      send(from, { type: 'message', to, body: 1 });
      await receive(to);
    };
    for (let i = 0; i < 40; i++) {
      await pass('lead', 'dev');
      await pass('dev', 'qa');
      if (i % 2) await pass('qa', 'dev');
    }
    expect(await questions()).toEqual([]);
  });

  it('but not a producer, whose consumer forwards and replies', async () => {
    const { send, receive, questions } = workQueue();
    for (let i = 0; i < 200; i++) {
      const { ref } = send('lead', { type: 'message', to: 'dev', body: i });
      await receive('dev');
      send('dev', { type: 'message', to: 'qa', body: i });
      send('dev', { type: 'message', to: 'lead', body: 'got it', in_reply_to: ref });
      await Promise.all([receive('lead'), receive('qa')]);
    }
    expect(await questions()).toEqual([]);
  });
});

it('sums every report, and starts nothing under a pause or an exhausted budget, in random histories with crashes', () =>
  checkHistories(DECIDERS, {
    seeds: 12,
    steps: 160,
    reaches: [
      'budget.exhausted',
      'budget.raised',
      'task.retrying',
      'task.unpaused',
      'message.withdrawn',
      'message.released',
    ],
    setUp: (bus) => bus.given(TEAM),
    step: (bus, random) => {
      const { delegate, respond, send, lease } = verbsOf(bus);
      const { tasks, escalations } = bus.state(policy);
      const opened: any[] = bus.events.filter(({ type }) => type === 'task.opened');
      const task: any = random.pick(
        random.chance(0.9) && tasks.size > 0
          ? [...tasks.values()]
          : [{ task_id: 'none', to: 'dev' }, ...opened],
      );
      const usage = { usd: random.below(40) / 100, input_tokens: random.below(9) };
      const terms = {
        budget: random.chance(0.5) ? { usd: (1 + random.below(9)) / 10 } : undefined,
        retries: random.below(2),
      };
      const target = random.pick([{}, { agent: task.to }, { task_id: task.task_id }]);
      const report = () =>
        bus.call(task.to, 'reportUsage', { id: task.task_id, ...usage }, { idempotencyKey: `k${usage.usd}` });
      const below = () =>
        delegate(`t${opened.length}`, task.to, random.pick(AGENTS), {
          ...terms,
          parent_task_id: task.task_id,
        });
      const claim = () =>
        lease(task.to, { max_tasks: random.pick([1, 3, undefined]), instance: random.pick(['one', 'two']) });
      const resume = () =>
        bus.call(
          'owner',
          'resume',
          (random.pick([...bus.state(policy).pauses.values(), target]) as any).agent
            ? { agent: task.to }
            : target,
        );
      random.pick([
        () => delegate(`t${opened.length}`, 'owner', random.pick(AGENTS), terms),
        ...[below, below, claim, claim, claim, report, report, report, resume, resume],
        () => respond(task.task_id, task.to, random.pick(['in_progress', 'completed', 'failed']), { usage }),
        () => random.chance(0.3) && send('owner', { type: 'task_cancel', task_id: task.task_id }),
        () => random.chance(0.5) && bus.call('owner', 'pause', target),
        () => {
          const [question] = escalations.values();
          if (question)
            bus.call('owner', 'answerEscalation', {
              id: question.id,
              answer: `raise: ${1 + random.below(3)}`,
            });
        },
        () => bus.advance(random.pick([0, 1000, 40_000])),
        () => bus.outage(random.below(60_000)),
      ])();
    },
    // A model of its own, from the log alone.
    verify: async (bus) => {
      const model = new Map<string, { parent?: string; ceiling: number; cents: number; tokens: number }>();
      const chain = (id?: string): string[] =>
        id === undefined ? [] : [id, ...chain(model.get(id)!.parent)];
      const paused = new Set<string | undefined>();
      const delegations = new Set<string>();
      for (const event of bus.events as any[]) {
        const { type, task_id, agent, usage } = event;
        if (event.kind === 'task_delegation') delegations.add(event.ref);
        if (type === 'task.opened')
          model.set(task_id, {
            parent: event.parent_task_id,
            ceiling: event.budget?.usd ?? Infinity,
            cents: 0,
            tokens: 0,
          });
        if (type === 'budget.raised') model.get(task_id)!.ceiling = event.ceiling;
        if (type === 'work.paused') paused.add(task_id ?? agent);
        if (type === 'work.resumed') paused.delete(task_id ?? agent);
        const reported =
          type === 'task.usage' && event.key
            ? usage
            : event.kind === 'task_response' && JSON.parse(event.body.text).usage;
        for (const id of reported ? chain(task_id) : []) {
          model.get(id)!.cents += Math.round(reported.usd * 100);
          model.get(id)!.tokens += reported.input_tokens;
        }
        if (type !== 'message.delivered' || !delegations.has(event.ref)) continue;
        const exhausted = chain(task_id).filter((id) => model.get(id)!.cents / 100 >= model.get(id)!.ceiling);
        const pauses = [undefined, agent, ...chain(task_id)].filter((each) => paused.has(each));
        expect({ task_id, exhausted, pauses }).toEqual({ task_id, exhausted: [], pauses: [] });
      }
      for (const [id, { cents, tokens }] of model)
        expect((await bus.query('owner', 'getTask', { id })).usage).toEqual({ usd: cents / 100, tokens });
    },
  }));
