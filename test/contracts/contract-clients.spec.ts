import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { joinCommand } from '#protocol';
import { type Agent, connect, parseJson, stringifyJson, type TaskHandler } from '#sdk';
import { type Bus, type TestClient, eventually, startBus } from '../support';

let bus: Bus;
let owner: TestClient;
let serial = 0;
const agents: Agent[] = [];

beforeAll(async () => {
  bus = await startBus({ env: { REMIT_RATE_LIMIT: '10000' } });
  owner = await bus.register('owner', { role: 'human' }, { signed: true });
});
afterAll(async () => {
  await Promise.all(agents.map((agent) => agent.close({ drainMs: 0 })));
  await bus?.stop();
});

const register = () => bus.register(`agent-${++serial}`, { trust_level: 2 }, { signed: true });
const node = (script: string) => [process.execPath, '-e', script];
const longLog = node('console.log("a".repeat(5e4) + 7 * 2 + " passed" + "z".repeat(5e4))');
const view = async (id) => (await owner.get(`/api/v1/contracts/${id}`)).body;

describe('the SDK', () => {
  async function team(handler: TaskHandler) {
    const start = async () => connect({ ...(await register()).credentials, onError: () => undefined });
    const [lead, dev] = await Promise.all([start(), start()]);
    agents.push(lead, dev.onTask(handler, { concurrency: 20 }));
    return { lead, give: (terms = {}) => lead.delegate<any>(dev.id, { description: 'Fix it', ...terms }) };
  }

  it('stores writes in order, awaited or not, and finalizes on return', async () => {
    const { give } = await team(async ({ slow }, { contract }) => {
      void contract.phase('executing');
      void contract.add('key_outputs', 'a');
      if (slow) await contract.add('open_gaps', 'b');
      void contract.add('key_outputs', 'a');
      void contract.reviewed('both');
      return slow;
    });
    for (const { result, assurance, contract_id } of await Promise.all([
      give({ slow: 0 }),
      give({ slow: 1 }),
    ])) {
      expect(assurance).toBe('self_reported');
      expect(await view(contract_id)).toMatchObject({
        phase: 'executing',
        counts: { key_outputs: 2, open_gaps: result },
      });
    }
  });

  it("completes only if the task's checks ran after the last change", async () => {
    const check = joinCommand(node(''));
    const { give } = await team(async ({ checks, late }, { contract }) => {
      await contract.changed('a.ts');
      await contract.check(checks![0]!, { cwd: bus.dir });
      if (late) await contract.changed('a.ts');
    });
    const [done, stale] = await Promise.all([
      give({ checks: [check] }),
      give({ checks: [check], late: true }),
    ]);
    expect([done.status, (await view(done.contract_id)).observed]).toEqual([
      'completed',
      { commands_run: [0] },
    ]);
    expect(stale).toMatchObject({
      status: 'failed',
      result: { error: expect.stringContaining('since the last change') },
    });
  });

  it('invents neither evidence nor a pass, and keeps what was recorded', async () => {
    const { lead, give } = await team(async ({ id }, { contract }) => {
      if (id === 'noted') void contract.add('key_outputs', 'a');
      if (id === 'checked') await contract.check(node('console.log("0 passed")'), { expect: '14 passed' });
    });
    for (const id of ['bare', 'noted', 'checked']) {
      expect(await give({ id })).toMatchObject({
        status: 'failed',
        result: { error: expect.stringMatching(/contract\.add\(.*\n.*contract\.check\(/) },
      });
    }
    expect((await lead.call('listContracts', { task_id: 'noted' })).contracts).toMatchObject([
      { counts: { key_outputs: 1 } },
    ]);
  });

  it('carries numbers that a double cannot hold to the worker, the contract and the delegator', async () => {
    const numbers = '[12345678901234567.89,18446744073709551615,1e400,-0]';
    const { give } = await team(async ({ given }, { contract }) => {
      await contract.add('key_outputs', { given });
      await contract.reviewed('them');
      return given;
    });
    const { result, contract_id } = await give({ given: parseJson(numbers) });
    expect(stringifyJson(result)).toBe(numbers);
    const { text } = await owner.get(`/api/v1/contracts/${contract_id}`);
    expect(text).toContain(`"key_outputs":[{"given":${numbers}}]`);
  });

  it('cuts no emoji in a long output or error', async () => {
    const family = '👨‍👩‍👧‍👦';
    const { give } = await team(async (_task, { contract }) => {
      const { output } = await contract.check(node(`console.log('${family}'.repeat(9000))`));
      throw new Error(`${output.replaceAll(family, '')}${family.repeat(9000)}`);
    });
    const { result } = await give();
    expect(JSON.stringify(result).replaceAll(family, '')).toMatch(/^[ -~]+characters left out[ -~]+…[ -~]+$/);
  });

  it('looks for what a check expects in all of a long output, and nowhere else', async () => {
    const { give } = await team(async (_task, { contract }) => {
      const verdicts: boolean[] = [];
      for (const expect of ['left out', /^14/, /a\d+ passedz/, '14 passed'])
        verdicts.push((await contract.check(longLog, { expect })).passed);
      return verdicts;
    });
    expect((await give()).result).toEqual([false, false, true, true]);
  });

  it('asks its delegator twice, and runs again with the findings of a failed verification', async () => {
    const { lead, give } = await team(async (_task, { contract }) => {
      const { history } = await contract.view();
      if (history.length > 0) return [history.map(({ outcome }) => outcome?.answer ?? outcome?.evidence)];
      return [await contract.needsInput('one?', ['y']), await contract.needsInput('two?', ['y'])];
    });
    lead.onMessage(async ({ event, contract_id, question, close }: any) => {
      if (event === 'contract.needs_input') await lead.answer(contract_id, `yes to ${question}`);
      else await lead.verify({ contract_id, close }, close === 3 ? 'fail' : 'pass', 'it leaks');
    });
    expect(await give({ plan_task_id: 'p' })).toMatchObject({
      assurance: 'verified',
      result: [['yes to one?', 'yes to two?', 'it leaks']],
    });
  });

  it('gives no verdict that does not name its work, and delivers open gaps with the result', async () => {
    const { lead, give } = await team((_task, { contract }) => {
      void contract.add('open_gaps', 'Windows is untested');
      return 'done';
    });
    const refused: unknown[] = [];
    lead.onMessage(async (notice: any) => {
      for (const judged of [notice.contract_id, { ...notice, close: 2 }])
        refused.push(await lead.verify(judged, 'pass', 'ran it').catch(({ code }) => code));
      await lead.verify(notice, 'pass', 'ran it');
    });
    expect(await give({ id: 'gaps', plan_task_id: 'p' })).toMatchObject({
      verified_by: lead.id,
      open_gaps: ['Windows is untested'],
    });
    expect(refused).toEqual(['INVALID_REQUEST', 'ALREADY_DECIDED']);
    expect((await bus.cli(['wait', 'gaps'], { as: owner })).stdout).toMatch(/open_gaps +Windows is untested/);
    expect(await bus.cli(['contract', 'verify', 'pass', '--draft-id', 'x'], { as: owner })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--close'),
    });
  });

  it('runs nothing that a human rejected', async () => {
    const { give } = await team(async (_task, { contract }) =>
      contract.runApproved(await contract.requestApproval({ commands: ['true'], rationale: 'why' })),
    );
    const closing = give({ id: 'rejected' });
    const { approval_id } = await eventually(
      async () => (await owner.get('/api/v1/approvals?task_id=rejected')).body.approvals[0] ?? false,
    );
    await owner.post(`/api/v1/approvals/${approval_id}/reject`, { reason: 'not today' });
    expect((await closing).result.error).toContain('rejected (not today)');
  });
});

describe('the command line', () => {
  async function worker() {
    const dev = await register();
    const task = {
      id: `task-${serial}`,
      description: 'Fix it\n# Not a heading',
      success_criteria: ['no duplicates'],
    };
    await owner.send({ type: 'task_delegation', to: dev.id, task });
    const [{ contract_id }] = (await dev.get('/api/v1/contracts')).body.contracts;
    return { dev, contract_id, remit: (...args: string[]) => bus.cli(args, { as: dev }) };
  }

  it('takes a turn from its briefing to its result, past the gate', async () => {
    const { remit, contract_id } = await worker();
    const { stdout } = await remit('receive', '--ack', '--wait', '30');
    expect(stdout.match(/^# .*/gm)).toEqual(['# Your Contract']);
    expect(await remit('contract', 'gate')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('CLOSING_STATE_REQUIRED'),
    });
    await remit('contract', 'add', 'verbatim_outputs', '{"a":1}');
    await remit('contract', 'add', 'files_checked', '{"path":"a.ts","commit":"4be19c7"}');
    expect(JSON.parse((await remit('contract', 'view', '--field', 'verbatim_outputs')).stdout)).toEqual([
      '{"a":1}',
    ]);
    writeFileSync(join(bus.dir, 'patch.json'), '\ufeff{\r\n"work_phase": "verifying"}\r\n');
    expect(JSON.parse((await remit('contract', 'fill', '--json-file', 'patch.json')).stdout).phase).toBe(
      'verifying',
    );
    expect(JSON.parse((await remit('contract', 'fill', '--json', '{"nope":1}')).stdout).error.code).toBe(
      'CONTRACT_REJECTED',
    );

    await remit('contract', 'finalize', '--state', 'needs_input', '--question', 'Which?', '--option', 'a');
    await owner.post(`/api/v1/contracts/${contract_id}/answer`, { answer: 'take a' });
    expect((await remit('receive', '--ack', '--wait', '30')).stdout).toMatch(
      /# Contract Draft \(resumed\)[^]*answer: take a[^]*verifying, 1 file/,
    );

    expect((await remit('contract', 'run', '--', ...node('process.exit(7)'))).code).toBe(7);
    expect(await remit('contract', 'finalize', '--state', 'COMPLETE')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('must be "pass"'),
    });
    await remit('contract', 'set', 'evidence_report.verification.result', 'pass');
    expect(await remit('contract', 'finalize', '--state', 'COMPLETE')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('the last run of its command'),
    });
    await remit('contract', 'run', '--', ...node('console.log(6 * 7)'));
    expect(await remit('contract', 'finalize', '--result', 'ok')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--state COMPLETE'),
    });
    expect((await remit('contract', 'finalize', '--state', 'COMPLETE', '--result', 'ok')).stdout).toContain(
      'is completed',
    );
    expect((await view(contract_id)).envelope.evidence_report).toMatchObject({
      files_checked: [{ path: 'a.ts', commit: '4be19c7' }],
      commands_run: [expect.stringMatching(/exit 7$/), expect.stringMatching(/exit 0$/)],
      verbatim_outputs: ['{"a":1}', expect.stringMatching(/\n42\n$/)],
    });
    expect((await remit('contract', 'gate')).code).toBe(0);

    const { task_id } = await view(contract_id);
    await bus.cli(['task', 'dispute', task_id, 'It still fails'], { as: owner });
    expect((await remit('task', 'show', task_id)).stdout).toMatch(/dispute .*It still fails/);
  });

  it('proves who asked for what, which commit answered it, and who checked it', async () => {
    const cwd = mkdtempSync(join(bus.dir, 'repo-'));
    const git = (...args: string[]) =>
      execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
        cwd,
        encoding: 'utf8',
        stdio: 'pipe',
      }).trim();
    git('init');
    git('commit', '--allow-empty', '-m', 'Fix');
    const commit = git('rev-parse', 'HEAD');
    const [dev, ci] = [await register(), await register()];
    const check = joinCommand(node('console.log(6 * 7)'));
    const delegating = bus.cli(
      [
        'task',
        'delegate',
        dev.id,
        'Fix it',
        '--id',
        'proven',
        '--check',
        check,
        '--path',
        'src/**',
        '--verifier',
        ci.id,
        '--wait',
      ],
      { as: owner },
    );
    expect((await bus.cli(['receive', '--ack', '--wait', '30'], { as: dev })).stdout).toContain(
      `  - ${check}`,
    );
    const { contract_id } = (await dev.get('/api/v1/a2a/tasks/proven')).body;
    for (const [as, ...args] of [
      [dev, 'finalize', '--state', 'NEEDS_VERIFICATION', '--result', JSON.stringify({ commit })],
      [ci, 'verify', 'pass', '--close', '1', '--run-checks'],
    ] as const)
      expect(await bus.cli(['contract', ...args, '--draft-id', contract_id], { as, cwd })).toMatchObject({
        code: 0,
      });
    expect(await delegating).toMatchObject({ code: 0, stdout: expect.stringMatching(/assurance +verified/) });

    const proven = await bus.cli(['audit', 'prove', '--task', 'proven'], { as: owner, cwd });
    const { key } = (await owner.get('/api/v1/audit/checkpoint')).body;
    const { stdout } = await bus.cli(['audit', 'verify', 'proven.proof.jsonl', '--key', key, '--json'], {
      cwd,
    });
    expect(JSON.parse(stdout).task).toMatchObject({
      asked: {
        by: 'owner',
        signed: true,
        to: dev.id,
        description: 'Fix it',
        checks: [check],
        paths: ['src/**'],
      },
      outcome: { status: 'completed', assurance: 'verified', commit },
      verdicts: [{ by: ci.id, signed: true, commit, checks: [{ command: check, exit_code: 0 }] }],
    });
    expect(proven.stdout).toContain(`pass on ${commit}, by ${ci.id}`);
  });

  it('writes and shows numbers that a double cannot hold', async () => {
    const dev = await register();
    const remit = (...args: string[]) => bus.cli(args, { as: dev });
    await remit('contract', 'init', '--no-task');
    await remit('contract', 'set', 'memory_delta', '12345678901234567.89');
    expect((await remit('contract', 'view', '--field', 'memory_delta')).stdout).toBe(
      '12345678901234567.89\n',
    );
    await remit('contract', 'fill', '--json', '{"memory_delta":{"far":1e400}}');
    expect((await remit('contract', 'view', '--field', 'memory_delta')).stdout).toBe(
      '{\n  "far": 1e400\n}\n',
    );
  });

  it('never guesses a draft, and has the gate exit 2 only to refuse', async () => {
    const { remit } = await worker();
    await remit('contract', 'init', '--no-task');
    const runs = [
      ['set', 'report_prose', 'x'],
      ['gate'],
      ['gate', '--nope'],
      ['gate', '--draft-id', 'missing'],
    ];
    const outcomes = await Promise.all(runs.map((args) => remit('contract', ...args)));
    expect(outcomes.map(({ code }) => code)).toEqual([2, 2, 1, 2]);
  });

  it('as a stop hook, gates the tasks in hand of its own conversation, and refuses once for mail', async () => {
    const dev = await register();
    const contracts = [];
    for (const id of ['first', 'second', 'queued'].map((name) => `${dev.id}-${name}`)) {
      await owner.send({ type: 'task_delegation', to: dev.id, task: { id, description: 'Do it' } });
      contracts.push((await dev.get(`/api/v1/a2a/tasks/${id}`)).body.contract_id);
    }
    const [first, second, queued] = contracts;
    const stop = async (event = {}) => {
      const input = JSON.stringify({ hook_event_name: 'Stop', stop_hook_active: false, ...event });
      const { code, stdout, stderr } = await bus.cli(['contract', 'gate'], { as: dev, input });
      // Codex takes any other output of a hook for an error.
      expect(stdout).toBe('');
      return { code, stderr, gated: contracts.filter((id) => stderr.includes(id)) };
    };
    const transcript = (text: string) => {
      const path = join(mkdtempSync(join(bus.dir, 'host-')), 'transcript.jsonl');
      writeFileSync(path, JSON.stringify({ text }));
      return path;
    };
    for (const message of await dev.receive({ max: 2, wait: 30 })) await dev.ack(message);
    await owner.send({ type: 'message', to: dev.id, body: 'News' });

    const subagent = (text) => ({ hook_event_name: 'SubagentStop', agent_transcript_path: transcript(text) });
    const idle = { transcript_path: transcript('No mail.') };
    const outcomes = await Promise.all(
      [
        {},
        subagent('Find the tests'),
        subagent(`contract_id: ${second}`),
        idle,
        { ...idle, stop_hook_active: true },
      ].map(stop),
    );
    expect(outcomes).toMatchObject([
      {
        code: 2,
        gated: [first, second],
        stderr: expect.stringMatching(/finalize_contract.*finalize --creds/),
      },
      { code: 0 },
      { code: 2, gated: [second] },
      { code: 2, gated: [], stderr: expect.stringContaining('not acked: 1.') },
      { code: 0 },
    ]);
    expect(await view(queued)).toMatchObject({ degraded: false, timeline: [] });
  });

  it('stores the long output of an approved command, for the delegator to read', async () => {
    const [lead, dev] = await Promise.all([register(), register()]);
    await lead.send({ type: 'task_delegation', to: dev.id, task: { id: 'long', description: 'Ship it' } });
    const remit = (...args: string[]) => bus.cli(['approvals', ...args], { as: dev });
    const id = (await remit('request', '--rationale', 'why', joinCommand(longLog))).stdout.trim();
    await bus.cli(['approvals', 'approve', id], { as: owner });
    const { contract_id } = JSON.parse((await remit('run', id, '--json')).stdout);
    const [output] = (await view(contract_id)).envelope.evidence_report.verbatim_outputs;
    const [url] = /\/api\/v1\/artifacts\/\w+/.exec(output) ?? [];
    expect((await lead.get(`${url}/info`)).body).toMatchObject({ bytes: 100_010 });
  });

  it('runs an approved set with no shell, and nothing after a failure', async () => {
    const { remit } = await worker();
    const append = (text) => joinCommand([...node('fs.appendFileSync("ran", process.argv[1])'), text]);
    const commands = [append('$(date); *'), 'no-such-program', append('never')];
    const id = (await remit('approvals', 'request', '--rationale', 'why', ...commands)).stdout.trim();
    expect((await remit('approvals', 'run', id)).stderr).toContain('NOT_APPROVED');
    expect(await bus.cli(['approvals', 'approve', id], { as: owner })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(`1. ${commands[0]}`),
    });
    for (let run = 0; run < 2; run++) {
      expect(await remit('approvals', 'run', id)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('COMMAND_SET_FROZEN'),
      });
    }
    expect(readFileSync(join(bus.dir, 'ran'), 'utf8')).toBe('$(date); *');
  });
});
