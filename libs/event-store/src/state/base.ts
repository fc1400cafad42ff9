import { setImmediate } from 'node:timers/promises';
import type { Archive } from '../archive/archive';
import type { Decider } from '../decider';
import { baseName } from '../log/base-store';
import type { Entry, Event } from '../log/entry';
import type { EventLog } from '../log/event-log';
import { packSnapshot, type Snapshot, unpackSnapshot } from './snapshots';
import { Store } from './store';

/** A base is a decider's tables just before the log's first message. A replay of a trimmed log starts from it. */

type Versioned = Snapshot & { version: number };

const MESSAGES_PER_TURN = 32;

/** The base is of a later release, or of one that the decider has no `baseConversions` for. */
export class BaseVersionError extends Error {}

const ignore = (): void => undefined;
const NO_ARCHIVE = new Proxy({} as Archive, { get: () => ignore });

/** The snapshot, unless the log no longer goes back to it. Then the base. */
export async function startingPoint<State, E extends Event, Config>(
  { service, version, baseConversions = {} }: Decider<State, E, Config>,
  log: EventLog,
  snapshot?: Snapshot,
): Promise<Snapshot | undefined> {
  const { first } = log;
  if ((snapshot?.sequence ?? 0) >= first - 1) return snapshot;
  const base = (await unpackSnapshot(await log.stream.bases.get(baseName(first, service)))) as Versioned;
  // The stored base stays as it is until the next trim, so the older release can still start from it.
  let { tables } = base;
  for (let from = base.version; from !== version; from++) {
    const convert = baseConversions[from];
    if (!convert)
      throw new BaseVersionError(
        `The log was trimmed by a release whose ${service} state has version ${base.version}, and this one reads ${version}. Start that release, or restore a backup that this one took.`,
      );
    tables = convert(tables);
  }
  return { sequence: base.sequence, fence: base.fence, tables };
}

/** The tables as they were just before the message `next`. Archived rows play no part in them. */
export async function replayTables<State, E extends Event, Config>(
  decider: Decider<State, E, Config>,
  log: EventLog,
  next: number,
  signal: AbortSignal,
): Promise<{ state: State; snapshot: Snapshot }> {
  const base = await startingPoint(decider, log);
  const store = new Store(NO_ARCHIVE);
  const state = decider.createState(store);
  store.restore(base?.tables ?? []);
  let fence = base?.fence ?? 0;
  for await (const batch of log.read((base?.sequence ?? 0) + 1, next - 1)) {
    if (batch.service === decider.service) fence = batch.sequence;
    if ([decider.service, ...decider.reads].some((service) => service === batch.service))
      for (const entry of batch.entries) decider.evolve(state, entry as Entry<E>);
    batch.dropDecoded();
    if (batch.sequence % MESSAGES_PER_TURN === 0) await setImmediate(undefined, { signal });
  }
  return { state, snapshot: { sequence: next - 1, fence, tables: store.dump() } };
}

export async function saveBase<State, E extends Event, Config>(
  decider: Decider<State, E, Config>,
  log: EventLog,
  first: number,
  signal: AbortSignal,
): Promise<void> {
  const { snapshot } = await replayTables(decider, log, first, signal);
  const base: Versioned = { ...snapshot, version: decider.version };
  await log.stream.bases.put(baseName(first, decider.service), (await packSnapshot(base)).data);
}
