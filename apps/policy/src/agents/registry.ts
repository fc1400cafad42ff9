import { isDeepStrictEqual } from 'node:util';
import {
  type Command,
  type Commands,
  type Context,
  type Evolutions,
  type Identity,
  isActive,
  notFound,
  type Proposal,
} from '#domain';
import { BUS, DEFAULT_PROFILE, type Input, invalid, type Profile, quote, RemitError } from '#protocol';
import type { PolicyState } from '../state';
import { channelsOf } from './channels';
import { viewAgent } from './views';

export const FIRST_ADMIN = 'admin';

/** The gateway makes a token and shows it to the caller. Policy sees only its hash. */
type WithNewToken<In> = Command<In & { new_token_sha256: string }>;

function unrevokedIdentity(state: PolicyState, id: string): Identity {
  const identity = state.identities.get(id);
  if (!identity) throw notFound('agent', id);
  if (identity.revoked) throw taken(identity);
  return identity;
}

function taken({ id, revoked }: Identity): RemitError {
  const why = revoked ? 'was revoked, and an id is never used again' : 'is already registered';
  return new RemitError('AGENT_EXISTS', `${quote(id)} ${why}. Choose another id.`);
}

const rememberToken = ({ tokenOwners }: PolicyState, event: { agent: string; token_sha256: string }): void =>
  tokenOwners.set(event.token_sha256, event.agent);

export const registryEvolutions: Evolutions<PolicyState> = {
  'agent.registered': rememberToken,
  'agent.rotated': rememberToken,
};

/** A replaced token stays dead, even if an old file that names it is applied again. */
function assertTokenIsFree(state: PolicyState, token_sha256: string): void {
  const owner = state.tokenOwners.get(token_sha256);
  if (owner === undefined) return;
  const message = `token_sha256 is that of a token which ${owner} has or once had. Make a new one, or leave it out`;
  throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'token_sha256', message }]);
}

const isAdmin = (identity: Identity): boolean => isActive(identity) && identity.role === 'admin';

function assertAnAdminRemains(state: PolicyState, before: Identity, after: Identity): void {
  if (!isAdmin(before) || isAdmin(after)) return;
  if ([...state.identities.where('role', 'admin')].some((other) => other.id !== before.id && isAdmin(other)))
    return;
  throw new RemitError('FORBIDDEN', `${before.id} is the only admin. Register another first.`);
}

function register(
  state: PolicyState,
  by: string,
  agent: string,
  given: Partial<Profile>,
  token_sha256: string,
): Change {
  assertTokenIsFree(state, token_sha256);
  const profile = { ...DEFAULT_PROFILE, ...given };
  return {
    events: [{ type: 'agent.registered', agent, by, profile, token_sha256 }],
    after: { id: agent, ...profile, token_sha256, generation: 1, revoked: false, created_at: 0 },
  };
}

interface Change {
  events: Proposal[];
  after: Identity;
}

function update(state: PolicyState, by: string, before: Identity, wanted: Partial<Profile>): Change {
  const differing = Object.entries(wanted).filter(
    ([field, value]) => value !== undefined && !isDeepStrictEqual(value, before[field as keyof Profile]),
  );
  const changes = Object.fromEntries(differing) as Partial<Profile>;
  const after = { ...before, ...changes };
  assertAnAdminRemains(state, before, after);
  return {
    events: differing.length > 0 ? [{ type: 'agent.updated', agent: before.id, by, changes }] : [],
    after,
  };
}

function setChannels(state: PolicyState, by: string, agent: string, wanted: string[]): Proposal[] {
  const [has, wants] = [new Set(channelsOf(state, agent)), new Set(wanted)];
  return [
    ...[...wants]
      .filter((name) => !has.has(name))
      .map((channel) => ({ type: 'channel.joined' as const, channel, agent, by })),
    ...[...has]
      .filter((name) => !wants.has(name))
      .map((channel) => ({ type: 'channel.left' as const, channel, agent, by })),
  ];
}

const registered = (identity: Identity, { now }: Context): Identity => ({
  ...identity,
  created_at: identity.created_at || now,
});

export const registryCommands: Commands<
  PolicyState,
  'registerAgent' | 'updateAgent' | 'putAgent' | 'rotateToken' | 'revokeAgent'
> = {
  registerAgent: (state, command, context) => {
    const { id, new_token_sha256, ...given } = (command as WithNewToken<Input<'registerAgent'>>).input;
    const existing = state.identities.get(id);
    if (existing) throw taken(existing);
    const { events, after } = register(state, command.caller.id, id, given, new_token_sha256);
    return { events, reply: { agent: viewAgent(state, registered(after, context)), token: '' } };
  },

  updateAgent: (state, { caller, input: { id, ...wanted } }) => {
    const { events, after } = update(state, caller.id, unrevokedIdentity(state, id), wanted);
    return { events, reply: { agent: viewAgent(state, after) } };
  },

  putAgent: (state, command, context) => {
    const by = command.caller.id;
    const { id, new_token_sha256, token_sha256, channels, ...given } = (
      command as WithNewToken<Input<'putAgent'>>
    ).input;
    const before = state.identities.has(id) ? unrevokedIdentity(state, id) : undefined;
    const { events, after } = before
      ? update(state, by, before, { ...DEFAULT_PROFILE, ...given })
      : register(state, by, id, given, token_sha256 ?? new_token_sha256);
    if (token_sha256 && token_sha256 !== after.token_sha256) {
      assertTokenIsFree(state, token_sha256);
      events.push({ type: 'agent.rotated', agent: id, by, token_sha256 });
    }
    if (channels) events.push(...setChannels(state, by, id, channels));
    const view = viewAgent(state, registered(after, context));
    const agent = { ...view, channels: channels ? [...new Set(channels)].sort() : view.channels };
    return {
      events,
      reply: { agent, change: !before ? 'created' : events.length > 0 ? 'updated' : 'unchanged' },
    };
  },

  rotateToken: (state, command) => {
    const { id, new_token_sha256, public_key } = (command as WithNewToken<Input<'rotateToken'>>).input;
    const by = command.caller.id;
    const { events, after } = update(state, by, unrevokedIdentity(state, id), { public_key });
    events.push({ type: 'agent.rotated', agent: id, by, token_sha256: new_token_sha256 });
    return { events, reply: { agent: viewAgent(state, after), token: '' } };
  },

  revokeAgent: (state, { caller, input: { id } }) => {
    const before = state.identities.get(id);
    if (!before) throw notFound('agent', id);
    const after = { ...before, revoked: true };
    assertAnAdminRemains(state, before, after);
    const events: Proposal[] = before.revoked ? [] : [{ type: 'agent.revoked', agent: id, by: caller.id }];
    return { events, reply: { agent: { ...viewAgent(state, after), channels: [] } } };
  },
};

/** Only while no such identity has ever existed, so that a rotation or a revocation outlives a restart. */
export function registerFirstAdmin(state: PolicyState, tokenSha256: string): Proposal[] {
  if (state.identities.has(FIRST_ADMIN)) return [];
  const profile = {
    role: 'admin',
    trust_level: 4,
    originator: true,
    description: 'The first admin',
  } as const;
  return register(state, BUS, FIRST_ADMIN, profile, tokenSha256).events;
}
