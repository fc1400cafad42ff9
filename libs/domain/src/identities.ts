import type { Store, Table } from '#event-store';
import { OVERSEERS, type Profile, RemitError, type Role } from '#protocol';
import type { Caller, Evolutions } from './decider-types';
import type { BusEvent } from './events';

export interface Identity extends Profile {
  id: string;
  token_sha256: string;
  /** The version of its credentials. It rises whenever they change. */
  generation: number;
  revoked: boolean;
  created_at: number;
  /** Connections opened before this time are closed (set on rotate, disable and revoke). */
  disconnect_before?: number;
}

/** Policy owns identities, and every service keeps a copy from the log. */
export interface WithIdentities {
  identities: Table<Identity, 'token' | 'role'>;
}

export const identitiesTable = (store: Store): WithIdentities['identities'] =>
  store.table('identities', {
    token: (identity: Identity) => identity.token_sha256,
    role: (identity: Identity) => identity.role,
  });

function reissue({ identities }: WithIdentities, id: string, change: Partial<Identity>): void {
  identities.update(id, { ...change, generation: (identities.get(id)?.generation ?? 0) + 1 });
}

/** The identity whose open connections this event may invalidate, if any. */
export function identityToDisconnect(event: BusEvent): string | undefined {
  if (event.type === 'agent.rotated' || event.type === 'agent.revoked') return event.agent;
  if (event.type === 'agent.updated' && (event.changes.disabled || event.changes.role)) return event.agent;
  return undefined;
}

export const identityEvolutions: Evolutions<WithIdentities> = {
  'agent.registered': ({ identities }, { agent: id, profile, token_sha256 }, { at }) =>
    identities.set(id, { id, ...profile, token_sha256, generation: 1, revoked: false, created_at: at }),
  'agent.updated': (state, event, { at }) => {
    const { agent, changes } = event;
    if (identityToDisconnect(event)) state.identities.update(agent, { disconnect_before: at });
    if (changes.public_key === undefined && changes.role === undefined)
      state.identities.update(agent, changes);
    else reissue(state, agent, changes);
  },
  'agent.rotated': (state, { agent, token_sha256 }, { at }) =>
    reissue(state, agent, { token_sha256, disconnect_before: at }),
  'agent.revoked': (state, { agent }, { at }) =>
    reissue(state, agent, { revoked: true, disconnect_before: at }),
};

export const isActive = (identity: Identity | undefined): identity is Identity =>
  identity !== undefined && !identity.revoked && !identity.disabled;

export const isOverseer = ({ role }: { role: Role }): boolean => OVERSEERS.includes(role);

export const unauthenticated = (): RemitError =>
  new RemitError(
    'UNAUTHENTICATED',
    'The token is unknown, replaced or revoked, or its identity is disabled.',
  );

/** The caller's identity, if the credentials that the gateway checked are still the current ones. */
export function identify({ identities }: WithIdentities, caller: Caller): Identity {
  const identity = identities.get(caller.id);
  if (!isActive(identity) || identity.generation !== caller.generation) throw unauthenticated();
  return identity;
}
