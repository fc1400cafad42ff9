import { InMemoryBus, type InMemoryBusOptions, registered } from '#testing';
import { type OperationName, RemitError } from '#protocol';
import { contracts } from '../../apps/contracts/src/contracts';
import { policy } from '../../apps/policy/src/policy';

export const DECIDERS = [policy, contracts];

export const TEAM = [
  registered('lead', { trust_level: 4 }),
  registered('dev', { trust_level: 4 }),
  registered('other'),
  registered('owner', { role: 'human' }),
];

export const FINISHED = {
  agent_status: { agent_state: 'COMPLETE', next_action: 'done' },
  evidence_report: {
    key_outputs: ['it works'],
    verification: { type: 'command', command: 'npm test', result: 'pass' },
  },
};

export const QUESTION = { input_request: { question: 'Which?', options: ['a', 'b'] } };

export const closingAs = (agent_state: string, more = {}) => ({
  patch: { agent_status: { agent_state }, ...more },
});

export function refusal(act: () => unknown): RemitError {
  try {
    act();
  } catch (error) {
    if (error instanceof RemitError) return error;
    throw error;
  }
  throw new Error('It was not refused.');
}

/** A bus on which lead has given dev the task t1. */
export function turn(terms = {}, settings: InMemoryBusOptions['settings'] = {}) {
  const bus = new InMemoryBus(DECIDERS, { settings }).given(TEAM);
  const delegate = (from: string, to: string, id: string, more = {}): string => {
    const task = { id, description: 'Fix it', parent_task_id: from === 'dev' ? 't1' : undefined, ...more };
    bus.call(from, 'send', { type: 'task_delegation', to, task });
    return (bus.events.findLast(({ type }) => type === 'task.opened') as any).contract_id;
  };
  const contract_id = delegate('lead', 'dev', 't1', terms);
  const as =
    (who: string) =>
    (operation: OperationName, input = {}, idempotencyKey?: string): any =>
      bus.call(who, operation, { contract_id, ...input }, { idempotencyKey });
  const dev = as('dev');
  return {
    bus,
    contract_id,
    delegate,
    as,
    dev,
    add: (value: unknown, key?: string) =>
      dev('addContractEntry', { field: 'evidence_report.key_outputs', value }, key),
    cancel: () => bus.call('lead', 'send', { type: 'task_cancel', task_id: 't1', reason: 'plans changed' }),
    view: (id = contract_id): Promise<any> => bus.query('owner', 'getContract', { contract_id: id }),
    task: () => bus.query('owner', 'getTask', { id: 't1' }),
    notices: (to: string) =>
      bus.events.flatMap((event: any) =>
        event.kind === 'notice' && event.recipients.includes(to) ? [JSON.parse(event.body.text)] : [],
      ),

    /** Decides, lets `meanwhile` get into the log first, and then commits what was decided. */
    overtaken(who: string, operation: OperationName, input: object, meanwhile: () => unknown) {
      const command = { operation, caller: bus.caller(who), input, body: { text: JSON.stringify(input) } };
      const decision = (contracts.commands as any)[operation](bus.state(contracts), command, bus.context);
      meanwhile();
      return bus.decide(contracts, () => decision);
    },
  };
}
