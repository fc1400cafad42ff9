import {
  type CommandOf,
  type Commands,
  type Context,
  cursorOf,
  type DecisionOf,
  type Evolutions,
  notFound,
  pageOf,
  pastMessages,
  type Queries,
  recordAct,
  waitMs,
} from '#domain';
import { Fifo } from '#util';
import { quote, RemitError } from '#protocol';
import { exists, hasRoom, type Planner } from '../mail/plan';
import { assertMayChangeMembership, assertMayJoin, assertMayReadChannel } from '../permissions';
import type { PolicyState } from '../state';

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

function setMembership(
  state: PolicyState,
  { caller, input: { name: channel, agent } }: CommandOf<'joinChannel'>,
  member: boolean,
  context: Context,
): DecisionOf<PolicyState, 'joinChannel'> {
  assertMayChangeMembership(caller, agent);
  if (!exists(state, agent)) throw notFound('agent', agent);
  const reply = { channel, agent, member };
  const key = membershipKey(channel, agent);
  const wasRemoved = state.removals.has(key);
  if (member) assertMayJoin(caller, channel, wasRemoved);
  // A removal counts for a non-member too, or an agent could leave just before it and come back after.
  const removes = !member && agent !== caller.id && !wasRemoved;
  if (state.memberships.has(key) === member && !removes) return { events: [], reply };
  if (member && state.memberships.count('agent', agent) >= MAX_CHANNELS_PER_AGENT) {
    throw new RemitError(
      'FORBIDDEN',
      `${agent} is in ${MAX_CHANNELS_PER_AGENT} channels, the most. Leave one first.`,
    );
  }
  if (agent === caller.id) assertChangeRate(state, agent, context);
  return {
    events: [{ type: member ? 'channel.joined' : 'channel.left', channel, agent, by: caller.id }],
    reply,
  };
}

export const channelCommands: Commands<PolicyState, 'joinChannel' | 'leaveChannel'> = {
  joinChannel: (state, command, context) => setMembership(state, command, true, context),
  leaveChannel: (state, command, context) => setMembership(state, command, false, context),
};

/** One full inbox must not silence a channel. Its owner can still read the channel's history. */
export const planBroadcast: Planner<'context_broadcast'> = (
  state,
  { message: { channel }, sender },
  context,
) => {
  const members = [...state.memberships.where('channel', channel)]
    .map(({ agent }) => agent)
    .filter((agent) => agent !== sender.id);
  const recipients = members.filter((agent) => hasRoom(state, agent, context));
  const skipped = members.length - recipients.length;
  const warnings = [];
  if (members.length === 0) warnings.push(`The channel ${quote(channel)} has no other members yet.`);
  if (skipped > 0) warnings.push(`${skipped} of the members were left out because their inboxes are full.`);
  return { recipients, channel, warnings };
};

export const channelEvolutions: Evolutions<PolicyState> = {
  'channel.joined': (state, { channel, agent, by }, { at }) => {
    if (by === agent) recordChange(state, agent, at);
    state.memberships.set(membershipKey(channel, agent), { channel, agent });
    state.removals.delete(membershipKey(channel, agent));
  },
  'channel.left': (state, { channel, agent, by }, { at }) => {
    state.memberships.delete(membershipKey(channel, agent));
    if (by === agent) recordChange(state, agent, at);
    else state.removals.set(membershipKey(channel, agent), { channel, agent });
  },
  'agent.revoked': ({ memberships, removals }, { agent }) => {
    for (const key of [...memberships.keysWhere('agent', agent)]) memberships.delete(key);
    for (const key of [...removals.keysWhere('agent', agent)]) removals.delete(key);
  },
  'message.accepted': (state, { channel }, { position }) => {
    if (channel !== undefined) state.broadcasts.add(channel, position, 0);
  },
};

export const channelQueries: Queries<PolicyState, 'listChannels' | 'listChannelMessages'> = {
  listChannels: ({ state: { memberships } }, { input }) => {
    const names = new Set([...memberships.values()].map(({ channel }) => channel));
    const { items, next } = pageOf(names, (name) => name, input);
    return { channels: items.map((name) => ({ name, members: memberships.count('channel', name) })), next };
  },

  listChannelMessages: (queryContext, { caller, input: { name, after, limit } }) => {
    const { memberships, broadcasts } = queryContext.state;
    assertMayReadChannel(caller, name, memberships.has(membershipKey(name, caller.id)));
    return pastMessages(queryContext, broadcasts.scan(name, { after: cursorOf(after) }), limit);
  },
};
