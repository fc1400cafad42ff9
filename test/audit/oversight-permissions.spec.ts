import { admit } from '#domain';
import {
  type InMemoryBus,
  call,
  checkOutput,
  permissionMatrix,
  type PermissionRow,
  registered,
  scenarios,
  START,
} from '#testing';
import { generateKeyPair, type OperationName } from '#protocol';
import { createAudit } from '../../apps/audit/src/audit';
import { signerWith } from '../../apps/audit/src/checkpoints';
import { contracts } from '../../apps/contracts/src/contracts';
import { Overview } from '../../apps/gateway/src/dashboard/overview';
import { Trees } from '../../apps/gateway/src/dashboard/trees';
import { policy } from '../../apps/policy/src/policy';

/** The operations that show what others have done: the audit service's and the gateway's own. */

const AGENTS = ['stranger', 'delegator', 'assignee', 'verifier'];
const OVERSEERS = ['human', 'admin', 'auditor'] as const;
const cast = [...AGENTS, ...OVERSEERS];
const audit = createAudit(signerWith(generateKeyPair().privateKey));

const given = () =>
  scenarios([policy, contracts, audit])(
    AGENTS.map((id) => registered(id, { trust_level: 4 })),
    OVERSEERS.map((role) => registered(role, { role })),
  );
const history = [
  call('delegator', 'send', {
    type: 'task_delegation',
    to: 'assignee',
    task: { id: 't', description: 'Fix it', verifier: 'verifier' },
  }),
];

const admitted = (bus: InMemoryBus, who: string, operation: OperationName, input: object) =>
  admit(operation, { text: JSON.stringify(input) }, bus.state(policy).identities.get(who)!, false).input;

describe("the audit service's permissions", () => {
  const answers = { ok: OVERSEERS };
  /** Only a running leader signs, so these go as far as the door, which has their one rule. */
  const signed = (operation: OperationName, input = {}): PermissionRow => ({
    operation,
    input,
    perform: (bus, who) => admitted(bus, who, operation, input),
    answers,
  });

  permissionMatrix({
    service: 'audit',
    cast,
    given,
    rows: [
      { operation: 'searchAudit', history, input: { task: 't' }, answers },
      { operation: 'getInclusionProof', input: { index: 0, size: 2 }, answers },
      { operation: 'getConsistencyProof', input: { from: 1, to: 2 }, answers },
      signed('getCheckpoint'),
      signed('exportAudit'),
      signed('proveAudit', { task: 't' }),
    ],
  });
});

/** The gateway's own handlers, reading the bus's log and asking the bus's deciders. */
function gatewayOn(bus: InMemoryBus) {
  const ask = (operation, { caller, input }) => bus.query(caller, operation, input);
  const log = {
    follow: (_after, observe) => bus.log.forEach(({ batch }) => observe(batch)),
    catchUp: () => {},
  };
  // With a sequence, it follows the log without first looking back through a stream.
  const overview = Object.assign(
    new Overview(console as any, log as any, { state: bus.state(policy) } as any),
    { sequence: 1 },
  );
  return new Map<string, any>(
    Object.entries({ ...new Trees({ ask } as any).handlers, ...overview.handlers }),
  );
}

describe("the gateway's permissions", () => {
  beforeAll(() => void jest.spyOn(Date, 'now').mockReturnValue(START + 1000));
  afterAll(() => jest.restoreAllMocks());

  const row = (
    operation: OperationName,
    input: object,
    ok: string[],
    shown = (answer: any) => answer,
  ): PermissionRow => ({
    operation,
    history,
    perform: async (bus, who) => {
      const command = { operation, caller: bus.caller(who), input: admitted(bus, who, operation, input) };
      return shown(checkOutput(operation, await gatewayOn(bus).get(operation)!(command)));
    },
    answers: { ok: [...ok, ...OVERSEERS] },
  });
  const parties = ['delegator', 'assignee'];

  permissionMatrix({
    service: 'gateway',
    cast,
    given,
    rows: [
      // Everyone may learn that a topic has changed.
      row('getPulse', {}, [], (pulse) => pulse.messages_per_second),
      row('listTrees', {}, parties),
      row('getTree', { id: 't' }, [...parties, 'verifier']),
      row('getTimeline', { id: 't' }, []),
      row('getFlows', {}, parties),
      // It needs a running log, so this goes as far as the door. Policy's matrix has the rest.
      {
        operation: 'erase',
        perform: (bus, who) => admitted(bus, who, 'erase', { task_id: 't', reason: 'A secret' }),
        answers: { ok: ['admin'] },
      },
      row('listPassages', { task_id: 't' }, parties),
      row('getActivity', { agents: ['assignee'] }, ['assignee']),
    ],
  });
});
