import type { Store, Table } from '#event-store';
import { DEFAULT_PROFILE, type Login, type Profile, RemitError } from '#protocol';
import type { Caller, Evolutions } from './decider-types';
import type { BusEvent, EventOf } from './events';

/** A token that was rotated with a grace period. */
export interface ReplacedToken {
  sha256: string;
  replaced_at: number;
  expires_at: number;
}

export interface Identity extends Profile {
  id: string;
  token_sha256: string;
  token_expires_at?: number;
  /** How long the last token that an admin issued was to last. The identity cannot give itself longer. */
  token_lifetime_ms?: number;
  /** Oldest first. */
  replaced_tokens?: ReplacedToken[];
  /** The times of its latest rotations, oldest first. */
  rotated_at?: number[];
  /** Rises with each change to what proves this identity. */
  generation: number;
  revoked: boolean;
  /** Each team that it has left, or null where it was global, and the position of the move. Oldest first. */
  former_teams?: { team: string | null; until: number }[];
  created_at: number;
  /** Connections opened before this time are closed (set on disable, revoke, a new role, team or login, and rotate). */
  disconnect_before?: number;
}

/** Policy owns identities, and every service keeps a copy from the log. */
export interface WithIdentities {
  identities: Table<Identity, 'token' | 'role' | 'login' | 'team' | 'scope'>;
}

/** Policy remembers every token for good, so an identity may not make its own without end. */
export const MAX_ROTATIONS_PER_HOUR = 10;
/** More rotations than this within one grace period end the oldest token early. */
const MAX_REPLACED_TOKENS = 10;

export const loginKey = ({ issuer, subject }: Login): string => `${issuer}\n${subject}`;

export const identitiesTable = (store: Store): WithIdentities['identities'] =>
  store.table('identities', {
    token: (identity: Identity) => identity.token_sha256,
    role: (identity: Identity) => identity.role,
    team: ({ team }: Identity) => team ?? undefined,
    scope: ({ team }: Identity) => (team ? 'team' : undefined),
    login: ({ login, revoked }: Identity) => (login && !revoked ? loginKey(login) : undefined),
  });

/** So that a bus without teams can skip the work for them. */
export const hasTeams = ({ identities }: WithIdentities): boolean => identities.count('scope', 'team') > 0;

function reissue({ identities }: WithIdentities, id: string, change: Partial<Identity>): void {
  identities.update(id, { ...change, generation: (identities.get(id)?.generation ?? 0) + 1 });
}

/** The identity whose open connections must be checked again after this event, if any. */
export function identityToDisconnect(event: BusEvent): string | undefined {
  if (event.type === 'agent.rotated' || event.type === 'agent.revoked') return event.agent;
  if (event.type !== 'agent.updated') return undefined;
  const { disabled, role, login, team } = event.changes;
  return disabled || role || login !== undefined || team !== undefined ? event.agent : undefined;
}

function expiryOf(expiresAt: string | undefined, at: number): Partial<Identity> {
  const token_expires_at = expiresAt === undefined ? undefined : Date.parse(expiresAt);
  return { token_expires_at, token_lifetime_ms: token_expires_at && token_expires_at - at };
}

export function newIdentity(event: EventOf<'agent.registered'>, at: number): Identity {
  const { agent: id, profile, token_sha256, expires_at } = event;
  const fields = { ...DEFAULT_PROFILE, ...profile, ...expiryOf(expires_at, at) };
  return { id, ...fields, token_sha256, generation: 1, revoked: false, created_at: at };
}

export function withRotatedToken(before: Identity, event: EventOf<'agent.rotated'>, at: number): Identity {
  const { by, token_sha256, expires_at, grace_ms = 0 } = event;
  const latest = {
    sha256: before.token_sha256,
    replaced_at: at,
    expires_at: before.token_expires_at ?? Infinity,
  };
  const inGrace = [...(before.replaced_tokens ?? []), latest]
    .map((token) => ({ ...token, expires_at: Math.min(token.expires_at, at + grace_ms) }))
    .filter((token) => token.expires_at > at);
  const expiry = expiryOf(expires_at, at);
  const isByAdmin = by !== before.id || before.role === 'admin';
  return {
    ...before,
    ...expiry,
    token_sha256,
    token_lifetime_ms: isByAdmin ? expiry.token_lifetime_ms : before.token_lifetime_ms,
    rotated_at: [...(before.rotated_at ?? []), at].slice(-MAX_ROTATIONS_PER_HOUR),
    replaced_tokens: inGrace.slice(-MAX_REPLACED_TOKENS),
    disconnect_before:
      grace_ms === 0 ? at : (inGrace.at(-MAX_REPLACED_TOKENS - 1)?.replaced_at ?? before.disconnect_before),
    generation: before.generation + 1,
  };
}

/** When a token stops working for this identity: Infinity if never, and 0 if it is not one of its tokens. */
export function tokenExpiry(identity: Identity, sha256: string): number {
  if (sha256 === identity.token_sha256) return identity.token_expires_at ?? Infinity;
  return identity.replaced_tokens?.find((token) => token.sha256 === sha256)?.expires_at ?? 0;
}

export const identityEvolutions: Evolutions<WithIdentities> = {
  'agent.registered': ({ identities }, event, { at }) => identities.set(event.agent, newIdentity(event, at)),
  'agent.updated': (state, event, { at, position }) => {
    const { agent, changes } = event;
    if (changes.team !== undefined) {
      const { team = null, former_teams = [] } = state.identities.get(agent) ?? {};
      state.identities.update(agent, { former_teams: [...former_teams, { team, until: position }] });
    }
    if (identityToDisconnect(event)) state.identities.update(agent, { disconnect_before: at });
    if ([changes.public_key, changes.role, changes.login, changes.team].every((each) => each === undefined))
      state.identities.update(agent, changes);
    else reissue(state, agent, changes);
  },
  'agent.rotated': ({ identities }, event, { at }) => {
    const before = identities.get(event.agent);
    if (before) identities.set(event.agent, withRotatedToken(before, event, at));
  },
  'agent.revoked': (state, { agent }, { at }) =>
    reissue(state, agent, { revoked: true, disconnect_before: at }),
};

export const isActive = (identity: Identity | undefined): identity is Identity =>
  identity !== undefined && !identity.revoked && !identity.disabled;

export const unauthenticated = (): RemitError =>
  new RemitError(
    'UNAUTHENTICATED',
    'The token is unknown, expired, replaced or revoked, or its identity is disabled.',
  );

/** The caller's identity, if the credentials that the gateway checked are still the current ones. */
export function identify({ identities }: WithIdentities, caller: Caller): Identity {
  const identity = identities.get(caller.id);
  if (!isActive(identity) || identity.generation !== caller.generation) throw unauthenticated();
  return identity;
}
