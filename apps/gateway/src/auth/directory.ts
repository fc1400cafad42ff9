import {
  type Command,
  evolveBy,
  type Evolutions,
  type GatewayEvent,
  identitiesTable,
  identityEvolutions,
  type WithIdentities,
} from '#domain';
import type { Table } from '#event-store';
import type { CompleteSpec } from '#service';

export interface Directory extends WithIdentities {
  /** Whose each token is that an identity lists in `replaced_tokens`. */
  replacedTokens: Table<string>;
}

const forgetReplacedTokens: Evolutions<Directory> = {
  'agent.rotated': ({ identities, replacedTokens }, { agent }) =>
    identities.get(agent)?.replaced_tokens?.forEach(({ sha256 }) => replacedTokens.delete(sha256)),
};

const rememberReplacedTokens: Evolutions<Directory> = {
  'agent.rotated': ({ identities, replacedTokens }, { agent }) =>
    identities.get(agent)?.replaced_tokens?.forEach(({ sha256 }) => replacedTokens.set(sha256, agent)),
};

/**
 * The gateway's only state: a copy of the identities, so that any replica can check a token by itself.
 * Its leader does no more than keep a snapshot of that and record the replicas' refusals, logins and reads. Every replica
 * answers the gateway's own operations, in `DashboardModule`.
 */
export const directory: Omit<CompleteSpec<Directory, 'gateway'>, 'commands' | 'queries'> = {
  decider: {
    service: 'gateway',
    version: 1,
    reads: ['policy'],
    createState: (store) => ({
      identities: identitiesTable(store),
      replacedTokens: store.table('replacedTokens'),
    }),
    evolve: evolveBy<Directory>(forgetReplacedTokens, identityEvolutions, rememberReplacedTokens),
    timers: [],
  },
  internalCommands: {
    recordEvents: (_state, { input }: Command<GatewayEvent[]>, { storageFull }) => ({
      // The space that is left is for acks and revocations, and for who read what, which is bounded and small.
      events: storageFull ? input.filter(({ type }) => type !== 'request.refused') : input,
      reply: {},
    }),
  },
};
