import type { InMemoryBus } from '#testing';
import { cancel, delegate, given, respond } from '../testing/team';

const { bus } = given(
  delegate('t1', 'lead', 'dev', { verifier: 'judge' }),
  delegate('t2', 'dev', 'tester'),
  delegate('t3', 'tester', 'writer'),
  delegate('t4', 'dev', 'writer'),
  respond('t3', 'writer', 'in_progress'),
  respond('t3', 'writer', 'completed'),
  cancel('t4', 'dev'),
);
const idsOf = ({ tasks }: { tasks: { id: string }[] }) => tasks.map(({ id }) => id).join(' ');
const list = (on: InMemoryBus, who: string, filter: object) => on.query(who, 'listTasks', filter).then(idsOf);

describe('reading tasks', () => {
  it.each([
    ['lead', 't1 t2 t3 t4'],
    ['dev', 't1 t2 t3 t4'],
    ['tester', 't2 t3'],
    ['writer', 't3 t4'],
    ['judge', 't1'],
    ['auditor', 't1 t2 t3 t4'],
  ])('shows %s only %s, whichever way it asks', async (who, visible) => {
    for (const id of ['t1', 't2', 't3', 't4']) {
      for (const operation of ['getTask', 'getTaskTree', 'listTaskMessages'] as const) {
        const outcome = await bus.query(who, operation, { id }).then(
          () => 'shown',
          ({ code }) => code,
        );
        expect([id, outcome]).toEqual([id, visible.includes(id) ? 'shown' : 'NOT_FOUND']);
      }
      const tree = await bus.query(who, 'getTaskTree', { id }).then(idsOf, () => '');
      const children = await list(bus, who, { parent_task_id: id });
      expect(`${tree} ${children}`.split(' ').filter((each) => !visible.includes(each))).toEqual([]);
    }
  });

  it('draws a tree with each parent before its children', async () =>
    expect(idsOf(await bus.query('lead', 'getTaskTree', { id: 't1' }))).toBe('t1 t2 t3 t4'));

  it.each([
    ['human', {}, 't4 t3 t2 t1'],
    ['human', { status: 'open' }, 't2 t1'],
    ['human', { status: 'closed' }, 't4 t3'],
    ['human', { status: 'cancelled' }, 't4'],
    ['human', { from: 'dev' }, 't4 t2'],
    ['human', { from: 'dev', to: 'writer' }, 't4'],
    ['human', { roots: true }, 't1'],
    ['lead', {}, 't1'],
    ['lead', { parent_task_id: 't2' }, 't3'],
    ['tester', { from: 'dev' }, 't2'],
  ])('lists for %s %j', async (who, filter, ids) => expect(await list(bus, who, filter)).toBe(ids));

  it("gives a task's messages in order", async () => {
    const { messages } = await bus.query('lead', 'listTaskMessages', { id: 't3' });
    expect(messages).toMatchObject([
      { type: 'task_delegation' },
      { status: 'in_progress' },
      { status: 'completed' },
    ]);
  });
});
