import { ranEntry } from '#protocol';
import { closingAs, FINISHED, refusal, turn } from '../support/turns';

const IDLE_MS = 30 * 60_000;
const handIn = (result: unknown) => ({ ...closingAs('NEEDS_VERIFICATION'), result });
const pass = (close = 1) => ({ close, result: 'pass', evidence: 'ran it' });

describe('a verdict', () => {
  it('passes only the close that it names', async () => {
    const { bus, as, dev, view, task } = turn({ verifier: 'other' });
    const verify = (close: number) => as('other')('verifyContract', pass(close));
    dev('finalizeContract', handIn('A'));
    const { close } = await view();
    dev('finalizeContract', handIn('B'));
    expect(refusal(() => verify(close)).code).toBe('ALREADY_DECIDED');
    expect(verify(2)).toMatchObject({ verified_by: 'other', duplicate: false });
    bus.advance(0);
    expect(verify(2).duplicate).toBe(true);
    expect(refusal(() => verify(close)).code).toBe('CONTRACT_CLOSED');
    expect(await task()).toMatchObject({ assurance: 'verified', verified_by: 'other', result: 'B' });
  });

  it('is about a contract that cannot change meanwhile', async () => {
    const { bus, dev, add, view } = turn({ verifier: 'other' });
    const { approval_id, fingerprint } = dev('requestApproval', { commands: ['deploy'], rationale: 'why' });
    bus.call('owner', 'signApproval', { approval_id, fingerprint });
    dev('finalizeContract', handIn('A'));
    const read = await view();
    for (const change of [
      () => add('more'),
      () => dev('initContract', { session_id: 's', plan_task_id: 'p' }),
      () => dev('requestApproval', { commands: ['push'], rationale: 'why' }),
      () => dev('reserveCommand', { approval_id, command: 'deploy' }),
    ])
      expect(refusal(change).code).toBe('CONTRACT_CLOSED');
    expect(await view()).toEqual(read);
  });

  it('delivers the result that was judged, and no later one', async () => {
    const { bus, as, dev, delegate, task } = turn({ verifier: 'owner' });
    dev('finalizeContract', handIn('A'));
    delegate('dev', 'other', 'stall');
    as('owner')('verifyContract', pass());
    bus.call('dev', 'send', { type: 'task_cancel', task_id: 'stall' });
    const response = { type: 'task_response', task_id: 't1', status: 'completed', result: 'B' };
    expect(refusal(() => bus.call('dev', 'send', response)).code).toBe('CONTRACT_CLOSED');
    expect(refusal(() => dev('finalizeContract', { result: 'B' })).code).toBe('CONTRACT_CLOSED');
    bus.advance(0);
    expect(await task()).toMatchObject({ assurance: 'verified', result: 'A' });
  });
});

describe('a verifier that is sent a sub-task', () => {
  const respond = (status: string) => ['send', { type: 'task_response', task_id: 't2', status, result: 'x' }];
  const heartbeat = ['heartbeat', { id: 't2' }];
  const fill = (patch: object) => ['fillContract', { patch }];

  it.each<[string, any[] | undefined, string]>([
    ['ignores it', undefined, 'other'],
    ['sends a heartbeat', heartbeat, 'other'],
    ['accepts it', respond('accepted'), 'other'],
    ['rejects it', respond('rejected'), 'other'],
    ['declares a phase', fill({ work_phase: 'framing' }), 'other'],
    ['records a finding', fill({ evidence_report: { key_outputs: ['x'] } }), 'lead'],
    ['reports progress', respond('in_progress'), 'lead'],
    ['hands in a result', ['finalizeContract', handIn('x')], 'lead'],
  ])('and %s', async (_, act, judge) => {
    const { bus, as, dev, delegate, notices, task, view } = turn({ verifier: 'other' });
    const contract_id = delegate('dev', 'other', 't2', { verifier: 'owner' });
    if (act) bus.call('other', act[0], act[0].endsWith('Contract') ? { contract_id, ...act[1] } : act[1]);
    if (act?.[1].status !== 'rejected') bus.call('dev', 'send', { type: 'task_cancel', task_id: 't2' });
    dev('finalizeContract', handIn(1));
    expect(notices(judge).at(-1)).toMatchObject({ event: 'contract.needs_verification', task_id: 't1' });
    const passedOver = judge === 'lead' ? 'other' : 'lead';
    expect(refusal(() => as(passedOver)('verifyContract', pass())).code).toBe('FORBIDDEN');
    as(judge)('verifyContract', pass());
    bus.advance(0);
    for (const shown of [await task(), await view()])
      expect(shown).toMatchObject({ verifier: 'other', verified_by: judge });
  });
});

it("keeps a disabled verifier's place, and not a revoked one's", () => {
  const { bus, as, dev, notices } = turn({ verifier: 'other' });
  bus.given([{ type: 'agent.updated', agent: 'other', by: 'owner', changes: { disabled: true } }]);
  dev('finalizeContract', handIn(1));
  expect([notices('other').length, notices('lead').length]).toEqual([1, 0]);
  for (const who of ['lead', 'owner'])
    expect(refusal(() => as(who)('verifyContract', pass())).code).toBe('FORBIDDEN');
  bus.given([{ type: 'agent.revoked', agent: 'other', by: 'owner' }]);
  expect(as('lead')('verifyContract', pass()).verified_by).toBe('lead');
});

describe('a request for approval in words', () => {
  const asking = (exact_content: string) =>
    closingAs('APPROVAL_REQUEST', { approval_request: { exact_content } });

  it.each(['finalizeContract', 'fillContract'] as const)('is not approved blind after a %s', (change) => {
    const { bus, as, dev } = turn();
    dev('finalizeContract', asking('A'));
    dev(change, asking('B'));
    const { escalation_id } = dev('initContract');
    expect(refusal(() => as('owner')('answerContract', { answer: 'approve' })).code).toBe('ALREADY_DECIDED');
    expect(bus.call('owner', 'answerEscalation', { id: escalation_id, answer: 'approve' })).toMatchObject({
      status: 'answered',
    });
  });

  it('is not approved in the queue by a human who did a part of the work', () => {
    const { bus, dev, delegate } = turn();
    delegate('dev', 'owner', 't2');
    bus.call('owner', 'send', { type: 'task_response', task_id: 't2', status: 'failed' });
    const { escalation_id: id } = dev('finalizeContract', asking('A'));
    expect(refusal(() => bus.call('owner', 'answerEscalation', { id, answer: 'approve' })).code).toBe(
      'FORBIDDEN',
    );
  });
});

describe('a pass', () => {
  const failed = ranEntry('npm test', 1);
  const passed = ranEntry('npm test', 0);
  const finish = (commands_run: unknown[], verification = {}, agent_state = 'COMPLETE') => {
    const { dev } = turn();
    for (const value of commands_run)
      dev('addContractEntry', { field: 'evidence_report.commands_run', value });
    dev('fillContract', { patch: { evidence_report: { verification } } });
    const agent_status = { agent_state, next_action: 'done' };
    return () => dev('finalizeContract', { patch: { ...FINISHED, agent_status }, result: 1 });
  };

  it.each<[string, unknown[], object?, string?]>([
    ['its command failed', [failed]],
    ['the last run failed', [passed, failed, ranEntry('ls', 0)]],
    ['the output was not as expected', [ranEntry('npm test', 0, false)]],
    ['the command was spelt another way', [ranEntry(`npm  'test'`, 1)]],
    ['the run is an object', [{ command: 'npm test', exit_code: 2 }]],
    ['it keeps the details of a failed run', [], { details: 'exit 1' }],
    ['it is handed to a verifier', [failed], {}, 'NEEDS_VERIFICATION'],
  ])('is refused if %s', (_, ...record) => {
    expect(refusal(finish(...record)).details).toMatchObject([{ code: 'VERIFICATION_CONTRADICTED' }]);
  });

  it.each<[string, unknown[], object?, string?]>([
    ['a later run passed', [failed, `${passed} (second run)`]],
    ['another command failed', [passed, ranEntry('npm test -- old', 1)]],
    ['the turn asks for help', [failed], {}, 'BLOCKED'],
  ])('stands if %s', (_, ...record) => {
    expect(finish(...record)().duplicate).toBe(false);
  });
});

describe('open gaps', () => {
  const GAPS = ['Windows is untested', { area: 'load' }];
  type Turn = ReturnType<typeof turn>;
  const respond = ({ bus }: Turn, status: string) =>
    bus.call('dev', 'send', { type: 'task_response', task_id: 't1', status, result: 1 });
  const finalize = ({ dev }: Turn, more = {}) => dev('finalizeContract', { patch: FINISHED, ...more });
  const delivered = async ({ bus }: Turn) =>
    (await bus.query('lead', 'listTaskMessages', { id: 't1' })).messages.at(-1);

  it.each<[string, (it: Turn) => unknown]>([
    ['a finalize with a result', (it) => finalize(it, { result: 1 })],
    ['a response after the finalize', (it) => [finalize(it), respond(it, 'completed')]],
    ['the bus, for a silent worker', (it) => [finalize(it), it.bus.advance(2 * IDLE_MS)]],
    ['a verdict', (it) => [it.dev('finalizeContract', handIn(1)), it.as('lead')('verifyContract', pass())]],
    ['a failure', (it) => respond(it, 'failed')],
    [
      'an agent that need not finalize',
      (it) => [
        it.bus.given([{ type: 'agent.updated', agent: 'dev', by: 'owner', changes: { contracts: false } }]),
        respond(it, 'completed'),
      ],
    ],
  ])('reach the delegator of a task closed by %s', async (_, close) => {
    const it = turn();
    it.dev('addContractEntry', { field: 'evidence_report.open_gaps', value: GAPS[0] });
    it.dev('fillContract', { patch: { evidence_report: { open_gaps: GAPS } } });
    close(it);
    it.bus.advance(0);
    expect(await delivered(it)).toMatchObject({ type: 'task_response', open_gaps: GAPS });
    expect((await it.task()).open_gaps).toEqual(GAPS);
    expect(JSON.stringify(it.bus.events.map(({ body, ...header }: any) => header))).not.toContain('Windows');
  });

  it('are cut to a bounded list that says so', async () => {
    const it = turn();
    const open_gaps = Array.from({ length: 150 }, (_, i) => `${i} ${'x'.repeat(3000)}`);
    finalize(it, {
      patch: { ...FINISHED, evidence_report: { ...FINISHED.evidence_report, open_gaps } },
      result: 1,
    });
    it.bus.advance(0);
    const shown = (await it.task()).open_gaps;
    expect([shown.length, shown[99]?.length, shown[100]]).toEqual([
      101,
      2000,
      expect.stringContaining('more'),
    ]);
  });
});

describe('a failed check', () => {
  const REVIEWED = { type: 'self_review', reviewed: 'the diff', result: 'pass' };
  const OTHER = { type: 'command', command: 'node --version', result: 'pass' };
  function replacedBy(verification: object) {
    const { dev, add } = turn();
    add('it works');
    for (const value of [{ type: 'command', command: 'npm test', result: 'fail' }, verification])
      dev('setContractField', { field: 'evidence_report.verification', value });
    return (evidence_report = {}) =>
      dev('finalizeContract', { patch: { agent_status: FINISHED.agent_status, evidence_report } });
  }

  it.each([REVIEWED, OTHER])('is not hidden by a $type that only claims a pass', (verification) => {
    expect(refusal(replacedBy(verification)).details).toMatchObject([
      { code: 'VERIFICATION_CONTRADICTED', message: expect.stringContaining('npm test') },
    ]);
  });

  it('is followed by another command whose passing run is on record', () =>
    expect(replacedBy(OTHER)({ commands_run: [ranEntry(OTHER.command, 0)] }).state).toBe('COMPLETE'));

  it.each([{ commands_run: [ranEntry('npm test', 0)] }, { open_gaps: ['npm test fails on main too'] }])(
    'is settled by %j',
    (evidence) => expect(replacedBy(REVIEWED)(evidence).state).toBe('COMPLETE'),
  );
});

describe('a verifier that gives no verdict', () => {
  const openQuestions = async ({ bus }: ReturnType<typeof turn>) =>
    (await bus.query('owner', 'listEscalations', { status: 'open' })).escalations;

  it('is reported to the delegator, and then to the humans, who may judge', async () => {
    const it = turn({ verifier: 'other' });
    it.dev('finalizeContract', handIn(1));
    it.bus.advance(IDLE_MS);
    expect(it.notices('lead')).toMatchObject([{ event: 'contract.verdict_overdue', verifier: 'other' }]);
    expect(await openQuestions(it)).toEqual([]);
    expect(refusal(() => it.as('owner')('verifyContract', pass())).code).toBe('FORBIDDEN');
    it.bus.advance(10 * IDLE_MS);
    expect(await openQuestions(it)).toMatchObject([{ reason: 'needs_verification', task_id: 't1' }]);
    expect(refusal(() => it.as('lead')('verifyContract', pass())).code).toBe('FORBIDDEN');
    it.as('owner')('verifyContract', pass());
    it.bus.advance(0);
    expect([(await it.task()).verified_by, await openQuestions(it)]).toEqual(['owner', []]);
  });

  it.each([
    { type: 'agent.revoked', agent: 'other', by: 'owner' },
    { type: 'agent.updated', agent: 'other', by: 'owner', changes: { disabled: true } },
  ] as const)('goes to the humans at once on $type', async (event) => {
    const it = turn({ verifier: 'other' });
    it.dev('finalizeContract', handIn(1));
    it.bus.given(event).advance(0);
    expect(await openQuestions(it)).toMatchObject([{ question: expect.stringContaining('waits for other') }]);
    expect(it.as('owner')('verifyContract', pass()).verified_by).toBe('owner');
  });
});

describe('rework', () => {
  function failThrice(it: ReturnType<typeof turn>): string {
    let verdict;
    for (let round = 0; round < 3; round++) {
      const { close } = it.dev('finalizeContract', handIn(round));
      verdict = it.as('other')('verifyContract', { close, result: 'fail', evidence: `wrong ${close}` });
    }
    return verdict.escalation_id;
  }

  it('stops after three failed verdicts, until a human lets it go on', async () => {
    const it = turn({ verifier: 'other' });
    const id = failThrice(it);
    it.bus.advance(10 * IDLE_MS);
    expect([it.notices('dev').length, (await it.task()).status]).toEqual([2, 'waiting']);
    expect(it.notices('lead')).toMatchObject([{ event: 'contract.rework_limit', escalation_id: id }]);
    for (const wayRound of [
      () => it.dev('finalizeContract', handIn('again')),
      () => it.dev('fillContract', closingAs('IN_PROGRESS')),
      () => it.as('lead')('answerContract', { answer: 'continue' }),
    ])
      expect(refusal(wayRound).code).toBe('FORBIDDEN');
    expect(refusal(() => it.bus.call('owner', 'answerEscalation', { id, answer: 'hm' })).code).toBe(
      'INVALID_REQUEST',
    );

    it.bus.call('owner', 'answerEscalation', { id, answer: 'continue: round half up' });
    it.bus.advance(0);
    expect(it.notices('dev').at(-1)).toMatchObject({
      event: 'contract.resumed',
      waited_in: 'NEEDS_VERIFICATION',
    });
    expect((await it.view()).history.at(-1).outcome).toMatchObject({
      evidence: 'wrong 3',
      answer: 'continue: round half up',
    });
    expect([id, null]).not.toContain(failThrice(it));
  });

  it('ends with its task if the human cancels', async () => {
    const it = turn({ verifier: 'other' });
    it.bus.call('owner', 'answerEscalation', { id: failThrice(it), answer: 'cancel' });
    it.bus.advance(0);
    expect([(await it.task()).status, (await it.view()).status, it.notices('dev').length]).toEqual([
      'cancelled',
      'closed',
      2,
    ]);
  });
});

it('shows the earlier rejections of a command set, and takes it three times at most', async () => {
  const { bus, dev } = turn();
  const ask = (command: string) => dev('requestApproval', { commands: [command], rationale: 'why' });
  const reasons: string[] = [];
  for (const command of ['git push', 'git  push', `git 'push'`]) {
    const { approval_id, earlier_rejections = [] } = ask(command);
    const shown = (await bus.query('owner', 'getApproval', { approval_id })).earlier_rejections ?? [];
    expect([shown.map(({ reason }) => reason), earlier_rejections]).toEqual([reasons, shown]);
    reasons.push(`not yet ${reasons.length}`);
    bus.call('owner', 'rejectApproval', { approval_id, reason: reasons.at(-1) });
  }
  const closing = closingAs('APPROVAL_REQUEST', {
    approval_request: { exact_content: 'x', commands: ['git push'] },
  });
  for (const again of [() => ask('git push'), () => dev('finalizeContract', closing)])
    expect(refusal(again)).toMatchObject({
      code: 'ALREADY_DECIDED',
      message: expect.stringContaining('not yet 2'),
    });
  expect(ask('git push origin fix').earlier_rejections).toBeUndefined();
});

it.each(['signApproval', 'rejectApproval'] as const)(
  'stops the idle clock from a request for approval until %s',
  async (decision) => {
    const { bus, dev, add, task } = turn();
    add('started');
    const { approval_id, fingerprint } = dev('requestApproval', { commands: ['git push'], rationale: 'why' });
    bus.advance(5 * IDLE_MS);
    expect(await task()).toMatchObject({ turn: 1, status: 'waiting', waiting_for: [approval_id] });
    bus.call('owner', decision, { approval_id, fingerprint });
    bus.advance(0.9 * IDLE_MS);
    expect(await task()).toMatchObject({ turn: 1, status: 'in_progress' });
    bus.advance(0.2 * IDLE_MS);
    expect((await task()).turn).toBe(2);
  },
);
