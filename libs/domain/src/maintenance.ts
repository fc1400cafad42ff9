import type { Input } from '#protocol';

/** `position` is the message's, which the gateway has asked the router for. */
export type ErasureRequest = Input<'erase'> & { position?: number };

/** What policy asks of every service, its own too, when it deletes from the log. */
export interface MaintenanceCalls {
  /** Commit something, unless your last message is this one or a later one. */
  moveFence: { past: number };
  /** Answer once you have applied the whole log, and what that removed has left your memory and your files. */
  settle: object;
}
