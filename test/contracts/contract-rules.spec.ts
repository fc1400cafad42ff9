import { contracts } from '../../apps/contracts/src/contracts';
import { closingAs, FINISHED, QUESTION, refusal, turn } from '../support/turns';

const IDLE_MS = 30 * 60_000;
const codes = (act) => refusal(act).details?.map(({ code }) => code);

describe('writing', () => {
  it('lets no fill or set erase evidence', async () => {
    const { dev, add, view } = turn();
    add('first');
    dev('fillContract', { patch: { evidence_report: { key_outputs: [] } } });
    dev('fillContract', { patch: { evidence_report: { key_outputs: ['second', 'first'] } } });
    dev('setContractField', { field: 'evidence_report.key_outputs', value: [] });
    dev('setContractField', { field: 'evidence_report', value: {} });
    expect(codes(() => dev('fillContract', { patch: { evidence_report: null } }))).toEqual(['FIELD_TYPE']);
    expect(
      codes(() => dev('setContractField', { field: 'evidence_report.key_outputs.0', value: 'x' })),
    ).toEqual(['FIELD_TYPE']);
    expect((await view()).envelope.evidence_report.key_outputs).toEqual(['first', 'second']);
  });

  it('lets a fill skip the findings that are there, whatever the order of their keys', async () => {
    const { dev, view } = turn();
    const fill = (...key_outputs) => dev('fillContract', { patch: { evidence_report: { key_outputs } } });
    fill({ a: 1, b: 2 }, 'words');
    fill({ b: 2, a: 1 }, { a: 2 }, '[["a",1],["b",2]]', 'words');
    expect((await view()).envelope.evidence_report.key_outputs).toEqual([
      { a: 1, b: 2 },
      'words',
      { a: 2 },
      '[["a",1],["b",2]]',
    ]);
  });

  it("is not the assignee's while its scope is under review", () => {
    const { bus, delegate } = turn({ scope_reviewer: 'owner' });
    const contract_id = delegate('dev', 'other', 't2');
    const write = () => bus.call('other', 'fillContract', { contract_id, patch: {} });
    expect(refusal(write).code).toBe('NOT_FOUND');
    bus.call('owner', 'reviewScope', { id: 't2', verdict: 'approve' });
    expect(write().status).toBe('open');
  });

  it('stores a retried add once, and the same words under a new key again', () => {
    const { add } = turn();
    add('same', 'k1');
    expect(add('same', 'k1')).toMatchObject({ duplicate: true, counts: { key_outputs: 1 } });
    expect(add('same', 'k2').counts.key_outputs).toBe(2);
    expect(refusal(() => add('different', 'k1')).code).toBe('ID_REUSED');
  });

  it('lets no path or patch reach a prototype', () => {
    const { bus, dev, contract_id } = turn();
    for (const field of [
      '__proto__.polluted',
      'memory_delta.__proto__.polluted',
      'memory_delta.constructor.prototype.polluted',
      'toString',
    ]) {
      expect(codes(() => dev('setContractField', { field, value: true }))).toEqual(['UNKNOWN_FIELD']);
    }
    const text = `{"contract_id":"${contract_id}","patch":{"memory_delta":{"__proto__":{"polluted":true}}}}`;
    expect(codes(() => bus.call('dev', 'fillContract', text))).toEqual(['UNKNOWN_FIELD']);
    expect(({} as any).polluted).toBeUndefined();
  });

  it('reports every problem at once, and keeps nothing of a refused write', async () => {
    const { dev, view } = turn();
    const patch = {
      report_prose: 'fine',
      work_phase: 'x',
      agent_status: { agent_id: 'a'.repeat(17) },
      nope: 1,
    };
    expect(codes(() => dev('fillContract', { patch }))).toEqual([
      'WORK_PHASE_SHAPE',
      'UNKNOWN_FIELD',
      'AGENT_ID_FORMAT',
    ]);
    expect(await view()).toMatchObject({ adopted: false, timeline: [] });
  });

  it('refuses what passes the size limit, keeps the rest, and still closes', async () => {
    const { bus, dev, add, view, task } = turn({}, { contractBytes: 2000 });
    add('x'.repeat(1800));
    expect(refusal(() => add('y'.repeat(100))).code).toBe('TOO_LARGE');
    dev('setContractField', {
      field: 'evidence_report.verification',
      value: FINISHED.evidence_report.verification,
    });
    dev('finalizeContract', { patch: { agent_status: FINISHED.agent_status }, result: 1 });
    bus.advance(0);
    expect([(await task()).status, (await view()).counts.key_outputs]).toEqual(['completed', 1]);
  });

  it('has a budget of its own', () => {
    const { bus, add } = turn({}, { contractWriteLimit: 3, rateLimit: 1 });
    ['a', 'b', 'c'].forEach((each) => add(each));
    expect(refusal(() => add('d'))).toMatchObject({ code: 'RATE_LIMITED', retry_after_ms: 60_000 });
    bus.advance(60_000);
    expect(add('d').counts.key_outputs).toBe(4);
  });

  it('shares what it holds with the row before, so that an add copies no list', async () => {
    const { bus, dev, add, contract_id, view } = turn();
    dev('fillContract', {
      patch: { evidence_report: { key_outputs: Array.from({ length: 10_000 }, (_, i) => `n${i}`) } },
    });
    const chunks = () => bus.state(contracts).contracts.get(contract_id)?.draft?.lists.key_outputs?.chunks;
    const before = chunks();
    add('one more');
    expect([before?.length, chunks() === before]).toEqual([156, true]);
    const { timeline, timeline_start } = await view();
    expect([timeline_start, timeline.at(-1)]).toMatchObject([
      9001,
      { event: 'finding', index: 10_000, summary: 'one more' },
    ]);
  });

  it('makes no rival with init, and never sheds a binding', async () => {
    const { bus, add, contract_id, view } = turn({ session_id: 'dispatched' });
    const init = (input, idempotencyKey?) => bus.call('dev', 'initContract', input, { idempotencyKey });
    add('kept');
    expect(init({ plan_task_id: 'p1', session_id: 'mine' })).toMatchObject({
      contract_id,
      created: false,
      counts: { key_outputs: 1 },
    });
    expect(init({ task_id: 't1', plan_task_id: 'p2' }).plan_task_id).toBe('p1');
    expect((await view()).session_id).toBe('dispatched');
    const fresh = init({ task_id: null }, 'k');
    expect(fresh).toMatchObject({ created: true, task_id: null });
    expect(init({ task_id: null }, 'k').contract_id).toBe(fresh.contract_id);
  });
});

describe('closing', () => {
  it('does not complete on a bare pass', () => {
    const { dev } = turn();
    const finalize = (evidence_report) => () =>
      dev('finalizeContract', { patch: { ...FINISHED, evidence_report } });
    expect(codes(finalize({ key_outputs: ['x'], verification: { result: 'pass' } }))).toEqual([
      'EVIDENCE_REQUIRED',
    ]);
    expect(codes(finalize({ verification: FINISHED.evidence_report.verification }))).toEqual([
      'EVIDENCE_REQUIRED',
    ]);
    expect(codes(() => dev('validateContract'))).toEqual(['CLOSING_STATE_REQUIRED']);
  });

  it('is final once COMPLETE, but takes the result later, and any repeat', async () => {
    const { bus, dev, add, task } = turn();
    dev('finalizeContract', { patch: FINISHED });
    expect(dev('finalizeContract').duplicate).toBe(true);
    expect(refusal(() => add('late')).code).toBe('CONTRACT_CLOSED');
    dev('finalizeContract', { result: 5 });
    bus.advance(0);
    expect(await task()).toMatchObject({ status: 'completed', result: 5 });
    expect(dev('finalizeContract', { result: 5 }).duplicate).toBe(true);
    expect(refusal(() => dev('finalizeContract', { result: 6 })).code).toBe('CONTRACT_CLOSED');
  });

  it('waits for open sub-tasks', () => {
    const { dev, delegate } = turn();
    delegate('dev', 'other', 't2');
    expect(refusal(() => dev('finalizeContract', { patch: FINISHED })).code).toBe('CHILDREN_OPEN');
  });

  it('does not count a finalize that a cancel overtook', async () => {
    const { bus, contract_id, overtaken, cancel, view, task } = turn();
    const lost = refusal(() =>
      overtaken('dev', 'finalizeContract', { contract_id, patch: FINISHED, result: 1 }, cancel),
    );
    expect([lost.code, lost.message]).toEqual(['TASK_CLOSED', expect.stringContaining('plans changed')]);
    expect(bus.advance(IDLE_MS)).toEqual([]);
    expect([(await task()).status, (await view()).state]).toEqual(['cancelled', 'IN_PROGRESS']);
  });

  it.each([{ patch: FINISHED, result: 1 }, closingAs('BLOCKED')])(
    'does not count a finalize that the reaper overtook',
    async (request) => {
      const { bus, contract_id, overtaken, add, view, task } = turn();
      add('found');
      expect(
        refusal(() =>
          overtaken('dev', 'finalizeContract', { contract_id, ...request }, () => bus.advance(1.5 * IDLE_MS)),
        ).code,
      ).toBe('LEASE_LOST');
      bus.advance(0);
      expect(await view()).toMatchObject({
        state: 'IN_PROGRESS',
        cut_reason: 'reaped',
        turn: 2,
        history: [],
      });
      expect(await task()).toMatchObject({ status: 'in_progress', waiting_for: [] });
    },
  );

  it('refuses at the gate twice, and then lets the turn end degraded', async () => {
    const { dev, view } = turn();
    const asked = ['a', 'a', 'b', 'c', 'd'].map((key) => dev('gateContract', {}, key));
    expect(asked.map(({ allowed }) => allowed)).toEqual([false, false, false, true, true]);
    expect(asked[0].repairs.map(({ code }) => code)).toEqual([
      'CLOSING_STATE_REQUIRED',
      'CONTRACT_NOT_FINALIZED',
    ]);
    expect(await view()).toMatchObject({ degraded: true, state: 'IN_PROGRESS' });
  });

  it('reaps a silent draft that has no task, and in the end lets it go', async () => {
    const { bus, view, cancel } = turn();
    cancel();
    const { contract_id } = bus.call('other', 'initContract');
    bus.call('other', 'fillContract', { contract_id, patch: FINISHED });
    expect(bus.advance(IDLE_MS)).toMatchObject([{ type: 'contract.reaped' }]);
    expect(bus.advance(bus.config.messageTtlMs)).toMatchObject([{ type: 'contract.abandoned' }]);
    expect((await bus.query('other', 'listContracts', { cut: true })).contracts).toHaveLength(1);
    expect((await view(contract_id)).envelope).toMatchObject({
      agent_status: { agent_state: 'IN_PROGRESS' },
      evidence_report: { key_outputs: ['it works'] },
    });
  });
});

describe('waiting', () => {
  it('asks once, takes the answer of the delegator alone, and keeps the close', async () => {
    const { as, dev, notices, view } = turn();
    dev('finalizeContract', closingAs('NEEDS_INPUT', QUESTION));
    dev('finalizeContract', closingAs('NEEDS_INPUT', QUESTION));
    expect(notices('lead')).toHaveLength(1);
    expect(refusal(() => dev('answerContract', { answer: 'a' })).code).toBe('FORBIDDEN');
    as('lead')('answerContract', { answer: 'b' });
    expect(await view()).toMatchObject({
      status: 'open',
      history: [{ state: 'NEEDS_INPUT', outcome: { by: 'lead', answer: 'b' } }],
    });
  });

  it("clears the humans' queue when the wait ends another way", async () => {
    const { bus, as, dev, task } = turn({ escalation_path: 'ops' });
    const open = async () => (await bus.query('owner', 'listEscalations', { status: 'open' })).escalations;
    for (const end of [
      () => as('lead')('answerContract', { answer: 'go' }),
      () => dev('fillContract', closingAs('IN_PROGRESS')),
    ]) {
      dev('finalizeContract', closingAs('BLOCKED'));
      expect(await open()).toMatchObject([{ escalation_path: 'ops', reason: 'blocked' }]);
      end();
      expect([await open(), (await task()).status]).toEqual([[], 'in_progress']);
    }
  });

  it('takes a verdict from the named verifier only, with evidence, on what it saw', async () => {
    const { bus, as, dev, add, notices, task } = turn({
      verifier: 'other',
      success_criteria: ['no duplicates'],
    });
    const verify = (who, result, more = {}) =>
      as(who)('verifyContract', { result, close: 1, evidence: 'ran it', ...more });
    dev('finalizeContract', { ...closingAs('NEEDS_VERIFICATION'), result: 1 });
    expect(notices('other')).toMatchObject([
      { goal: 'Fix it', success_criteria: ['no duplicates'], close: 1 },
    ]);
    for (const who of ['dev', 'lead', 'owner'])
      expect(refusal(() => verify(who, 'pass')).code).toBe('FORBIDDEN');
    expect(codes(() => verify('other', 'pass', { evidence: [] }))).toEqual(['EVIDENCE_REQUIRED']);
    expect(refusal(() => add('behind its back')).code).toBe('CONTRACT_CLOSED');
    verify('other', 'fail');
    expect(notices('dev')).toMatchObject([{ cause: 'verification.failed', evidence: 'ran it' }]);
    dev('finalizeContract', { ...closingAs('NEEDS_VERIFICATION'), result: 2 });
    expect(refusal(() => verify('other', 'pass', { close: 1 })).code).toBe('ALREADY_DECIDED');
    verify('other', 'pass', { close: 2 });
    bus.advance(0);
    expect(await task()).toMatchObject({ assurance: 'verified', result: 2 });
  });
});

it('pages through the open and the ended contracts of a tree', async () => {
  const { bus, delegate } = turn();
  delegate('lead', 'other', 'elsewhere');
  for (const id of ['c1', 'c2', 'c3']) {
    const contract_id = delegate('dev', 'other', id);
    if (id !== 'c2') bus.call('other', 'finalizeContract', { contract_id, patch: FINISHED, result: 1 });
    bus.advance(0);
  }
  for (const limit of [1, 2, 3, 9]) {
    const seen: unknown[] = [];
    for (let after: string | null | undefined; after !== null;) {
      const page = await bus.query('lead', 'listContracts', { tree: 't1', limit, after });
      seen.push(...page.contracts.map(({ task_id }) => task_id));
      after = page.next;
    }
    expect(seen).toEqual(['c2', 't1', 'c3', 'c1']);
  }
});
