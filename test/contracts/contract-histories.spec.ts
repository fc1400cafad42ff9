import { checkHistories } from '#testing';
import { contracts } from '../../apps/contracts/src/contracts';
import { closingAs, DECIDERS, FINISHED, QUESTION, TEAM } from '../support/turns';

it('replays, restores and drafts any history alike, and agrees with policy on it', () =>
  checkHistories(DECIDERS, {
    settings: {
      idleMs: 1000,
      approvalAnswerMs: 3000,
      approvalUseMs: 2000,
      messageTtlMs: 3000,
      rateLimit: 1000,
    },
    seeds: 6,
    steps: 250,
    reaches: [
      'contract.verified',
      'contract.resumed',
      'contract.abandoned',
      'task.cut',
      'approval.settled',
      'approval.expired',
      'escalation.answered',
    ],
    setUp: (bus) => bus.given(TEAM),
    step: (bus, random) => {
      const state = bus.state(contracts);
      const {
        contract_id = 'none',
        agent = 'dev',
        task_id = 'none',
      } = random.pick([...state.contracts.values()])?.terms ?? {};
      const {
        approval_id = 'none',
        fingerprint = '',
        agent: asker = 'dev',
      } = random.pick([...state.approvals.values()]) ?? {};
      const id = random.pick([...state.questions.values()])?.escalation_id ?? 'none';
      const owners =
        (operation, input = {}) =>
        () =>
          bus.call(agent, operation, { contract_id, ...input }, { idempotencyKey: random.hex(1) });
      const task = {
        id: random.hex(4),
        description: 'x',
        plan_task_id: random.chance(0.3) ? 'p' : undefined,
      };
      return random.pick<() => unknown>([
        () => bus.call('lead', 'send', { type: 'task_delegation', to: 'dev', task }),
        () => bus.call('lead', 'send', { type: 'task_cancel', task_id }),
        () => bus.call('other', 'initContract'),
        () => bus.advance(random.below(900)),
        owners('addContractEntry', { field: 'evidence_report.open_gaps', value: random.hex(2) }),
        owners('gateContract'),
        owners('finalizeContract', { patch: FINISHED, result: 1 }),
        owners(
          'finalizeContract',
          closingAs(random.pick(['BLOCKED', 'NEEDS_INPUT', 'NEEDS_VERIFICATION']), QUESTION),
        ),
        owners(
          'finalizeContract',
          closingAs('APPROVAL_REQUEST', { approval_request: { exact_content: 'x', commands: ['x', 'x'] } }),
        ),
        () => bus.call('owner', 'answerContract', { contract_id, answer: 'a' }),
        () => bus.call('owner', 'answerEscalation', { id, answer: 'a' }),
        () =>
          bus.call('owner', 'verifyContract', {
            contract_id,
            close: state.contracts.get(contract_id)?.finalized?.close ?? 1,
            result: random.pick(['pass', 'fail']),
            evidence: 'e',
          }),
        () =>
          bus.call('owner', random.chance(0.8) ? 'signApproval' : 'revokeApproval', {
            approval_id,
            fingerprint,
          }),
        () => bus.call(asker, 'reserveCommand', { approval_id, command: 'x' }),
        () => bus.call(asker, 'settleCommand', { approval_id, exit_code: random.below(2), output: 'o' }),
      ])();
    },
    verify: async (bus) => {
      bus.advance(0);
      for (const { contract_id, task_id, counts, status, state, turn } of (
        await bus.query('owner', 'listContracts', { limit: 1000 })
      ).contracts) {
        const { envelope } = await bus.query('owner', 'getContract', { contract_id });
        expect(envelope.evidence_report.open_gaps).toHaveLength(counts.open_gaps);
        if (task_id === null) continue;
        const task = await bus.query('owner', 'getTask', { id: task_id });
        expect([task.turn, task.closed_at !== null, task.waiting_for.includes(state)]).toEqual([
          turn,
          status === 'closed',
          status === 'waiting',
        ]);
        if (task.status === 'completed') expect(state).toBe('COMPLETE');
      }
    },
  }));
