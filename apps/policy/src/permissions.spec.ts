import type { Proposal } from '#domain';
import {
  type Action,
  type InMemoryBus,
  call,
  elapse,
  permissionMatrix,
  type PermissionRow,
  registered,
  scenarios,
} from '#testing';
import { policy } from './policy';
import { ack, answer, ask, cancel, change, delegate, lastQuestion, MINUTE, send } from './testing/team';

/** `above` gave `top` to `delegator`, who gave `t` to `assignee`. `insider` is a human with a case of its own. */
const AGENTS = ['stranger', 'above', 'delegator', 'assignee', 'verifier', 'reviewer', 'party', 'resolver'];
const HUMANS = ['human', 'insider'];
const OVERSEERS = [...HUMANS, 'admin', 'auditor'];
const EVERYONE = [...AGENTS, ...OVERSEERS];

const except = (all: string[], ...some: string[]) => all.filter((each) => !some.includes(each));
const ACTORS = except(EVERYONE, 'auditor');
const TASK_READERS = ['above', 'delegator', 'assignee', 'verifier', 'reviewer', ...OVERSEERS];

const given = () =>
  scenarios([policy], { settings: { replyHops: 0 } })(
    [...AGENTS, 'other'].map((id) => registered(id, { trust_level: 4, contracts: false })),
    HUMANS.map((id) => registered(id, { role: 'human' })),
    registered('admin', { role: 'admin', trust_level: 4 }),
    registered('auditor', { role: 'auditor' }),
  );

const held = (to = 'assignee', terms: object = {}) => [
  delegate('top', 'above', 'delegator', { scope_reviewer: 'reviewer' }),
  delegate('t', 'delegator', to, { parent_task_id: 'top', verifier: 'verifier', ...terms }),
];
const open = (to = 'assignee', terms: object = {}) => [
  ...held(to, terms),
  call('reviewer', 'reviewScope', { id: 't', verdict: 'approve' }),
];
const closed = [...open(), cancel('top', 'above', 'a secret')];
const rejected = [
  ...held(),
  call('reviewer', 'reviewScope', { id: 't', verdict: 'reject', reason: 'a secret' }),
];

/** Of those who can see a thing and act at all, `allowed` get this outcome and the others FORBIDDEN. */
const among = (readers: string[], outcome: string, allowed: string[]) => ({
  [outcome]: allowed,
  FORBIDDEN: except(readers, 'auditor', ...allowed),
});

function taskWrite(operation: PermissionRow['operation'], input: object, allowed: string[]): PermissionRow[] {
  const beforeReview = except(TASK_READERS, 'assignee');
  return [
    { about: 'an open task', history: open(), answers: among(TASK_READERS, 'ok', allowed) },
    { about: 'a closed task', history: closed, answers: among(TASK_READERS, 'TASK_CLOSED', allowed) },
    {
      about: 'a task that its reviewer rejected',
      history: rejected,
      answers: among(beforeReview, 'TASK_CLOSED', except(allowed, 'assignee')),
    },
  ].map((row) => ({ operation, input, ...row }));
}

const taskRead = (operation: PermissionRow['operation']): PermissionRow[] =>
  [
    { about: 'an open task', history: open(), answers: { ok: TASK_READERS } },
    { about: 'a closed task', history: closed, answers: { ok: TASK_READERS } },
    { about: 'a task under review', history: held(), answers: { ok: except(TASK_READERS, 'assignee') } },
  ].map((row) => ({ operation, input: { id: 't' }, ...row }));

const CANCEL = { type: 'task_cancel', task_id: 't' };
const REVIEW = { operation: 'reviewScope', input: { id: 't', verdict: 'approve' } } as const;
const REVIEWERS = ['reviewer', ...HUMANS];
const delegation = (task: object) => ({
  type: 'task_delegation',
  to: 'other',
  task: { id: 'new', description: 'Do it', ...task },
});

const tasks: PermissionRow[] = [
  ...(['getTask', 'getTaskTree', 'listTaskMessages', 'listDependencies'] as const).flatMap(taskRead),
  { operation: 'listTasks', history: open(), answers: { ok: except(TASK_READERS, 'verifier', 'reviewer') } },
  {
    operation: 'listTasks',
    about: 'the children of a task',
    history: held(),
    input: { parent_task_id: 'top' },
    answers: { ok: ['above', 'delegator', ...OVERSEERS] },
  },
  { operation: 'send', input: delegation({}), answers: { ok: ACTORS } },
  ...taskWrite('send', delegation({ parent_task_id: 't' }), ['assignee', ...HUMANS]),
  ...taskWrite('send', { type: 'task_response', task_id: 't', status: 'failed' }, ['assignee']),
  ...taskWrite('send', { type: 'message', task_id: 't', body: 'Use cents' }, [
    'above',
    'delegator',
    ...HUMANS,
  ]),
  {
    operation: 'send',
    about: 'a dependency',
    history: open(),
    input: delegation({ depends_on: ['t'] }),
    answers: { ok: except(TASK_READERS, 'auditor') },
  },
  {
    operation: 'reportUsage',
    history: open(),
    input: { id: 't', usd: 1 },
    answers: among(TASK_READERS, 'ok', ['assignee']),
  },
  { operation: 'getUsage', input: { agent: 'assignee' }, answers: { ok: ['assignee', ...OVERSEERS] } },
  { operation: 'listPauses', answers: { ok: OVERSEERS } },
  ...(['pause', 'resume'] as const).map((operation) => ({
    operation,
    history: open(),
    input: { task_id: 't' },
    answers: { ok: [...HUMANS, 'admin'] },
  })),
  { operation: 'cancelTasks', history: open(), input: { all: true }, answers: { ok: [...HUMANS, 'admin'] } },
  ...taskWrite('heartbeat', { id: 't' }, ['assignee']),
  ...taskWrite('send', CANCEL, ['above', 'delegator', ...HUMANS]),
  {
    operation: 'send',
    about: "a human's own task",
    history: open('insider'),
    input: CANCEL,
    answers: among(except(TASK_READERS, 'assignee'), 'ok', ['above', 'delegator', 'human']),
  },
  {
    operation: 'disputeTask',
    history: [
      ...open(),
      {
        type: 'task.closed',
        task_id: 't',
        from: 'delegator',
        agent: 'assignee',
        by: 'assignee',
        contract_id: 'c',
        status: 'completed',
      },
    ],
    input: { id: 't', reason: 'It is wrong' },
    answers: among(TASK_READERS, 'ok', ['above', 'delegator', ...HUMANS]),
  },
  { ...REVIEW, history: held(), answers: among(except(TASK_READERS, 'assignee'), 'ok', REVIEWERS) },
  {
    ...REVIEW,
    about: 'after the verdict',
    history: open(),
    answers: among(TASK_READERS, 'ALREADY_DECIDED', REVIEWERS),
  },
  {
    ...REVIEW,
    about: 'a closed task',
    history: closed,
    answers: among(TASK_READERS, 'TASK_CLOSED', REVIEWERS),
  },
  ...['insider', 'reviewer'].map((to) => ({
    ...REVIEW,
    about: `a task for ${to}`,
    history: held(to),
    answers: among(except(TASK_READERS, 'assignee'), 'ok', except(REVIEWERS, to)),
  })),
];

const arbitration = (to: string, a?: string, b?: string) => ({
  type: 'conflict_arbitration',
  to,
  conflict: { change_a: { agent: a }, change_b: { agent: b }, files_in_conflict: ['a.ts'] },
});
const conflict = [send('delegator', arbitration('resolver', 'party', 'insider'))];
const RULING = { type: 'conflict_resolution', conflict_id: 'r1', decision: 'both', rationale: 'Both hold' };
const CONFLICT_READERS = ['delegator', 'resolver', 'party', ...OVERSEERS];

const conflicts: PermissionRow[] = [
  { operation: 'send', input: arbitration('resolver', 'party', 'insider'), answers: { ok: ACTORS } },
  {
    operation: 'send',
    about: 'a party as resolver',
    input: arbitration('party', 'party', 'other'),
    answers: {},
  },
  {
    operation: 'send',
    about: 'a party as resolver, by leave of the other party',
    input: arbitration('resolver', 'resolver', 'party'),
    answers: { ok: ['party'] },
  },
  {
    operation: 'send',
    about: 'a human party as resolver',
    input: arbitration('insider', 'other', 'insider'),
    answers: {},
  },
  {
    operation: 'send',
    about: 'the requester as resolver, with a change that could be its own',
    input: arbitration('resolver', 'party'),
    answers: { ok: except(ACTORS, 'resolver') },
  },
  {
    operation: 'send',
    history: conflict,
    input: RULING,
    answers: among(CONFLICT_READERS, 'ok', ['resolver', 'human']),
  },
  {
    operation: 'send',
    about: 'after the ruling',
    history: [...conflict, send('resolver', RULING)],
    input: RULING,
    answers: among(CONFLICT_READERS, 'ALREADY_DECIDED', ['resolver', 'human']),
  },
  { operation: 'getConflict', history: conflict, input: { id: 'r1' }, answers: { ok: CONFLICT_READERS } },
  { operation: 'listConflicts', history: conflict, answers: { ok: CONFLICT_READERS } },
];

const contractQuestion: Proposal = {
  type: 'escalation.opened',
  escalation_id: 'asked',
  agent: 'insider',
  urgency: 'high',
  blocking: true,
  task_id: 't',
  matter: { kind: 'contract', contract_id: 'c' },
};
const heldReply = send('party', { type: 'message', to: 'other', body: 'Again', in_reply_to: 'earlier' });

/** What `insider` may not decide, and an answer to it. */
const OWN_CASES: [string, (Action | Proposal)[], string][] = [
  ['its own question', [ask('insider')], 'Yes'],
  ["its contract's question", [...open('insider'), contractQuestion], 'approve'],
  [
    "its delegator's question about its task",
    [...open('insider'), ask('delegator', { task_id: 't' })],
    'Yes',
  ],
  ['its lateness', [...open('insider', { deadline: '2030-01-01T00:01:00Z' }), elapse(MINUTE)], 'wait'],
  ['its silence', [...open('insider'), ack('insider'), elapse(600 * MINUTE)], 'retry'],
  [
    'the scope of its task',
    [change('reviewer', { disabled: true }), ...held('insider'), change('reviewer', { disabled: false })],
    'approve',
  ],
  ['its conflict', [...conflict, elapse(60 * MINUTE)], 'change_b'],
];
const answering = (text: string) => (_who: string, bus: InMemoryBus) => ({
  id: lastQuestion(bus),
  answer: text,
});
const QUESTION = {
  type: 'human_escalation',
  escalation: { reason: 'unsure', question: 'Which?', task_id: 't' },
};

const escalations: PermissionRow[] = [
  { operation: 'send', input: QUESTION, answers: { ok: ACTORS } },
  {
    operation: 'send',
    about: 'about a closed task',
    history: closed,
    input: QUESTION,
    answers: { ok: except(ACTORS, 'assignee'), TASK_CLOSED: ['assignee'] },
  },
  {
    operation: 'send',
    about: 'about a rejected task',
    history: rejected,
    input: QUESTION,
    answers: { ok: ACTORS },
  },
  {
    operation: 'getEscalation',
    history: [ask('party')],
    input: { id: 'r1' },
    answers: { ok: ['party', ...OVERSEERS] },
  },
  { operation: 'listEscalations', history: [ask('party')], answers: { ok: ['party', ...OVERSEERS] } },
  {
    operation: 'answerEscalation',
    history: [ask('party')],
    input: answering('Yes'),
    answers: { ok: HUMANS },
  },
  {
    operation: 'answerEscalation',
    about: 'once more',
    history: [ask('insider'), answer('No')],
    input: answering('Yes'),
    answers: { ALREADY_DECIDED: ['human'], FORBIDDEN: ['insider'] },
  },
  {
    operation: 'answerEscalation',
    about: 'the lateness of a task that a human delegated',
    history: [delegate('t', 'insider', 'assignee', { deadline: '2030-01-01T00:01:00Z' }), elapse(MINUTE)],
    input: answering('cancel'),
    answers: { ok: HUMANS },
  },
  ...OWN_CASES.map(([about, history, text]): PermissionRow => ({
    operation: 'answerEscalation',
    about: `a human, about ${about}`,
    history,
    input: answering(text),
    answers: { ok: ['human'], FORBIDDEN: ['insider'] },
  })),
];

const MEMBERSHIP = { name: 'news', agent: 'party' };
const BROADCAST = { type: 'context_broadcast', channel: 'news', context: 'Hello' };
const MANAGERS = except(OVERSEERS, 'auditor');
const join = call('party', 'joinChannel', MEMBERSHIP);
const leave = (by: string) => call(by, 'leaveChannel', MEMBERSHIP);
const putChannels = (...channels: string[]) => call('admin', 'putAgent', { id: 'party', channels });

const joining = (about: string, history: Action[], byItself: string): PermissionRow => ({
  operation: 'joinChannel',
  about,
  history,
  input: MEMBERSHIP,
  answers: byItself === 'ok' ? { ok: ['party', ...MANAGERS] } : { ok: MANAGERS, [byItself]: ['party'] },
});

const mail: PermissionRow[] = [
  { operation: 'send', input: { type: 'message', to: 'other', body: 'Hello' }, answers: { ok: ACTORS } },
  { operation: 'send', input: BROADCAST, answers: { ok: ACTORS } },
  joining('at first', [], 'ok'),
  joining('after leaving', [join, leave('party')], 'ok'),
  joining('after an admin removed it', [join, leave('admin')], 'FORBIDDEN'),
  joining('after a human removed it, and it left too', [join, leave('human'), leave('party')], 'FORBIDDEN'),
  joining('after it left just before its removal', [join, leave('party'), leave('admin')], 'FORBIDDEN'),
  joining('after putAgent removed it', [join, putChannels()], 'FORBIDDEN'),
  joining('after putAgent added it again', [join, leave('admin'), putChannels('news'), leave('party')], 'ok'),
  { operation: 'leaveChannel', history: [join], input: MEMBERSHIP, answers: { ok: ['party', ...MANAGERS] } },
  { operation: 'listChannels', history: [join], answers: { ok: EVERYONE } },
  {
    operation: 'listChannelMessages',
    history: [join, send('other', BROADCAST)],
    input: { name: 'news' },
    answers: { ok: ['party', ...OVERSEERS] },
  },
];

const identities: PermissionRow[] = [
  ...(['whoami', 'listAgents'] as const).map((operation) => ({ operation, answers: { ok: EVERYONE } })),
  ...(['getAgent', 'getAgentMetrics', 'getReputation'] as const).map((operation) => ({
    operation,
    input: { id: 'other' },
    answers: { ok: EVERYONE },
  })),
  { operation: 'putTeam', input: { name: 'red' }, answers: { ok: ['admin'] } },
  { operation: 'listTeams', answers: { ok: OVERSEERS } },
  { operation: 'registerAgent', input: { id: 'new' }, answers: { ok: ['admin'] } },
  { operation: 'rotateToken', input: { id: 'party' }, answers: { ok: ['admin', 'party'] } },
  {
    operation: 'rotateToken',
    about: 'with a new key',
    input: { id: 'party', public_key: `${'k'.repeat(43)}=` },
    answers: { ok: ['admin'] },
  },
  ...(['updateAgent', 'putAgent', 'revokeAgent'] as const).map((operation) => ({
    operation,
    input: { id: 'party' },
    answers: { ok: ['admin'] },
  })),
];

const sha256 = 'a'.repeat(64);
const stored: Proposal = {
  type: 'artifact.stored',
  ...{ sha256, agent: 'assignee', bytes: 1, object: 'o', kept: 'o', holders: 1 },
  body: { text: '{"media_type":"text/plain"}' },
};
const result = `/api/v1/artifacts/${sha256}`;

const artifacts: PermissionRow[] = [
  {
    operation: 'getArtifact',
    history: [stored],
    input: { sha256 },
    answers: { ok: ['assignee', ...OVERSEERS] },
  },
  {
    operation: 'getArtifact',
    about: 'cited in a task, and by one who cannot read it',
    history: [
      stored,
      ...open(),
      send('assignee', { type: 'task_response', task_id: 't', status: 'in_progress', result }),
      send('stranger', { type: 'message', to: 'party', body: result }),
    ],
    input: { sha256 },
    answers: { ok: TASK_READERS },
  },
  {
    operation: 'deleteArtifact',
    history: [stored],
    input: { sha256, agent: 'assignee' },
    answers: { ok: ['admin'] },
  },
];

const erasure: PermissionRow = {
  operation: 'getErasure',
  history: [
    {
      type: 'erasure.requested',
      erasure_id: 'e',
      by: 'admin',
      ref: 'r',
      start: 0,
      body: { text: '{"reason":"Why"}' },
    },
  ],
  input: { id: 'e' },
  answers: { ok: OVERSEERS },
};

describe("policy's permissions", () => {
  permissionMatrix({
    service: 'policy',
    cast: EVERYONE,
    given,
    rows: [...tasks, ...conflicts, ...escalations, ...mail, ...identities, ...artifacts, erasure],
  });

  it('keep an agent that has become a human from letting its own held reply through', () =>
    given()
      .after(heldReply, change('party', { role: 'human' }))
      .when(answer('continue', 'party'))
      .thenRefused('FORBIDDEN', 'own case'));
});
