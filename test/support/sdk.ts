import { type Agent, connect } from '#sdk';
import { eventually } from '#launcher';
import type { Bus } from './bus';
import type { TestClient } from './test-client';

/** Makes SDK agents on a spec's bus, and closes them after each test. */
export function useAgents(bus: () => Bus) {
  const open: Agent[] = [];
  /** What they have passed to `onError` in this test. */
  const errors: any[] = [];
  let serial = 0;
  afterEach(async () => {
    await Promise.all(open.splice(0).map((agent) => agent.close({ drainMs: 0 })));
    errors.length = 0;
  });

  const register = (profile = {}) =>
    bus().register(`agent-${++serial}`, { trust_level: 4, contracts: false, ...profile }, { signed: true });

  async function start(identity: TestClient, options = {}) {
    const agent = await connect({
      ...identity.credentials,
      onError: (error) => errors.push(error),
      ...options,
    });
    open.push(agent);
    return agent;
  }

  const agent = async (profile = {}) => start(await register(profile));
  const pair = (profile = {}) => Promise.all([agent(), agent(profile)]);
  return { errors, register, start, agent, pair };
}

export const until = (read, expected) => eventually(async () => expect(await read()).toEqual(expected));
export const say = (from: Agent, to: { id: string }, body) => from.send({ type: 'message', to: to.id, body });

export function gate<Value = void>() {
  let release!: (value: Value) => void;
  return Object.assign(new Promise<Value>((resolve) => (release = resolve)), { release });
}

/** Records the bodies that an agent is sent. */
export function inboxOf(receiver: Agent) {
  const bodies: any[] = [];
  receiver.onMessage((message: any) => bodies.push(message.body));
  return bodies;
}
