import type { Entry, WithIdentities } from '#domain';
import type { ServiceSpec } from '#service';
import type { Batch } from '#event-store/log/batch';
import { Store } from '#event-store/state/store';
import { MemoryArchive } from './memory-archive';

export type AnySpec = ServiceSpec<any>;

/** The service of events that a test takes as given. Every decider reads them. */
export const GIVEN = 'given';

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
    this.archive.sequence = batch.sequence;
    for (const entry of batch.entries) decider.evolve(this.state, entry as Entry);
  }
}
