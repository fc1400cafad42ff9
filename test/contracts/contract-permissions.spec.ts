import {
  type Action,
  type InMemoryBus,
  call,
  permissionMatrix,
  type PermissionRow,
  registered,
  scenarios,
} from '#testing';
import { fingerprintOf, type OperationName } from '#protocol';
import { closingAs, DECIDERS, FINISHED, QUESTION } from '../support/turns';

/** `top` delegates to `lead`, who gives `dev` the task t. Both helpers have answered a sub-task of t. */
const AGENTS = ['top', 'lead', 'dev', 'qa', 'helper', 'stranger'];
const HUMANS = ['human', 'human-helper'];
const CAST = [...AGENTS, ...HUMANS, 'admin', 'auditor'];
/** Those who may read the contract and whose role may act. The auditor is turned away before anything is read. */
const READERS = ['top', 'lead', 'dev', 'qa', ...HUMANS, 'admin'];
const APPROVAL_READERS = READERS.filter((who) => who !== 'qa');

const given = () =>
  scenarios(DECIDERS, { settings: { maxDepth: 5 } })(
    AGENTS.map((id) => registered(id, { trust_level: 4 })),
    HUMANS.map((id) => registered(id, { role: 'human' })),
    registered('admin', { role: 'admin' }),
    registered('auditor', { role: 'auditor' }),
  );

const eventOf = (bus: InMemoryBus, type: string): any =>
  bus.events.find((event: any) => event.type === type && event.task_id === 't');
const ofContract =
  (input = {}) =>
  (_who: string, bus: InMemoryBus) => ({
    contract_id: eventOf(bus, 'task.opened').contract_id,
    ...input,
  });
const ofApproval =
  (input = {}) =>
  (_who: string, bus: InMemoryBus) => ({
    approval_id: eventOf(bus, 'approval.requested').approval_id,
    ...input,
  });
const act =
  (who: string, operation: OperationName, input: ReturnType<typeof ofContract | typeof ofApproval>): Action =>
  (bus) =>
    bus.call(who, operation, input(who, bus));

const delegate = (from: string, to: string, id: string, parent_task_id: string | null, terms = {}) =>
  call(from, 'send', {
    type: 'task_delegation',
    to,
    task: { id, description: 'x', parent_task_id, ...terms },
  });

const opened = (terms: object = { verifier: 'qa' }): Action[] => [
  delegate('top', 'lead', 'above', null),
  call('lead', 'heartbeat', { id: 'above' }),
  delegate('lead', 'dev', 't', 'above', terms),
  call('dev', 'heartbeat', { id: 't' }),
  ...['helper', 'human-helper'].flatMap((helper) => [
    delegate('dev', helper, helper, 't'),
    call(helper, 'send', { type: 'task_response', task_id: helper, status: 'failed', result: 'half of it' }),
  ]),
];
const closedAs = (state: string, more = {}) =>
  act('dev', 'finalizeContract', ofContract(closingAs(state, more)));
const cancel = call('lead', 'send', { type: 'task_cancel', task_id: 't', reason: 'a secret' });

const SET = { commands: ['deploy'], rationale: 'why' };
const SIGNATURE = { fingerprint: fingerprintOf(SET.commands) };
const VERDICT = { close: 1, result: 'pass', evidence: 'ran it' };
const requested = [...opened(), act('dev', 'requestApproval', ofContract(SET))];
const signed = [...requested, act('human', 'signApproval', ofApproval(SIGNATURE))];
const reserved = [...signed, act('dev', 'reserveCommand', ofApproval({ command: 'deploy' }))];

type Outcome = keyof PermissionRow['answers'];

/** A row, and the same once the task is cancelled: only those allowed may be told that it is. */
function rows(
  row: Omit<PermissionRow, 'answers'>,
  allowed: string[],
  readers = READERS,
  onceCancelled: Outcome = 'TASK_CLOSED',
): PermissionRow[] {
  const FORBIDDEN = readers.filter((who) => !allowed.includes(who));
  return [
    { ...row, answers: { ok: allowed, FORBIDDEN } },
    {
      ...row,
      about: [row.about, 'cancelled'].filter(Boolean).join(', '),
      history: [...(row.history ?? []), cancel],
      answers: { [onceCancelled]: allowed, FORBIDDEN },
    },
  ];
}

const owners = (operation: OperationName, input = {}, onceCancelled?: Outcome) =>
  rows({ operation, history: opened(), input: ofContract(input) }, ['dev'], READERS, onceCancelled);

const reads = (
  operation: OperationName,
  history: Action[],
  input: PermissionRow['input'],
  readers: string[],
) => rows({ operation, history, input }, [...readers, 'auditor'], [], 'ok');

const answers = (state: string, more: object, allowed: string[]) =>
  rows(
    {
      operation: 'answerContract',
      about: state,
      history: [...opened(), closedAs(state, more)],
      input: ofContract({ answer: 'a' }),
    },
    allowed,
  );

const verdicts = (about: string, terms: object, allowed: string[], readers: string[]) =>
  rows(
    {
      operation: 'verifyContract',
      about,
      history: [...opened(terms), closedAs('NEEDS_VERIFICATION')],
      input: ofContract(VERDICT),
    },
    allowed,
    readers,
  );

const decides = (operation: OperationName, history: Action[], input: object, allowed: string[]) =>
  rows({ operation, history, input: ofApproval(input) }, allowed, HUMANS);

const HANDED_IN = { patch: { ...FINISHED, agent_status: { agent_state: 'NEEDS_VERIFICATION' } } };

permissionMatrix({
  service: 'contracts',
  cast: CAST,
  given,
  rows: [
    ...owners('initContract'),
    {
      operation: 'initContract',
      about: 'by its task',
      history: opened(),
      input: { task_id: 't' },
      answers: { ok: ['dev'], FORBIDDEN: READERS.filter((who) => who !== 'dev') },
    },
    ...owners('setContractField', { field: 'work_phase', value: 'framing' }),
    ...owners('addContractEntry', { field: 'evidence_report.key_outputs', value: 'x' }),
    ...owners('fillContract', { patch: {} }),
    ...owners('validateContract', HANDED_IN),
    ...owners('finalizeContract', HANDED_IN),
    ...owners('gateContract', {}, 'ok'),
    ...owners('requestApproval', SET),
    ...reads('getContract', opened(), ofContract(), READERS),
    ...reads('listContracts', requested, { task_id: 't' }, READERS),

    ...answers('NEEDS_INPUT', QUESTION, ['lead', 'human']),
    ...answers('BLOCKED', {}, ['lead', 'human']),
    ...answers('APPROVAL_REQUEST', { approval_request: { exact_content: 'x' } }, ['human']),
    ...verdicts('with a verifier', { verifier: 'qa' }, ['qa'], READERS),
    ...verdicts('with none', {}, ['lead', 'human'], APPROVAL_READERS),
    ...verdicts('whose verifier is its owner', { verifier: 'dev' }, ['lead', 'human'], APPROVAL_READERS),
    ...verdicts(
      'whose verifier helped',
      { verifier: 'helper' },
      ['lead', 'human'],
      [...APPROVAL_READERS, 'helper'],
    ),

    ...reads('getApproval', requested, ofApproval(), APPROVAL_READERS),
    ...reads('listApprovals', requested, {}, APPROVAL_READERS),
    ...decides('signApproval', requested, SIGNATURE, ['human']),
    ...decides('rejectApproval', requested, {}, HUMANS),
    ...decides('revokeApproval', signed, {}, HUMANS),
    ...rows(
      { operation: 'reserveCommand', history: signed, input: ofApproval({ command: 'deploy' }) },
      ['dev'],
      APPROVAL_READERS,
    ),
    ...rows(
      { operation: 'settleCommand', history: reserved, input: ofApproval({ exit_code: 0 }) },
      ['dev'],
      APPROVAL_READERS,
      'ok',
    ),
  ],
});
