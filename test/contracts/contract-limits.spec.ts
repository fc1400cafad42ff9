import { contracts } from '../../apps/contracts/src/contracts';
import { closingAs, FINISHED, QUESTION, refusal, turn } from '../support/turns';

const KIB = 1024;
const many = (count: number, make: (i: number) => any = () => ({})) =>
  Array.from({ length: count }, (_, i) => make(i));
const wide = (count: number) => Object.fromEntries(many(count, (i) => [`k${i}`, 0]));
const codeOf = (act: () => unknown) => refusal(act).code;

/** `turn`, with a way for dev to open and write drafts that have no task. */
function drafting(...args: Parameters<typeof turn>) {
  const story = turn(...args);
  const open = (): string => story.bus.call('dev', 'initContract', { task_id: null }).contract_id;
  const block = (contract_id = open()) =>
    story.dev('finalizeContract', { contract_id, ...closingAs('BLOCKED') });
  const ask = (contract_id = open()) =>
    story.dev('requestApproval', { contract_id, commands: ['make deploy'], rationale: 'It is ready' });
  return { ...story, open, block, ask, state: story.bus.state(contracts) };
}

/** Repeats an act until it is refused, and gives the refusal. */
const untilRefused = (act: (i: number) => unknown) => refusal(() => many(1000, act));

describe('structure', () => {
  it('bounds the fields of an envelope, frees those that are replaced, and still closes', async () => {
    const { dev, task, bus } = turn();
    const fill = (memory_delta) => dev('fillContract', { patch: { memory_delta } });
    fill(wide(4999));
    fill({ k0: 'changed' });
    expect(codeOf(() => fill({ one_more: 1 }))).toBe('TOO_LARGE');
    expect(codeOf(() => dev('setContractField', { field: 'memory_delta.k0.a', value: 1 }))).toBe('TOO_LARGE');
    dev('setContractField', { field: 'memory_delta', value: {} });
    fill({ inner: wide(4998) });
    const bulky = { patch: { ...FINISHED, consolidation_report: wide(2000) }, result: 1 };
    expect(codeOf(() => dev('finalizeContract', bulky))).toBe('TOO_LARGE');
    dev('finalizeContract', { patch: FINISHED, result: 1 });
    bus.advance(0);
    expect((await task()).status).toBe('completed');
  });

  it('counts what is inside lists as values, and takes any shape as a finding', async () => {
    const { dev, add, view } = turn();
    const append = (value) => dev('addContractEntry', { field: 'memory_delta', value });
    append(wide(19_997));
    append(1);
    expect(codeOf(() => append(2))).toBe('TOO_LARGE');
    const finding = { rows: many(50_000), ...wide(10_000) };
    add(finding);
    expect((await view()).envelope.evidence_report.key_outputs).toEqual([finding]);
  });

  it('bounds the findings of one write, and knows each of many when it comes again', () => {
    const { dev } = turn();
    const fill = (key_outputs) => dev('fillContract', { patch: { evidence_report: { key_outputs } } });
    const findings = many(20_001, (i) => `n${i}`);
    expect(codeOf(() => fill(findings))).toBe('TOO_LARGE');
    expect(
      codeOf(() => dev('setContractField', { field: 'evidence_report.open_gaps', value: findings })),
    ).toBe('TOO_LARGE');
    fill(findings.slice(0, 3000));
    expect(fill(findings.slice(1000, 5000)).counts.key_outputs).toBe(5000);
    expect(fill(findings.slice(0, 5000)).counts.key_outputs).toBe(5000);
  });
});

describe('memory', () => {
  it.each([
    ['text', (i) => [{ report_prose: `${i}`.padEnd(2 * KIB) }], 23],
    ['structure', (i) => [{ memory_delta: { [i]: many(100) } }], 3],
    ['idempotency keys', (i) => [{}, `${i}`.padEnd(200, 'k')], 134],
  ])('counts %s', (_what, write: any, accepted) => {
    const { dev } = turn({}, { contractMemory: 100 * KIB });
    let count = 0;
    const { message } = untilRefused((i) => {
      const [patch, key] = write(i);
      dev('fillContract', { patch }, key);
      count += 1;
    });
    expect(message).toContain('REMIT_CONTRACT_MEMORY');
    expect(count).toBe(accepted);
  });

  it("is shared by an agent's contracts, lets each end, and is then free again", () => {
    const { bus, dev, open, delegate, state } = drafting({}, { contractMemory: 200 * KIB });
    const verified = delegate('lead', 'dev', 't2', { verifier: 'other' });
    const drafts = many(3, open);
    untilRefused((i) =>
      dev('fillContract', { contract_id: drafts[i % 3], patch: { report_prose: 'x'.repeat(500) } }),
    );
    expect(codeOf(open)).toBe('TOO_LARGE');
    untilRefused(() =>
      dev('setContractField', { field: 'agent_status.next_action', value: 'x'.repeat(500) }),
    );
    expect(bus.call('other', 'initContract', {}).created).toBe(true);

    const summary = { user_facing_summary: 'x'.repeat(25 * KIB) };
    dev('finalizeContract', {
      contract_id: verified,
      ...closingAs('NEEDS_VERIFICATION', summary),
      result: 1,
    });
    dev('finalizeContract', { patch: FINISHED, result: 'x'.repeat(100 * KIB) });
    for (const contract_id of drafts) dev('finalizeContract', { contract_id, patch: FINISHED });
    bus.call('other', 'verifyContract', {
      contract_id: verified,
      result: 'pass',
      close: 1,
      evidence: 'Read it',
    });
    bus.advance(0);
    expect(state.memory.get('dev')).toBeUndefined();
  });

  it('has room for a pool of 300 busy drafts', () => {
    const { dev, open, state, bus } = drafting();
    const contract_id = open();
    for (let i = 0; i < 100; i++) {
      const value = `${i}`.padEnd(2500, 'x');
      dev(
        'addContractEntry',
        { contract_id, field: 'evidence_report.key_outputs', value },
        `${i}`.padEnd(36, 'k'),
      );
    }
    expect(300 * (state.memory.get('dev') as number)).toBeLessThan(bus.config.contractMemory);
  });
});

describe('the log', () => {
  it.each([
    ['RATE_LIMITED', (bus) => Object.assign(bus.config, { dailyBytes: 1 })],
    ['STORAGE_FULL', (bus) => (bus.storageFull = true)],
  ])('refuses new work with %s, and lets work end', async (code, exhaust) => {
    const { bus, dev, add, open, block, ask, delegate, task } = drafting();
    const [draft, blocked, running] = many(3, open);
    const verified = delegate('lead', 'dev', 't2', { verifier: 'other' });
    const handIn = (result) =>
      dev('finalizeContract', { contract_id: verified, ...closingAs('NEEDS_VERIFICATION'), result });
    block(blocked);
    const [rejected, { approval_id, fingerprint }] = [ask(draft), ask(running)];
    bus.call('owner', 'signApproval', { approval_id, fingerprint });
    bus.call('dev', 'reserveCommand', { approval_id, command: 'make deploy' });
    exhaust(bus);

    bus.call('owner', 'rejectApproval', { approval_id: rejected.approval_id });
    const citing = { approval_request: { exact_content: 'make deploy', approval_id: rejected.approval_id } };
    handIn(1);
    for (const act of [
      open,
      () => add('more'),
      () => dev('gateContract'),
      () => block(draft),
      () => ask(draft),
      () => handIn(2),
      () => dev('finalizeContract', { contract_id: draft, patch: FINISHED }),
      () => dev('finalizeContract', { contract_id: draft, ...closingAs('APPROVAL_REQUEST', citing) }),
    ])
      expect(codeOf(act)).toBe(code);
    bus.call('dev', 'settleCommand', { approval_id, exit_code: 0 });
    bus.call('owner', 'answerContract', { contract_id: blocked, answer: 'Go on' });
    bus.call('other', 'verifyContract', {
      contract_id: verified,
      result: 'pass',
      close: 1,
      evidence: 'Read it',
    });
    dev('finalizeContract', { patch: FINISHED, result: 1 });
    bus.advance(0);
    expect((await task()).status).toBe('completed');
  });

  it('counts the notices that a close causes', () => {
    const { dev, state } = drafting();
    dev('fillContract', { patch: { input_request: { question: 'q'.repeat(10_000), options: ['a'] } } });
    const before = state.usage.get('dev')?.bytes as number;
    dev('finalizeContract', closingAs('NEEDS_INPUT'));
    expect(state.usage.get('dev')?.bytes).toBeGreaterThan(before + 10_000);
  });
});

describe('questions', () => {
  it('bounds how fast questions and approvals open, together', () => {
    const { bus, block, ask } = drafting({}, { contractQuestionLimit: 2 });
    block();
    ask();
    for (const act of [block, ask])
      expect(refusal(act)).toMatchObject({ code: 'RATE_LIMITED', retry_after_ms: 60_000 });
    bus.advance(60_000);
    expect(block().status).toBe('waiting');
  });

  it.each([
    ['BLOCKED', 3],
    ['APPROVAL_REQUEST', 3],
    ['NEEDS_INPUT', 4],
    ['NEEDS_VERIFICATION', 4],
  ])('stops a loop that closes as %s and takes it back', async (state, closes) => {
    const { dev, view } = turn({}, { contractQuestionLimit: 3 });
    const { code } = untilRefused(() => {
      dev('finalizeContract', closingAs(state, { ...QUESTION, approval_request: { exact_content: 'Ship' } }));
      dev('setContractField', { field: 'agent_status.agent_state', value: 'IN_PROGRESS' });
    });
    expect([code, (await view()).history.length]).toEqual(['RATE_LIMITED', closes]);
  });

  it('bounds how many wait, until one is answered', () => {
    const { bus, block, ask } = drafting({}, { contractOpenQuestions: 2 });
    const { contract_id } = block();
    const { approval_id } = ask();
    expect([codeOf(block), codeOf(ask)]).toEqual(['TOO_LARGE', 'TOO_LARGE']);
    bus.call('owner', 'answerContract', { contract_id, answer: 'Go on' });
    bus.call('owner', 'rejectApproval', { approval_id });
    expect([block().status, ask().status]).toEqual(['waiting', 'pending']);
  });
});

it('ends the drafts, questions and approvals of a revoked agent', async () => {
  const { bus, open, block, ask, state, contract_id, view } = drafting();
  const draft = open();
  block();
  block(contract_id);
  const { approval_id } = ask();
  bus.given({ type: 'agent.revoked', agent: 'dev', by: 'owner' }).advance(0);
  expect([state.contracts, state.questions, state.approvals, state.memory].map(({ size }) => size)).toEqual([
    0, 0, 0, 0,
  ]);
  expect((await bus.query('owner', 'listEscalations', { status: 'open' })).escalations).toEqual([]);
  expect((await bus.query('owner', 'getApproval', { approval_id })).status).toBe('cancelled');
  expect((await view(draft)).status).toBe('closed');
});

it("keeps what is in the log, though today's rules would refuse it", async () => {
  const { bus, dev, contract_id, view, cancel } = turn();
  const patch = {
    work_phase: 'Dreaming',
    retired_field: 1,
    evidence_report: { files_checked: [{ path: 'a.ts' }] },
  };
  expect(refusal(() => dev('fillContract', { patch })).details).toHaveLength(3);
  const body = { text: JSON.stringify({ patch }) };
  bus.given({
    type: 'contract.written',
    op: 'fill',
    contract_id,
    agent: 'dev',
    task_id: 't1',
    turn: 1,
    body,
  });
  const { head } = bus.state(contracts).contracts.get(contract_id)?.draft ?? {};
  expect(head).toMatchObject({ work_phase: 'Dreaming', retired_field: 1 });
  dev('setContractField', { field: 'work_phase', value: null });
  cancel();
  expect((await view()).envelope.evidence_report.files_checked).toEqual([{ path: 'a.ts' }]);
});

it('lists open contracts for each party to them', async () => {
  const { bus, delegate, contract_id, open } = drafting({ verifier: 'other' });
  const below = delegate('dev', 'other', 't2', { parent_task_id: 't1' });
  const draft = open();
  const listed = async (who: string) =>
    (await bus.query(who, 'listContracts')).contracts.map((each) => each.contract_id);
  expect(await listed('dev')).toEqual([draft, below, contract_id]);
  expect([await listed('lead'), await listed('other')]).toEqual(many(2, () => [below, contract_id]));
});
