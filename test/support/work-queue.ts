import { StoredMessage } from '#domain';
import { InMemoryBus, type InMemoryBusOptions, registered } from '#testing';
import { contracts } from '../../apps/contracts/src/contracts';
import { policy } from '../../apps/policy/src/policy';
import { deliver } from '../../apps/router/src/delivery';
import { router } from '../../apps/router/src/router';

export const DECIDERS = [policy, router, contracts];
export const AGENTS = ['lead', 'dev', 'qa', 'ops'];

export const TEAM = [
  ...AGENTS.map((id) => registered(id, { trust_level: 4, contracts: false, rate_limit: 100_000 })),
  ...AGENTS.map((agent) => ({ type: 'agent.connected' as const, agent })),
  registered('owner', { role: 'human' }),
  registered('admin', { role: 'admin' }),
];

/** The verbs of policy, the router and contracts on one log in memory. Timers that are due run after each. */
export function verbsOf(bus: InMemoryBus) {
  const call = (who: string, operation, input: object = {}, options = {}): any => {
    const reply = bus.call(who, operation, input, options);
    bus.advance(0);
    return reply;
  };
  const send = (from: string, message: object) => call(from, 'send', message);
  const lease = (agent: string, poll = {}) =>
    bus.decide(router, (state, context) =>
      deliver(
        state,
        bus.caller(agent),
        { max: 100, wait: 0, instance: 'one', poller: 'p', ...poll },
        { lives: () => true, anyWaits: () => false },
        context,
      ),
    ).leased;

  /** Receives, and acks unless told to keep the lease. */
  async function receive(agent: string, { keep = false, ...poll }: any = {}): Promise<any[]> {
    const leased = lease(agent, poll);
    const receipts = leased.map(({ receipt }) => receipt);
    if (!keep && receipts.length > 0)
      bus.call(agent, 'ack', { receipts }, { instance: poll.instance ?? 'one' });
    bus.advance(0);
    const read = (position: number) => StoredMessage.read(position, (at) => bus.entry(at));
    return Promise.all(
      leased.map(async ({ position, receipt }) => ({ ...(await read(position)).message(), receipt })),
    );
  }

  const questions = async () => (await bus.query('owner', 'listEscalations', { status: 'open' })).escalations;
  return {
    bus,
    call,
    send,
    lease,
    receive,
    questions,
    delegate: (id: string, from: string, to: string, terms: object = {}) =>
      send(from, { type: 'task_delegation', to, task: { id, description: `Do ${id}`, ...terms } }),
    respond: (task_id: string, from: string, status: string, more: object = {}) =>
      send(from, { type: 'task_response', task_id, status, ...more }),
    task: (id: string) => bus.query('owner', 'getTask', { id }),
    /** What an agent is given, as task ids, notices' events and other messages' types. */
    names: async (agent: string, poll?: object) =>
      (await receive(agent, poll)).map((each) => each.task?.id ?? each.event ?? each.type),
    answer: async (answer: string) =>
      call('owner', 'answerEscalation', { id: (await questions())[0]!.id, answer }),
  };
}

export const workQueue = (settings: InMemoryBusOptions['settings'] = {}) =>
  verbsOf(new InMemoryBus(DECIDERS, { settings }).given(TEAM));
