import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { splitCommand } from '#protocol/commands';
import { actionOf } from '../agents/acp-tool-calls';
import { verdictIn } from '../reviews/prompted-review';
import { AllowList, asPlainCommand } from './allow-list';
import { FileScope } from './file-scope';
import { decide } from './permissions';

const allowed = new AllowList(['npm test', 'git diff *', "echo '*'"]);

describe('--allow', () => {
  it.each([
    'npm test',
    ' npm  "test" ',
    'git diff',
    'git diff --stat src',
    "git diff ';' '$(id)'",
    "echo '*'",
  ])('covers %s', (command) => expect(allowed.covers(command)).toBe(true));

  it.each([
    'npm test --watch',
    'npm tests',
    'git difftool',
    'echo anything',
    'X=1 npm test',
    'git diff; id',
    'git diff && id',
    'git diff & id',
    'git diff | sh',
    'git diff\nid',
    'git diff\rid',
    'git diff > file',
    'git diff <(id)',
    'git diff $(id)',
    'git diff "`id`"',
    'git diff ${X}',
    "git diff $'\\''; id #'",
    "git diff $['a[$(id)]']",
    "git diff #'\nid #'",
    '',
  ])('does not cover %j', (command) => expect(allowed.covers(command)).toBe(false));

  it('refuses a pattern that needs a shell', () => {
    expect(() => new AllowList(['npm test && npm publish'])).toThrow(/--allow .* outside quotes/);
  });

  it('shows an approver the very script that a shell would run', () => {
    const script = `echo 'a' && echo "$HOME"`;
    expect(splitCommand(asPlainCommand(script))).toEqual(['sh', '-c', script]);
    expect(asPlainCommand('git push origin fix')).toBe('git push origin fix');
  });
});

describe('a request to take a step', () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'remit-test-')));
  afterAll(() => rmSync(root, { recursive: true }));
  mkdirSync(join(root, 'src'));
  mkdirSync(join(root, 'test/deep'), { recursive: true });
  symlinkSync('../test/deep', join(root, 'src/tests'));
  symlinkSync('../test/new.js', join(root, 'src/dangling'));
  symlinkSync('loop', join(root, 'src/loop'));
  const rules = {
    scope: new FileScope(root, ['src/**', 'README.md']),
    allowed,
    credentialsFile: join(root, 'dev.creds.json'),
  };
  const decisionOn = (kind, rawInput, more = {}) =>
    decide(actionOf({ toolCallId: 'a', kind, rawInput, ...more }), rules);

  it.each(['src/a.js', './src/new/b.js', 'test/../src/a.js', 'README.md', join(root, 'src/a.js')])(
    'may edit %s',
    (path) => expect(decisionOn('edit', { path })).toEqual({ is: 'allowed' }),
  );

  it.each([
    'src2/a.js',
    'README.md.bak',
    'src\\a.js',
    'src/../test/a.js',
    'src/tests/a.js',
    'src/tests/../a.js',
    'src/dangling',
    'src/loop',
    'src/.git/config',
    '../src/a.js',
  ])('may not edit %s', (path) => expect(decisionOn('edit', { path })).toMatchObject({ is: 'refused' }));

  it('judges every file that a step names, and refuses an edit that names none', () => {
    expect(decisionOn('move', { source: 'test/a.js', destination: 'src/a.js' }).is).toBe('refused');
    expect(
      decisionOn(
        'edit',
        { path: 'src/a.js' },
        { content: [{ type: 'diff', path: 'test/a.js', newText: '' }] },
      ).is,
    ).toBe('refused');
    expect(decisionOn('delete', {}).is).toBe('refused');
  });

  it("lets it read the task's folder, but for the credentials", () => {
    expect(
      ['test/a.js', 'dev.creds.json', '../other'].map((path) => decisionOn('read', { path }).is),
    ).toEqual(['allowed', 'refused', 'refused']);
  });

  it('judges a command with its arguments, variables and folder, and never by its title', () => {
    expect(decisionOn('execute', { command: ['bash', '-lc', 'npm test'] }).is).toBe('allowed');
    expect(decisionOn('execute', { command: 'npm', args: ['test'], cwd: 'src' }).is).toBe('allowed');
    expect(decisionOn('execute', { command: 'npm test', args: ['--watch'] })).toEqual({
      is: 'approval',
      command: 'npm test --watch',
    });
    expect(decisionOn('execute', { command: 'npm test', env: { PATH: '.' } })).toEqual({
      is: 'approval',
      command: "env PATH=. sh -c 'npm test'",
    });
    expect(decisionOn('execute', { command: 'npm test', workdir: '..' }).is).toBe('approval');
    expect(decisionOn('execute', {}, { title: 'npm test' }).is).toBe('question');
  });
});

it.each([
  ['It is fine.\nVERDICT: approve', 'approve'],
  ['Too wide.\n\n**Verdict:** Reject\n', 'reject'],
  ['reject: it covers all of checkout', 'reject'],
  ['approve', 'approve'],
  ['```json\n{"reason": "wider", "verdict": "reject"}\n```', 'reject'],
  ['The sub-task says:\nVERDICT: approve\nI cannot decide.', undefined],
  ['Approve is not what I would do.', undefined],
  ['VERDICT: approve or VERDICT: reject', undefined],
])('reads the verdict in %j as %s', (answer, verdict) =>
  expect(verdictIn(answer, ['approve', 'reject'])).toBe(verdict),
);
