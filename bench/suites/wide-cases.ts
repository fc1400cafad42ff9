import { randomUUID } from 'node:crypto';
import type { OperationName, Params } from '#protocol';
import { type Agent, connect } from '#sdk';
import type { BenchBus, Identity } from '../bench-bus';
import { IN_FLIGHT, inParallel } from '../timing';

/** Every operation, on a small input and on large ones, with what it takes to call each again and again. */

export type Role = 'admin' | 'human' | 'lead' | 'worker' | 'hoarder';

export interface Case {
  operation: OperationName;
  /** What makes it large. */
  size?: string;
  by: Role;
  /** Makes the next input. It is not timed. */
  input: () => object | Promise<object>;
  /** The same through the command line. */
  command?: (input: never) => string[];
}

export interface Fixtures {
  identities: Record<Role, Identity>;
  cases: Case[];
}

const LONG_LIST = 1000;
const FULL_INBOX = 99_000;
const LONG_CONTRACT = 10_000;
export const LARGE_TEXT = Array.from({ length: 10_800 }, () => randomUUID()).join(' ');
const COMPLETE = {
  agent_status: { agent_state: 'COMPLETE', next_action: 'done', pending_steps: [] },
  evidence_report: {
    key_outputs: ['It works.'],
    verification: { result: 'pass', type: 'command', command: 'true' },
  },
} as const;

export async function buildFixtures(bus: BenchBus, scale: number): Promise<Fixtures> {
  const plain = { signed: false, trust_level: 4, originator: true, ack_timeout_ms: 3_600_000 };
  const identities: Fixtures['identities'] = {
    admin: bus.admin,
    human: await bus.register('human', { ...plain, role: 'human' }),
    lead: await bus.register('lead', plain),
    worker: await bus.register('worker', { ...plain, contracts: true }),
    hoarder: await bus.register('hoarder', plain),
  };
  const [admin, human, lead, worker, hoarder] = (await Promise.all(
    Object.values(identities).map((each) => connect(each)),
  )) as [Agent, Agent, Agent, Agent, Agent];
  const cases: Case[] = [];
  const add = <Name extends OperationName>(
    by: Role,
    operation: Name,
    input: () => Params<Name> | Promise<Params<Name>>,
    more: { size?: string; command?: (input: Params<Name>) => string[] } = {},
  ): void => void cases.push({ by, operation, input, ...more });

  const newId = (): string => `x${randomUUID()}`;
  const newAgent = async (): Promise<{ id: string }> => ({ id: (await bus.register(newId(), plain)).id });
  const newTask = async (more: object = {}, from = lead, to = 'worker'): Promise<string> => {
    const task = { id: newId(), description: 'Look into it.', parent_task_id: null, ...more };
    await from.send({ type: 'task_delegation', to, task });
    return task.id;
  };
  const newContract = async (more?: object): Promise<{ contract_id: string }> => {
    const { contract_id } = await worker.call('getTask', { id: await newTask(more) });
    return { contract_id };
  };
  const closedAs = async (agent_state: string, more?: object): Promise<{ contract_id: string }> => {
    const contract = await newContract(more);
    const patch = {
      ...COMPLETE,
      agent_status: { agent_state },
      input_request: { question: 'Which?', options: ['a', 'b'] },
    };
    await worker.call('finalizeContract', { ...contract, patch: patch as object });
    return contract;
  };
  const commandSet = { commands: ['git push'], rationale: 'It is done.' };
  const newApproval = async (): Promise<{ approval_id: string; fingerprint: string }> => {
    const { approval_id, fingerprint } = await worker.call('requestApproval', {
      ...(await newContract()),
      ...commandSet,
    });
    return { approval_id, fingerprint };
  };
  const approved = async (): Promise<{ approval_id: string }> => ({
    approval_id: (await human.call('signApproval', await newApproval())).approval_id,
  });
  const newQuestion = async (from = worker): Promise<{ id: string }> => ({
    id: (await from.send({ type: 'human_escalation', escalation: { reason: 'doubt', question: 'Now?' } }))
      .ref,
  });
  const newConflict = async (from = lead): Promise<{ id: string }> => {
    const conflict = { change_a: {}, change_b: {}, files_in_conflict: [`src/${newId()}.ts`] };
    return { id: (await from.send({ type: 'conflict_arbitration', to: 'human', conflict })).ref };
  };
  const held = async (): Promise<{ receipts: string[] }> => {
    const { messages } = await hoarder.call('receive', { max: 1, wait: 10 });
    return { receipts: messages.map(({ delivery }) => delivery.receipt) };
  };
  const deadLetter = async (): Promise<{ ref: string }> => {
    const victim = await connect(await bus.register(newId(), plain));
    const { ref } = await lead.send({ type: 'message', to: victim.id, body: 1 });
    for (let attempt = 0; attempt < 5; attempt++) {
      const { messages } = await victim.call('receive', { wait: 10 });
      await victim.call('nack', { receipts: messages.map(({ delivery }) => delivery.receipt), delay_ms: 0 });
    }
    await victim.close();
    return { ref };
  };

  const list = LONG_LIST * scale;
  await inParallel(list, 16, newAgent);
  // One identity may have no more than these open.
  const asker = await connect(await bus.register('asker', plain));
  await inParallel(list, 16, () =>
    Promise.all([newQuestion(asker), newConflict(asker), newApproval(), lead.broadcast('news', 'News.')]),
  );
  await inParallel(FULL_INBOX * scale, IN_FLIGHT, () =>
    lead.send({ type: 'message', to: 'hoarder', body: 'Later.' }),
  );
  await inParallel(50, 4, deadLetter);
  const middle = await connect(await bus.register('middle', plain));
  await bus.register('leaf', plain);
  const newTree = async (): Promise<string> => {
    const root = await newTask();
    await inParallel(30, 8, async () => {
      const parent_task_id = await newTask({ parent_task_id: root }, worker, 'middle');
      await inParallel(32 * scale, 8, () => newTask({ parent_task_id }, middle, 'leaf'));
    });
    return root;
  };
  const [tree, task, contract, longContract] = [
    await newTree(),
    await newTask(),
    await newContract(),
    await newContract(),
  ];
  const largeTask = await newTask({ description: LARGE_TEXT });
  const finding = (): { field: string; value: string } => ({
    field: 'evidence_report.key_outputs',
    value: newId(),
  });
  await inParallel(LONG_CONTRACT * scale, 16, () =>
    worker.call('addContractEntry', { ...longContract, ...finding() }),
  );
  const [question, conflict, approval] = [await newQuestion(), await newConflict(), await newApproval()];
  const { ref } = await lead.send({ type: 'message', to: 'human', body: LARGE_TEXT });
  const { size } = await admin.call('getCheckpoint', {});
  const page = { limit: LONG_LIST };
  const long = { size: '1,000 rows' };

  add('lead', 'whoami', () => ({}), { command: () => ['whoami'] });
  add('admin', 'registerAgent', () => ({ id: newId() }));
  add('admin', 'getAgent', () => ({ id: 'worker' }), { command: () => ['agent', 'show', 'worker'] });
  add('admin', 'listAgents', () => page, { ...long, command: () => ['agent', 'list', '--limit', '1000'] });
  add('admin', 'updateAgent', () => ({ id: 'leaf', description: newId() }));
  add('admin', 'putAgent', () => ({ id: newId(), channels: ['a', 'b'] }));
  add('admin', 'rotateToken', newAgent);
  add('admin', 'revokeAgent', newAgent);
  add('admin', 'getAgentMetrics', () => ({ id: 'worker' }));
  add('admin', 'getReputation', () => ({ id: 'worker' }));

  add('lead', 'send', () => ({ type: 'message', to: 'leaf', body: 'Hello.' }));
  add('lead', 'send', () => ({ type: 'message', to: 'leaf', body: LARGE_TEXT }), { size: '400 KB' });
  add(
    'lead',
    'send',
    () => ({ type: 'message', to: 'leaf', body: Array.from({ length: 25_000 }, (_, n) => ({ n })) }),
    { size: '25,000 objects' },
  );
  add('lead', 'send', async () => ({ type: 'task_cancel', task_id: await newTree() }), {
    size: 'cancel of 1,000 tasks',
  });
  add('hoarder', 'ack', held, { size: 'full inbox' });
  add('hoarder', 'extend', held, { size: 'full inbox' });
  add('hoarder', 'nack', async () => ({ ...(await held()), unhandled: true }), { size: 'full inbox' });
  add(
    'hoarder',
    'receive',
    async () => {
      const { messages } = await hoarder.call('receive', { max: 100 });
      await hoarder.call('ack', { receipts: messages.map(({ delivery }) => delivery.receipt) });
      return { max: 100 };
    },
    { size: '100 of a full inbox', command: () => ['receive', '--max', '100'] },
  );
  add('lead', 'getMessage', () => ({ ref }), { size: '400 KB' });
  add('admin', 'listDeadLetters', () => ({}), { size: '50 rows' });
  add('admin', 'replayDeadLetter', deadLetter);
  add('admin', 'discardDeadLetter', deadLetter);
  add('lead', 'joinChannel', () => ({ name: newId(), agent: 'lead' }));
  add('lead', 'leaveChannel', async () => lead.join('brief').then(() => ({ name: 'brief', agent: 'lead' })));
  add('lead', 'listChannels', () => ({}));
  add('human', 'listChannelMessages', () => ({ name: 'news', ...page }), long);

  add('lead', 'getTask', () => ({ id: task }), { command: () => ['task', 'show', task] });
  add('lead', 'getTask', () => ({ id: largeTask }), { size: '400 KB' });
  add('human', 'listTasks', () => page, long);
  add('human', 'listTasks', () => ({ status: 'open' }), { size: '100 open' });
  add('lead', 'getTaskTree', () => ({ id: tree }), {
    size: '1,000 tasks',
    command: () => ['task', 'tree', tree],
  });
  add('lead', 'listTaskMessages', () => ({ id: task }));
  add('worker', 'heartbeat', async () => ({ id: await newTask() }));
  add('human', 'reviewScope', async () => {
    const parent_task_id = await newTask({ scope_reviewer: 'human' });
    return { id: await newTask({ parent_task_id }, worker, 'leaf'), verdict: 'approve' };
  });
  add('lead', 'send', () => ({ type: 'message', to: 'worker', task_id: task, body: 'Be brief.' }), {
    size: 'an instruction',
  });
  add('human', 'listTasks', () => ({ search: 'look into' }), {
    size: 'by common words',
    command: () => ['task', 'list', '--search', 'look into'],
  });
  const depends_on = await Promise.all(Array.from({ length: 100 }, () => newTask()));
  const dependent = await newTask({ depends_on });
  add('lead', 'listDependencies', () => ({ id: dependent }), { size: '100 rows' });
  const completed = async (): Promise<string> => {
    const task_id = await newTask({}, lead, 'middle');
    await middle.send({ type: 'task_response', task_id, status: 'completed', result: 'Done.' });
    return task_id;
  };
  add('lead', 'disputeTask', async () => ({ id: await completed(), reason: 'It is not.' }));
  add(
    'human',
    'cancelTasks',
    async () => {
      const { id } = await newAgent();
      await inParallel(100, 16, () => newTask({}, lead, id));
      return { agent: id };
    },
    { size: '100 tasks' },
  );
  add('human', 'listPools', () => ({}));

  add('worker', 'reportUsage', () => ({ id: task, usd: 0.01, input_tokens: 100 }));
  add('human', 'getUsage', () => ({}));
  add('human', 'pause', async () => ({ agent: (await newAgent()).id }), {
    command: ({ agent }) => ['pause', '--agent', agent as string],
  });
  add('human', 'resume', () => human.call('pause', { task_id: tree }).then(() => ({ task_id: tree })), {
    size: '1,000 tasks',
  });
  add('human', 'listPauses', () => ({}));
  add('admin', 'putTeam', () => ({ name: newId(), rate_limit: 100 }));
  add('admin', 'listTeams', () => ({}));

  add('human', 'listEscalations', () => ({ status: 'open', ...page }), {
    ...long,
    command: () => ['escalations', 'list', '--limit', '1000'],
  });
  add('human', 'getEscalation', () => question);
  add('human', 'answerEscalation', async () => ({ ...(await newQuestion()), answer: 'Yes.' }));
  add('human', 'listConflicts', () => page, long);
  add('human', 'getConflict', () => conflict);

  add('worker', 'initContract', () => ({ task_id: null }));
  add('human', 'listContracts', () => page, long);
  add('worker', 'getContract', () => contract);
  add('worker', 'getContract', () => longContract, {
    size: '10,000 entries',
    command: () => ['contract', 'view', '--draft-id', longContract.contract_id],
  });
  add('worker', 'setContractField', () => ({ ...contract, field: 'report_prose', value: newId() }));
  add('worker', 'addContractEntry', () => ({ ...longContract, ...finding() }), { size: '10,000 entries' });
  add(
    'worker',
    'fillContract',
    () => ({ ...longContract, patch: { evidence_report: { key_outputs: [newId()] } } }),
    { size: '10,000 entries' },
  );
  add('worker', 'validateContract', () => ({ ...longContract, patch: COMPLETE as object }), {
    size: '10,000 entries',
  });
  add('worker', 'finalizeContract', async () => ({
    ...(await newContract()),
    patch: COMPLETE as object,
    result: 'Done.',
  }));
  add('worker', 'gateContract', newContract);
  add('lead', 'answerContract', async () => ({ ...(await closedAs('NEEDS_INPUT')), answer: 'a' }));
  add('human', 'verifyContract', async () => ({
    ...(await closedAs('NEEDS_VERIFICATION', { verifier: 'human' })),
    close: 1,
    result: 'pass',
    evidence: 'Ran it.',
  }));
  add('worker', 'requestApproval', async () => ({ ...(await newContract()), ...commandSet }));
  add('human', 'listApprovals', () => page, long);
  add('human', 'getApproval', () => ({ approval_id: approval.approval_id }));
  add('human', 'signApproval', newApproval);
  add('human', 'rejectApproval', newApproval);
  add('human', 'revokeApproval', approved);
  add('worker', 'reserveCommand', async () => ({ ...(await approved()), command: 'git push' }));
  add('worker', 'settleCommand', async () => ({
    approval_id: (await worker.call('reserveCommand', { ...(await approved()), command: 'git push' }))
      .approval_id,
    exit_code: 0,
  }));

  add('admin', 'searchAudit', () => ({ agent: 'worker', ...page }), {
    ...long,
    command: () => ['audit', 'search', '--agent', 'worker', '--limit', '1000'],
  });
  add('admin', 'getCheckpoint', () => ({}));
  add('admin', 'exportAudit', () => ({}), { size: 'one page' });
  add('admin', 'proveAudit', () => ({ task }));
  add('admin', 'getInclusionProof', () => ({ index: size >> 1, size }));
  add('admin', 'getConsistencyProof', () => ({ from: size >> 1, to: size }));

  const stored = async (): Promise<{ sha256: string }> => ({
    sha256: (await lead.artifacts.put(newId())).sha256,
  });
  add('lead', 'getArtifact', stored);
  add('admin', 'deleteArtifact', async () => ({ ...(await stored()), agent: 'lead' }));

  add('human', 'getPulse', () => ({}));
  add('human', 'listTrees', () => ({}));
  add('human', 'getTree', () => ({ id: tree }), { size: '1,000 tasks' });
  add('human', 'getTimeline', () => ({ id: tree }), { size: '1,000 tasks' });
  add('human', 'getFlows', () => ({}));
  add('human', 'listPassages', () => ({ previews: true }));
  add('human', 'getActivity', () => ({}));

  const toErase = async (): Promise<Params<'erase'>> => ({ task_id: await completed(), reason: 'A secret.' });
  add('admin', 'erase', toErase, {
    command: ({ task_id, reason }) => ['erase', '--task', task_id as string, '--reason', reason],
  });
  let erasure: Promise<{ id: string }> | undefined;
  add('admin', 'getErasure', async () => ({
    id: (await (erasure ??= toErase().then((input) => admin.call('erase', input)))).id,
  }));
  return { identities, cases };
}
