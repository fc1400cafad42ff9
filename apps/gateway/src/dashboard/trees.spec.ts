import { spansOf } from './spans';
import { rowsToShow } from './tree-rows';

it('keeps the waiting and failed rows of a large tree, each under its parent', () => {
  const task = (id, parent_task_id, status = 'completed', waiting_for: string[] = []) =>
    ({ id, parent_task_id, status, waiting_for, closed_at: status === 'waiting' ? null : 'then' }) as any;
  const tasks = [
    task('root', null),
    task('done', 'root'),
    task('later', 'root', 'waiting', ['dependency:done']),
    task('part', 'root'),
    task('broken', 'part', 'failed'),
    task('stuck', 'root', 'waiting', ['NEEDS_INPUT']),
  ];
  const shown = (rows: number) => rowsToShow(tasks, rows).map(({ id }) => id);
  expect(shown(4)).toEqual(['root', 'part', 'broken', 'stuck']);
  expect(shown(3)).toEqual(['root', 'later', 'stuck']);
});

it("divides a task's time by what it waited for", () => {
  const events: [number, object][] = [
    [0, { type: 'task.opened', ref: 'first', held: true }],
    [1, { type: 'message.issued', kind: 'task_delegation', ref: 'turn' }],
    [2, { type: 'message.delivered', ref: 'an instruction' }],
    [3, { type: 'message.delivered', ref: 'turn' }],
    [4, { type: 'escalation.opened', escalation_id: 'aside', blocking: false }],
    [6, { type: 'approval.requested', approval_id: 'push' }],
    [7, { type: 'approval.approved', approval_id: 'push' }],
    [9, { type: 'contract.finalized', state: 'NEEDS_VERIFICATION' }],
    [11, { type: 'contract.verified' }],
  ];
  const spans = spansOf(
    events.map(([at, event]) => ({ at, event }) as any),
    [{ from: 5, until: 8 }],
    12,
  );
  expect(spans.map(({ state, until }) => `${state} ${Date.parse(until)}`).join(', ')).toBe(
    'held 1, queued 3, working 5, delegated 6, asking 7, delegated 8, working 9, verifying 11, working 12',
  );
});

it("shows a back-off as held, though the failed turn's delivery is recorded after its failure", () => {
  const moments: any[] = [
    { at: 0, event: { type: 'task.opened', ref: 'turn' } },
    { at: 1, event: { type: 'task.retrying' } },
    { at: 1, event: { type: 'message.delivered', ref: 'turn' } },
  ];
  expect(spansOf(moments, [], 9).map(({ state }) => state)).toEqual(['queued', 'held']);
});
