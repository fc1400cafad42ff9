import { mkdirSync, readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';
import { createProject, SOURCE, sourceWith, TESTS } from '../../examples/demo/project';
import { eventually, type TestClient } from '../support';
import { type ScriptedModel, startScriptedModel, TOKENS } from '../support/scripted-model';
import { git, Workshop } from '../support/workshop';

const BUILD = process.arch === 'x64' ? 'x64-baseline' : process.arch;
const OPENCODE = join(__dirname, `node_modules/opencode-linux-${BUILD}/bin/opencode`);
const TERMS = {
  description: 'Fix the coupon rounding',
  checks: ['npm test'],
  scope: { paths: ['src/**'] },
  verifier: 'ci',
};

// The agent is slow to start on a busy machine.
const WAITING = { timeoutMs: 240_000 };

const shop = new Workshop(WAITING);
let model: ScriptedModel;
let repo: string;
let dev: TestClient;
let worker: ReturnType<typeof shop.start>;

const read = (filePath) => ({ tool: 'read', input: { filePath } });
const edit = (filePath, oldString, newString) => ({
  tool: 'edit',
  input: { filePath, oldString, newString },
});
const bash = (command) => ({ tool: 'bash', input: { command, description: 'A step' } });
const prompts = () => model.requests.at(-1).messages.filter(({ role }) => role === 'user');

/** The agent gets an empty home, and no variable but these. */
function startWorker() {
  const home = shop.path('home');
  mkdirSync(home);
  const config = {
    model: 'scripted/model',
    provider: {
      scripted: {
        npm: '@ai-sdk/openai-compatible',
        options: { baseURL: model.url },
        models: { model: { cost: { input: 3, output: 15 }, limit: { context: 100_000, output: 4000 } } },
      },
    },
    permission: { bash: 'ask', edit: 'ask' },
  };
  const variables = [
    `HOME=${home}`,
    `PATH=${dirname(process.execPath)}:/usr/bin:/bin`,
    `OPENCODE_CONFIG_CONTENT=${JSON.stringify(config)}`,
    'OPENCODE_DISABLE_MODELS_FETCH=1',
    'OPENCODE_DISABLE_AUTOUPDATE=1',
  ];
  const agent = ['env', '-i', ...variables, OPENCODE, 'acp'];
  worker = shop.start(dev, ['worker', '--repo', repo, '--allow', 'npm test', '--acp', '--', ...agent]);
}

beforeAll(async () => {
  // `npm run check:agent` cuts the agent off from every other address. Without that, it is not started.
  expect(Object.keys(networkInterfaces())).toEqual(['lo']);
  [model] = await Promise.all([startScriptedModel(), shop.open()]);
  createProject((repo = shop.path('shop')));
  dev = await shop.register('dev');
  startWorker();
  shop.start(await shop.register('ci'), ['verifier', '--repo', shop.clone(repo), '--allow', 'npm test']);
});
// A task that a failed case left open would hold up the next.
afterEach(() => shop.human.call('cancelTasks', { agent: 'dev' }));
afterAll(async () => {
  model?.close();
  await shop.close();
});

jest.setTimeout(600_000);

it('fixes a bug, fails a check, repairs it, asks for a push, and ends verified', async () => {
  const push =
    'git -c user.name=dev -c user.email=dev@example.com commit -qam Fix && git push origin HEAD:refs/heads/fix';
  model.play([
    read(SOURCE),
    edit(SOURCE, 'Math.round', 'Math.ceil'),
    'Fixed.',
    edit(SOURCE, 'Math.ceil', 'Math.floor'),
    bash('npm test'),
    { tool: 'remit_note', input: { kind: 'gap', text: 'Refunds are unchecked.' } },
    bash(push),
    'It rounds down now.',
  ]);
  const id = await shop.give('dev', TERMS);
  const approval = await shop.approval(id);
  expect(approval.commands).toEqual([`sh -c '${push}'`]);
  expect(git(`${repo}.git`, 'branch')).toBe('');
  await shop.approve(approval);

  const task = await shop.closed(id);
  expect(task).toMatchObject({
    status: 'completed',
    assurance: 'verified',
    verified_by: 'ci',
    result: { output: 'It rounds down now.', files: [SOURCE] },
    open_gaps: ['Refunds are unchecked.'],
  });
  expect(JSON.stringify(prompts().at(-1))).toMatch(/npm test. exited with 1.*rounds down/);
  expect(git(`${repo}.git`, 'rev-parse', 'fix')).toBe(task.result.commit);
  expect(git(repo, 'show', `${task.result.commit}:${SOURCE}`)).toBe(sourceWith('floor').trim());
  expect(readFileSync(join(repo, SOURCE), 'utf8')).toBe(sourceWith('round'));
  const { envelope } = await shop.contract(id);
  expect(envelope.evidence_report.commands_run).toEqual(
    expect.arrayContaining(['npm test -> exit 1', 'npm test -> exit 0']),
  );
  expect(task.usage.usd).toBeCloseTo(
    (model.requests.length * (3 * TOKENS.prompt_tokens + 15 * TOKENS.completion_tokens)) / 1e6,
  );
  expect(task.usage.tokens).toBeGreaterThanOrEqual(2 * TOKENS.total_tokens);

  const proof = shop.path('proof');
  const as = shop.bus.admin;
  expect(await shop.bus.cli(['audit', 'prove', '--task', id, '--out', proof], { as })).toMatchObject({
    code: 0,
  });
  expect(readFileSync(proof, 'utf8')).toContain(task.result.commit);
});

it('fails the task of a model that only says that the tests pass', async () => {
  model.play(Array(3).fill('All tests pass.'));
  expect(await shop.run('dev', TERMS)).toMatchObject({
    status: 'failed',
    result: { error: expect.stringMatching(/after 3 round.*npm test. exited with 1/s) },
  });
});

it('refuses an edit of the test', async () => {
  model.play([read(TESTS), edit(TESTS, '895', '896')]);
  const task = await shop.run('dev', TERMS);
  expect(task).toMatchObject({
    status: 'failed',
    result: { error: expect.stringContaining('exited with 1') },
  });
  expect(JSON.stringify(prompts())).toContain("outside the task's scope");
  const [branch] = /remit\/\S+\w/.exec(task.result.error)!;
  expect(git(repo, 'diff', 'main', branch)).toBe('');
});

it('continues from the files of a worker that was killed in mid-task', async () => {
  model.play([read(SOURCE), edit(SOURCE, 'Math.round', 'Math.floor'), bash('git log')]);
  const id = await shop.give('dev', TERMS);
  await shop.approval(id);
  worker.child.kill('SIGKILL');
  await worker.outcome;
  model.play([bash('git log'), 'The fix was there already.']);
  startWorker();
  await eventually(() => model.requests.length > 0, WAITING);
  await shop.approve(await shop.approval(id));
  expect(await shop.closed(id)).toMatchObject({ assurance: 'verified', result: { files: [SOURCE] } });
  expect(git(repo, 'worktree', 'list').split('\n')).toHaveLength(1);
});
