import { delegate, given, send } from '../testing/team';
import { normalizePath } from './paths';

const SPELLINGS = [
  [
    'C:\\Repo\\src',
    'c:/repo/SRC',
    '\\\\?\\C:\\Repo\\src',
    '//./c:/Repo/src',
    '\\??\\C:\\Repo\\src',
    'C:\\..\\Repo.\\lib\\..\\\\src ',
  ],
  ['\\\\Host\\Share\\src', '//host/share/src', '\\\\?\\UNC\\host\\share\\src', '\\\\host\\share\\..\\src'],
];
const within = (allowed: string, asked: string) =>
  given(delegate('t1', 'lead', 'dev', { scope: { paths: [allowed] } })).when(
    delegate('t2', 'dev', 'tester', { parent_task_id: 't1', scope: { paths: [asked] } }),
  );

describe('Windows paths', () => {
  it.each(SPELLINGS)('are within %s in any spelling', (...spellings) => {
    for (const allowed of spellings)
      for (const asked of spellings)
        within(`${allowed}\\**`, `${asked}/a.ts`).thenTypes('message.accepted', 'task.opened');
  });

  it.each([
    ['C:\\repo\\**', 'D:\\repo\\a.ts'],
    ['C:\\repo\\**', 'c:\\repo\\.. \\secret'],
    ['C:\\repo\\**', 'C:repo\\a.ts'],
    ['**', 'C:\\..\\secret'],
    ['**', '\\\\?\\C:\\secret'],
    ['\\\\host\\share\\**', '\\\\host\\other\\..\\share\\a.ts'],
    ['/repo/**', '/Repo/a.ts'],
    ['src/**', 'SRC\\a.ts'],
  ])('do not let %s cover %s', (allowed, asked) => within(allowed, asked).thenRefused('SCOPE_EXCEEDED'));

  it('keep the letter case of their names', () =>
    expect(['\\\\?\\c:\\Repo\\A.ts', 'c:\\'].map(normalizePath)).toEqual(['C:/Repo/A.ts', 'C:/']));

  it('are one file in a conflict', async () => {
    const conflict = { change_a: {}, change_b: {}, files_in_conflict: ['c:/repo/a.ts', 'C:\\Repo\\A.ts'] };
    const { bus } = given(send('lead', { type: 'conflict_arbitration', to: 'judge', conflict }));
    const { conflicts } = await bus.query('lead', 'listConflicts', { file: '\\\\?\\c:\\REPO\\a.ts' });
    expect(conflicts).toMatchObject([{ files_in_conflict: ['C:/Repo/A.ts'] }]);
  });
});
