import { type InMemoryBus, call, registered, scenarios } from '#testing';
import { deliver } from '../delivery';
import { disconnect } from '../release';
import { router } from '../router';

/** The cast and the steps of the router's specs. */

export const settings = { maxAttempts: 3, ackTimeoutMs: 10_000, messageTtlMs: 600_000 };
export const scenario = scenarios([router], { settings });
export const cast = [
  ...['ann', 'bob', 'cy'].map((id) => registered(id)),
  registered('ops', { role: 'human' }),
];
export const given = (...history) => scenario(cast, ...history);

export const accepted = (ref, from = 'ann', more = {}): any => ({
  type: 'message.accepted',
  ...{ ref, kind: 'message', from, id: `id-${ref}`, recipients: ['bob'], bytes: 10, auth: 'token' },
  body: { text: `{"type":"message","id":"id-${ref}","from":"${from}","body":"${ref}"}` },
  ...more,
});

/** Every lease is called `L`, or as the poll says, so that a test can write receipts. */
export const poll =
  (
    {
      agent = 'bob',
      lease = 'L',
      living = [] as string[],
      othersWait = false,
      alone = false,
      ...input
    } = {} as any,
  ) =>
  (bus: InMemoryBus) =>
    bus.decide(router, (state, context) =>
      deliver(
        state,
        bus.caller(agent),
        { max: 100, wait: 0, instance: 'one', poller: 'p', ...input },
        {
          lives: (instance) => living.includes(instance),
          anyWaits: () => othersWait,
          allowPushAhead: () => alone,
        },
        { ...context, randomHex: () => lease },
      ),
    );
export const receiptsOf = ({ reply }) => reply.leased.map(({ receipt }) => receipt);
export const ack = (...receipts) => call('bob', 'ack', { receipts });
export const nack = (receipt, more = {}) => call('bob', 'nack', { receipts: [receipt], ...more });
export const hangUp = (charged) => (bus: InMemoryBus) =>
  bus.decide(router, (state, context) => ({
    events: disconnect(state, 'bob', 'one', charged, context),
    reply: undefined,
  }));
export const copy = (ref, from = 'ann') => ({ ref, from, agent: 'bob' });
export const released = (ref, cause, charged, delay_ms, from?) => ({
  type: 'message.released',
  ...copy(ref, from),
  ...{ cause, charged, delay_ms },
});
export const failOnce = [poll(), nack('ann.a.L', { delay_ms: 0 })];
export const deadLettered = [accepted('a'), ...failOnce, ...failOnce, ...failOnce];

/** A task for bob, whose id is its delegation's ref. */
export const delegated = (ref, from = 'ann', priority?): any[] => [
  accepted(ref, from, { kind: 'task_delegation', task_id: ref, stamps: { priority } }),
  { type: 'task.opened', task_id: ref, ref, from, to: 'bob' },
];
export const closed = (task_id): any => ({ type: 'task.closed', task_id });
/** The refs that a poll was handed. */
export const refsOf = (ending) => receiptsOf(ending).map((receipt) => receipt.split('.')[1]);
