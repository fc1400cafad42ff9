import {
  type Command,
  evolveBy,
  identitiesTable,
  identityEvolutions,
  type RefusalEvent,
  type WithIdentities,
} from '#domain';
import type { CompleteSpec } from '#service';

/**
 * The gateway's only state: a copy of the identities, so that any replica can check a token by itself.
 * Its leader does no more than keep a snapshot of that and write down what the replicas refused. Every replica
 * answers the gateway's own operations, in `DashboardModule`.
 */
export const directory: Omit<CompleteSpec<WithIdentities, 'gateway'>, 'commands' | 'queries'> = {
  decider: {
    service: 'gateway',
    version: 1,
    reads: ['policy'],
    createState: (store) => ({ identities: identitiesTable(store) }),
    evolve: evolveBy(identityEvolutions),
    timers: [],
  },
  internalCommands: {
    recordRefusals: (_state, { input }: Command<RefusalEvent[]>, { storageFull }) => ({
      // What room is left is for acks and revocations.
      events: storageFull ? input.filter(({ type }) => type === 'refusals.summarized') : input,
      reply: {},
    }),
  },
};
