import type { Removal, SearchText } from '../archive';

/** What passes between the main thread and the database's. */

export interface DatabasePlace {
  folder: string;
  service: string;
  /** The log and the decider's version. A file that was made for others is started afresh. */
  name: string;
}

/** What was read, and how far into the log the store was at that instant. */
export interface AsOf<Found> {
  sequence: number;
  found: Found;
}

/** One transaction. Rows and runs lie end to end, as arrays of plain values cross threads fastest. */
export interface Changes {
  /** They apply only to a database that is at this message of the log. */
  start: number;
  sequence: number;
  /** Key, sequence, JSON. */
  rows: (string | number)[];
  /** Term, last order, first sequence, JSON. */
  runs: (string | number)[];
  texts: SearchText[];
  /** A list of `SearchDocument` as JSON, which crosses faster than its many small objects. */
  documents: string;
  removals: Removal[];
}

export interface DatabaseStatus {
  bytes: number;
  /** Something was removed, and its bytes may still be in the file. */
  needsScrub: boolean;
  hasSnapshot: boolean;
}

export type Call = { method: string; args: unknown[] };
export type Answer = AsOf<unknown> | { error: string; fatal: boolean };
