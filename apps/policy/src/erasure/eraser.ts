import type { Entry, EventOf, Leader, Proposal, QueryContext } from '#domain';
import { ENTRIES_PER_BATCH, type ErasedBody, sequenceOf } from '#event-store';
import { BUCKETS, objectStreamOf, STREAMS } from '#protocol';
import { type EveryService, queryContextOf } from '#service';
import { deleteHoldings } from '../artifacts/deletion';
import type { PolicyState } from '../state';
import { whenEveryNodeIsCurrent, whenReplicated } from './nats-nodes';
import { type Found, foundIn, recordOf } from './records';
import { ErasureScan } from './scan';
import { standInFor } from './stand-ins';
import type { Erasure } from './state';
import { uploadsIfUncited } from './uncited-artifacts';

/** Keeps a record's header small. */
const BODIES_PER_RECORD = 200;

/**
 * Carries out one erasure. Every step may be done twice, and the log says what was found so far, so after a
 * failure, a crash or a change of leader it is simply run again.
 */
export class Eraser {
  private readonly context: QueryContext<PolicyState>;
  private readonly scan: ErasureScan;
  private scannedTo: number;
  /** The positions that its records name. */
  private readonly recorded = new Set<number>();
  private readonly applied = new Set<number>();
  private readonly cited = new Set<string>();
  private artifacts = 0;

  constructor(
    private readonly request: Erasure,
    private readonly leader: Leader<PolicyState>,
    private readonly services: EveryService,
  ) {
    this.context = queryContextOf(leader);
    this.scan = new ErasureScan(request);
    this.scannedTo = sequenceOf(request.start) - 1;
  }

  /** Call it once `erase` has returned and the leftovers have been cleared since. */
  async complete(): Promise<void> {
    const { id: erasure_id, by, bodies } = this.current;
    await this.commit([{ type: 'erasure.completed', erasure_id, by, bodies, artifacts: this.artifacts }]);
  }

  private get current(): Erasure {
    return this.leader.state.erasures.get(this.request.id) as Erasure;
  }

  /** Takes the text out of every store. Some files keep its bytes until `Leftovers` clears them. */
  async erase(): Promise<void> {
    const { log, signal } = this.leader;
    await whenEveryNodeIsCurrent(log.stream.manager, signal);
    // A record whose commit got no answer may still be on its way.
    await this.leader.drained();
    for (const record of this.current.records)
      for (const position of await this.positionsIn(record)) this.recorded.add(position);
    await this.record(await this.scanToEnd());
    // A service may have copied the text while it could still read it, so this goes on until none has.
    do await this.applyRecords();
    while (await this.record(await this.scanToEnd()));
    this.artifacts = await this.deleteUncitedArtifacts();
    // Only a purge of the whole stream removes its files. Each leader then saves a new snapshot.
    await log.stream.manager.streams.purge(objectStreamOf(BUCKETS.snapshots));
  }

  private async scanToEnd(): Promise<Found[]> {
    const { log, signal } = this.leader;
    await log.catchUp();
    const found: Found[] = [];
    for await (const batch of log.read(Math.max(this.scannedTo + 1, log.first), log.sequence)) {
      signal.throwIfAborted();
      for (const entry of this.scan.next(batch.entries as Entry[])) found.push(foundIn(entry));
      batch.dropDecoded();
      this.scannedTo = batch.sequence;
    }
    return found;
  }

  /** No body is erased before the log says that it will be. Returns whether any was new. */
  private async record(found: Found[]): Promise<boolean> {
    const fresh = found.filter(({ position }) => !this.recorded.has(position));
    for (let start = 0; start < fresh.length; start += BODIES_PER_RECORD) {
      const some = fresh.slice(start, start + BODIES_PER_RECORD);
      await this.commit([await recordOf(this.leader.state, this.request, some)]);
      for (const { position } of some) this.recorded.add(position);
    }
    return fresh.length > 0;
  }

  /** Takes the recorded bodies out of the log, and waits until each service has blanked what it derived from them. */
  private async applyRecords(): Promise<void> {
    const records = this.current.records.filter((record) => !this.applied.has(record));
    if (records.length === 0) return;
    await this.services.ask('moveFence', { past: sequenceOf(records.at(-1) as number) });
    for (const record of records) {
      const bySequence = new Map<number, number[]>();
      for (const position of await this.positionsIn(record))
        bySequence.set(sequenceOf(position), [...(bySequence.get(sequenceOf(position)) ?? []), position]);
      for (const [sequence, positions] of bySequence) await this.redact(sequence, positions, record);
    }
    await this.services.ask('settle', {});
    for (const record of records) this.applied.add(record);
  }

  private async redact(sequence: number, positions: number[], record: number): Promise<void> {
    const { log, signal } = this.leader;
    signal.throwIfAborted();
    const batch = await log.stream.download(sequence);
    const standIns = new Map<number, ErasedBody>();
    for (const index of positions.map((position) => position % ENTRIES_PER_BATCH)) {
      const entry = batch.entry(index) as Entry;
      const standIn = entry.erased ?? standInFor(entry, record);
      if (!entry.erased) standIns.set(index, standIn);
      for (const sha256 of standIn.artifacts ?? []) this.cited.add(sha256);
    }
    if (standIns.size === 0) return;
    await whenReplicated(log.stream.manager, STREAMS.events, signal);
    await log.stream.redact(sequence, (current) => current.redacted(standIns));
  }

  private async deleteUncitedArtifacts(): Promise<number> {
    const { leader, request } = this;
    const names: Entry[] = [];
    let deleted = 0;
    for (const sha256 of this.cited) {
      const uploads = await uploadsIfUncited(this.context, sha256, request.position);
      if (uploads.length === 0) continue;
      names.push(...uploads.filter(({ erased }) => !erased));
      const agents = uploads.map(({ event }) => (event as EventOf<'artifact.stored'>).agent);
      await whenEveryNodeIsCurrent(leader.log.stream.manager, leader.signal);
      if (await deleteHoldings(leader, sha256, agents, request.by)) deleted++;
    }
    if (await this.record(names.map(foundIn))) await this.applyRecords();
    return deleted;
  }

  private async positionsIn(record: number): Promise<number[]> {
    return ((await this.context.entry(record)).event as EventOf<'erasure.recorded'>).positions;
  }

  private commit(events: Proposal[]): Promise<void> {
    return this.leader.run(() => ({ events, reply: undefined, privileged: true }));
  }
}
