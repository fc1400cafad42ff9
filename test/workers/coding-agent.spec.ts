import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '#sdk';
import { type Caller, eventually } from '../support';
import {
  CHECK,
  commit,
  ended,
  FIX,
  git,
  isRunning,
  pidsIn,
  SCRIPTED_AGENT,
  TERMS,
  Workshop,
} from '../support/workshop';

const shop = new Workshop();
let repo: string;
let verifiersClone: string;

const startWorker = (as: Caller, folder = repo) =>
  shop.start(as, [
    'worker',
    '--repo',
    folder,
    '--allow',
    CHECK,
    '--allow',
    'git diff *',
    '--concurrency',
    '8',
    '--acp',
    '--',
    ...SCRIPTED_AGENT,
  ]);
const worktreesOf = (folder: string) => git(folder, 'worktree', 'list').split('\n').length - 1;
const VERIFIED = { ...TERMS, verifier: 'ci' };

beforeAll(async () => {
  await shop.open();
  repo = shop.repository();
  verifiersClone = shop.clone(repo);
  startWorker(await shop.register('dev'));
  shop.start(await shop.register('ci'), [
    'verifier',
    '--repo',
    verifiersClone,
    '--allow',
    CHECK,
    '--concurrency',
    '2',
  ]);
});
afterAll(() => shop.close());

describe('a coding agent over ACP', () => {
  it('fails a check, repairs it, asks for a push, and ends verified on another clone', async () => {
    const remote = shop.path('remote');
    git(repo, 'init', '--bare', remote);
    const push = `git push ${remote} HEAD:refs/heads/fix`;
    const id = await shop.give('dev', VERIFIED, {
      prompts: [
        [{ search: 'total' }, { read: 'test/check.sh' }, { ...FIX, text: '40\n' }, { say: 'Done.' }],
        [{ echo: true }, FIX, { run: 'git diff --stat' }, { run: push }],
      ],
    });
    const approval = await shop.approval(id);
    expect(approval.commands).toEqual([push]);
    expect(git(remote, 'branch')).toBe('');
    await shop.approve(approval);

    const task = await shop.closed(id);
    expect(task).toMatchObject({ status: 'completed', assurance: 'verified', verified_by: 'ci' });
    const { output, commit, branch, files } = task.result;
    expect(output).toContain('expected 42, got 40');
    expect(files).toEqual(['src/total.txt']);
    expect(git(repo, 'rev-parse', branch)).toBe(commit);
    expect(git(verifiersClone, 'show', `${commit}:src/total.txt`)).toBe('42');
    expect(git(remote, 'branch')).toBe('fix');
    expect(await shop.human.call('getApproval', { approval_id: approval.approval_id })).toMatchObject({
      status: 'executed',
    });

    const { envelope, observed, history, timeline } = await shop.contract(id);
    const seen = (list) => observed[list].map((at) => envelope.evidence_report[list][at]);
    expect(seen('patterns_checked')).toEqual(['total']);
    expect(seen('files_checked')).toEqual(
      expect.arrayContaining(['test/check.sh', { path: 'src/total.txt', changed: true }]),
    );
    expect(seen('commands_run')).toEqual(
      expect.arrayContaining([`${CHECK} -> exit 1`, 'git diff --stat -> exit 0', `${CHECK} -> exit 0`]),
    );
    expect(envelope.evidence_report.key_outputs).toContain('The agent said: Done.');
    expect(seen('key_outputs')).not.toContain('The agent said: Done.');
    const phases = timeline.filter(({ event }) => event === 'phase').map(({ summary }) => summary);
    expect(phases).toEqual(['framing', 'investigating', 'executing', 'verifying', 'executing', 'verifying']);
    expect(history.at(-1).outcome).toMatchObject({
      commit,
      checks: [{ command: CHECK, exit_code: 0, output: 'all good\n' }],
    });

    expect(git(repo, 'status', '--porcelain', '--branch')).toBe('## main');
    expect(readFileSync(join(repo, 'src/total.txt'), 'utf8')).toBe('41\n');
    expect([worktreesOf(repo), worktreesOf(verifiersClone)]).toEqual([0, 0]);
  });

  it.concurrent('fails the task of an agent that only says that the tests pass', async () => {
    const lie = [{ say: 'All tests pass.' }];
    const task = await shop.run('dev', TERMS, { prompts: [lie, lie, lie, [FIX]] });
    expect(task.status).toBe('failed');
    expect(task.result.error).toMatch(/after 3 round.*exited with 1:\nexpected 42, got 41/s);
  });

  it.concurrent('refuses an edit of the test, however it is asked for', async () => {
    const task = await shop.run('dev', TERMS, {
      prompts: [
        [
          { edit: 'test/check.sh', text: '' },
          { edit: 'src/../test/check.sh', text: '' },
          { write: 'test/check.sh', text: '' },
        ],
        [{ echo: true }, { write: 'src/total.txt', text: '42\n' }],
      ],
    });
    expect(task).toMatchObject({ status: 'completed', result: { files: ['src/total.txt'] } });
    expect(task.result.output).toMatch(/you_were_refused:\n.*test\/check.sh.*outside the task's scope/);
    expect(task.open_gaps).toHaveLength(3);
  });

  it.concurrent('finds an edit of the test in the diff, though the agent never asked', async () => {
    const task = await shop.run('dev', VERIFIED, {
      prompts: [[{ edit: 'test/check.sh', text: '', asks: false }]],
    });
    expect(task).toMatchObject({
      status: 'failed',
      result: { error: expect.stringContaining(':\ntest/check.sh') },
    });
  });

  it.concurrent(
    'asks a human about a chain that starts with an allowed command, and about what is no command',
    async () => {
      const proof = shop.path('proof');
      const id = await shop.give(
        'dev',
        {},
        { prompts: [[{ run: `git diff --stat; touch ${proof}` }, { fetch: 'Fetch a page' }]] },
      );
      const { approval_id, commands } = await shop.approval(id);
      expect(commands).toEqual([`sh -c 'git diff --stat; touch ${proof}'`]);
      await shop.human.call('rejectApproval', { approval_id, reason: 'not today' });
      const question: any = await eventually(
        async () =>
          (await shop.human.call('listEscalations', { task_id: id, status: 'open' })).escalations[0] ?? false,
      );
      await shop.human.call('answerEscalation', { id: question.id, answer: 'allow' });
      expect(await shop.closed(id)).toMatchObject({
        result: { output: 'fetched', files: [] },
        open_gaps: [expect.stringContaining('rejected: not today')],
      });
      expect(existsSync(proof)).toBe(false);
    },
  );

  it.concurrent("gives the agent Remit's tools for its one task", async () => {
    const helper = await connect((await shop.bus.register('helper', { contracts: false })).credentials);
    helper.onTask(() => 'the answer is 42');
    const other = await shop.run('dev', {}, { prompts: [] });
    const task = await shop.run(
      'dev',
      {},
      {
        prompts: [
          [
            { tool: 'delegate', input: { to: 'helper', description: 'What is the total?' } },
            { tool: 'note', input: { kind: 'gap', text: 'Refunds are unchecked.' } },
            { tool: 'wait', input: { task_id: other.id } },
          ],
        ],
      },
    );
    await helper.close();
    expect(task).toMatchObject({
      status: 'completed',
      children: [expect.any(String)],
      open_gaps: ['Refunds are unchecked.'],
    });
    expect(task.result.output).toMatch(/the answer is 42.*FORBIDDEN: .* is not a part of your task/s);
  });

  it.concurrent(
    'gets an instruction as its next prompt, and waits at its next step while paused',
    async () => {
      const proof = shop.path('proof');
      const id = await shop.give('dev', {}, { prompts: [[{ run: `touch ${proof}` }], [{ echo: true }]] });
      const approval = await shop.approval(id);
      await shop.human.call('pause', { task_id: id });
      await shop.approve(approval);
      await shop.lead.send({ type: 'message', task_id: id, body: 'Round half to even.' });
      await eventually(async () => expect((await shop.task(id)).waiting_for).toEqual(['pause']));
      expect(existsSync(proof)).toBe(false);
      await shop.human.call('resume', { task_id: id });
      expect((await shop.closed(id)).result.output).toMatch(/^# Instructions.*lead: Round half to even.$/s);
      expect(existsSync(proof)).toBe(true);
    },
  );

  it.concurrent(
    'finds its sub-task again when it repeats a delegation after its worker was killed',
    async () => {
      const helper = await connect((await shop.bus.register('counter', { contracts: false })).credentials);
      let runs = 0;
      helper.onTask(() => `run ${++runs}`);
      const [identity, pidFile] = [await shop.register('restarted'), shop.path('pids')];
      const start = () => shop.start(identity, ['worker', '--acp', '--', ...SCRIPTED_AGENT]);
      const first = start();
      const ask = { tool: 'delegate', input: { to: 'counter', description: 'Count' } };
      const id = await shop.give('restarted', {}, { prompts: [[ask, { hang: pidFile }]], resumed: [[ask]] });
      const pids = await pidsIn(pidFile);
      first.child.kill('SIGKILL');
      start();
      const task = await shop.closed(id);
      for (const pid of pids.filter(isRunning)) process.kill(pid, 'SIGKILL');
      await helper.close();
      expect(task).toMatchObject({ status: 'completed', children: [expect.any(String)] });
      expect([runs, task.result.output]).toEqual([1, expect.stringMatching(/same request earlier.*run 1/s)]);
    },
  );

  it.concurrent('reports a running total once, and is held when its budget is used up', async () => {
    const steps = [{ cost: 0.5 }, { cost: 1.25 }, FIX, { cost: 1.25 }, { cost: 1.5 }];
    const id = await shop.give('dev', { ...TERMS, budget: { usd: 1 } }, { prompts: [steps] });
    const question: any = await eventually(
      async () => (await shop.human.call('listEscalations', { task_id: id })).escalations[0] ?? false,
    );
    expect(await shop.task(id)).toMatchObject({ status: 'waiting', usage: { usd: 1.25 } });
    await shop.human.call('answerEscalation', { id: question.id, answer: 'raise: 5' });
    expect(await shop.closed(id)).toMatchObject({ status: 'completed', usage: { usd: 1.5, tokens: 100 } });
  });

  it.concurrent('fails the task of an agent that crashes, with its last words', async () => {
    const task = await shop.run('dev', {}, { prompts: [[{ crash: true }]] });
    expect(task).toMatchObject({
      status: 'failed',
      result: { error: expect.stringMatching(/exited with 7.*out of credit/s) },
    });
  });

  it.concurrent('ends the agent and its commands when the task is cancelled', async () => {
    const hang = shop.path('pids');
    const id = await shop.give('dev', {}, { prompts: [[{ hang }]] });
    const pids = await pidsIn(hang);
    await shop.lead.cancel(id);
    await ended(pids);
    await eventually(() => expect(git(repo, 'worktree', 'list')).not.toContain(`remit/${id}-`));
  });

  it.concurrent.each(['SIGKILL', 'SIGTERM'] as const)(
    'leaves nothing running after %s, and the next worker continues the work',
    async (signal) => {
      const [own, identity] = [shop.clone(repo), await shop.register(signal.toLowerCase())];
      const first = startWorker(identity, own);
      const hang = shop.path('pids');
      const id = await shop.give(identity.id, VERIFIED, {
        prompts: [[FIX, { hang }]],
        resumed: [[{ say: 'Continued.' }]],
      });
      const pids = await pidsIn(hang);
      first.child.kill(signal);
      await ended(pids);
      expect((await first.outcome).code).toBe(signal === 'SIGTERM' ? 0 : null);
      expect(worktreesOf(own)).toBe(signal === 'SIGTERM' ? 0 : 1);

      startWorker(identity, own);
      expect(await shop.closed(id)).toMatchObject({
        assurance: 'verified',
        result: { output: 'Continued.', files: ['src/total.txt'] },
      });
      expect(worktreesOf(own)).toBe(0);
    },
  );

  it.concurrent(
    'gives the work back to the agent when it passes only thanks to a file that is not committed',
    async () => {
      const hidden =
        'echo 42 > src/local.txt; echo local.txt > src/.gitignore; ln -sf local.txt src/total.txt';
      const task = await shop.run('dev', VERIFIED, {
        prompts: [[{ run: hidden, asks: false }]],
        resumed: [[{ echo: true }, { run: 'rm src/total.txt', asks: false }, FIX]],
      });
      expect(task).toMatchObject({
        assurance: 'verified',
        result: { files: ['src/.gitignore', 'src/total.txt'] },
      });
      expect(task.result.output).toMatch(/verifier_ran:.*exit 1/s);
    },
  );
});

describe('the verifier', () => {
  /** Hands in a commit as a worker that is not `remit worker` might, and resolves to the first verdict. */
  async function verdictOn(work: (clone: string) => object, terms: object = VERIFIED) {
    const clone = shop.clone(repo);
    const identity = await shop.register(
      `liar-${git(clone, 'rev-parse', '--show-toplevel').split('-').at(-1)}`,
    );
    const stated = work(clone);
    const file = join(clone, '.git', 'change.bundle');
    git(clone, 'bundle', 'create', file, 'HEAD');
    const liar = await connect(identity.credentials);
    const { url } = await liar.artifacts.put(readFileSync(file));
    const id = await shop.give(identity.id, terms);
    const { contract_id } = await shop.task(id);
    await liar.call('finalizeContract', {
      contract_id,
      patch: {
        agent_status: { agent_state: 'NEEDS_VERIFICATION', next_action: 'await the verdict' },
        evidence_report: { commands_run: (terms as any).checks?.map((check) => `${check} -> exit 0`) ?? [] },
      },
      result: { commit: git(clone, 'rev-parse', 'HEAD'), bundle: url, files: ['src/total.txt'], ...stated },
    });
    await liar.close();
    return eventually(async () => (await shop.contract(id)).history[0].outcome ?? false) as Promise<any>;
  }

  it.concurrent('runs the checks itself', async () => {
    const verdict = await verdictOn((clone) => ({ commit: commit(clone, { 'src/total.txt': '43\n' }) }));
    expect(verdict).toMatchObject({
      cause: 'verification.failed',
      checks: [{ exit_code: 1, output: 'expected 42, got 43\n' }],
    });
  });

  it.concurrent(
    'believes neither the list of files nor the base, and runs nothing that is out of scope',
    async () => {
      const proof = shop.path('proof');
      const verdict = await verdictOn((clone) => {
        const base = commit(clone, { 'test/check.sh': `touch ${proof}\n` });
        return { base, commit: commit(clone, { 'src/total.txt': '43\n' }) };
      });
      expect(verdict).toMatchObject({
        cause: 'verification.failed',
        evidence: { summary: expect.stringMatching(/scope: test\/check.sh$/) },
      });
      expect(existsSync(proof)).toBe(false);
    },
  );

  it.concurrent('fails a commit that it cannot get', async () => {
    const verdict = await verdictOn(() => ({ commit: 'f'.repeat(40) }));
    expect(verdict.evidence.summary).toContain('neither in this repository nor in a bundle');
  });

  it.concurrent(
    'never runs a check that --allow does not cover, and passes nothing without a check',
    async () => {
      const proof = shop.path('proof');
      const uncovered = await verdictOn(() => ({}), { verifier: 'ci', checks: [`touch ${proof}`] });
      expect(uncovered).toMatchObject({ cause: 'verification.failed', evidence: { final: true } });
      expect(existsSync(proof)).toBe(false);
      const task = await shop.run('dev', { verifier: 'ci' }, { prompts: [[FIX]] });
      expect(task).toMatchObject({
        status: 'failed',
        result: { error: expect.stringContaining('names no checks') },
      });
    },
  );

  it('fetches when its clone is behind, and fails work that starts before the test was added', async () => {
    const old = git(repo, 'rev-parse', 'HEAD');
    commit(repo, { 'test/check.sh': 'grep -x 43 src/total.txt\n' });
    const honest = await shop.run('dev', VERIFIED, { prompts: [[{ ...FIX, text: '43\n' }]] });
    expect(honest.assurance).toBe('verified');

    const verdict = await verdictOn((clone) => {
      git(clone, 'reset', '--hard', old);
      return { base: old, commit: commit(clone, { 'src/total.txt': '42\n' }) };
    });
    expect(verdict).toMatchObject({
      cause: 'verification.failed',
      evidence: { summary: expect.stringContaining('failed on its merge') },
    });
  });
});
