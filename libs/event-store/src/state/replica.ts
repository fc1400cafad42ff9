import type { Batch } from '../log/batch';
import type { Decider } from '../decider';
import type { Entry, Event } from '../log/entry';
import { type ArchiveStores, Projection } from '../archive/projection';
import type { Snapshot } from './snapshots';
import { Store } from './store';

/** A decider's committed state. It evolves in stream order only, the same on leader, follower and replay. */
export class Replica<State, E extends Event, Config> {
  readonly projection: Projection;
  readonly store: Store;
  readonly state: State;
  /** The last message of the log that it has applied. */
  sequence: number;
  /** The service's own last message, which is the fence for its next. */
  fence: number;

  constructor(
    readonly decider: Decider<State, E, Config>,
    stores: ArchiveStores,
    snapshot?: Snapshot,
  ) {
    this.sequence = snapshot?.sequence ?? 0;
    this.fence = snapshot?.fence ?? 0;
    this.projection = new Projection(stores, this.sequence, snapshot?.filters);
    this.store = new Store(this.projection);
    this.state = decider.createState(this.store);
    if (snapshot) this.store.restore(snapshot.tables);
  }

  /** Returns whether the batch concerned this decider. */
  apply(batch: Batch): boolean {
    const { decider, state } = this;
    const own = batch.service === decider.service;
    this.projection.buffer.begin(batch.sequence);
    this.sequence = batch.sequence;
    if (own) this.fence = batch.sequence;
    if (!own && !(decider.reads as string[]).includes(batch.service)) return false;
    for (const entry of batch.entries) {
      decider.evolve(state, entry as Entry<E>);
      this.store.applyRemoval(entry.event);
    }
    return true;
  }

  snapshot(): Snapshot {
    const { sequence, fence } = this;
    return { sequence, fence, tables: this.store.dump(), filters: this.projection.dumpFilters() };
  }
}
