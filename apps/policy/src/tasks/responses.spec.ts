import { call, elapse } from '#testing';
import {
  ack,
  ask,
  cancel,
  change,
  contract,
  delegate,
  eventsOf,
  finalize,
  given,
  mailOf,
  queueIn,
  respond,
  revoke,
  routed,
  SILENCE,
  taskIn,
} from '../testing/team';

const t1 = delegate('t1', 'lead', 'dev');
const tree = [t1, delegate('t2', 'dev', 'tester'), delegate('t3', 'tester', 'writer')];
const complete = respond('t1', 'dev', 'completed');

describe("a task's life", () => {
  it('goes from pending through in_progress to its result', async () => {
    const story = given(t1);
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'pending', assurance: null });
    story.when(respond('t1', 'dev', 'accepted')).thenTypes('message.accepted', 'task.progressed');
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'in_progress' });
    const { events } = story.when(respond('t1', 'dev', 'completed', { result: { ok: 1 }, confidence: 0.5 }));
    expect(mailOf(events)).toEqual(['lead: task_response t1']);
    expect(await taskIn(story, 't1')).toMatchObject({
      status: 'completed',
      result: { ok: 1 },
      confidence: 0.5,
      assurance: 'unverified',
    });
  });

  it('is taken by an ack, and its mail then goes to that instance', async () => {
    const story = given(t1, ack('dev', 'copy-2'));
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'in_progress' });
    expect(story.when(cancel('t1', 'lead')).events[0]).toMatchObject({ instance: 'copy-2' });
  });

  it.each(['lead', 'human', 'admin'])('takes no answer from %s', (who) =>
    given(t1)
      .when(respond('t1', who, 'failed'))
      .thenRefused('FORBIDDEN', 'Only its assignee'),
  );

  it('sends a response to the delegator, whoever it names', () =>
    expect(mailOf(given(t1).when(respond('t1', 'dev', 'failed', { to: 'judge' })).events)).toEqual([
      'lead: task_response t1',
    ]));

  it.each(['completed', 'failed', 'rejected'])('stays %s', (status) => {
    const story = given(t1, respond('t1', 'dev', status));
    for (const write of [
      complete,
      respond('t1', 'dev', 'accepted'),
      cancel('t1', 'lead'),
      call('dev', 'heartbeat', { id: 't1' }),
    ])
      story.when(write).thenRefused('TASK_CLOSED', status);
  });

  it.each([
    ['is revoked', revoke('dev')],
    ['never got it', routed('message.expired', 'dev')],
    ['had its dead letter discarded', routed('message.discarded', 'dev')],
  ])('fails when its assignee %s', async (_, loss) => {
    const ending = given(t1, loss).when(elapse(0));
    expect(mailOf(ending.events)).toContain('lead: task.failed t1');
    expect(await taskIn(ending, 't1')).toMatchObject({ status: 'failed' });
  });
});

describe('cancel and failure', () => {
  it.each(['lead', 'dev', 'tester', 'human'])('lets %s cancel from above', async (who) =>
    expect(await taskIn(given(...tree, cancel('t3', who)), 't3')).toMatchObject({ status: 'cancelled' }),
  );

  it.each([
    ['tester', 'FORBIDDEN'],
    ['admin', 'FORBIDDEN'],
    ['writer', 'NOT_FOUND'],
    ['judge', 'NOT_FOUND'],
  ] as const)('lets %s cancel nothing above or beside it', (who, code) =>
    given(...tree)
      .when(cancel('t2', who))
      .thenRefused(code),
  );

  it('closes the whole subtree in one commit, and tells everyone in it', () => {
    const story = given(...tree);
    expect(mailOf(story.when(cancel('t1', 'lead', 'not needed')).events).sort()).toEqual([
      'dev: task.cancelled t2',
      'dev: task_cancel t1',
      'tester: task.cancelled t3',
      'tester: task_cancel t2',
      'writer: task_cancel t3',
    ]);
    story
      .when(respond('t3', 'writer', 'completed'))
      .thenRefused('TASK_CLOSED', '"t1" above it is cancelled: not needed');
  });

  it.each(['failed', 'rejected'])('cascades from %s, downwards only', async (status) => {
    const story = given(...tree, respond('t2', 'tester', status));
    const { tasks } = await story.bus.query('lead', 'getTaskTree', { id: 't1' });
    expect(tasks.map((task) => task.status)).toEqual(['pending', status, 'cancelled']);
  });

  it('withdraws the questions of the subtree, and takes no new ones', async () => {
    const story = given(...tree, ask('writer', { task_id: 't3' }));
    expect(mailOf(story.when(cancel('t1', 'human')).events)).toContain('writer: escalation.closed t3');
    expect(await queueIn(story)).toEqual([]);
    story.when(ask('writer', { task_id: 't3' })).thenRefused('TASK_CLOSED');
  });

  it("passes on a human's cancel, and tells the delegator", () =>
    expect(mailOf(given(t1, ack('dev')).when(cancel('t1', 'human')).events)).toEqual([
      'dev: task_cancel t1',
      'lead: task.cancelled t1',
    ]));

  it('sends nothing to a revoked agent', () => {
    const { events } = given(...tree, revoke('dev')).when(elapse(0));
    expect(eventsOf(events, 'task.closed')).toHaveLength(3);
    expect(mailOf(events).filter((mail) => mail.startsWith('dev'))).toEqual([]);
  });
});

describe('the gate', () => {
  const strict = [change('dev', { contracts: true }), t1];
  const child = delegate('t2', 'dev', 'tester');
  const checked = delegate('t1', 'lead', 'dev', { verifier: 'judge' });

  it('lets no parent complete over open children', () => {
    const story = given(t1, child);
    story.when(complete).thenRefused('CHILDREN_OPEN', '"t2"');
    story
      .after(respond('t2', 'tester', 'failed'))
      .when(complete)
      .thenTypes('message.accepted', 'task.closed');
  });

  it('needs a contract finalized as COMPLETE', async () => {
    given(...strict)
      .when(complete)
      .thenRefused('CONTRACT_NOT_FINALIZED');
    given(...strict, finalize('t1', 'BLOCKED'))
      .when(complete)
      .thenRefused('CONTRACT_NOT_FINALIZED');
    expect(await taskIn(given(...strict, finalize('t1', 'COMPLETE'), complete), 't1')).toMatchObject({
      assurance: 'self_reported',
    });
  });

  it.each([{ turn: 2 }, { contract_id: 'another' }])('does not count a finalize with %j', (facts) =>
    given(...strict, finalize('t1', 'COMPLETE', undefined, facts))
      .when(complete)
      .thenRefused('CONTRACT_NOT_FINALIZED'),
  );

  it.each(['failed', 'rejected'])('always lets %s through', (status) =>
    given(...strict)
      .when(respond('t1', 'dev', status))
      .thenTypes('message.accepted', 'task.closed'),
  );

  it('answers at once from a finalize that carries a result', async () => {
    const ending = given(...strict, finalize('t1', 'COMPLETE', { ok: 1 })).when(elapse(0));
    expect(mailOf(ending.events)).toEqual(['lead: task_response t1']);
    expect(await taskIn(ending, 't1')).toMatchObject({
      status: 'completed',
      result: { ok: 1 },
      assurance: 'self_reported',
    });
  });

  it('answers from a COMPLETE contract that no response follows', () => {
    const story = given(...strict, finalize('t1', 'COMPLETE'));
    story.when(elapse(SILENCE - 1)).thenEvents();
    story.when(elapse(1)).thenTypes('message.issued', 'task.closed');
  });

  it('never answers with a result that was written before the children returned', () => {
    const story = given(
      ...strict,
      child,
      finalize('t1', 'COMPLETE', 'all tests pass'),
      respond('t2', 'tester', 'failed'),
    );
    expect(mailOf(story.when(elapse(SILENCE)).events)).toEqual([
      'dev: task_delegation t1',
      'lead: task.cut t1',
    ]);
    story.when(complete).thenTypes('message.accepted', 'task.closed');
  });

  it('ignores a finalize that a cancel beat to the log', () =>
    given(...strict, cancel('t1', 'lead'), finalize('t1', 'COMPLETE', 1))
      .when(elapse(SILENCE))
      .thenEvents());

  it('lets no worker skip its verifier', () =>
    given(checked).when(complete).thenRefused('CONTRACT_NOT_FINALIZED', 'verifier'));

  it('waits for a verdict, reopens on a fail and completes on a pass', async () => {
    const submit = finalize('t1', 'NEEDS_VERIFICATION', 'done');
    const story = given(checked, submit, elapse(10 * SILENCE));
    expect(await taskIn(story, 't1')).toMatchObject({
      status: 'waiting',
      waiting_for: ['NEEDS_VERIFICATION'],
      turn: 1,
    });
    story.after(contract('verified', 't1', { by: 'judge', result: 'fail' }), elapse(0));
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'in_progress' });
    story.after(submit, contract('verified', 't1', { by: 'judge', result: 'pass' }), elapse(0));
    expect(await taskIn(story, 't1')).toMatchObject({
      status: 'completed',
      assurance: 'verified',
      result: 'done',
    });
  });
});
