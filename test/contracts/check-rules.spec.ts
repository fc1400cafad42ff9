import { ranEntry } from '#protocol';
import { closingAs, FINISHED, refusal, turn } from '../support/turns';

const CHECKS = ['npm test', 'npm run lint'];
const [A, B] = ['a'.repeat(40), 'b'.repeat(40)];
const IDLE_MS = 30 * 60_000;

function checked(terms = {}) {
  const it = turn({ checks: CHECKS, ...terms });
  const add = (list: string, value: unknown, more = {}) =>
    it.dev('addContractEntry', { field: `evidence_report.${list}`, value, ...more });
  const run = (command: string, exitCode = 0, more = {}) =>
    add('commands_run', ranEntry(command, exitCode), more);
  return {
    ...it,
    add,
    run,
    runAll: (more = {}) => CHECKS.forEach((check) => run(check, 0, more)),
    complete: (result: unknown = 'done') => it.dev('finalizeContract', { patch: FINISHED, result }),
    handIn: (commit = A) =>
      it.dev('finalizeContract', { ...closingAs('NEEDS_VERIFICATION'), result: { commit } }),
    respond: (result?: unknown) =>
      it.bus.call('dev', 'send', { type: 'task_response', task_id: 't1', status: 'completed', result }),
  };
}
type Checked = ReturnType<typeof checked>;

const dueIn = (act: () => unknown) =>
  refusal(act)
    .details?.filter(({ code }) => code === 'CHECK_NOT_PASSED')
    .map(({ message }) => /`(.*?)`/.exec(message)?.[1]);

describe("a task's checks", () => {
  it.each<[string, (it: Checked) => unknown, string[]]>([
    ['one failed', (it) => it.run('npm run lint', 1), ['npm run lint']],
    ['a file changed', (it) => it.add('files_checked', { path: 'a.ts', changed: true }), CHECKS],
    [
      'the work went back to executing',
      (it) => it.dev('fillContract', { patch: { work_phase: 'executing' } }),
      CHECKS,
    ],
    ['the turn was cut', (it) => it.bus.advance(1.1 * IDLE_MS), CHECKS],
    ['one ran on a later commit', (it) => it.run('npm test', 0, { commit: B }), ['npm run lint']],
    [
      'a program began to observe the work',
      (it) => it.run('npm test', 0, { observed: true }),
      ['npm run lint'],
    ],
  ])('must run again after %s', async (_, act, due) => {
    const it = checked();
    it.runAll({ commit: A });
    act(it);
    expect(dueIn(it.complete)).toEqual(due);
    expect((await it.view()).checks_due).toEqual(due);
    it.runAll({ observed: true });
    it.complete();
    it.bus.advance(0);
    expect(await it.task()).toMatchObject({
      status: 'completed',
      assurance: 'self_reported',
      checks: CHECKS,
    });
  });

  it('are not met by other commands, and are met in another spelling', () => {
    const it = checked();
    it.run('node --version');
    it.run('npm test -- --only easy');
    expect(dueIn(it.complete)).toEqual(CHECKS);
    it.run(`npm  'test'`);
    it.add('commands_run', { command: 'npm run lint', exit_code: 0 });
    it.add('files_checked', 'README.md');
    expect(it.complete().state).toBe('COMPLETE');
  });

  it('must have run on the commit that the result names', () => {
    const it = checked();
    it.runAll({ commit: A });
    expect(refusal(() => it.complete({ commit: B })).message).toContain(
      `ran on the commit ${A}, not on ${B}`,
    );
    it.dev('finalizeContract', { patch: FINISHED });
    expect(dueIn(() => it.dev('finalizeContract', { result: { commit: B } }))).toEqual(CHECKS);
    expect(refusal(() => it.respond({ commit: B })).code).toBe('CONTRACT_REJECTED');
    expect(it.respond({ commit: 'AAAAAAA' }).duplicate).toBe(false);
  });

  it('bind an agent that keeps no contracts', () => {
    const it = checked();
    it.bus.given([{ type: 'agent.updated', agent: 'dev', by: 'owner', changes: { contracts: false } }]);
    expect(refusal(it.respond)).toMatchObject({
      code: 'CONTRACT_NOT_FINALIZED',
      message: expect.stringContaining('npm run lint'),
    });
  });

  it('take an observed failure over a claimed pass', async () => {
    const it = checked();
    it.run('npm test', 0, { observed: true });
    it.run('npm run lint', 1, { observed: true });
    it.run('npm run lint');
    expect(dueIn(it.complete)).toEqual(['npm run lint']);
    expect((await it.view()).observed).toEqual({ commands_run: [0, 1] });
  });

  it.each([
    ['git push', 0, undefined],
    ['git push', 1, undefined],
    ['npm test', 0, undefined],
    ['npm  test', 1, CHECKS],
  ])(
    'can still be claimed after the approved `%s` exits %i, unless a check failed',
    (command, exit_code, due) => {
      const it = checked();
      it.runAll();
      const { approval_id, fingerprint } = it.dev('requestApproval', {
        commands: [command],
        rationale: 'Ship it',
      });
      it.bus.call('owner', 'signApproval', { approval_id, fingerprint });
      it.bus.call('dev', 'reserveCommand', { approval_id, command });
      it.bus.call('dev', 'settleCommand', { approval_id, exit_code });
      if (!due) return expect(it.complete()).toMatchObject({ state: 'COMPLETE' });
      it.runAll();
      expect(dueIn(it.complete)).toEqual(due);
    },
  );

  it('stay out of sub-tasks and event headers', async () => {
    const it = checked();
    it.delegate('dev', 'other', 't2');
    expect((await it.bus.query('dev', 'getTask', { id: 't2' })).checks).toEqual([]);
    expect(JSON.stringify(it.bus.events.map(({ body, ...header }: any) => header))).not.toContain('lint');
  });

  it.each([[['a && b']], [['']], [['x'.repeat(5000)]], [Array(51).fill('ls')], ['ls']])(
    'are plain and bounded (%#)',
    (checks) => {
      expect(refusal(() => turn({ checks })).message).toContain('task.checks');
    },
  );
});

describe('a verdict on a task with checks', () => {
  const runs = (exit_code: number) => CHECKS.map((command) => ({ command, exit_code, output: 'ok' }));
  const verdict = (it: Checked, more: object) =>
    it.as('other')('verifyContract', { close: 1, result: 'pass', ...more });

  it("needs the worker's runs or its own, on the commit that was handed in", async () => {
    const it = checked({ verifier: 'other' });
    it.handIn();
    expect(it.notices('other')).toMatchObject([{ checks: CHECKS, commit: A }]);
    expect(dueIn(() => verdict(it, { evidence: 'looks fine' }))).toEqual(CHECKS);
    expect(refusal(() => verdict(it, { checks: runs(0), commit: B })).code).toBe('ALREADY_DECIDED');
    verdict(it, { checks: runs(0), commit: A });
    it.bus.advance(0);
    expect((await it.task()).assurance).toBe('verified');
    expect((await it.view()).history[0].outcome).toMatchObject({ by: 'other', commit: A, checks: runs(0) });
  });

  it('cannot pass over its own failed run, and a fail outdates the runs', async () => {
    const it = checked({ verifier: 'other' });
    it.runAll({ commit: A });
    it.handIn();
    expect(dueIn(() => verdict(it, { checks: runs(1) }))).toEqual(CHECKS);
    verdict(it, { result: 'fail', checks: runs(1) });
    expect((await it.view()).checks_due).toEqual(CHECKS);
    it.runAll({ commit: B });
    it.handIn(B);
    expect(verdict(it, { close: 2, evidence: 'read the diff' }).verified_by).toBe('other');
  });
});

describe('a dispute', () => {
  const dispute = ({ bus }: Checked, by = 'lead') =>
    bus.call(by, 'disputeTask', { id: 't1', reason: 'It still fails' });
  const reputation = async ({ bus }: Checked) =>
    (await bus.query('lead', 'getAgent', { id: 'dev' })).reputation;

  it('shows on the task, reaches the worker, and counts once', async () => {
    const it = checked({ checks: [] });
    expect(refusal(() => dispute(it)).code).toBe('CONTRACT_NOT_FINALIZED');
    it.complete();
    it.bus.advance(0);
    expect((await reputation(it)).score).toBe(0.583);
    expect([dispute(it).duplicate, dispute(it).duplicate]).toEqual([false, true]);
    expect(refusal(() => dispute(it, 'owner')).code).toBe('ALREADY_DECIDED');
    expect(await it.task()).toMatchObject({
      status: 'completed',
      dispute: { by: 'lead', reason: 'It still fails' },
    });
    expect(it.notices('dev')).toMatchObject([{ event: 'task.disputed', by: 'lead' }]);
    expect(await reputation(it)).toMatchObject({ disputed: 1, score: 0.25 });
  });

  it('is refused for verified work, which outscores many claims', async () => {
    const proven = checked({ checks: [], verifier: 'other' });
    proven.handIn();
    proven.as('other')('verifyContract', { close: 1, result: 'pass', evidence: 'ran it' });
    proven.bus.advance(0);
    expect(refusal(() => dispute(proven)).code).toBe('ALREADY_DECIDED');

    const claimed = checked();
    for (let i = 0; i < 50; i++)
      claimed.dev('finalizeContract', {
        contract_id: claimed.delegate('lead', 'dev', `c${i}`),
        patch: FINISHED,
        result: 1,
      });
    claimed.bus.advance(0);
    expect([await reputation(proven), await reputation(claimed)]).toMatchObject([
      { score: 0.75 },
      { completed: 50, score: 0.74 },
    ]);
  });
});
