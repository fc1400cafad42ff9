import {
  type Command,
  type Decide,
  type Entry,
  identify,
  type Leader,
  type QueryContext,
  type Step,
  type WithIdentities,
} from '#domain';
import { toRemitError } from '#event-store';
import { isTransient, type Outcome, unavailable } from '#protocol';
import type { Handlers, ServiceSpec } from './spec';
import { TimeBudget } from './time-budget';

type AnyDecide<State> = Decide<State, unknown, unknown>;
type AnyQuery<State> = (queryContext: QueryContext<State>, command: Command) => unknown;

export function queryContextOf<State>({ state, config, log }: Leader<State>): QueryContext<State> {
  return {
    state,
    config,
    get now() {
      return Date.now();
    },
    entry: (position) => log.entry(position) as Promise<Entry>,
    bases: log.stream.bases,
  };
}

/** Runs commands for one period of leadership. It checks each caller's credentials again. */
export class CommandDispatcher<State extends WithIdentities> {
  private readonly decisions = new Map<string, AnyDecide<State>>();
  private readonly queries: Map<string, AnyQuery<State>>;
  private readonly handlers: Handlers;
  private readonly queryContext: QueryContext<State>;
  private readonly budget = new TimeBudget();

  constructor(
    private readonly spec: ServiceSpec<State>,
    readonly leader: Leader<State>,
    sharedHandlers: Handlers = {},
  ) {
    for (const [name, decide] of Object.entries(spec.commands ?? {}) as [string, AnyDecide<State>][]) {
      this.decisions.set(name, (state, command, context) => {
        identify(state, command.caller);
        return decide(state, command, context);
      });
    }
    for (const [name, decide] of Object.entries(spec.internalCommands ?? {})) {
      this.decisions.set(name, decide as AnyDecide<State>);
    }
    this.queries = new Map(Object.entries(spec.queries ?? {}) as [string, AnyQuery<State>][]);
    this.queryContext = queryContextOf(leader);
    this.handlers = { ...sharedHandlers, ...spec.lead?.(leader, this.queryContext) };
  }

  async serve(commands: Command[]): Promise<Outcome[]> {
    if (commands.every(({ operation }) => this.decisions.has(operation) && !this.spec.costs?.[operation])) {
      return this.leader.submit(commands.map((command) => this.step(command)));
    }
    const outcomes: Outcome[] = [];
    for (const command of commands) {
      const last = outcomes.at(-1);
      outcomes.push(last?.error && isTransient(last.error.code) ? last : await this.serveOne(command));
    }
    return outcomes;
  }

  private step(command: Command): Step<State> {
    const decide = this.decisions.get(command.operation) as AnyDecide<State>;
    return {
      decide: (state, context) => decide(state, command, context),
      prefetchKeys: this.spec.prefetchKeys?.(this.leader.state, command),
    };
  }

  private async serveOne(command: Command): Promise<Outcome> {
    const { operation } = command;
    try {
      const costOf = this.spec.costs?.[operation];
      if (costOf) {
        const costMs = await costOf(this.leader.state, command as Command<never>);
        this.budget.spend(command.caller.id, costMs, performance.now());
      }
      if (this.decisions.has(operation))
        return (await this.leader.submit([this.step(command)]))[0] as Outcome;
      const handle = this.handlers[operation];
      if (handle) return { result: await handle(command as Command<never>) };
      const query = this.queries.get(operation);
      if (!query)
        throw unavailable(`This release of the ${this.spec.decider.service} service has no ${operation}.`);
      await this.leader.catchUp();
      identify(this.leader.state, command.caller);
      return { result: await query(this.queryContext, command) };
    } catch (error) {
      return { error: toRemitError(error, this.leader.logger).toJSON() };
    }
  }
}
