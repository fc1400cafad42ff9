import {
  admit,
  type BusEvent,
  type Caller,
  type Command,
  type Context,
  type Decide,
  type Entry,
  identify,
  type Proposal,
  type Queries,
  type Step,
  type Timer,
  type WithIdentities,
  type RuleSettings,
} from '#domain';
import { type OperationName, type Output, stringifyJson } from '#protocol';
import type { ServiceSpec } from '#service';
import { ruleSettingsOf, Settings } from '#service/settings';
import { Batch, encodeBatch } from '#event-store/log/batch';
import { PendingEntry, ENTRIES_PER_BATCH, sequenceOf } from '#event-store/log/entry';
import { DueTimes } from './due-times';
import { checkOutput } from './output-check';
import { type AnySpec, GIVEN, InMemoryService } from './in-memory-service';
import { stored } from './memory-archive';
import { Random } from './seeded-random';

export interface InMemoryBusOptions {
  settings?: Partial<Settings>;
  seed?: number;
  /** In ms. Default: START. */
  now?: number;
}

/** What a door adds to a call. A signature is kept, and not checked. */
export interface CallOptions extends Pick<Command, 'idempotencyKey' | 'traceparent'> {
  instance?: string;
  signature?: string;
}

export const START = Date.parse('2030-01-01T00:00:00Z');
const MAX_FIRINGS = 100_000;

/** Runs deciders on one log. Refs are `r1`, `r2` and so on. */
export class InMemoryBus {
  now: number;
  leadingSince: number;
  storageFull = false;
  /** The share of the storage that is in use, for the limits above `storageFull`. */
  storageShare = 0;
  readonly config: RuleSettings;
  /** Each commit, as decided and as read back from its stored bytes. */
  readonly log: { pending: PendingEntry<BusEvent>[]; batch: Batch }[] = [];
  /** Every event so far, as proposed, without its undefined fields. */
  readonly events: Proposal[] = [];
  readonly services: InMemoryService[];
  private readonly random: Random;
  private refs = 0;
  private dueTimes = new WeakMap<WithIdentities, DueTimes[]>();

  constructor(specs: AnySpec[], { settings, seed = 1, now = START }: InMemoryBusOptions = {}) {
    this.now = this.leadingSince = now;
    this.config = ruleSettingsOf(Object.assign(new Settings(), settings));
    this.services = specs.map((spec) => new InMemoryService(spec));
    this.random = new Random(seed);
  }

  get context(): Context {
    const { now, leadingSince, config, storageFull } = this;
    return {
      now,
      leadingSince,
      config,
      storageFull,
      storageShare: () => this.storageShare,
      newRef: () => `r${++this.refs}`,
      randomHex: (bytes) => this.random.hex(bytes),
      entry: (position) => this.entry(position),
    };
  }

  state<State extends WithIdentities>(spec: ServiceSpec<State>): State {
    return this.service((each) => each === spec, spec.decider.service).state as State;
  }

  entry(position: number): Entry {
    const entry = this.log[sequenceOf(position) - 1]?.batch.entries[position % ENTRIES_PER_BATCH];
    if (!entry) throw new Error(`The log has no entry at position ${position}`);
    return entry as Entry;
  }

  /** An identity's current credentials. */
  caller(id: string, instance?: string): Caller {
    const identity = this.services[0]?.state.identities.get(id);
    const { role = 'agent', team, generation = 0 } = identity ?? {};
    return { id, role, team: team ?? undefined, generation, instance };
  }

  /** Appends events that no decider here has to decide. */
  given(...events: (Proposal | Proposal[])[]): this {
    this.commit(GIVEN, events.flat());
    return this;
  }

  /** Checks an operation's input as the gateway does, decides and commits it, and checks its answer. Throws a refusal. */
  call<Name extends OperationName>(
    who: string | Caller,
    operation: Name,
    input: object | string = {},
    options: CallOptions = {},
  ): Output<Name> {
    const { spec } = this.service(({ commands }) => commands?.[operation], operation);
    const command = this.command(who, operation, input, options);
    const decide = spec.commands?.[operation] as Decide<WithIdentities, unknown, Output<Name>>;
    const reply = this.decide(spec, (state, context) => {
      identify(state, command.caller);
      spec.prefetchKeys?.(state, command);
      return decide(state, command, context);
    });
    return checkOutput(operation, reply);
  }

  async query<Name extends OperationName>(
    who: string | Caller,
    operation: Name,
    input: object = {},
  ): Promise<Output<Name>> {
    const { spec, state } = this.service(({ queries }) => queries?.[operation], operation);
    const command = this.command(who, operation, input, {});
    identify(state, command.caller);
    const query = spec.queries?.[operation] as Queries<WithIdentities, Name>[Name];
    const entry = (position: number): Promise<Entry> => Promise.resolve(this.entry(position));
    const reply = stored(await query({ state, config: this.config, now: this.now, entry }, command as never));
    return checkOutput(operation, reply as Output<Name>);
  }

  /** Decides and commits anything that a service's leader might, such as a delivery. */
  decide<State extends WithIdentities, Reply>(
    spec: ServiceSpec<State>,
    decide: Step<State, Reply>['decide'],
  ): Reply {
    const state = this.state(spec);
    const decision = decide(state, this.context);
    this.commit(spec.decider.service, decision.events);
    decision.confirm?.(state);
    return stored(decision.reply);
  }

  /** Moves the clock, firing each timer at its due time, and returns their events. `advance(0)` runs reactions. */
  advance(ms: number): Proposal[] {
    const [until, before] = [this.now + ms, this.events.length];
    for (let firings = 0, next; (next = this.nextTimer()) && next.dueAt <= until; firings++) {
      const { spec, timer, row } = next;
      this.now = Math.max(this.now, next.dueAt);
      const events = timer.fire(row, this.state(spec), this.context);
      if (events.length === 0 || firings === MAX_FIRINGS)
        throw new Error(`A timer of ${spec.decider.service} stays due for ${stringifyJson(row)}`);
      this.commit(spec.decider.service, events);
    }
    this.now = until;
    return this.events.slice(before);
  }

  /** The bus is down for so long, and new leaders take over. */
  outage(ms: number): void {
    this.leadingSince = this.now += ms;
    this.dueTimes = new WeakMap();
  }

  private nextTimer():
    { dueAt: number; spec: AnySpec; timer: Timer<WithIdentities, unknown>; row: unknown } | undefined {
    let next;
    for (const { spec, state } of this.services) {
      if (!this.dueTimes.has(state))
        this.dueTimes.set(
          state,
          spec.decider.timers.map((timer) => new DueTimes(timer, state)),
        );
      for (const times of this.dueTimes.get(state) ?? []) {
        const { timer } = times;
        for (const [key, row] of timer.table(state).entries()) {
          const dueAt = times.of(key, row, this);
          if (dueAt !== undefined && dueAt < (next?.dueAt ?? Infinity)) next = { dueAt, spec, timer, row };
        }
      }
    }
    return next;
  }

  private command(
    who: string | Caller,
    operation: OperationName,
    input: object | string,
    { instance, signature, ...more }: CallOptions,
  ): Command {
    const caller = typeof who === 'string' ? this.caller(who, instance) : who;
    const text = typeof input === 'string' ? input : stringifyJson(input);
    const admitted = admit(operation, { text }, caller as never, false);
    const body = admitted.body && { ...admitted.body, signature };
    return stored({ operation, caller, input: admitted.input, body, ...more });
  }

  private service(has: (spec: AnySpec) => unknown, what: string): InMemoryService {
    const service = this.services.find(({ spec }) => has(spec));
    if (!service) throw new Error(`No decider on this bus has ${what}`);
    return service;
  }

  private commit(service: string, events: Proposal[]): void {
    if (events.length === 0) return;
    const pending = events.map((event) => new PendingEntry<BusEvent>(event, this.now));
    const parts = [this.log.length + 1, service, encodeBatch('bus', pending)] as const;
    this.log.push({ pending, batch: new Batch(...parts) });
    this.events.push(...stored(events));
    // As in the process that wrote it. A replay decodes the stored bytes, and must come to the same state.
    const written = new Batch(...parts).adopt(pending);
    for (const service of this.services) service.apply(written);
  }
}
