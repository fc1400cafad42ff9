import {
  type Actor,
  type CommandOf,
  type Commands,
  type Context,
  cursorOf,
  type DecisionOf,
  type Evolutions,
  hasOverseerRole,
  type Identity,
  isWithinTeam,
  notFound,
  pageOf,
  pastMessages,
  type Queries,
  recordAct,
  teamKey,
  teamOf,
  waitMs,
} from '#domain';
import { Fifo } from '#util';
import { quote, RemitError } from '#protocol';
import { hasRoom, type Planner } from '../mail/plan';
import {
  assertAccepts,
  assertMayChangeMembership,
  assertMayJoin,
  assertMayNameTeam,
  assertMayReadChannel,
  assertMayUsePrivateChannel,
  identityOf,
} from '../permissions';
import { channelKey, type Membership, type PolicyState } from '../state';

const MAX_CHANNELS_PER_AGENT = 1000;
const CHANGES_PER_MINUTE = 1000;

const membershipKey = (channel: string, agent: string): string => `${agent} ${channel}`;

export const channelsOf = (state: PolicyState, agent: string): string[] =>
  [...state.memberships.where('agent', agent)].map(({ channel }) => channel).sort();

function assertChangeRate({ channelChanges }: PolicyState, agent: string, { now }: Context): void {
  const retry_after_ms = waitMs(channelChanges.get(agent) ?? Fifo.empty, now, CHANGES_PER_MINUTE);
  if (retry_after_ms === 0) return;
  const message = `${agent} may join or leave ${CHANGES_PER_MINUTE} channels a minute. Wait, and retry.`;
  throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
}

function recordChange({ channelChanges }: PolicyState, agent: string, at: number): void {
  channelChanges.set(agent, recordAct(channelChanges.get(agent) ?? Fifo.empty, at));
}

type Channel = Omit<Membership, 'agent'>;

const isPrivate = ({ privateChannels }: PolicyState, channel: Channel): boolean =>
  privateChannels.has(channelKey(channel));

function isMember({ memberships }: PolicyState, agent: string, { channel, team }: Channel): boolean {
  const membership = memberships.get(membershipKey(channel, agent));
  return membership !== undefined && membership.team === team;
}

/** What an identity means by a name: the channel that it is in, or else its own team's. */
const channelOf = (state: PolicyState, agent: string, channel: string): Channel =>
  state.memberships.get(membershipKey(channel, agent)) ?? { channel, team: teamOf(state, agent) };

function memberToChange(state: PolicyState, caller: Actor, agent: string): Identity {
  const identity = identityOf(state, caller, agent);
  if (identity.revoked) throw notFound('agent', agent);
  return identity;
}

/** An agent may make a private channel, but not take an open one from those who use it. */
function assertMayMakePrivate(state: PolicyState, caller: Actor, channel: Channel): void {
  const key = channelKey(channel);
  if (hasOverseerRole(caller) || state.memberships.count('channel', key) === 0) return;
  throw new RemitError(
    'FORBIDDEN',
    `The channel ${quote(channel.channel)} is in use, so only an admin or a human makes it private.`,
  );
}

function join(
  state: PolicyState,
  { caller, input }: CommandOf<'joinChannel'>,
  context: Context,
): DecisionOf<PolicyState, 'joinChannel'> {
  const { name, agent } = input;
  assertMayNameTeam(caller, input.team);
  const callers = channelOf(state, caller.id, name);
  const invites =
    agent !== caller.id &&
    !hasOverseerRole(caller) &&
    isPrivate(state, callers) &&
    isMember(state, caller.id, callers);
  if (!invites) assertMayChangeMembership(caller, agent);
  const member = memberToChange(state, caller, agent);
  if (invites) assertAccepts(member, caller);
  const team = invites ? callers.team : (input.team ?? channelOf(state, agent, name).team);
  if (!isWithinTeam(member, team))
    throw new RemitError(
      'FORBIDDEN',
      `${agent} is in the team ${member.team}, and joins only that team's channels.`,
    );
  const channel = { channel: name, team };
  const key = membershipKey(name, agent);
  const wasPrivate = isPrivate(state, channel);
  if (wasPrivate) assertMayUsePrivateChannel(caller, name, isMember(state, caller.id, channel));
  assertMayJoin(caller, name, state.removals.has(key));
  const makesPrivate = wasPrivate ? undefined : input.private;
  if (makesPrivate) assertMayMakePrivate(state, caller, channel);

  const reply = { channel: name, agent, member: true };
  if (isMember(state, agent, channel) && !makesPrivate) return { events: [], reply };
  if (!state.memberships.has(key) && state.memberships.count('agent', agent) >= MAX_CHANNELS_PER_AGENT) {
    throw new RemitError(
      'FORBIDDEN',
      `${agent} is in ${MAX_CHANNELS_PER_AGENT} channels, the most. Leave one first.`,
    );
  }
  if (agent === caller.id) assertChangeRate(state, agent, context);
  return {
    events: [{ type: 'channel.joined', ...channel, agent, by: caller.id, private: makesPrivate }],
    reply,
  };
}

export const channelCommands: Commands<PolicyState, 'joinChannel' | 'leaveChannel'> = {
  joinChannel: join,
  leaveChannel: (state, { caller, input: { name: channel, agent } }, context) => {
    assertMayChangeMembership(caller, agent);
    memberToChange(state, caller, agent);
    const reply = { channel, agent, member: false };
    const key = membershipKey(channel, agent);
    // A removal counts for a non-member too, or an agent could leave just before it and come back after.
    const removes = agent !== caller.id && !state.removals.has(key);
    if (!state.memberships.has(key) && !removes) return { events: [], reply };
    if (agent === caller.id) assertChangeRate(state, agent, context);
    return { events: [{ type: 'channel.left', channel, agent, by: caller.id }], reply };
  },
};

/** One full inbox must not silence a channel. Its owner can still read the channel's history. */
export const planBroadcast: Planner<'context_broadcast'> = (
  state,
  { message: { channel }, sender },
  context,
) => {
  const meant = channelOf(state, sender.id, channel);
  if (isPrivate(state, meant)) assertMayUsePrivateChannel(sender, channel, isMember(state, sender.id, meant));
  const members = [...state.memberships.where('channel', channelKey(meant))]
    .map(({ agent }) => agent)
    .filter((agent) => agent !== sender.id);
  const recipients = members.filter((agent) => hasRoom(state, agent, context));
  const skipped = members.length - recipients.length;
  const warnings = [];
  if (members.length === 0) warnings.push(`The channel ${quote(channel)} has no other members yet.`);
  if (skipped > 0) warnings.push(`${skipped} of the members were left out because their inboxes are full.`);
  return { recipients, channel, warnings };
};

function leaveAll({ memberships, removals }: PolicyState, agent: string): void {
  for (const key of [...memberships.keysWhere('agent', agent)]) memberships.delete(key);
  for (const key of [...removals.keysWhere('agent', agent)]) removals.delete(key);
}

export const channelEvolutions: Evolutions<PolicyState> = {
  'channel.joined': (state, event, { at }) => {
    const { channel, team, agent, by } = event;
    if (event.private) state.privateChannels.set(channelKey(event), true);
    if (by === agent) recordChange(state, agent, at);
    state.memberships.set(membershipKey(channel, agent), { channel, team, agent });
    state.removals.delete(membershipKey(channel, agent));
  },
  'channel.left': (state, { channel, agent, by }, { at }) => {
    state.memberships.delete(membershipKey(channel, agent));
    if (by === agent) recordChange(state, agent, at);
    else state.removals.set(membershipKey(channel, agent), { channel, agent });
  },
  'agent.revoked': (state, { agent }) => leaveAll(state, agent),
  'agent.updated': (state, { agent, changes }) => {
    if (changes.team !== undefined) leaveAll(state, agent);
  },
  'message.accepted': (state, { channel, from }, { position }) => {
    if (channel === undefined) return;
    state.broadcasts.add(channelKey(channelOf(state, from, channel)), position, 0);
  },
};

export const channelQueries: Queries<PolicyState, 'listChannels' | 'listChannelMessages'> = {
  listChannels: ({ state }, { caller, input }) => {
    const { memberships } = state;
    const rows = caller.team ? memberships.where('team', caller.team) : memberships.values();
    const visible = [...new Map([...rows].map((row) => [channelKey(row), row])).values()].filter(
      (channel) =>
        !isPrivate(state, channel) || hasOverseerRole(caller) || isMember(state, caller.id, channel),
    );
    const { items, next } = pageOf(
      visible,
      ({ channel, team }) => (team ? `${channel} ${teamKey(team)}` : channel),
      input,
    );
    const channels = items.map((each) => ({
      name: each.channel,
      members: memberships.count('channel', channelKey(each)),
      team: each.team,
      private: isPrivate(state, each) || undefined,
    }));
    return { channels, next };
  },

  listChannelMessages: (queryContext, { caller, input: { name, team, after, limit } }) => {
    const { state } = queryContext;
    assertMayNameTeam(caller, team);
    const channel = team === undefined ? channelOf(state, caller.id, name) : { channel: name, team };
    assertMayReadChannel(caller, name, isMember(state, caller.id, channel));
    return pastMessages(
      queryContext,
      state.broadcasts.scan(channelKey(channel), { after: cursorOf(after) }),
      limit,
    );
  },
};
