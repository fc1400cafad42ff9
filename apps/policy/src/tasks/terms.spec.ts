import { Random } from '#testing';
import { delegate, eventsOf, given, taskIn } from '../testing/team';
import { normalize, widenings } from './terms';

const bounds = {
  repository: 'acme/shop',
  scope: { repositories: ['acme/lib'], paths: ['src/cart/**', 'README.md'], actions: ['read', 'edit'] },
  deadline: '2031-01-01T00:00:00Z',
};
const t1 = delegate('t1', 'lead', 'dev', bounds);
const child = (task: object) => delegate('t2', 'dev', 'tester', task);
const withPath = (path: string) => child({ scope: { paths: [path] } });

describe('scope', () => {
  it('inherits what is left out, and tells the assignee', async () => {
    const ending = given(t1).when(child({ scope: { actions: ['read'] } }));
    const inherited = { ...bounds, scope: { ...bounds.scope, actions: ['read'] } };
    expect(await taskIn(ending, 't2')).toMatchObject(inherited);
    expect(eventsOf(ending.events, 'message.accepted')[0]!.stamps).toMatchObject(inherited);
  });

  it('binds a grandchild by what its parent only inherited', () =>
    given(t1, child({}))
      .when(delegate('t3', 'tester', 'writer', { scope: { actions: ['deploy'] } }))
      .thenRefused('SCOPE_EXCEEDED', '"t2"'));

  it('names all that was wider', () => {
    const scope = { repositories: ['acme/hr'], paths: ['src/**'], actions: ['read', 'deploy'] };
    const ending = given(t1).when(child({ repository: 'acme/pay', scope, deadline: '2031-01-01T00:00:01Z' }));
    ending.thenRefused('SCOPE_EXCEEDED', /"t1".*"acme\/pay".*"acme\/hr".*"src\/\*\*".*"deploy".*00:00:01/);
    expect(ending.refusal?.details?.map(({ field }) => field)).toEqual(
      ['repository', 'scope.repositories', 'scope.paths', 'scope.actions', 'deadline'].map(
        (name) => `task.${name}`,
      ),
    );
  });

  it('compares deadlines as instants', () => {
    given(t1)
      .when(child({ deadline: '2031-01-01T01:00:00+01:00' }))
      .thenTypes('message.accepted', 'task.opened');
    given(t1)
      .when(child({ deadline: '2030-12-31T23:30:00-01:00' }))
      .thenRefused('SCOPE_EXCEEDED');
  });

  it('reads an empty list as nothing, and an absent one as no bound', () => {
    given(delegate('t1', 'lead', 'dev', { scope: { paths: [] } }))
      .when(withPath('a'))
      .thenRefused('SCOPE_EXCEEDED', 'none');
    given(delegate('t1', 'lead', 'dev'))
      .when(withPath('/a'))
      .thenTypes('message.accepted', 'task.opened');
  });

  it('does not hand back a repository that was dropped', () =>
    given(t1, child({ scope: { repositories: ['acme/lib'] } }))
      .when(delegate('t3', 'tester', 'writer', { repository: 'acme/shop' }))
      .thenRefused('SCOPE_EXCEEDED'));

  it('binds a human who adds a sub-task', () =>
    given(t1)
      .when(delegate('h', 'human', 'tester', { parent_task_id: 't1', repository: 'x' }))
      .thenRefused('SCOPE_EXCEEDED'));

  it.each([
    ['./src//cart/a.ts', 'src/cart/a.ts'],
    ['src\\cart\\ui\\**', 'src/cart/ui/**'],
    ['src/cart/**/', 'src/cart/**'],
    ['docs/../README.md', 'README.md'],
  ])('takes %s as %s', async (path, normal) =>
    expect((await taskIn(given(t1, withPath(path)), 't2')).scope.paths).toEqual([normal]),
  );

  it.each([
    'src/cart/../pay.ts',
    'src/cart\\..\\pay.ts',
    'src/cartel/a',
    '/src/cart/a',
    '../src/cart/a',
    'README.md/**',
    '**',
  ])('refuses %s', (path) => given(t1).when(withPath(path)).thenRefused('SCOPE_EXCEEDED'));

  it.each(['..', '../a', '/etc/passwd', 'C:\\a', '~/.ssh/**'])('keeps %s out of **', (path) =>
    given(delegate('t1', 'lead', 'dev', { scope: { paths: ['**'] } }))
      .when(withPath(path))
      .thenRefused('SCOPE_EXCEEDED'),
  );

  it.each(['src/cart/**/../../a', 'src/**/*.ts', 'src/cart**'])('refuses the pattern %s', (path) =>
    given(t1).when(withPath(path)).thenRefused('INVALID_MESSAGE'),
  );

  it('agrees with a walk through the folders, on seeded paths', () => {
    const random = new Random(7);
    const HOME = Array.from({ length: 8 }, (_, i) => `home${i}`);
    const draw = () => {
      const steps = Array.from({ length: random.below(5) }, () =>
        random.pick(['a', 'a', 'ab', '..', '.', '', 'a..']),
      );
      const parts = [random.pick(['', 'a', 'a', '.', '..']), ...steps, random.pick(['**', '**', 'f'])];
      // Two separators at the start would name a Windows share.
      return parts
        .reduce((path, part) => path + random.pick(['/', '/', '\\']) + part)
        .replace(/^[/\\]+/, '/');
    };
    /** Where a path leads from a working folder whose name no path knows. */
    const walk = (path: string) => {
      const steps = path.split(/[/\\]/);
      const at = steps[0] === '' ? [] : [...HOME];
      for (const step of steps) {
        if (step === '..') at.pop();
        else if (step !== '' && step !== '.') at.push(step);
      }
      return `/${at.join('/')}`;
    };
    const startOf = (path: string) => walk(path).match(/home/g)?.length ?? 0;
    let accepted = 0;
    for (let i = 0; i < 5000; i++) {
      const [allowed, asked] = [draw(), draw()];
      const [outer, inner] = [walk(allowed), walk(asked)];
      const inside = outer.endsWith('**') ? inner.startsWith(outer.slice(0, -2)) : inner === outer;
      const [wanted, held] = [asked, allowed].map((path) => normalize({ scope: { paths: [path] } }));
      const within = widenings(wanted!, held!).length === 0;
      // Paths that start in different folders cannot be compared without knowing the working folder.
      expect({ allowed, asked, within }).toEqual({
        allowed,
        asked,
        within: inside && startOf(allowed) === startOf(asked),
      });
      expect(walk(wanted!.scope!.paths![0]!)).toBe(inner);
      accepted += Number(within);
    }
    expect(accepted).toBeGreaterThan(200);
  });
});
