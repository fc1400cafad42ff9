import { type Caller, isOverseer } from '#domain';

/**
 * Who may see and act on mail. `receive`, `ack`, `nack` and `extend` need no rule, since they only ever look at the
 * caller's own inbox.
 */

/** Whether the caller may read, replay or discard one recipient's copy of a message. */
export const mayHandleCopy = (caller: Caller, copy: { from: string; agent: string }): boolean =>
  isOverseer(caller) || copy.from === caller.id || copy.agent === caller.id;

export const seesPool = (caller: Caller, agent: string): boolean => isOverseer(caller) || agent === caller.id;
