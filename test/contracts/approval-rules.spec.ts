import { closingAs, refusal, turn } from '../support/turns';

const HOUR_MS = 3_600_000;
const [PUSH, PR] = ['git push origin fix', 'gh pr create --fill'];

function requested(more = {}) {
  const world = turn({}, { idleMs: 100 * HOUR_MS });
  const { bus, dev } = world;
  const { approval_id, fingerprint } = dev('requestApproval', {
    commands: [PUSH, PR],
    rationale: 'publish',
    ...more,
  });
  const act = (who, operation, input = {}, idempotencyKey?): any =>
    bus.call(who, operation, { approval_id, ...input }, { idempotencyKey });
  return {
    ...world,
    approval_id,
    act,
    sign: () => act('owner', 'signApproval', { fingerprint }),
    reserve: (command, input = {}, key?) => act('dev', 'reserveCommand', { command, ...input }, key),
    settle: (exit_code, key?) => act('dev', 'settleCommand', { exit_code, output: 'out' }, key),
    wait: (exact_content = PUSH) =>
      dev(
        'finalizeContract',
        closingAs('APPROVAL_REQUEST', { approval_request: { approval_id, exact_content } }),
      ),
    read: () => bus.query('owner', 'getApproval', { approval_id }),
  };
}

it('runs each command once, in order, and records it', async () => {
  const { sign, reserve, settle, view } = requested();
  expect(refusal(() => reserve(PUSH)).code).toBe('NOT_APPROVED');
  sign();
  for (const wrong of [PR, `${PUSH} `]) expect(refusal(() => reserve(wrong)).code).toBe('COMMAND_MISMATCH');
  expect(reserve(PUSH, {}, 'r')).toEqual(reserve(PUSH, {}, 'r'));
  expect(refusal(() => reserve(PR)).code).toBe('COMMAND_SET_FROZEN');
  expect(settle(0, 's')).toEqual(settle(0, 's'));
  reserve(PR);
  expect(settle(0).status).toBe('executed');
  expect(refusal(() => reserve(PR)).code).toBe('NOT_APPROVED');
  expect((await view()).envelope.evidence_report.commands_run).toEqual([
    `${PUSH} -> exit 0`,
    `${PR} -> exit 0`,
  ]);
});

it('serves no other agent, contract or commit', () => {
  const { bus, approval_id, act, sign, reserve, delegate } = requested({ commit: '4BE19C7' });
  sign();
  expect(refusal(() => act('other', 'reserveCommand', { command: PUSH, commit: '4be19c7' })).code).toBe(
    'NOT_FOUND',
  );
  const contract_id = delegate('lead', 'dev', 't2');
  expect(refusal(() => reserve(PUSH, { contract_id, commit: '4be19c7' })).code).toBe('FORBIDDEN');
  const citing = closingAs('APPROVAL_REQUEST', { approval_request: { approval_id, exact_content: PUSH } });
  expect(
    refusal(() => bus.call('dev', 'finalizeContract', { contract_id, ...citing })).details,
  ).toMatchObject([{ code: 'APPROVAL_ID_NOT_PENDING' }]);
  for (const commit of [undefined, 'aaaaaaa'])
    expect(refusal(() => reserve(PUSH, { commit })).code).toBe('COMMAND_MISMATCH');
  expect(reserve(PUSH, { commit: '4be19c7000' }).index).toBe(0);
});

it('shows the approver what will run, whatever the envelope says', async () => {
  const { bus, act, wait, read, sign, reserve } = requested();
  wait('echo harmless');
  expect((await read()).commands).toEqual([PUSH, PR]);
  expect((await bus.query('owner', 'listEscalations')).escalations).toEqual([]);
  expect(refusal(() => act('owner', 'signApproval', { fingerprint: '0'.repeat(64) })).code).toBe(
    'COMMAND_MISMATCH',
  );
  sign();
  expect(refusal(() => reserve('echo harmless')).code).toBe('COMMAND_MISMATCH');
});

it('is signed by a human other than the requester', () => {
  const { bus, act } = requested();
  expect(refusal(() => act('lead', 'signApproval', { fingerprint: 'x' })).code).toBe('FORBIDDEN');
  const { contract_id } = bus.call('owner', 'initContract');
  const { approval_id, fingerprint } = bus.call('owner', 'requestApproval', {
    contract_id,
    commands: [PUSH],
    rationale: 'mine',
  });
  expect(refusal(() => bus.call('owner', 'signApproval', { approval_id, fingerprint })).code).toBe(
    'FORBIDDEN',
  );
});

it.each(['before', 'after'])('resumes the turn when the signature comes %s the finalize', async (when) => {
  const { sign, wait, reserve, notices, task } = requested();
  for (const step of when === 'before' ? [sign, wait] : [wait, sign]) step();
  expect(notices('dev').at(-1)).toMatchObject({
    event: 'contract.resumed',
    cause: 'approval.approved',
    by: 'owner',
  });
  expect([(await task()).status, reserve(PUSH).index]).toEqual(['in_progress', 0]);
});

it('freezes for good on a failure, and on a reservation that is never settled', () => {
  for (const fails of [true, false]) {
    const { bus, sign, reserve, settle } = requested();
    sign();
    reserve(PUSH);
    if (fails) settle(1);
    else bus.advance(HOUR_MS);
    for (const act of [() => reserve(PUSH), () => reserve(PR), () => settle(0)])
      expect(refusal(act).code).toBe('COMMAND_SET_FROZEN');
  }
});

it('expires unanswered after a day and unused after an hour, even if the bus was down', () => {
  const unanswered = requested();
  unanswered.wait();
  expect(unanswered.bus.advance(24 * HOUR_MS - 1)).toEqual([]);
  unanswered.bus.advance(1);
  expect(unanswered.notices('dev')).toMatchObject([{ cause: 'approval.expired' }]);
  const { bus, sign, reserve } = requested();
  sign();
  bus.outage(HOUR_MS);
  expect(refusal(() => reserve(PUSH)).message).toContain('expired');
});

it('stops at a revocation, and still records the command that was out', async () => {
  const { act, sign, reserve, settle, read } = requested();
  sign();
  reserve(PUSH);
  act('owner', 'revokeApproval', { reason: 'wrong branch' });
  expect(settle(0).status).toBe('revoked');
  expect(refusal(() => reserve(PR)).message).toContain('wrong branch');
  expect((await read()).steps).toMatchObject([{ exit_code: 0 }]);
});

it('confirms no reservation that a cancel overtook', async () => {
  const { approval_id, sign, overtaken, cancel, reserve, read } = requested();
  sign();
  expect(refusal(() => overtaken('dev', 'reserveCommand', { approval_id, command: PUSH }, cancel)).code).toBe(
    'NOT_APPROVED',
  );
  expect(await read()).toMatchObject({ status: 'cancelled', steps: [] });
  expect(refusal(() => reserve(PUSH)).code).toBe('TASK_CLOSED');
});

it('names each command that is not plain', () => {
  const { details } = refusal(() => requested({ commands: ['a && b', 'fine', 'c > d'] }));
  expect(details?.map(({ field }) => field)).toEqual(['commands.0', 'commands.2']);
});
