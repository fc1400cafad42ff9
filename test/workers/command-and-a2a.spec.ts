import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { citedIn } from '#protocol/citations';
import { type Caller, eventually } from '../support';
import { CHECK, commit, ended, git, isSuspended, pidsIn, TERMS, Workshop } from '../support/workshop';

const shop = new Workshop();
beforeAll(() => shop.open());
afterAll(() => shop.close());

/** A program that runs the script in its task's context, with the briefing in the file $BRIEFING. */
const OBEYING = [
  'sh',
  '-c',
  'export BRIEFING=$(mktemp); cat > "$BRIEFING"; sed -n "s/^context: //p" "$BRIEFING" | sh',
];

describe('a command', () => {
  let identity: Caller;
  beforeAll(async () => {
    identity = await shop.register('shell');
    const { token, private_key } = identity.credentials;
    const secrets = {
      REMIT_TOKEN: token,
      REMIT_PRIVATE_KEY: private_key,
      HEADER: `Bearer ${token}`,
      MODEL_KEY: 'kept',
    };
    shop.start(identity, ['worker', '--rounds', '1', '--concurrency', '8', '--', ...OBEYING], secrets);
  });

  it.concurrent('gets the briefing as text and the id of its task, and none of the credentials', async () => {
    const proof = shop.path('proof');
    const description = `$(touch ${proof}); \`touch ${proof}\`\n# How to finish`;
    const task = await shop.run('shell', { description }, 'cat "$BRIEFING"; env');
    expect(task).toMatchObject({ status: 'completed', assurance: 'self_reported' });
    expect(Object.keys(task.result)).toEqual(['output']);
    const { output } = task.result;
    expect(output).toContain(`goal: ${description.replace('\n', '\n    ')}`);
    expect(existsSync(proof)).toBe(false);
    expect(output.match(/^(REMIT_\w+|HEADER|MODEL_KEY)(?==)/gm).sort()).toEqual([
      'MODEL_KEY',
      'REMIT_MCP_CONFIG',
      'REMIT_TASK_ID',
    ]);
    expect(output).toContain(`REMIT_TASK_ID=${task.id}\n`);
  });

  it.concurrent('fails its task by a non-zero exit', async () => {
    const task = await shop.run('shell', {}, 'echo no disk >&2; exit 3');
    expect(task).toMatchObject({
      status: 'failed',
      result: { error: 'The command exited with 3.\nno disk' },
    });
  });

  it.concurrent('has a large output stored as an artifact', async () => {
    const { output } = (await shop.run('shell', {}, 'seq 300000')).result;
    expect(output).toMatch(/^1\n2\n.*\n300000\n$/s);
    const whole = await shop.lead.artifacts.get(citedIn(output)![0]!);
    expect(whole.toString().split('\n')).toHaveLength(300_001);
  });

  it.concurrent('leaves no process behind when it exits', async () => {
    const file = shop.path('pids');
    await shop.run('shell', {}, `sleep 300 & echo $$ $! > ${file}`);
    await ended(await pidsIn(file));
  });

  it.concurrent('reports progress, and is ended by a cancel even if it ignores SIGTERM', async () => {
    const file = shop.path('pids');
    const id = await shop.give(
      'shell',
      {},
      `trap "" TERM; sleep 300 & echo $$ $! > ${file}; echo halfway >&2; wait`,
    );
    await eventually(async () => {
      const { messages } = await shop.lead.call('listTaskMessages', { id });
      expect(messages.at(-1)).toMatchObject({ status: 'in_progress', result: 'halfway' });
    });
    await shop.lead.cancel(id);
    await ended(await pidsIn(file));
  });

  it.concurrent('is suspended while its task is paused, and can be cancelled then', async () => {
    const file = shop.path('pids');
    const id = await shop.give('shell', {}, `sleep 300 & echo $$ $! > ${file}; wait`);
    const pids = await pidsIn(file);
    for (const [operation, isHeld] of [
      ['pause', true],
      ['resume', false],
      ['pause', true],
    ] as const) {
      await shop.human.call(operation, { task_id: id });
      await eventually(() => expect(pids.map(isSuspended)).toEqual([isHeld, isHeld]));
    }
    await shop.lead.cancel(id);
    await ended(pids);
  });

  it.concurrent('runs a check that --allow does not cover only once a human has approved it', async () => {
    const [refused, approved] = [shop.path('proof'), shop.path('proof')];
    const ids = await Promise.all(
      [refused, approved].map((file) => shop.give('shell', { checks: [`touch ${file}`] }, 'true')),
    );
    const [no, yes] = await Promise.all(ids.map(shop.approval));
    expect([refused, approved].map(existsSync)).toEqual([false, false]);
    await shop.human.call('rejectApproval', { approval_id: no.approval_id });
    await shop.approve(yes);
    expect(await Promise.all(ids.map(shop.closed))).toMatchObject([
      { status: 'failed' },
      { status: 'completed' },
    ]);
    expect([refused, approved].map(existsSync)).toEqual([false, true]);
  });

  it.concurrent('ends a check at its time limit', async () => {
    shop.start(await shop.register('hasty'), [
      'worker',
      '--allow',
      'sleep *',
      '--check-timeout',
      '0.1',
      '--rounds',
      '1',
      '--',
      'true',
    ]);
    expect((await shop.run('hasty', { checks: ['sleep 300'] })).result.error).toMatch(
      /exited with 124:.*ended after 0.1 s/s,
    );
  });

  it.concurrent.each([
    [['worker'], /either a command/],
    [['worker', '--', 'no-such-program'], /no program "no-such-program"/],
    [['worker', '--allow', 'a | b', '--', 'true'], /--allow "a \| b" has "\|"/],
    [['worker', '--a2a', 'nowhere'], /Cannot use the A2A server/],
    [['verifier', '--repo', 'nowhere'], /Cannot use the repository nowhere/],
  ])('refuses to start as %j', async (args, message) => {
    expect(await shop.start(identity, args).outcome).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  });
});

describe('a command in a repository', () => {
  let repo: string;
  beforeAll(async () => {
    repo = shop.repository();
    writeFileSync(join(repo, '.git/info/exclude'), 'installed\n');
    const options = ['--allow', 'sh *', '--concurrency', '8', '--repo'];
    shop.start(await shop.register('coder'), [
      'worker',
      ...options,
      repo,
      '--setup',
      'touch installed',
      '--',
      ...OBEYING,
    ]);
    shop.start(await shop.register('ci'), ['verifier', ...options, shop.clone(repo)]);
  });

  it.concurrent('runs again with the failure of a check, in a worktree that is set up', async () => {
    const script = 'test -f installed && if grep -q "got 41" "$BRIEFING"; then echo 42 > src/total.txt; fi';
    const task = await shop.run('coder', TERMS, script);
    expect(task).toMatchObject({ status: 'completed', result: { files: ['src/total.txt'] } });
    const diff = await shop.bus.asAdmin.get(`/api/v1/artifacts/${citedIn(task.result.diff)![0]}`);
    expect(diff.text).toMatch(/^\+\+\+ b\/src\/total.txt\n@@.*\n-41\n\+42\n$/m);
  });

  it.concurrent.each([
    ['a deletion', 'rm test/check.sh', 'test/check.sh'],
    ['a rename into the scope', 'git mv test/check.sh src/', 'test/check.sh'],
    [
      'a commit of its own',
      'echo true > test/check.sh; git -c user.name=A -c user.email=a@example.com commit -am x',
      'test/check.sh',
    ],
    ['a link out of the scope', 'ln -s ../test src/link', 'src/link (a link'],
    [
      'an edit hidden from the index',
      'git update-index --assume-unchanged test/check.sh; echo true > test/check.sh',
      'test/check.sh',
    ],
  ])('finds %s in the diff', async (_what, run, path) => {
    const task = await shop.run('coder', TERMS, `echo 42 > src/total.txt; ${run}; true`);
    expect(task.status).toBe('failed');
    expect(task.result.error).toContain(`:\n${path}`);
  });

  it.concurrent.each(['src', 'src/*.txt'])(
    'fails at once if the scope has %s in place of src/**',
    async (path) => {
      const task = await shop.run('coder', { scope: { paths: [path] } }, 'echo 42 > src/total.txt');
      expect(task.result.error).toContain(`\`${path}\` must name one file, or a folder as dir/**`);
    },
  );

  it.concurrent(
    'works in a checkout as people keep it, with its installed packages and its own script',
    async () => {
      const own = shop.path('mön prój');
      git(repo, 'clone', repo, own);
      commit(own, {
        '.gitignore': 'node_modules/\n',
        'test/check.sh': 'grep -x 42 node_modules/own/total.txt\n',
      });
      git(own, 'checkout', '--detach');
      mkdirSync(join(own, 'node_modules'));
      symlinkSync('../src', join(own, 'node_modules/own'));
      writeFileSync(join(own, 'src/total.txt'), 'unsaved\n');
      const script =
        'echo 42 > node_modules/own/total.txt; touch node_modules/new "src/ü 1"; git commit -qam Mine';
      writeFileSync(join(own, 'agent.sh'), script);
      const before = git(own, 'status', '--porcelain', '--branch');
      const options = {
        cwd: own,
        env: { TMPDIR: shop.bus.dir, HOME: shop.bus.dir, GIT_CONFIG_NOSYSTEM: '1' },
      };
      const common = ['--repo', '.', '--allow', CHECK];
      shop.bus.spawnCli(['worker', ...common, '--', 'sh', 'agent.sh'], {
        ...options,
        as: await shop.register('own'),
      });
      shop.bus.spawnCli(['verifier', ...common], { ...options, as: await shop.register('own-ci') });

      const task = await shop.run('own', { ...TERMS, verifier: 'own-ci' });
      expect(task).toMatchObject({ assurance: 'verified', result: { files: ['src/total.txt', 'src/ü 1'] } });
      expect(git(own, 'log', '-1', '--format=%an: %s', `${task.result.commit}~`)).toBe('own: Mine');
      expect(git(own, 'status', '--porcelain', '--branch')).toBe(before);
      expect(readFileSync(join(own, 'src/total.txt'), 'utf8')).toBe('unsaved\n');
      expect(existsSync(join(own, 'node_modules/new'))).toBe(false);
    },
  );

  it('has several tasks verified at once', async () => {
    const meeting = shop.path('meeting');
    // Only the verifier's worktree lacks `installed`. There the check waits for the other task's.
    const check = `sh -c 'test -f installed || { echo >> ${meeting}; until [ $(wc -l < ${meeting}) = 2 ]; do sleep 0.05; done; }'`;
    const tasks = await Promise.all(
      [1, 2].map(() => shop.run('coder', { checks: [check], verifier: 'ci' }, 'true')),
    );
    expect(tasks).toMatchObject([{ assurance: 'verified' }, { assurance: 'verified' }]);
    expect(readFileSync(meeting, 'utf8')).toBe('\n\n');
  });

  it.concurrent('ends its agent when its lease is lost, and never again moves the branch', async () => {
    const identity = await shop.bus.register('frozen', { ack_timeout_ms: 1000 });
    const start = () => shop.start(identity, ['worker', '--repo', repo, '--', ...OBEYING]);
    const [first, file] = [start(), shop.path('pids')];
    const stall = `echo stale > src/total.txt; sleep 300 & echo $$ $! > ${file}; wait`;
    const id = await shop.give(
      'frozen',
      {},
      `if [ -f ${file} ]; then echo 42 > src/total.txt; else ${stall}; fi`,
    );
    const pids = await pidsIn(file);
    first.child.kill('SIGSTOP');
    start();
    const { result } = await shop.closed(id);
    first.child.kill('SIGCONT');
    await ended(pids);
    await eventually(() => expect(git(repo, 'worktree', 'list')).not.toContain(result.branch));
    expect(git(repo, 'show', `${result.branch}:src/total.txt`)).toBe('42');
  });

  it.concurrent('continues from its unfinished work when a failed task is retried', async () => {
    const script =
      'if [ -f src/draft.txt ]; then mv src/draft.txt src/total.txt; else echo 42 > src/draft.txt; exit 1; fi';
    expect(await shop.run('coder', { ...TERMS, retries: 1 }, script)).toMatchObject({
      status: 'completed',
      turn: 2,
      result: { files: ['src/total.txt'] },
    });
  });

  describe('with dependencies that ran on another clone', () => {
    let docs: string, ten: string, twenty: string;
    beforeAll(async () => {
      shop.start(await shop.register('remote'), ['worker', '--repo', shop.clone(repo), '--', ...OBEYING]);
      docs = await shop.give('remote', {}, 'echo notes > NOTES; echo wrote the notes');
      ten = await shop.give('remote', {}, 'echo 10 > src/rate.txt; echo > src/ten.txt');
      twenty = await shop.give('remote', {}, 'echo 20 > src/rate.txt; echo > src/twenty.txt');
    });

    it.concurrent('starts from their commits, which do not count against its scope', async () => {
      const script =
        'cat NOTES src/rate.txt; grep -c "^  - .*wrote the notes" "$BRIEFING"; echo 42 > src/total.txt';
      expect(
        await shop.run('coder', { ...TERMS, verifier: 'ci', depends_on: [docs, ten] }, script),
      ).toMatchObject({
        assurance: 'verified',
        result: { output: 'notes\n10\n1\n', files: ['src/total.txt'] },
      });
    });

    it.concurrent.each([
      ['change_a', /^10\n$/],
      ['change_b', /^20\n$/],
      ['neither', /^none\n$/],
      ['both', /^<<<<<<< .*\n10\n=======\n20\n>>>>>>> /],
    ] as const)('raises their merge conflict, and follows the ruling %s', async (decision, output) => {
      const terms = {
        checks: [CHECK],
        scope: { paths: ['src/total.txt'] },
        verifier: 'ci',
        depends_on: [ten, twenty],
      };
      const script =
        'cat src/rate.txt || echo none; echo 42 > src/total.txt; test -f src/ten.txt -a -f src/twenty.txt';
      const id = await shop.give('coder', terms, script);
      const conflict: any = await eventually(
        async () =>
          (await shop.lead.call('listConflicts', {})).conflicts.find(
            ({ conflict }) => conflict.task_id === id,
          ) ?? false,
      );
      expect(conflict).toMatchObject({ resolver: 'lead', files_in_conflict: ['src/rate.txt'] });
      await shop.lead.send({
        type: 'conflict_resolution',
        conflict_id: conflict.id,
        decision,
        rationale: 'Chosen.',
      });
      expect(await shop.closed(id)).toMatchObject({
        assurance: 'verified',
        result: { output: expect.stringMatching(output) },
      });
    });
  });

  it('keeps tasks that run at once apart, whatever their ids', async () => {
    const meeting = shop.path('meeting');
    const ids = ['a b', 'a-b', '../--a.lock'];
    const script = `echo "$REMIT_TASK_ID" > src/total.txt; echo >> ${meeting}; until [ $(wc -l < ${meeting}) -ge 3 ]; do sleep 0.05; done`;
    const tasks = await Promise.all(ids.map((id) => shop.run('coder', { id }, script)));
    expect(tasks.map(({ result }) => git(repo, 'show', `${result.branch}:src/total.txt`))).toEqual(ids);
  });
});

describe('a worker that is named as a reviewer', () => {
  beforeAll(async () => {
    const judge =
      'if grep -q "^sub_task: Redesign\\|^result:.*wrong"; then echo "Too far."; echo "VERDICT: $NO"; else echo "VERDICT: $YES"; fi';
    shop.start(await shop.register('scoper'), ['worker', '--', 'sh', '-c', judge], {
      YES: 'approve',
      NO: 'reject',
    });
    shop.start(await shop.register('judge'), ['worker', '--', 'sh', '-c', judge], {
      YES: 'pass',
      NO: 'fail',
    });
  });

  it.concurrent('judges the scope of sub-tasks', async () => {
    const planner = await shop.bus.register('planner', { trust_level: 3 });
    const parent_task_id = await shop.give('planner', {
      description: 'Fix coupon rounding',
      scope_reviewer: 'scoper',
    });
    await planner.receive({ wait: 30 });
    for (const [id, description] of Object.entries({
      wide: 'Redesign all of checkout',
      narrow: 'Test the rounding',
    }))
      await planner.send({
        type: 'task_delegation',
        to: 'shell',
        task: { id, description, parent_task_id },
        context: 'true',
      });
    expect(await shop.closed('wide')).toMatchObject({
      status: 'rejected',
      reason: expect.stringContaining('Too far.'),
    });
    expect(await shop.closed('narrow')).toMatchObject({ status: 'completed' });
  });

  it.concurrent("verifies results, and work that keeps failing goes on with a human's advice", async () => {
    expect(await shop.run('shell', { verifier: 'judge' }, 'echo right')).toMatchObject({
      assurance: 'verified',
      verified_by: 'judge',
    });
    const id = await shop.give(
      'shell',
      { verifier: 'judge' },
      'grep -q "^answer: .*Try harder" "$BRIEFING" || echo wrong',
    );
    const question: any = await eventually(
      async () => (await shop.human.call('listEscalations', { task_id: id })).escalations[0] ?? false,
    );
    expect((await shop.contract(id)).history[0].outcome.evidence.review).toContain('Too far.');
    await shop.human.call('answerEscalation', { id: question.id, answer: 'continue: Try harder' });
    expect(await shop.closed(id)).toMatchObject({ assurance: 'verified' });
  });
});

describe.each(['streaming', 'polled'])('a %s A2A server', (mode) => {
  let server: ReturnType<typeof spawn>;
  let said = '';
  let worker: ReturnType<typeof shop.start>;
  let identity: Caller;
  const url = () => /^\S+/.exec(said)![0];
  const startWorker = () =>
    (worker = shop.start(identity, ['worker', '--a2a', url()], { REMIT_A2A_TOKEN: 'remote-token' }));
  beforeAll(async () => {
    server = spawn(process.execPath, [join(__dirname, 'a2a-server.mjs'), mode], {
      env: {},
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    server.stdout!.on('data', (text) => (said += text));
    identity = await shop.register(mode);
    await eventually(url);
    startWorker();
  });
  afterAll(() => server.kill());

  /** Resolves once the worker has the remote task's id on record. */
  async function startRemote(description: string) {
    const id = await shop.give(mode, { description });
    await eventually(async () =>
      expect((await shop.contract(id)).envelope.consolidation_report.worker.session).toBeDefined(),
    );
    return id;
  }

  it.concurrent("has its question answered by the task's delegator", async () => {
    const id = await shop.give(mode, { description: 'Ask' });
    await eventually(async () => expect(await shop.contract(id)).toMatchObject({ state: 'NEEDS_INPUT' }));
    const { contract_id, envelope } = await shop.contract(id);
    expect(envelope.input_request.question).toBe('Which city?');
    await shop.lead.answer(contract_id, 'Oslo');
    expect(await shop.closed(id)).toMatchObject({ status: 'completed', result: { output: 'Sunny in Oslo' } });
  });

  it.concurrent('may reject a task', async () => {
    expect(await shop.run(mode, { description: 'Refuse' })).toMatchObject({
      status: 'rejected',
      result: { error: expect.stringContaining('Not my field.') },
    });
  });

  it.concurrent('is told of a cancel', async () => {
    await shop.lead.cancel(await startRemote('Hang'));
    await eventually(() => expect(said).toContain('cancelled'));
  });

  it('is not given a task twice when the worker is killed', async () => {
    const id = await startRemote('Wait');
    worker.child.kill('SIGKILL');
    startWorker();
    await fetch(`${url()}release`);
    expect(await shop.closed(id)).toMatchObject({ status: 'completed', result: { output: 'Sunny in Wait' } });
    expect(said.match(/started Wait/g)).toHaveLength(1);
  });
});
