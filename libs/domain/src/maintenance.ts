import type { Input } from '#protocol';

/** `position` is the message's or the record's, which the gateway has asked the router or audit for. */
export type ErasureRequest = Input<'erase'> & { position?: number };

/** For each kind of open work, the earliest position in the log that it needs. */
export type Holds = Record<string, number>;

/** What policy asks of every service, its own too, when it deletes from the log. */
export interface MaintenanceCalls {
  /** Commit something, unless your last message is this one or a later one. */
  moveFence: { past: number };
  /** Answer once you have applied the whole log, and what that removed has left your memory and your files. */
  settle: object;
  /** Which open work holds the log back: now, or just before a message. */
  findHolds: { before?: number };
  /** Store your tables as they were just before this message. */
  saveBase: { first: number };
  saveSnapshot: object;
}
