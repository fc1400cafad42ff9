import {
  type Actor,
  type Identity,
  iso,
  isWithinTeam,
  notFound,
  pageOf,
  pauseOfAgent,
  type Queries,
  seesIdentity,
  sortable,
} from '#domain';
import { type AgentView, DEFAULT_PROFILE, type Profile } from '#protocol';
import type { PolicyState } from '../state';
import { channelsOf } from './channels';
import { reputationOf } from './reputation';
import { consentingTo } from '../mail/consent';
import { identityOf } from '../permissions';

const PROFILE_FIELDS = Object.keys(DEFAULT_PROFILE) as (keyof Profile)[];

/** Picks the documented fields, so that what the bus adds to an identity for its own use is never shown. */
export const profileOf = (identity: Identity): Profile =>
  Object.fromEntries(
    PROFILE_FIELDS.map((field) => [field, identity[field] ?? DEFAULT_PROFILE[field]]),
  ) as Profile;

/** With `now`, a connected agent counts as seen then. */
export function viewAgent(state: PolicyState, identity: Identity, now = 0): AgentView {
  const { id, revoked, created_at, token_expires_at } = identity;
  const connected = state.connections.get(id) === true;
  const inbox = state.inboxes.get(id);
  const seenAt = Math.max(connected ? now : 0, inbox?.seen_at ?? 0, state.senders.get(id)?.seen_at ?? 0);
  return {
    id,
    ...profileOf(identity),
    revoked,
    expires_at: token_expires_at === undefined ? null : iso(token_expires_at),
    created_at: iso(created_at),
    last_seen: seenAt > 0 ? iso(seenAt) : null,
    backlog: inbox?.backlog ?? 0,
    connected,
    ready_tasks: pauseOfAgent(state, id) ? 0 : state.tasks.count('ready', id),
    open_tasks: state.tasks.count('assignee', id),
    channels: channelsOf(state, id),
    reputation: reputationOf(state, id),
  };
}

/** Another team is shown what it needs to give an agent work, and no other names. */
function viewFor(state: PolicyState, actor: Actor, identity: Identity, now: number): AgentView {
  const view = viewAgent(state, identity, now);
  return isWithinTeam(actor, identity.team)
    ? view
    : { ...view, accepts_from: null, login: null, channels: [] };
}

function visibleTo(state: PolicyState, actor: Actor): Iterable<Identity> {
  if (!actor.team) return state.identities.values();
  return new Set([...state.identities.where('team', actor.team), ...consentingTo(state, actor)]);
}

/** Whole numbers from -1 up. The largest is listed first. */
const SORT_VALUES = {
  trust_level: ({ trust_level }) => trust_level,
  last_seen: ({ last_seen }) => (last_seen === null ? -1 : Date.parse(last_seen)),
  backlog: ({ backlog }) => backlog,
  open_tasks: ({ open_tasks }) => open_tasks,
  reputation: ({ reputation: { score } }) => (score === null ? -1 : Math.round(score * 1e6)),
} satisfies Record<string, (agent: AgentView) => number>;

export const agentQueries: Queries<PolicyState, 'whoami' | 'getAgent' | 'listAgents'> = {
  whoami: ({ state, config }, { caller }) => {
    const identity = identityOf(state, caller, caller.id);
    const limits = {
      rate_limit: identity.rate_limit ?? config.rateLimit,
      ack_timeout_ms: identity.ack_timeout_ms ?? config.ackTimeoutMs,
      idle_ms: identity.idle_ms ?? config.idleMs,
    };
    return { agent: viewAgent(state, identity), limits, nats_url: config.publicNatsUrl ?? null };
  },

  getAgent: ({ state, now }, { caller, input }) => {
    const identity = state.identities.get(input.id);
    if (!identity || !seesIdentity(caller, identity)) throw notFound('agent', input.id);
    const agent = viewFor(state, caller, identity, now);
    return { ...agent, agent };
  },

  listAgents: ({ state, now }, { caller, input }) => {
    const { capability, role, team, revoked } = input;
    const search = input.search?.toLowerCase();
    const found = [...visibleTo(state, caller)].filter(
      (each) =>
        (revoked || !each.revoked) &&
        (role ?? each.role) === each.role &&
        (team ?? each.team) === each.team &&
        (capability === undefined || each.capabilities.includes(capability)) &&
        (search === undefined || `${each.id} ${each.description}`.toLowerCase().includes(search)),
    );
    const { sort = 'id' } = input;
    const keyOf = (each: Identity): string =>
      sort === 'id'
        ? each.id
        : `${sortable(Number.MAX_SAFE_INTEGER - 1 - SORT_VALUES[sort](viewAgent(state, each, now)))} ${each.id}`;
    const { items, next } = pageOf(found, keyOf, input);
    return { agents: items.map((each) => viewFor(state, caller, each, now)), total: found.length, next };
  },
};
