import type {
  BusEvent,
  Command,
  Holds,
  Leader,
  MaintenanceCalls,
  ServiceHost,
  WithIdentities,
} from '#domain';
import { type Batch, type EventLog, sequenceOf } from '#event-store';
import { replayTables, saveBase } from '#event-store/state/base';
import type { ServiceSpec } from './spec';

type MaintenanceHandlers = {
  [Name in keyof MaintenanceCalls]: (command: Command<MaintenanceCalls[Name]>) => Promise<object>;
};

/** The earlier entries that a message is delivered with. */
function positionsNamedBy(event: BusEvent): (number | undefined)[] {
  if (event.type !== 'message.accepted' && event.type !== 'message.issued') return [];
  const { gaps_at = [], dependencies = [] } = event;
  return [
    'source' in event ? event.source : undefined,
    ...gaps_at,
    ...dependencies.map(({ result_at }) => result_at),
  ];
}

async function oldestOfEachKind(
  held: [kind: string, position: number | undefined][],
  log: EventLog,
): Promise<Holds> {
  const holds: Holds = {};
  // In the log's order, so that each of its messages is read once.
  for (const [kind, position] of held.sort(([, a = 0], [, b = 0]) => a - b)) {
    if (position === undefined || sequenceOf(position) < log.first) continue;
    const named = positionsNamedBy((await log.entry(position)).event as BusEvent);
    const kept = named.filter((each): each is number => each !== undefined && sequenceOf(each) >= log.first);
    holds[kind] = Math.min(holds[kind] ?? Infinity, position, ...kept);
  }
  return holds;
}

/** A service's part in deleting from the log, which is the same for each. */
export function maintenanceHandlers(
  spec: ServiceSpec<WithIdentities>,
  host: ServiceHost,
  leader: Leader<WithIdentities>,
): MaintenanceHandlers {
  const { log } = leader;
  const { decider } = spec;
  const { service } = decider;
  return {
    moveFence: async ({ input: { past } }) => {
      if (host.replica.fence >= past) return {};
      return leader.run(() => ({
        events: [{ type: 'service.fence_moved', service }],
        reply: {},
        privileged: true,
      }));
    },

    settle: async () => {
      await log.catchUp();
      log.dropCache();
      // What was decided while a text could still be read must be in the log when policy looks for copies.
      await leader.drained();
      await host.settle();
      return {};
    },

    findHolds: async ({ input: { before } }) => {
      if (!spec.holds) return {};
      await log.catchUp();
      const { state } =
        before === undefined ? leader : await replayTables(decider, log, before, leader.signal);
      return oldestOfEachKind([...spec.holds(state)], log);
    },

    saveBase: async ({ input: { first } }) => {
      await log.catchUp();
      await saveBase(decider, log, first, leader.signal);
      return {};
    },

    saveSnapshot: () => {
      host.snapshotSoon();
      return Promise.resolve({});
    },
  };
}

/** On every replica: once an erasure is done, no text of it is served from memory, and the snapshots are gone. */
export function afterErasure(batch: Batch, host: ServiceHost, log: EventLog): void {
  if (batch.service !== 'policy' || !batch.entries.some(({ event }) => event.type === 'erasure.completed'))
    return;
  log.dropCache();
  host.snapshotSoon();
}
