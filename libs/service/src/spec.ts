import type { Command, Commands, Decide, Decider, Leader, Queries, QueryContext, WithIdentities } from '#domain';

/** Operations that a leader answers by its own means, such as a wait for mail. */
export type Handlers = Record<string, (command: Command<never>) => unknown>;

/** All that is particular to one service. The rest is the same for each, and lives in this library. */
export interface ServiceSpec<State extends WithIdentities> {
  decider: Decider<State>;
  commands?: Commands<State>;
  /** Commands that come from another service, with no identity behind them. */
  internalCommands?: Record<string, Decide<State, never, unknown>>;
  /** The shelf keys that a command is likely to need, fetched ahead of the decision. */
  prefetchKeys?(state: State, command: Command): string[] | undefined;
  queries?: Queries<State>;
  /** By operation: about how many ms an answer takes, where a short request can ask for a costly one. */
  costs?: Record<string, (state: State, command: Command<never>) => number | Promise<number>>;
  /** Starts what only the leader does. That must end when `leader.signal` aborts. */
  lead?(leader: Leader<State>, reading: QueryContext<State>): Handlers | void;
}
