import { checkHistories, registered } from '#testing';
import { policy } from '../../apps/policy/src/policy';
import { deliver } from '../../apps/router/src/delivery';
import { router } from '../../apps/router/src/router';

const AGENTS = ['ann', 'bob', 'cy'];

it('policy and router keep the laws of replay on one log', () => {
  let receipts = [];
  return checkHistories([policy, router], {
    seeds: 8,
    settings: { maxAttempts: 2, messageTtlMs: 200_000, idleMs: 100_000 },
    reaches: ['message.acked', 'message.dead_lettered', 'message.expired', 'message.issued'],
    setUp: (bus) => {
      receipts = [];
      bus.given(AGENTS.map((id) => registered(id, { trust_level: 4, contracts: false, originator: true })));
    },
    step: (bus, random) => {
      const [agent, to] = [random.pick(AGENTS), random.pick(AGENTS)];
      const task_id = `t${random.below(10)}`;
      const poll = { max: 3, wait: 0, instance: 'default', poller: 'p' };
      random.pick([
        () => bus.call(agent, 'send', { type: 'message', to, body: 2n ** 60n }),
        () =>
          bus.call(agent, 'send', { type: 'task_delegation', to, task: { id: task_id, description: 'x' } }),
        () => bus.call(agent, 'send', { type: 'task_response', task_id, status: 'completed' }),
        () => {
          const { leased } = bus.decide(router, (state, context) =>
            deliver(state, bus.caller(agent), poll, { lives: () => true, anyWaits: () => false }, context),
          );
          receipts.push(...leased.map(({ receipt }) => receipt));
        },
        () => bus.call(agent, 'ack', { receipts: receipts.slice(-4) }),
        () => bus.advance(random.below(60_000)),
      ])();
    },
  });
});
