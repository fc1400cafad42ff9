import type {
  CallName,
  CallsOf,
  Command,
  Commands,
  Context,
  Decider,
  Decision,
  InternalCalls,
  Leader,
  Queries,
  QueryContext,
  ServiceCalls,
  WithIdentities,
} from '#domain';
import type { OperationName, operations, ServiceName } from '#protocol';

/** Operations that a leader answers by its own means, such as a wait for mail. */
export type Handlers = Record<string, (command: Command<never>) => unknown>;

/** All that is particular to one service. The rest is the same for each, and lives in this library. */
export interface ServiceSpec<State extends WithIdentities> {
  decider: Decider<State>;
  commands?: Partial<Commands<State, OperationName>>;
  /** Commands that come from another service, with no identity behind them. */
  internalCommands?: Partial<InternalCommands<State>>;
  /** The archive keys that a command is likely to need, fetched ahead of the decision. */
  prefetchKeys?(state: State, command: Command): string[] | undefined;
  queries?: Partial<Queries<State, OperationName>>;
  /** By operation: about how many ms an answer takes, where a short request can ask for a costly one. */
  costs?: Record<string, (state: State, command: Command<never>) => number | Promise<number>>;
  /** The entries that open work still needs, which retention must keep. */
  holds?(state: State): Iterable<[kind: string, position: number | undefined]>;
  /** Starts what only the leader does. That must end when `leader.signal` aborts. */
  lead?(leader: Leader<State>, queryContext: QueryContext<State>): Handlers | void;
}

type GetOperation = {
  [Name in OperationName]: (typeof operations)[Name] extends { method: 'GET' } ? Name : never;
}[OperationName];

/** A part with each of `Names` and no other member of `All`. A spread escapes the compiler's own check for extra keys. */
type Part<Key extends string, All, Names> = {
  [_ in Key]?: { [Name in Exclude<keyof All, Names>]?: never };
} & ([Extract<keyof All, Names>] extends [never]
  ? unknown
  : Record<Key, Pick<All, Extract<keyof All, Names>>>);

type CommandFor<Name> = Name extends CallName ? ServiceCalls[Name]['command'] & Command : never;
type ReplyTo<Name> = Name extends CallName ? ServiceCalls[Name]['reply'] : never;

type AllHandlers = {
  [Name in CallName]: (command: CommandFor<Name>) => ReplyTo<Name> | Promise<ReplyTo<Name>>;
};

type InternalCommands<State> = {
  [Name in keyof InternalCalls]: (
    state: State,
    command: CommandFor<Name>,
    context: Context,
  ) => Decision<State, ReplyTo<Name>>;
};

/**
 * A spec that answers exactly the calls that name its service. `Handled` are those that are neither a command
 * nor a query, which the handlers from `lead` answer.
 */
export type CompleteSpec<
  State extends WithIdentities,
  Service extends ServiceName,
  Handled extends CallsOf<Service> = never,
> = Omit<ServiceSpec<State>, 'commands' | 'queries' | 'internalCommands' | 'lead'> &
  Part<'commands', Commands<State, OperationName>, Exclude<CallsOf<Service>, GetOperation | Handled>> &
  Part<'queries', Queries<State, OperationName>, Exclude<Extract<GetOperation, CallsOf<Service>>, Handled>> &
  Part<'internalCommands', InternalCommands<State>, Exclude<CallsOf<Service>, Handled>> &
  ([Handled] extends [never]
    ? unknown
    : { lead(leader: Leader<State>, queryContext: QueryContext<State>): Pick<AllHandlers, Handled> });
