import type { ServiceName } from '#protocol/names';
import type { Entry, Event, Proposal } from './log/entry';
import type { Dump, Store } from './state/store';
import type { Table } from './state/table';

/** All that a decision may know beside the state. */
export interface Context<Config, E extends Event = Event> {
  readonly now: number;
  /** When this leader took over. Time before it, when the bus may have been down, counts against no one. */
  readonly leadingSince: number;
  readonly config: Config;
  /** Whether the log has room only for what closes work. */
  readonly storageFull: boolean;
  /** The share of the storage that would be in use with so many more bytes. 1 is all of it. */
  storageShare(moreBytes: number): number;
  /** A name that nothing else on the bus has. */
  newRef(): string;
  randomHex(bytes: number): string;
  /** An earlier entry, for its body. */
  entry(position: number): Entry<E>;
}

/** To refuse, a decision throws a RemitError. Its events are stored all or none. */
export interface Decision<State, E extends Event, Reply = unknown> {
  events: Proposal<E>[];
  reply: Reply;
  /** It may use the last of the storage, which is kept for an admin's revoke and the like. */
  privileged?: boolean;
  /**
   * Its reply goes out at once, and its events may wait a few ms to share a commit. If they are then lost the term
   * ends, and the next leader must put on record what may have been answered.
   */
  early?: boolean;
  /** Runs on the committed state once the events are in it, and throws if log order went against them. */
  confirm?(state: State): void;
}

/** One command, ready to be decided. */
export interface Step<State, E extends Event, Config, Reply = unknown> {
  /** May run more than once. It changes nothing. */
  decide(state: State, context: Context<Config, E>): Decision<State, E, Reply>;
  /** Archive keys that it is likely to need, so that a run of steps reads the database once. */
  prefetchKeys?: string[];
  /** It is refused if the step before it was, for whatever reason. */
  needsPrevious?: true;
}

/** Something that comes due for each row of a table. It derives from state, so it survives a restart. */
export interface Timer<State, E extends Event, Config, Row = unknown> {
  table(state: State): Pick<Table<Row>, 'get' | 'entries' | 'watch'>;
  /** A small table that `dueAt` reads too. When it changes, every row is looked at again. */
  dependsOn?(state: State): Pick<Table<unknown>, 'watch'>;
  /** In ms. 0 is at once, as for a reaction to another service's event; undefined is never. */
  dueAt(
    row: Row,
    state: State,
    context: Pick<Context<Config>, 'config' | 'leadingSince'>,
  ): number | undefined;
  /** Its events must move or end the due time. */
  fire(row: Row, state: State, context: Context<Config, E>): Proposal<E>[];
}

export interface Decider<State, E extends Event, Config> {
  service: ServiceName;
  /** Raise it when the shape of a row changes: snapshots and the archive are then rebuilt from the log. */
  version: number;
  /**
   * By version: turns that version's tables into the next one's. A trimmed log starts from stored tables, which
   * cannot be rebuilt, so each rise of a released `version` needs a step here, if only `(tables) => tables`.
   */
  baseConversions?: Record<number, (tables: Dump) => Dump>;
  /** The other services whose events it needs. */
  reads: readonly ServiceName[];
  createState(store: Store): State;
  /** Depends on the state's tables and the entry alone: no clock, no settings, no archived rows. Never throws. */
  evolve(state: State, entry: Entry<E>): void;
  timers: readonly Timer<State, E, Config>[];
}

/** The first event of each term of leadership. */
export interface Elected {
  type: 'service.elected';
  service: ServiceName;
  epoch: string;
}

/** What the store itself reads of the record of an erasure. */
export interface BodiesErased {
  type: 'erasure.recorded';
  positions: number[];
}

/** Retention's record. It stands on policy's subject, which every service reads. */
export interface Trimmed {
  type: 'log.trimmed';
  /** The message with which the log now starts, and how many records came before it. */
  first: number;
  records: number;
  /** Work that finished before this message is gone. The log starts earlier, where the rest began. */
  finished_before: number;
}
