import { call } from '#testing';
import { cancel, delegate, finalize, given, MINUTE, respond } from '../testing/team';

const start = (id: string, from: string, to: string, description: string) =>
  delegate(id, from, to, { description, parent_task_id: undefined });
const times: string[] = [];
const minuteLater = (bus) => {
  bus.advance(MINUTE);
  times.push(new Date(bus.now).toISOString());
};

const { bus } = given(
  call('admin', 'updateAgent', { id: 'judge', contracts: true }),
  start('a', 'lead', 'dev', 'Fix the Invoice rounding in PROJ-142'),
  start('b', 'lead', 'tester', 'Test invoices for the café in Straße 5'),
  minuteLater,
  start('c', 'human', 'writer', '修复发票的错误, and the invoice footer'),
  start('d', 'human', 'judge', 'Judge the invoice'),
  start('e', 'lead', 'dev', 'Still open: invoice export'),
  respond('e', 'dev', 'in_progress', { result: 'halfway' }),
  minuteLater,
  respond('b', 'tester', 'failed', { result: 'timeout' }),
  minuteLater,
  respond('a', 'dev', 'completed', { result: { files: ['src/pay.ts'], cents: 1999 } }),
  finalize('d', 'COMPLETE', 'verdict reached'),
  minuteLater,
  cancel('c', 'human', 'obsolete'),
);
const page = (who: string, filter: object) => bus.query(who, 'listTasks', filter);
const list = async (who: string, filter: object) =>
  (await page(who, filter)).tasks.map(({ id }) => id).join('');

it.each([
  ['INVOICE', 'cdae'],
  ['rounding invoice', 'a'],
  ['invoice timeout', ''],
  ['rounding src/pay.ts 1999', 'a'],
  ['verdict', 'd'],
  ['proj-142', 'a'],
  ['cafe strasse', 'b'],
  ['发票', 'c'],
  ['票', 'c'],
  ['发错', ''],
  ['files', ''],
  ['halfway', ''],
  ['"invoice" OR timeout', ''],
  ['***', ''],
  ['closed', ''],
  [' ', 'edcba'],
])('finds by %j the tasks %j', async (search, ids) => expect(await list('auditor', { search })).toBe(ids));

it.each([
  ['human', { status: 'closed' }, 'cdab'],
  ['human', { status: 'completed', from: 'lead' }, 'a'],
  ['human', { search: 'invoice', status: 'open' }, 'e'],
  ['human', { search: 'invoice', status: 'pending' }, ''],
  ['human', { search: 'invoice', status: 'completed', to: 'dev' }, 'a'],
  ['dev', { search: 'invoice' }, 'ae'],
  ['tester', { search: 'invoice' }, ''],
  ['tester', { search: 'invoice', from: 'lead', to: 'dev' }, ''],
  ['tester', { status: 'closed' }, 'b'],
])('lists for %s %j', async (who, filter, ids) => expect(await list(who, filter)).toBe(ids));

it('applies a period to the time that the list is sorted by', async () => {
  const [first, second, third, fourth] = times;
  expect(await list('human', { since: first })).toBe('edc');
  expect(await list('human', { until: first, to: 'dev' })).toBe('ea');
  expect(await list('human', { since: second })).toBe('');
  expect(await list('human', { status: 'open', since: second })).toBe('');
  expect(await list('human', { status: 'closed', since: second, until: third })).toBe('dab');
  expect(await list('human', { status: 'closed', since: fourth })).toBe('c');
  expect(await list('human', { search: 'invoice', until: third })).toBe('dae');
  expect(await list('human', { search: 'invoice', until: '1960-01-01T00:00:00Z' })).toBe('');
});

it('pages through a search', async () => {
  const first = await page('human', { search: 'invoice', limit: 3 });
  expect(first.tasks).toHaveLength(3);
  expect(await page('human', { search: 'invoice', after: first.next })).toMatchObject({
    tasks: [{ id: 'e' }],
    next: null,
  });
});

it('counts what a filter lists, for each caller', async () => {
  const [first, second, third] = times;
  const periods = [
    {},
    { since: second },
    { until: third },
    { since: first, until: third },
    { since: third, until: third },
  ];
  const filters = [
    { status: 'closed' },
    { status: 'open' },
    { status: 'completed', to: 'dev' },
    { status: 'in_progress', search: 'invoice' },
  ];
  for (const who of ['human', 'dev'])
    for (const filter of periods.flatMap((period) => filters.map((each) => ({ ...each, ...period })))) {
      const { total } = await page(who, { ...filter, count: true, limit: 1 });
      expect([who, filter, total]).toEqual([who, filter, (await list(who, filter)).length]);
    }
  await expect(page('human', { count: true })).rejects.toThrow('count needs a status');
});

it("takes a root task's id as the context of its tree", async () => {
  expect(await list('human', { context_id: 'a' })).toBe('a');
  expect(await list('human', { context_id: 'e', status: 'open' })).toBe('e');
  expect(await list('tester', { context_id: 'a' })).toBe('');
});
