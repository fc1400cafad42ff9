import {
  answer,
  ask,
  cancel,
  change,
  delegate,
  given,
  lastQuestion,
  mailOf,
  queueIn,
  respond,
  taskIn,
} from '../testing/team';

const t1 = delegate('t1', 'lead', 'dev', { escalation_path: 'ops' });
const blocking = ask('dev', { task_id: 't1', blocking: true });

describe('escalations', () => {
  it('queue by urgency, then age', async () => {
    const story = given(
      ...['low', 'high', undefined, 'critical', 'high'].map((urgency, i) =>
        ask('dev', { urgency, question: `${i}` }),
      ),
    );
    expect((await queueIn(story)).map(({ question }) => question)).toEqual(['3', '1', '4', '2', '0']);
  });

  it('show a task as waiting until every blocking question is answered', async () => {
    const story = given(t1, ask('dev', { task_id: 't1' }));
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'pending' });
    const first = lastQuestion(story.after(blocking).bus);
    story.after(blocking, answer('That'));
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'waiting', waiting_for: [first] });
    story.bus.call('human', 'answerEscalation', { id: first, answer: 'This' });
    expect(await taskIn(story, 't1')).toMatchObject({ status: 'pending' });
  });

  it("let no stranger hold up another's task", async () => {
    const ending = given(t1).when(ask('judge', { task_id: 't1', blocking: true }));
    expect(ending.reply).toMatchObject({ warnings: [expect.stringContaining('no open task "t1"')] });
    expect(await taskIn(ending, 't1')).toMatchObject({ status: 'pending' });
    expect(await queueIn(ending)).toHaveLength(1);
  });

  it('carry the path down the tree', async () => {
    const story = given(t1, delegate('t2', 'dev', 'tester'), ask('tester', { task_id: 't2' }), ask('judge'));
    expect(await queueIn(story, { escalation_path: 'ops' })).toMatchObject([{ from: 'tester' }]);
  });

  it.each(['dev', 'lead', 'admin', 'auditor'])('take no answer from %s', (who) =>
    given(t1, blocking).when(answer('Yes', who)).thenRefused('FORBIDDEN'),
  );

  it('are answered once, in a notice to the asker', () => {
    const story = given(t1, blocking);
    const { events } = story.when(answer('cancel'));
    expect(mailOf(events)).toEqual(['dev: escalation.answered t1']);
    expect(JSON.parse(events[1]!.body!.text)).toMatchObject({ answer: 'cancel', answered_by: 'human' });
    story.when(answer('No')).thenRefused('ALREADY_DECIDED', 'human');
  });

  it('outlive the success of their task, but not its cancel', async () => {
    expect(await queueIn(given(t1, blocking, respond('t1', 'dev', 'completed')))).toHaveLength(1);
    given(t1, blocking, cancel('t1', 'lead')).when(answer('Yes')).thenRefused('TASK_CLOSED');
  });

  it('warn the asker when there is no human to see them', () =>
    expect(given(change('human', { disabled: true })).when(ask('dev')).reply).toMatchObject({
      warnings: [expect.stringContaining('No human')],
    }));

  it('are shown to their asker and to no other agent', async () => {
    const { bus } = given(t1, blocking);
    const id = lastQuestion(bus);
    expect(await bus.query('dev', 'getEscalation', { id })).toMatchObject({ status: 'open' });
    await expect(bus.query('lead', 'getEscalation', { id })).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(await bus.query('lead', 'listEscalations')).toEqual({ escalations: [], open: 0, next: null });
  });
});
