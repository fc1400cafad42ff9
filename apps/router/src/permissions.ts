import { type Caller, overseesAny, type WithIdentities } from '#domain';

/**
 * Who may see and act on mail. `receive`, `ack`, `nack` and `extend` need no rule, since they only ever look at the
 * caller's own inbox.
 */

/** Whether the caller may read, replay or discard one recipient's copy of a message. */
export const mayHandleCopy = (
  state: WithIdentities,
  caller: Caller,
  { from, agent, mail }: { from: string; agent: string; mail: { position: number } },
): boolean =>
  from === caller.id || agent === caller.id || overseesAny(state, caller, [from, agent], mail.position);

export const seesPool = (state: WithIdentities, caller: Caller, agent: string): boolean =>
  agent === caller.id || overseesAny(state, caller, [agent]);
