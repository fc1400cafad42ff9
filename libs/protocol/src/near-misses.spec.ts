import type { Message } from './messages';
import { nearMisses } from './near-misses';

const inTask = (fields: object) =>
  nearMisses({ type: 'task_delegation', to: 'dev', task: { id: 't', description: 'Do it', ...fields } });
const TIME = '2030-05-04T16:00:00Z';

describe('near misses', () => {
  it.each([
    ['verifer', 'qa', 'verifier'],
    ['verifer', 'Not An Id', 'verifier'],
    ['verfiier', 'qa', 'verifier'],
    ['varifier', 'qa', 'verifier'],
    ['Verifier', 'qa', 'verifier'],
    ['verifier_id', 'qa', 'verifier'],
    ['dedline', 'tomorrow', 'deadline'],
    ['dead_line', TIME, 'deadline'],
    ['parentTaskId', 't0', 'parent_task_id'],
    ['parent_task', 't0', 'parent_task_id'],
    ['scope-reviewer', 'qa', 'scope_reviewer'],
    ['scpoe', { paths: ['src/**'] }, 'scope'],
    ['scopes', { paths: ['src/**'] }, 'scope'],
    ['success_criterion', ['It builds'], 'success_criteria'],
    ['budget_usd', 5, 'budget.usd'],
    ['maxRetries', 3, 'retries'],
    ['dependencies', ['t0'], 'depends_on'],
    ['paths', ['src/**'], 'scope.paths'],
    ['parent_id', 't0', 'parent_task_id'],
  ])('take task.%s = %j for %s', (name, value, meant) =>
    expect(inTask({ [name]: value })).toEqual([
      `"task.${name}" is carried as your own field and has no effect. Did you mean task.${meant}?`,
    ]),
  );

  it('leave ordinary own fields alone', () =>
    expect(
      inTask({
        ...{ score: 5, scopes: ['read'], verified: true, headline: 'News', version: 'v2', reviewer: 'qa' },
        ...{
          title: 'x',
          type: 'bug',
          tags: [],
          notes: 'x',
          owner: 'qa',
          reporter: 'qa',
          plan: 'x',
          code: 'x',
        },
        ...{ dependencies: { zod: '4' }, retry: 'by hand', after: 'lunch' },
        ...{ ticket_id: 'x', uid: 'x', modifier: 'x', metadata: { verifer: 'qa' }, constructor: 'x' },
      }),
    ).toEqual([]));

  it('are none beside the declared field', () =>
    expect(inTask({ verifier: 'qa', verifiers: ['a'], budget: { usd: 1 }, budget_usd: 1 })).toEqual([]));

  it('are found in questions, in conflicts and in their changes', () => {
    const escalation = { reason: 'x', question: 'x', blockng: true, taskId: 't', agency: 'x', urgent: true };
    const conflict = { change_a: { agnet: 'dev' }, change_b: {}, files_in_conflict: [], deadlin: TIME };
    const sent: Message[] = [
      { type: 'human_escalation', escalation },
      { type: 'conflict_arbitration', to: 'judge', conflict },
    ];
    expect(sent.flatMap(nearMisses).map((warning) => /mean (.*)\?/.exec(warning)![1])).toEqual([
      'escalation.blocking',
      'escalation.task_id',
      'conflict.change_a.agent',
      'conflict.deadline',
    ]);
  });

  it('are ten at most', () =>
    expect(
      inTask(Object.fromEntries([...'abcdefghijklmnop'].map((c) => [`verifier${c}`, 'qa']))),
    ).toHaveLength(10));
});
