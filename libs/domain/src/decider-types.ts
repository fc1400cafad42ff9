import type * as Store from '#event-store';
import type { BaseStore } from '#event-store/log/base-store';
import type { Input, OperationName, Output, Role } from '#protocol';
import type { BusEvent } from './events';
import type { WithIdentities } from './identities';
import type { MessageOutline } from './outline';
import type { RuleSettings } from './rule-settings';

export { iso } from '#util/time';

/** The event store's types, as every Remit service uses them. */

export type Entry<E extends BusEvent = BusEvent> = Store.Entry<E>;
export type Proposal = Store.Proposal<BusEvent>;
export type Context = Store.Context<RuleSettings, BusEvent>;
export type Decision<State, Reply> = Store.Decision<State, BusEvent, Reply>;
export type Decider<State> = Store.Decider<State, BusEvent, RuleSettings>;
export type Timer<State, Row> = Store.Timer<State, BusEvent, RuleSettings, Row>;
export type Leader<State> = Store.Leader<State, BusEvent, RuleSettings>;
export type ServiceHost<State = WithIdentities> = Store.Host<State, BusEvent, RuleSettings>;
export type Step<State, Reply = unknown> = Store.Step<State, BusEvent, RuleSettings, Reply>;

export interface Caller {
  id: string;
  role: Role;
  /** Absent for a global identity. */
  team?: string | null;
  /** The version of the credentials that the gateway checked. A service refuses any but the current one. */
  generation: number;
  /** Which running copy of the agent is calling, if the protocol says. */
  instance?: string;
}

/** An operation as the gateway passes it on: authenticated, and with its input and signature checked. */
export interface Command<In = unknown> {
  operation: string;
  caller: Caller;
  input: In;
  /** The caller's exact text, for operations that keep it. */
  body?: Store.Payload;
  /** A digest of the caller's key, since an event header may hold no free text. */
  idempotencyKey?: string;
  traceparent?: string;
}

/** An operation's input as its rule gets it. */
type RuleInputs = { [Name in OperationName]: Name extends 'send' ? MessageOutline : Input<Name> };

export type CommandOf<Name extends OperationName> = Command<RuleInputs[Name]>;
export type DecisionOf<State, Name extends OperationName> = Decision<State, Output<Name>>;

export type Decide<State, In, Reply> = (
  state: State,
  command: Command<In>,
  context: Context,
) => Decision<State, Reply>;

/** A service's rules for the operations that change something. */
export type Commands<State, Names extends OperationName> = {
  [Name in Names]: Decide<State, RuleInputs[Name], Output<Name>>;
};

/** What a query reads: committed state that holds the caller's own writes, and the log behind it. */
export interface QueryContext<State> {
  state: State;
  config: RuleSettings;
  readonly now: number;
  entry: (position: number) => Promise<Entry>;
  /** What is kept of the part of the log that retention removed. */
  bases?: BaseStore;
}

export type Queries<State, Names extends OperationName> = {
  [Name in Names]: (
    context: QueryContext<State>,
    command: CommandOf<Name>,
  ) => Output<Name> | Promise<Output<Name>>;
};

type Evolution<State, Type extends BusEvent['type']> = (
  state: State,
  event: BusEvent & { type: Type },
  entry: Entry,
) => void;

/** How some events change a state. */
export type Evolutions<State> = { [Type in BusEvent['type']]?: Evolution<State, Type> };

/** One `evolve` from several features' parts. Each event goes to the parts that name it, in order. */
export function evolveBy<State>(...parts: Evolutions<State>[]): (state: State, entry: Entry) => void {
  type Any = Evolution<State, BusEvent['type']>;
  const byType = new Map<string, Any[]>();
  for (const [type, evolution] of parts.flatMap((part) => Object.entries(part))) {
    byType.set(type, [...(byType.get(type) ?? []), evolution as Any]);
  }
  return (state, entry) => {
    const evolutions = byType.get(entry.event.type);
    if (evolutions) for (const evolve of evolutions) evolve(state, entry.event, entry);
  };
}
