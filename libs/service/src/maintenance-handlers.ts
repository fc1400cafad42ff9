import type { Command, Leader, MaintenanceCalls, ServiceHost, WithIdentities } from '#domain';
import type { Batch, EventLog } from '#event-store';

type MaintenanceHandlers = {
  [Name in keyof MaintenanceCalls]: (command: Command<MaintenanceCalls[Name]>) => Promise<object>;
};

/** A service's part in deleting from the log, which is the same for each. */
export function maintenanceHandlers(host: ServiceHost, leader: Leader<WithIdentities>): MaintenanceHandlers {
  const { log } = leader;
  const { service } = host.replica.decider;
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
  };
}

/** On every replica: once an erasure is done, no text of it is served from memory, and the snapshots are gone. */
export function afterErasure(batch: Batch, host: ServiceHost, log: EventLog): void {
  if (batch.service !== 'policy' || !batch.entries.some(({ event }) => event.type === 'erasure.completed'))
    return;
  log.dropCache();
  host.snapshotSoon();
}
