import { isDeepStrictEqual } from 'node:util';
import {
  type Actor,
  type Command,
  type Commands,
  type Evolutions,
  type Identity,
  isActive,
  isWithinTeam,
  loginKey,
  newIdentity,
  type Proposal,
  teamOf,
  withRotatedToken,
} from '#domain';
import { BUS, DEFAULT_PROFILE, FIRST_ADMIN, type Input, type Profile, quote, RemitError } from '#protocol';
import { assertMayNameTeam, assertMayRotate, assertMayTakeId, identityOf } from '../permissions';
import type { PolicyState } from '../state';
import { channelsOf } from './channels';
import { badField, checkedExpiry, type NewToken, ownTokenExpiry } from './tokens';
import { profileOf, viewAgent } from './views';

/** The gateway makes a token and shows it to the caller. Policy sees only its hash. */
type WithNewToken<In> = Command<In & { new_token_sha256: string; caller_token_sha256?: string }>;

function unrevokedIdentity(state: PolicyState, actor: Actor, id: string): Identity {
  const identity = identityOf(state, actor, id);
  if (identity.revoked) throw taken(actor, identity);
  return identity;
}

function taken(actor: Actor, { id, revoked, team }: Identity): RemitError {
  const why =
    revoked && isWithinTeam(actor, team)
      ? 'was revoked, and an id is never used again'
      : 'is already registered';
  return new RemitError('AGENT_EXISTS', `${quote(id)} ${why}. Choose another id.`);
}

const rememberToken = ({ tokenOwners }: PolicyState, event: { agent: string; token_sha256: string }): void =>
  tokenOwners.set(event.token_sha256, event.agent);

export const registryEvolutions: Evolutions<PolicyState> = {
  'agent.registered': rememberToken,
  'agent.rotated': rememberToken,
};

/** An error names an identity only to an admin who may see it. */
const nameFor = (state: PolicyState, by: string, id: string): string =>
  isWithinTeam(state.identities.get(by) ?? {}, state.identities.get(id)?.team) ? id : 'another identity';

/** The team that an admin's request puts an identity in. */
function teamFor(actor: Actor, asked: string | null | undefined, before?: Identity): string | null {
  assertMayNameTeam(actor, asked);
  return asked === undefined ? (before?.team ?? actor.team ?? null) : asked;
}

/** A replaced token stays dead, even if an old file that names it is applied again. */
function assertTokenIsFree(state: PolicyState, by: string, token_sha256: string): void {
  const owner = state.tokenOwners.get(token_sha256);
  if (owner !== undefined)
    throw badField(
      'token_sha256',
      `is that of a token which ${nameFor(state, by, owner)} has or once had. Make a new one, or leave it out`,
    );
}

function assertValidProfile(
  state: PolicyState,
  by: string,
  { id, login, role, reads_bodies }: Identity,
): void {
  const [owner] = login ? state.identities.where('login', loginKey(login)) : [];
  if (owner && owner.id !== id)
    throw badField('login', `is that of ${nameFor(state, by, owner.id)}, and serves one identity only`);
  if (reads_bodies === false && role !== 'auditor')
    throw badField('reads_bodies', 'can be false only for an auditor');
}

const isAdmin = (identity: Identity): boolean =>
  isActive(identity) && identity.role === 'admin' && !identity.team;

function assertAnAdminRemains(state: PolicyState, before: Identity, after: Identity): void {
  if (!isAdmin(before) || isAdmin(after)) return;
  if ([...state.identities.where('role', 'admin')].some((other) => other.id !== before.id && isAdmin(other)))
    return;
  throw new RemitError('FORBIDDEN', `${before.id} is the only admin with no team. Register another first.`);
}

interface Change {
  events: Proposal[];
  after: Identity;
}

function register(
  state: PolicyState,
  by: string,
  agent: string,
  given: Partial<Profile>,
  token: NewToken,
  now: number,
): Change {
  const { token_sha256 } = token;
  assertTokenIsFree(state, by, token_sha256);
  const profile = { ...DEFAULT_PROFILE, ...given };
  const expires_at = checkedExpiry(token.expires_at, now);
  const event = { type: 'agent.registered', agent, by, profile, token_sha256, expires_at } as const;
  const after = newIdentity(event, now);
  assertValidProfile(state, by, after);
  return { events: [event], after };
}

function update(state: PolicyState, by: string, before: Identity, wanted: Partial<Profile>): Change {
  const profile = profileOf(before);
  const differing = Object.entries(wanted).filter(
    ([field, value]) => value !== undefined && !isDeepStrictEqual(value, profile[field as keyof Profile]),
  );
  const changes = Object.fromEntries(differing) as Partial<Profile>;
  const after = { ...before, ...changes };
  assertAnAdminRemains(state, before, after);
  assertValidProfile(state, by, after);
  return {
    events: differing.length > 0 ? [{ type: 'agent.updated', agent: before.id, by, changes }] : [],
    after,
  };
}

/** A change, and then a new token. */
function rotate(
  state: PolicyState,
  by: string,
  { events, after }: Change,
  token: NewToken,
  now: number,
): Change {
  const { token_sha256, grace_ms } = token;
  assertTokenIsFree(state, by, token_sha256);
  const expires_at = checkedExpiry(token.expires_at, now);
  const event = { type: 'agent.rotated', agent: after.id, by, token_sha256, expires_at, grace_ms } as const;
  return { events: [...events, event], after: withRotatedToken(after, event, now) };
}

function setChannels(state: PolicyState, by: string, after: Identity, wanted: string[]): Proposal[] {
  const { id: agent } = after;
  const team = after.team ?? undefined;
  // A move ends its memberships.
  const moves = teamOf(state, agent) !== team;
  const [has, wants] = [new Set(moves ? [] : channelsOf(state, agent)), new Set(wanted)];
  return [
    ...[...wants]
      .filter((name) => !has.has(name))
      .map((channel) => ({ type: 'channel.joined' as const, channel, agent, by, team })),
    ...[...has]
      .filter((name) => !wants.has(name))
      .map((channel) => ({ type: 'channel.left' as const, channel, agent, by })),
  ];
}

export const registryCommands: Commands<
  PolicyState,
  'registerAgent' | 'updateAgent' | 'putAgent' | 'rotateToken' | 'revokeAgent'
> = {
  registerAgent: (state, command, { now, config }) => {
    const { id, new_token_sha256, expires_at, ...given } = (command as WithNewToken<Input<'registerAgent'>>)
      .input;
    const existing = state.identities.get(id);
    if (existing) throw taken(command.caller, existing);
    assertMayTakeId(state, command.caller, id, config.scopeReviewer);
    given.team = teamFor(command.caller, given.team);
    const token = { token_sha256: new_token_sha256, expires_at };
    const { events, after } = register(state, command.caller.id, id, given, token, now);
    return { events, reply: { agent: viewAgent(state, after), token: '' } };
  },

  updateAgent: (state, { caller, input: { id, ...wanted } }) => {
    const before = unrevokedIdentity(state, caller, id);
    assertMayNameTeam(caller, wanted.team);
    const { events, after } = update(state, caller.id, before, wanted);
    return { events, reply: { agent: viewAgent(state, after) } };
  },

  putAgent: (state, command, { now, config }) => {
    const by = command.caller.id;
    const { id, new_token_sha256, token_sha256, expires_at, grace_ms, channels, ...given } = (
      command as WithNewToken<Input<'putAgent'>>
    ).input;
    const token = { token_sha256: token_sha256 ?? new_token_sha256, expires_at, grace_ms };
    const before = state.identities.get(id);
    if (before && (before.revoked || !isWithinTeam(command.caller, before.team)))
      throw taken(command.caller, before);
    if (!before) assertMayTakeId(state, command.caller, id, config.scopeReviewer);
    // Leaving the field out must not make an identity global.
    given.team = teamFor(command.caller, given.team, before);
    let change = before
      ? update(state, by, before, { ...DEFAULT_PROFILE, ...given })
      : register(state, by, id, given, token, now);
    if (token_sha256 && token_sha256 !== change.after.token_sha256)
      change = rotate(state, by, change, token, now);
    else if (token_sha256 && expires_at && Date.parse(expires_at) !== change.after.token_expires_at)
      throw badField('expires_at', 'is fixed when a token is issued. Give a new token_sha256 with it');
    const { events, after } = change;
    if (channels) events.push(...setChannels(state, by, after, channels));
    const view = viewAgent(state, after);
    const agent = { ...view, channels: channels ? [...new Set(channels)].sort() : view.channels };
    return {
      events,
      reply: { agent, change: !before ? 'created' : events.length > 0 ? 'updated' : 'unchanged' },
    };
  },

  rotateToken: (state, command, { now }) => {
    const { caller, input } = command as WithNewToken<Input<'rotateToken'>>;
    const { id, public_key, grace_ms } = input;
    assertMayRotate(caller, input);
    const before = unrevokedIdentity(state, caller, id);
    const expires_at = caller.role === 'admin' ? input.expires_at : ownTokenExpiry(before, input, now);
    const token = { token_sha256: input.new_token_sha256, expires_at, grace_ms };
    const { events, after } = rotate(
      state,
      caller.id,
      update(state, caller.id, before, { public_key }),
      token,
      now,
    );
    return { events, reply: { agent: viewAgent(state, after), token: '' } };
  },

  revokeAgent: (state, { caller, input: { id } }) => {
    const before = identityOf(state, caller, id);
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
  return register(state, BUS, FIRST_ADMIN, profile, { token_sha256: tokenSha256 }, 0).events;
}
