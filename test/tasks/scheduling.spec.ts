import { iso } from '#domain';
import { registered } from '#testing';
import { contracts } from '../../apps/contracts/src/contracts';
import { FINISHED, refusal } from '../support/turns';
import { workQueue } from '../support/work-queue';

const MINUTE = 60_000;
const codeOf = (act: () => unknown) => refusal(act).code;

describe('priority', () => {
  it('orders claims, and passes to sub-tasks', async () => {
    const { delegate, names, task } = workQueue();
    for (const priority of ['low', undefined, 'critical', 'high'])
      delegate(priority ?? 'medium', 'lead', 'dev', { priority });
    expect(await names('dev', { max_tasks: 4 })).toEqual(['critical', 'high', 'medium', 'low']);
    delegate('plain', 'ops', 'qa');
    delegate('below', 'dev', 'qa', { parent_task_id: 'high' });
    expect((await task('below')).priority).toBe('high');
    expect(await names('qa', { max_tasks: 1 })).toEqual(['below']);
  });
});

describe('a start time', () => {
  it('holds the task, lets later mail pass, and takes no work meanwhile', async () => {
    const { bus, delegate, send, names, task, respond, call, receive } = workQueue();
    const { ref } = delegate('t', 'lead', 'dev', { not_before: iso(bus.now + MINUTE) });
    send('lead', { type: 'message', to: 'dev', body: 'later' });
    const { contract_id, ...view } = await task('t');
    expect(view).toMatchObject({ status: 'waiting', waiting_for: ['not_before'] });
    expect(codeOf(() => respond('t', 'dev', 'completed'))).toBe('TASK_WAITING');
    expect(codeOf(() => call('dev', 'finalizeContract', { contract_id, patch: FINISHED }))).toBe(
      'TASK_WAITING',
    );
    bus.advance(MINUTE - 1);
    expect(await names('dev')).toEqual(['message']);
    bus.advance(1);
    expect(await receive('dev')).toMatchObject([
      { task: { id: 't' }, turn: 1, receipt: expect.stringContaining(`.${ref}.`) },
    ]);
    call('dev', 'finalizeContract', { contract_id, patch: FINISHED, result: 1 });
    expect((await task('t')).status).toBe('completed');
  });

  it('sends no cancel for a task that never went out', async () => {
    const { bus, delegate, send, names } = workQueue();
    delegate('t', 'lead', 'dev', { not_before: iso(bus.now + MINUTE) });
    send('lead', { type: 'task_cancel', task_id: 't' });
    bus.advance(MINUTE);
    expect(await names('dev')).toEqual([]);
  });
});

describe('dependencies', () => {
  it('hold a task until all complete, and come with it, in every turn', async () => {
    const { bus, delegate, respond, receive, names, task, call } = workQueue();
    for (const id of ['a', 'b', 'c']) delegate(id, 'lead', 'dev');
    respond('a', 'dev', 'completed', { result: { rows: 1 } });
    delegate('sum', 'lead', 'qa', { depends_on: ['c', 'a', 'b', 'a'] });
    expect((await task('sum')).waiting_for).toEqual(['dependency:c', 'dependency:b']);
    respond('b', 'dev', 'completed');
    expect(await names('qa')).toEqual([]);
    call('dev', 'finalizeContract', {
      contract_id: (await task('c')).contract_id,
      patch: FINISHED,
      result: 'C',
    });
    const dependencies = [
      { task_id: 'c', result: 'C' },
      { task_id: 'a', result: { rows: 1 } },
      { task_id: 'b', result: null },
    ];
    expect(await receive('qa')).toMatchObject([{ turn: 1, dependencies }]);
    bus.advance(32 * MINUTE);
    expect(await receive('qa')).toMatchObject([{ turn: 2, dependencies }]);
  });

  it('that have all completed hold nothing', async () => {
    const { delegate, respond, receive } = workQueue();
    delegate('a', 'lead', 'dev');
    respond('a', 'dev', 'completed', { result: 1 });
    delegate('b', 'lead', 'qa', { depends_on: ['a'] });
    expect(await receive('qa')).toMatchObject([{ dependencies: [{ task_id: 'a', result: 1 }] }]);
  });

  it('cancel all that waits for one that failed, before or after', async () => {
    const { delegate, respond, task, names } = workQueue();
    delegate('a', 'lead', 'dev');
    delegate('b', 'lead', 'qa', { depends_on: ['a'] });
    delegate('c', 'lead', 'qa', { depends_on: ['b'] });
    respond('a', 'dev', 'failed');
    delegate('d', 'lead', 'qa', { depends_on: ['a'] });
    expect(await Promise.all(['b', 'c', 'd'].map(task))).toMatchObject([
      { status: 'cancelled', reason: 'its dependency "a" failed' },
      { status: 'cancelled', reason: 'its dependency "b" was cancelled' },
      { status: 'cancelled', reason: 'its dependency "a" failed' },
    ]);
    expect(await names('qa')).toEqual([]);
    expect(await names('lead')).toEqual(['task_response', ...Array(3).fill('task.cancelled')]);
  });

  it('are refused if they could never be met, or cannot be seen', () => {
    const { delegate } = workQueue();
    delegate('root', 'lead', 'dev');
    delegate('after', 'lead', 'dev', { depends_on: ['root'] });
    delegate('other', 'ops', 'qa');
    const below = (on: string) =>
      codeOf(() => delegate('new', 'dev', 'qa', { parent_task_id: 'root', depends_on: [on] }));
    expect(['new', 'root', 'after', 'other', 'none'].map(below)).toEqual([
      ...Array(3).fill('DELEGATION_CYCLE'),
      ...Array(2).fill('NOT_FOUND'),
    ]);
  });

  it('leave out results past 4 MiB, which the assignee can page through', async () => {
    const { bus, delegate, respond, receive } = workQueue();
    const ids = Array.from({ length: 12 }, (_, i) => `part${i}`);
    for (const id of ids) {
      delegate(id, 'lead', 'dev');
      respond(id, 'dev', 'completed', { result: 'x'.repeat(500_000) });
    }
    delegate('sum', 'lead', 'qa', { depends_on: ids });
    const [{ dependencies }] = await receive('qa');
    expect(dependencies.filter(({ omitted }) => omitted).map(({ task_id }) => task_id)).toEqual(ids.slice(9));
    const page = await bus.query('qa', 'listDependencies', { id: 'sum', after: '9' });
    expect(page.dependencies.map(({ result }) => (result as string).length)).toEqual(Array(3).fill(500_000));
    await expect(bus.query('qa', 'getTask', { id: 'part0' })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });
});

describe('retries', () => {
  it('start new turns after a doubling back-off, and then let the failure through', async () => {
    const { bus, delegate, respond, receive, task } = workQueue();
    delegate('t', 'lead', 'dev', { retries: 2 });
    for (const [turn, backOff] of [
      [1, 1000],
      [2, 2000],
    ] as const) {
      expect(await receive('dev', { max_tasks: 1 })).toMatchObject([{ turn }]);
      respond('t', 'dev', 'failed', { result: '429' });
      expect(await receive('lead')).toMatchObject([
        { event: 'task.retrying', turn, error: '429', retries_left: 2 - turn },
      ]);
      expect(await task('t')).toMatchObject({ status: 'waiting', waiting_for: ['retry'] });
      expect(codeOf(() => respond('t', 'dev', 'failed'))).toBe('TASK_WAITING');
      bus.advance(backOff - 1);
      expect(await receive('dev')).toEqual([]);
      bus.advance(1);
    }
    expect(await receive('dev')).toMatchObject([{ turn: 3 }]);
    expect(bus.state(contracts).contracts.get((await task('t')).contract_id)).toMatchObject({
      turn: 3,
      held: undefined,
    });
    respond('t', 'dev', 'failed');
    expect(await receive('lead')).toMatchObject([{ type: 'task_response', status: 'failed' }]);
  });

  it('do not follow a rejection', async () => {
    const { delegate, respond, task } = workQueue();
    delegate('t', 'lead', 'dev', { retries: 2 });
    respond('t', 'dev', 'rejected');
    expect((await task('t')).status).toBe('rejected');
  });

  it('by hand link to a closed task', async () => {
    const { delegate, respond, task } = workQueue();
    delegate('t', 'lead', 'dev');
    expect(codeOf(() => delegate('t2', 'lead', 'dev', { retry_of: 't' }))).toBe('TASK_EXISTS');
    respond('t', 'dev', 'failed');
    delegate('t2', 'lead', 'dev', { retry_of: 't' });
    expect((await task('t2')).retry_of).toBe('t');
  });
});

describe('delegation by capability', () => {
  it('picks the least loaded of the connected agents, and says which', () => {
    const { bus, call, delegate, send } = workQueue();
    bus.given(
      registered('away', { capabilities: ['sql'] }),
      registered('boss', { role: 'human', capabilities: ['sql'] }),
    );
    for (const id of ['lead', 'dev', 'qa']) call('admin', 'updateAgent', { id, capabilities: ['sql'] });
    delegate('busy', 'ops', 'dev');
    const pick = (id: string) => delegate(id, 'lead', 'capability:sql').to;
    expect(['a', 'b', 'c'].map(pick)).toEqual(['qa', 'dev', 'qa']);
    for (const id of ['dev', 'qa']) call('admin', 'updateAgent', { id, disabled: true });
    const message = {
      type: 'task_delegation',
      id: 'm',
      to: 'capability:sql',
      task: { id: 'd', description: 'x' },
    };
    expect([send('lead', message), send('lead', message)]).toMatchObject([
      { to: 'away' },
      { to: 'away', duplicate: true },
    ]);
    expect(codeOf(() => delegate('e', 'lead', 'capability:rust'))).toBe('UNKNOWN_RECIPIENT');
    expect(codeOf(() => delegate('e', 'lead', 'capability:'))).toBe('INVALID_MESSAGE');
  });
});

describe('steering', () => {
  const steer = { type: 'message', task_id: 't', body: 'Use cents' };

  it('reaches the instance that holds the task, ahead of queued tasks', async () => {
    const { delegate, send, receive, names, task } = workQueue();
    for (const id of ['t', 'next']) delegate(id, 'lead', 'dev');
    await receive('dev', { max_tasks: 1, keep: true });
    send('owner', steer);
    expect(await names('dev', { instance: 'two', max_tasks: 0 })).toEqual([]);
    expect(await names('dev', { max_tasks: 1, max: 1 })).toEqual(['message']);
    expect((await task('t')).instructions).toMatchObject([{ from: 'owner', body: 'Use cents' }]);
  });

  it('stops every way to complete until the worker has it', async () => {
    const { delegate, send, receive, respond, call, task } = workQueue();
    delegate('t', 'lead', 'dev');
    const [{ contract_id }] = await receive('dev');
    send('lead', steer);
    const finalize = (more = {}) =>
      call('dev', 'finalizeContract', { contract_id, patch: FINISHED, result: 1, ...more });
    expect([finalize, () => respond('t', 'dev', 'completed')].map(codeOf)).toEqual(
      Array(2).fill('INSTRUCTION_UNREAD'),
    );
    await receive('dev', { keep: true });
    expect(codeOf(() => finalize({ instructions_read: 0 }))).toBe('INSTRUCTION_UNREAD');
    finalize({ instructions_read: 1 });
    expect((await task('t')).status).toBe('completed');
  });

  it('counts as unread again once it is given back, even behind other mail', async () => {
    const { delegate, send, receive, respond, call } = workQueue();
    for (const id of ['t', 'u']) delegate(id, 'lead', 'dev');
    const [{ contract_id }] = await receive('dev');
    for (const message of [{ type: 'message', to: 'dev', body: 'Hi' }, steer, { ...steer, task_id: 'u' }])
      send('lead', message);
    const [{ receipt }] = await receive('dev', { keep: true });
    call('dev', 'nack', { receipts: [receipt], unhandled: true });
    const finalize = () => call('dev', 'finalizeContract', { contract_id, patch: FINISHED, result: 1 });
    expect([finalize, () => respond('t', 'dev', 'completed')].map(codeOf)).toEqual(
      Array(2).fill('INSTRUCTION_UNREAD'),
    );
    respond('u', 'dev', 'completed', { instructions_read: 1 });
    await receive('dev');
    respond('t', 'dev', 'completed');
  });

  it('beats a finalize that was decided just before it', async () => {
    const { bus, delegate, send, receive, task } = workQueue();
    delegate('t', 'lead', 'dev');
    const [{ contract_id }] = await receive('dev');
    const input = { contract_id, patch: FINISHED, result: 1 };
    const command: any = { caller: bus.caller('dev'), input, body: { text: JSON.stringify(input) } };
    const decision = contracts.commands.finalizeContract(bus.state(contracts), command, bus.context);
    send('lead', steer);
    expect(codeOf(() => bus.decide(contracts, () => decision))).toBe('INSTRUCTION_UNREAD');
    bus.advance(0);
    expect((await task('t')).status).toBe('in_progress');
  });

  it('needs a recipient or a task', () => {
    const { details } = refusal(() => workQueue().send('lead', { type: 'message' }));
    expect(details!.map(({ code, field }) => `${code} ${field}`).sort()).toEqual([
      'MISSING_FIELD body',
      'MISSING_FIELD to',
    ]);
  });
});

describe('progress', () => {
  it('has a limit of its own, and shows in the view', async () => {
    const { call, delegate, respond, send, task } = workQueue();
    call('admin', 'updateAgent', { id: 'dev', rate_limit: 1 });
    delegate('t', 'lead', 'dev');
    for (let step = 1; step < 600; step++) respond('t', 'dev', 'in_progress', { result: { step } });
    respond('t', 'dev', 'accepted');
    expect(codeOf(() => respond('t', 'dev', 'in_progress'))).toBe('RATE_LIMITED');
    expect((await task('t')).progress).toEqual({ step: 599 });
    send('dev', { type: 'message', to: 'lead', body: 'still allowed' });
  });
});

describe('nothing waits in silence', () => {
  it('warns of an agent that has never connected', () => {
    const { bus, delegate } = workQueue();
    bus.given(registered('new'));
    expect(delegate('a', 'lead', 'new').warnings).toEqual([
      'new has never connected. This waits until it does.',
    ]);
    bus.given({ type: 'agent.connected', agent: 'new' }, { type: 'agent.disconnected', agent: 'new' });
    expect(delegate('b', 'lead', 'new').warnings).toBeUndefined();
  });

  it('tells the delegator of unclaimed tasks, and then asks the humans once', async () => {
    const { bus, delegate, names, questions } = workQueue();
    for (const id of ['a', 'b']) delegate(id, 'lead', 'dev');
    bus.advance(30 * MINUTE);
    expect([await names('lead'), await questions()]).toEqual([['task.unclaimed', 'task.unclaimed'], []]);
    bus.advance(30 * MINUTE);
    expect(await questions()).toMatchObject([{ reason: 'task_unclaimed', task_id: 'a' }]);
    await names('dev');
    expect(await questions()).toEqual([]);
  });

  it.each([
    ['raises', false, ['deadlock']],
    ['waits out what only looks like', true, []],
  ])('%s a deadlock of two busy agents', async (_name, hasFreeSlot, reasons) => {
    const { bus, delegate, receive, questions } = workQueue();
    for (const agent of ['dev', 'qa']) {
      delegate(agent, 'lead', agent);
      await receive(agent, { max_tasks: 1, keep: true });
    }
    delegate('for-qa', 'dev', 'qa');
    delegate('for-dev', 'qa', 'dev');
    if (hasFreeSlot) await receive('dev', { max_tasks: 1, keep: true });
    bus.advance(5000);
    expect([...new Set((await questions()).map(({ reason }) => reason))]).toEqual(reasons);
  });

  it('raises a deadlock that forms when the last running sub-task ends', async () => {
    const { bus, delegate, receive, respond, questions } = workQueue();
    for (const agent of ['dev', 'qa']) {
      delegate(agent, 'lead', agent);
      await receive(agent, { max_tasks: 1 });
    }
    delegate('running', 'dev', 'ops');
    await receive('ops');
    delegate('for-qa', 'dev', 'qa');
    delegate('for-dev', 'qa', 'dev');
    bus.advance(MINUTE);
    expect(await questions()).toEqual([]);
    respond('running', 'ops', 'completed');
    expect((await questions())[0]).toMatchObject({ reason: 'deadlock' });
  });

  it('keeps a task that killed its worker five times a dead letter', async () => {
    const { bus, call, delegate, receive, task, names } = workQueue();
    const { ref } = delegate('t', 'lead', 'dev');
    for (let attempt = 0; attempt < 5; attempt++) {
      expect(await receive('dev', { max_tasks: 1, keep: true })).toHaveLength(1);
      call('dev', 'heartbeat', { id: 't' }, { instance: 'one' });
      bus.advance(2 * MINUTE);
    }
    bus.advance(300 * MINUTE);
    expect(await task('t')).toMatchObject({ status: 'waiting', waiting_for: ['dead_letter'], turn: 1 });
    expect(await names('dev')).toEqual([]);
    call('owner', 'discardDeadLetter', { ref });
    expect((await task('t')).status).toBe('failed');
  });

  it('warns of open tasks that may change the same files, unless one follows the other', () => {
    const { delegate } = workQueue();
    const on = (id: string, from: string, path: string, more = {}) =>
      delegate(id, from, 'dev', { repository: 'shop', scope: { paths: [path] }, ...more }).warnings;
    expect(on('a', 'lead', 'src/cart/**')).toBeUndefined();
    expect(on('b', 'lead', 'docs/**')).toBeUndefined();
    expect(on('c', 'lead', 'src/**', { repository: 'blog' })).toBeUndefined();
    expect(on('d', 'lead', './src/cart/sum.ts')).toEqual([
      'task.scope.paths overlaps the open task "a" at "src/cart/sum.ts" in "shop".',
    ]);
    expect(on('e', 'lead', 'docs/a.md', { depends_on: ['b'] })).toBeUndefined();
    expect(on('f', 'ops', '**')).toEqual([`task.scope.paths overlaps another agent's open task in "shop".`]);
  });
});
