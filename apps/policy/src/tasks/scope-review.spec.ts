import { call, elapse } from '#testing';
import {
  answer,
  cancel,
  change,
  delegate,
  eventsOf,
  given,
  givenWith,
  mailOf,
  MINUTE,
  queueIn,
  respond,
  revoke,
  taskIn,
} from '../testing/team';

const goal = (scope_reviewer?: string) =>
  delegate('t1', 'lead', 'dev', { description: 'Fix coupon rounding', scope_reviewer });
const part = delegate('t2', 'dev', 'tester', { description: 'Redesign all of checkout' });
const verdict = (by: string, verdict: string, reason?: string) =>
  call(by, 'reviewScope', { id: 't2', verdict, reason });

describe('scope review', () => {
  it('holds a sub-task, and gives the reviewer both descriptions', async () => {
    const ending = given(goal('judge')).when(part);
    expect(mailOf(ending.events)).toEqual(['judge: scope.review_requested t2']);
    expect(JSON.parse(ending.events.at(-1)!.body!.text)).toMatchObject({
      description: 'Redesign all of checkout',
      parent_description: 'Fix coupon rounding',
    });
    expect(await taskIn(ending, 't2')).toMatchObject({ status: 'waiting', waiting_for: ['scope_review'] });
  });

  it('says so where it shortens a description', () => {
    const { events } = given(goal('judge')).when(
      delegate('t2', 'dev', 'tester', { description: 'x'.repeat(30_000) }),
    );
    expect(JSON.parse(events.at(-1)!.body!.text).description).toMatch(/x… \(shortened/);
  });

  it('keeps a held task from its assignee, and its parent from completing', async () => {
    const story = given(goal('judge'), part);
    story.when(respond('t2', 'tester', 'completed')).thenRefused('NOT_FOUND');
    story.when(delegate('t3', 'tester', 'writer', { parent_task_id: 't2' })).thenRefused('NOT_FOUND');
    story.when(respond('t1', 'dev', 'completed')).thenRefused('CHILDREN_OPEN');
    await expect(story.bus.query('tester', 'getTask', { id: 't2' })).rejects.toMatchObject({
      code: 'NOT_FOUND',
    });
    expect(mailOf(story.when(cancel('t2', 'dev')).events)).toEqual([]);
  });

  it('delivers it on approval, under its own ref, once', async () => {
    const story = given(goal('judge'), part);
    const { events } = story.when(verdict('judge', 'approve'));
    expect(mailOf(events)).toEqual(['tester: task_delegation t2']);
    expect(await taskIn(story, 't2')).toMatchObject({
      status: 'pending',
      ref: eventsOf(events, 'message.issued')[0]!.ref,
    });
    story.when(verdict('judge', 'reject')).thenRefused('ALREADY_DECIDED');
  });

  it('rejects it with the reason, and tells only the delegator', async () => {
    const ending = given(goal('judge'), part).when(verdict('judge', 'reject', 'far wider'));
    expect(mailOf(ending.events)).toEqual(['dev: task.rejected t2']);
    expect(await taskIn(ending, 't2')).toMatchObject({
      status: 'rejected',
      reason: expect.stringContaining('far wider'),
    });
  });

  it('rejects it when no verdict comes in time, not counting an outage', () => {
    const story = given(goal('judge'), part, (bus) => bus.outage(60 * MINUTE));
    story.when(elapse(15 * MINUTE - 1)).thenEvents();
    expect(mailOf(story.when(elapse(1)).events)).toEqual(['dev: task.rejected t2']);
    story.when(verdict('judge', 'approve')).thenRefused('TASK_CLOSED');
  });

  it.each(['dev', 'lead', 'admin'])('takes no verdict from %s', (by) =>
    given(goal('judge'), part).when(verdict(by, 'approve')).thenRefused('FORBIDDEN'),
  );

  it.each(['human', 'dev', 'tester', 'nobody', 'auditor'])(
    'asks the humans where the reviewer is %s',
    async (reviewer) => {
      const story = given(goal(reviewer), part);
      story.when(verdict('dev', 'approve')).thenRefused('FORBIDDEN');
      story.when(answer('I suppose so')).thenRefused('INVALID_REQUEST');
      expect(mailOf(story.when(answer('Approve: it is needed')).events)).toContain(
        'tester: task_delegation t2',
      );
      expect(await queueIn(story, {})).toMatchObject([{ reason: 'scope_review', status: 'answered' }]);
    },
  );

  it("withdraws the humans' question once there is a verdict", async () =>
    expect(await queueIn(given(goal('human'), part, verdict('human', 'approve')))).toEqual([]));

  it("uses the deployment's reviewer for sub-tasks only", () => {
    const story = givenWith({ scopeReviewer: 'judge' });
    expect(mailOf(story.when(goal()).events)).toEqual(['dev: task_delegation t1']);
    expect(mailOf(story.when(part).events)).toEqual(['judge: scope.review_requested t2']);
  });

  it('cannot be swapped for a friendlier one further down', () => {
    const story = given(goal('judge'));
    const { reply } = story.when(delegate('t2', 'dev', 'tester', { scope_reviewer: 'dev' }));
    expect(reply).toMatchObject({
      warnings: expect.arrayContaining([expect.stringContaining('stays judge')]),
    });
    const { events } = story.after(verdict('judge', 'approve')).when(delegate('t3', 'tester', 'writer'));
    expect(mailOf(events)).toEqual(['judge: scope.review_requested t3']);
  });

  it('fails an approved task whose assignee was revoked meanwhile', async () => {
    const story = given(goal('judge'), part, revoke('tester'), verdict('judge', 'approve'), elapse(0));
    expect(await taskIn(story, 't2')).toMatchObject({ status: 'failed', reason: 'tester was revoked' });
  });

  it('asks the humans in place of a disabled reviewer', async () =>
    expect(await queueIn(given(goal('judge'), change('judge', { disabled: true }), part))).toHaveLength(1));
});
