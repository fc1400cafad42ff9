import type { Entry, WithIdentities } from '#domain';
import { parseJson, stringifyJson } from '#protocol';
import type { ServiceSpec } from '#service';
import type { Batch } from '#event-store/log/batch';
import { type Archive, type Posting, type ScanOptions, Store } from '#event-store/state/store';

export type AnySpec = ServiceSpec<any>;

/** The service of events that a test takes as given. Every decider reads them. */
export const GIVEN = 'given';

/** What a value is after it has been stored. */
export const stored = <Value>(value: Value): Value =>
  value === undefined ? value : (parseJson(stringifyJson(value)) as Value);

export class MemoryArchive implements Archive {
  readonly rows = new Map<string, unknown>();
  readonly postings = new Map<string, Posting[]>();

  put(key: string, row: unknown): void {
    this.rows.set(key, stored(row));
  }

  post(term: string, order: number, value: unknown): void {
    const list = this.postings.get(term) ?? [];
    if (order <= (list.at(-1)?.[0] ?? -1)) throw new Error(`The order of ${term} does not rise at ${order}`);
    this.postings.set(term, [...list, stored([order, value])]);
  }

  get(key: string): unknown {
    return this.rows.get(key);
  }

  load(keys: string[]): Promise<unknown[]> {
    return Promise.resolve(keys.map((key) => this.get(key)));
  }

  async *scan(term: string, { after, descending }: ScanOptions): AsyncGenerator<Posting> {
    const all = await Promise.resolve(this.postings.get(term) ?? []);
    const ahead = all.filter(
      ([order]) => after === undefined || (descending ? order < after : order > after),
    );
    yield* descending ? ahead.reverse() : ahead;
  }
}

/** One decider's committed state. */
export class InMemoryService<State extends WithIdentities = WithIdentities> {
  readonly archive = new MemoryArchive();
  readonly store = new Store(this.archive);
  readonly state: State;

  constructor(readonly spec: ServiceSpec<State>) {
    this.state = spec.decider.createState(this.store);
  }

  apply(batch: Batch): void {
    const { decider } = this.spec;
    if (![GIVEN, decider.service, ...decider.reads].includes(batch.service)) return;
    for (const entry of batch.entries) decider.evolve(this.state, entry as Entry);
  }
}
