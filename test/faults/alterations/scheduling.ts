/* eslint-disable @typescript-eslint/explicit-module-boundary-types -- the type of the table covers each row */
import {
  type Alteration,
  append,
  claimed,
  drop,
  first,
  given,
  note,
  planned,
  repeat,
  rewrite,
  runOf,
  task,
} from './edits';

/** Of channels, plans, usage, claims and order. */
export const BROKEN_SCHEDULING: Alteration[] = [
  ['a broadcast that missed a member', 'lost', 'never reached x', (h) => h.channels.news!.push('x')],
  ['a broadcast to someone outside', 'invented', '', (h) => h.channels.news!.pop()],
  ['a note that no instance heard', 'lost', 'The note', (h) => h.notesSent.push('x')],
  [
    'a response that its planner never got',
    'lost',
    'The response',
    (h) => (planned(h, 'flaky').responses = []),
  ],
  [
    'two responses to a planned task',
    'closed-twice',
    'The planner',
    (h) => planned(h, 'flaky').responses.push('x'),
  ],
  [
    'a planned task that closed twice',
    'closed-twice',
    'The log',
    (h) => repeat(h, first(h, 'chore', 'task.closed')),
  ],
  [
    'a planned task that never closed',
    'wrong-outcome',
    'logged undefined',
    (h) => drop(h, first(h, 'chore', 'task.closed')),
  ],
  [
    'a task that outlived its dependency',
    'wrong-outcome',
    'should be cancelled',
    (h) => (planned(h, 'doomed').final!.status = 'completed'),
  ],
  [
    "another task's result",
    'wrong-outcome',
    'has the result',
    (h) => (planned(h, 'chore').final!.result = 'x'),
  ],
  [
    'a failure that cost two retries',
    'wrong-outcome',
    'retried 2',
    (h) => repeat(h, first(h, 'flaky', 'task.retrying')),
  ],
  [
    'a sub-task that was made again',
    'child-repeated',
    '',
    (h) => repeat(h, { type: 'task.opened', parent_task_id: planned(h, 'parent').id }),
  ],
  [
    'two equal requests that made one sub-task',
    'wrong-outcome',
    '1 sub-tasks',
    (h) => drop(h, { type: 'task.opened', parent_task_id: planned(h, 'parent').id }),
  ],
  [
    'a delivery before a dependency',
    'started-early',
    'had completed',
    (h) => drop(h, first(h, 'later', 'task.closed')),
  ],
  [
    'a delivery before a start time',
    'started-early',
    'delivered at',
    (h) => (planned(h, 'later').notBefore = '9999'),
  ],
  [
    'a retry before its back-off',
    'started-early',
    'delivered at',
    (h) => rewrite(h, first(h, 'flaky', 'task.retrying'), /"retry_at":"\d{4}/, '"retry_at":"9999'),
  ],
  ['a run before a start time', 'started-early', 'ran at', (h) => (runOf(h, 'later').at = '1999')],
  ['a run that lacks a result', 'started-early', 'without', (h) => runOf(h, 'dependent').inputs.pop()],
  [
    'a report that counts twice',
    'usage-wrong',
    'parent-',
    (h) => (planned(h, 'parent').final!.usage.tokens *= 2),
  ],
  ['a total that is off by a billionth', 'usage-wrong', 'The bus', (h) => (h.totalUsage!.usd += 1e-9)],
  ['a run with no claim', 'held-twice', 'no claim', (h) => h.runs.push({ ...h.runs[0]!, instance: 'x' })],
  [
    'two claims on one task',
    'held-twice',
    'while one',
    (h) => append(h, task('t'), claimed('t'), claimed('t', 'two')),
  ],
  [
    'an instruction for another instance',
    'misrouted',
    '',
    (h) =>
      append(h, task('t'), claimed('t'), note('n', { task_id: 't' }), given('n', 'two', { task_id: 't' })),
  ],
  [
    'a note ahead of a note',
    'overtaken',
    'the message n',
    (h) => append(h, note('n'), note('m'), given('m')),
  ],
  [
    'a task ahead of its context',
    'overtaken',
    'the message n',
    (h) => append(h, note('n'), task('t'), claimed('t')),
  ],
  [
    'a task whose context another instance holds',
    'overtaken',
    'the message n',
    (h) => append(h, note('n'), task('t'), given('n', 'two'), claimed('t')),
  ],
  [
    'a note ahead of a task that had a slot',
    'overtaken',
    'free slot',
    (h) => {
      h.notesHeard.push({ ref: 'n', slotFree: true });
      append(h, task('t'), note('n'), given('n'), { type: 'message.acked', ref: 'n' });
    },
  ],
  [
    'tasks out of order outside a pool',
    'overtaken',
    'no capacity',
    (h) => append(h, task('t'), task('u', 'high'), given('u')),
  ],
  [
    'an urgent task left waiting',
    'priority-ignored',
    '',
    (h) => append(h, task('t', 'high'), task('u'), claimed('u')),
  ],
  [
    'an older task left waiting',
    'priority-ignored',
    '',
    (h) => append(h, task('t'), task('u'), claimed('u')),
  ],
];
