import { RemitError } from '#protocol';
import { decodeSnapshot, encodeSnapshot } from '#event-store/state/snapshots';
import type { Store } from '#event-store/state/store';
import { InMemoryBus, type InMemoryBusOptions } from './in-memory-bus';
import { type AnySpec, InMemoryService } from './in-memory-service';
import { stored } from './memory-archive';
import { Random } from './seeded-random';

export interface Histories extends Omit<InMemoryBusOptions, 'seed'> {
  setUp?(bus: InMemoryBus, random: Random): unknown;
  /** One random action. Refusals are expected, and any other error fails the check. */
  step(bus: InMemoryBus, random: Random): unknown;
  /** What must hold at the end of each history. */
  verify?(bus: InMemoryBus): unknown;
  /** Event types that the histories must reach between them, so that the check is not an empty one. */
  reaches?: string[];
  /** Default: 20 histories of 100 steps. The variable SEED runs that one alone. */
  seeds?: number;
  steps?: number;
}

/** Runs random histories, and applies `checkReplay` to each. */
export async function checkHistories(specs: AnySpec[], histories: Histories): Promise<void> {
  const { seeds = 20, steps = 100, reaches = [] } = histories;
  const only = process.env.SEED;
  const reached = new Set<string>();
  for (const seed of only ? [Number(only)] : Array.from({ length: seeds }, (_, i) => i + 1)) {
    const bus = new InMemoryBus(specs, { ...histories, seed: -seed });
    const random = new Random(seed);
    try {
      await histories.setUp?.(bus, random);
      for (let i = 0; i < steps; i++) {
        try {
          await histories.step(bus, random);
        } catch (error) {
          if (!(error instanceof RemitError)) throw error;
        }
      }
      await checkReplay(bus, random);
      await histories.verify?.(bus);
    } catch (error) {
      throw new Error(`The history of SEED=${seed} fails: ${(error as Error).message}`, { cause: error });
    }
    for (const { type } of bus.events) reached.add(type);
  }
  if (!only)
    expect({ neverReached: reaches.filter((type) => !reached.has(type)) }).toEqual({ neverReached: [] });
}

/** For each decider: replay equals live state, snapshot plus tail equals replay, and overlay equals committed. */
export async function checkReplay(bus: InMemoryBus, random = new Random(1)): Promise<void> {
  for (const live of bus.services) {
    const cut = random.below(bus.log.length + 1);
    const replayed = new InMemoryService(live.spec);
    replay(replayed, bus.log.slice(0, cut));
    const tables = replayed.store.dump();
    const restored = new InMemoryService(live.spec);
    restored.archive.copyFrom(replayed.archive);
    replay(replayed, bus.log.slice(cut));
    expect({ replay: contentsOf(replayed) }).toEqual({ replay: contentsOf(live) });

    // Encoded only now, as a busy service would, which shows a row that was changed in place.
    restored.store.restore(decodeSnapshot(await encodeSnapshot({ sequence: cut, fence: 0, tables })).tables);
    replay(restored, bus.log.slice(cut));
    expect({ snapshotPlusTail: contentsOf(restored) }).toEqual({ snapshotPlusTail: contentsOf(live) });

    checkOverlays(new InMemoryService(live.spec), bus, random);
  }
}

function replay(service: InMemoryService, commits: InMemoryBus['log']): void {
  for (const { batch } of commits) service.apply(batch);
}

/** Applies runs of the service's own commits to an overlay, and then commits them. */
function checkOverlays(service: InMemoryService, { log }: InMemoryBus, random: Random): void {
  const { decider } = service.spec;
  const store = service.store.overlay();
  const overlay = decider.createState(store);
  let run: InMemoryBus['log'] = [];
  for (const [i, commit] of log.entries()) {
    if (commit.batch.service !== decider.service) {
      service.apply(commit.batch);
      continue;
    }
    run.push(commit);
    if (log[i + 1]?.batch.service === decider.service && random.chance(0.8)) continue;
    for (const entry of run.flatMap(({ pending }) => pending)) decider.evolve(overlay, entry);
    const overlaid = rowsOf(store);
    replay(service, run);
    const committed = rowsOf(service.store);
    const positions = new Set(run.flatMap(({ batch }) => batch.entries.map(({ position }) => position)));
    expect({ overlay: placed(overlaid, committed, positions) }).toEqual({ overlay: committed });
    store.discard();
    run = [];
  }
}

/** An overlay does not know its entries' positions, so it takes them from the committed rows. */
function placed(overlaid: unknown, committed: unknown, positions: Set<number>): unknown {
  if (typeof overlaid === 'number' && overlaid < 0 && positions.has(committed as number)) return committed;
  if (typeof overlaid !== 'object' || overlaid === null) return overlaid;
  const place = (value: unknown, key: string | number): unknown =>
    placed(value, (committed as Record<string, unknown> | undefined)?.[key], positions);
  if (Array.isArray(overlaid)) return overlaid.map(place);
  return Object.fromEntries(Object.entries(overlaid).map(([key, value]) => [key, place(value, key)]));
}

const rowsOf = (store: Store): unknown =>
  stored(Object.fromEntries(store.dump().map(([name, rows]) => [name, Object.fromEntries(rows)])));

const contentsOf = ({ store, archive }: InMemoryService): unknown => ({
  tables: rowsOf(store),
  archived: Object.fromEntries(archive.rows),
  indexes: Object.fromEntries(archive.postings),
  documents: Object.fromEntries(archive.documents),
});
