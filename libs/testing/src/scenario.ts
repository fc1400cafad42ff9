import type { Caller, Proposal } from '#domain';
import { type ErrorCode, type OperationName, RemitError } from '#protocol';
import { InMemoryBus, type InMemoryBusOptions, type CallOptions } from './in-memory-bus';
import type { AnySpec } from './in-memory-service';

/** Something that happens on a bus. What it returns is its reply. */
export type Action = (bus: InMemoryBus) => unknown;

export const call =
  (who: string | Caller, operation: OperationName, input?: object | string, options?: CallOptions): Action =>
  (bus) =>
    bus.call(who, operation, input, options);

export const elapse =
  (ms: number): Action =>
  (bus) =>
    bus.advance(ms);

/** Makes the `given` of a spec file. It takes events, and actions that must succeed, in any order. */
export const scenarios =
  (specs: AnySpec[], options?: InMemoryBusOptions) =>
  (...history: (Proposal | Proposal[] | Action)[]): Scenario =>
    new Scenario(new InMemoryBus(specs, options)).after(...history);

/** The checks return nothing, so that a test may return them. Use one, or keep the Ending for several. */
export class Ending {
  constructor(
    readonly bus: InMemoryBus,
    readonly events: Proposal[],
    readonly reply: unknown,
    readonly refusal?: RemitError,
  ) {}

  /** Exactly these events, with exactly these fields. */
  thenEvents(...events: unknown[]): void {
    if (this.refusal) throw this.refusal;
    expect(this.events).toEqual(events);
  }

  thenTypes(...types: Proposal['type'][]): void {
    if (this.refusal) throw this.refusal;
    expect(this.events.map(({ type }) => type)).toEqual(types);
  }

  thenReply(reply: unknown): void {
    if (this.refusal) throw this.refusal;
    expect(this.reply).toEqual(reply);
  }

  thenRefused(code: ErrorCode, message: RegExp | string = ''): void {
    expect({ code: this.refusal?.code, events: this.events }).toEqual({ code, events: [] });
    expect(this.refusal?.message).toMatch(message);
  }
}

export class Scenario {
  constructor(readonly bus: InMemoryBus) {}

  after(...history: (Proposal | Proposal[] | Action)[]): this {
    for (const each of history) {
      if (typeof each === 'function') each(this.bus);
      else this.bus.given(each);
    }
    return this;
  }

  when(action: Action): Ending {
    const { bus } = this;
    const before = bus.events.length;
    try {
      const reply = action(bus);
      return new Ending(bus, bus.events.slice(before), reply);
    } catch (error) {
      if (!(error instanceof RemitError)) throw error;
      return new Ending(bus, bus.events.slice(before), undefined, error);
    }
  }
}
