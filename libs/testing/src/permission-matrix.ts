import { isDeepStrictEqual } from 'node:util';
import type { Proposal } from '#domain';
import {
  type ErrorCode,
  isRead,
  message,
  type Operation,
  type OperationName,
  operations,
  RemitError,
} from '#protocol';
import type { ServiceName } from '#protocol/names';
import type { InMemoryBus } from './in-memory-bus';
import type { Action, Scenario } from './scenario';

/**
 * Who may do what: every operation of a service, tried by every member of a cast, each on a bus of its own.
 *
 *   permissionMatrix({
 *     service: 'policy',
 *     cast: ['delegator', 'assignee', 'stranger', 'human'],
 *     given: () => given(registered('delegator'), …),
 *     rows: [{ operation: 'heartbeat', about: 'an open task', history: [delegate(…)], input: { id: 't' },
 *              answers: { ok: ['assignee'], FORBIDDEN: ['delegator', 'human'] } }],
 *   });
 *
 * Whoever a row does not list must learn nothing: it is refused, or shown an empty list, in the very words that
 * it would get if the row's `history` had never happened.
 */

export interface PermissionRow {
  operation: OperationName;
  /** The situation, for the test's name. */
  about?: string;
  /** Makes the thing that the operation is about. */
  history?: (Proposal | Proposal[] | Action)[];
  /** A function gets the bus after `history`, from which it can read the ids that the bus made. */
  input?: object | ((who: string, bus: InMemoryBus) => object);
  /** For an operation that is neither a command nor a query of a decider on the bus. */
  perform?: (bus: InMemoryBus, who: string, input: never) => unknown;
  /** Who succeeds, and who gets a refusal that tells it something. */
  answers: Partial<Record<'ok' | ErrorCode, readonly string[]>>;
}

export interface PermissionMatrix {
  /** Each of its operations needs a row, and `send` one for each type of message. */
  service: ServiceName;
  cast: readonly string[];
  /** A new scenario in which the cast is registered. */
  given: () => Scenario;
  rows: PermissionRow[];
}

const NOTHING = 'learns nothing';

interface Answer {
  reply?: unknown;
  refusal?: { code: ErrorCode };
}

const inputOf = ({ input = {} }: PermissionRow, who: string, bus: InMemoryBus): object =>
  typeof input === 'function' ? (input as (who: string, bus: InMemoryBus) => object)(who, bus) : input;

async function attempt(row: PermissionRow, bus: InMemoryBus, who: string, input: object): Promise<Answer> {
  const { operation, perform } = row;
  try {
    if (perform) return { reply: await perform(bus, who, input as never) };
    const isQuery = bus.services.some(({ spec }) => spec.queries?.[operation]);
    return { reply: isQuery ? await bus.query(who, operation, input) : bus.call(who, operation, input) };
  } catch (error) {
    if (error instanceof RemitError) return { refusal: error.toJSON() };
    throw error;
  }
}

async function outcomeOf({ given }: PermissionMatrix, row: PermissionRow, who: string): Promise<string> {
  const { bus } = given().after(...(row.history ?? []));
  const input = inputOf(row, who, bus);
  const answer = await attempt(row, bus, who, input);
  const code = answer.refusal?.code;
  const mayAnswerEmpty = code
    ? code === 'FORBIDDEN' || code === 'NOT_FOUND'
    : row.history !== undefined && isRead(operations[row.operation]);
  if (mayAnswerEmpty && isDeepStrictEqual(answer, await attempt(row, given().bus, who, input)))
    return NOTHING;
  return code ?? 'ok';
}

function neededRows(service: ServiceName): string[] {
  return Object.entries<Operation>(operations)
    .filter(([, operation]) => operation.service === service)
    .flatMap(([name]) =>
      name === 'send' ? message.options.map(({ shape }) => `send ${shape.type.value}`) : name,
    );
}

function nameOf({ operation, input }: PermissionRow): string {
  return operation === 'send' ? `send ${(input as { type: string }).type}` : operation;
}

/** Declares one test for each row, and one that fails when an operation has none. */
export function permissionMatrix(matrix: PermissionMatrix): void {
  const { service, cast, rows } = matrix;

  it(`has a row for every operation of ${service}`, () => {
    const covered = new Set(rows.map(nameOf));
    expect(neededRows(service).filter((name) => !covered.has(name))).toEqual([]);
  });

  for (const row of rows) {
    it([nameOf(row), row.about].filter(Boolean).join(': '), async () => {
      const expected = Object.fromEntries(cast.map((who) => [who, NOTHING]));
      for (const [outcome, members] of Object.entries(row.answers))
        for (const who of members) expected[who] = outcome;
      const found: Record<string, string> = {};
      for (const who of cast) found[who] = await outcomeOf(matrix, row, who);
      expect(found).toEqual(expected);
    });
  }
}
