import { type Identity, iso, notFound, pageOf, pauseOfAgent, type Queries, sortable } from '#domain';
import { type AgentView, DEFAULT_PROFILE, type Profile } from '#protocol';
import type { PolicyState } from '../state';
import { channelsOf } from './channels';
import { reputationOf } from './reputation';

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

export function identityOf(state: PolicyState, id: string): Identity {
  const identity = state.identities.get(id);
  if (!identity) throw notFound('agent', id);
  return identity;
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
    const identity = identityOf(state, caller.id);
    const limits = {
      rate_limit: identity.rate_limit ?? config.rateLimit,
      ack_timeout_ms: identity.ack_timeout_ms ?? config.ackTimeoutMs,
      idle_ms: identity.idle_ms ?? config.idleMs,
    };
    return { agent: viewAgent(state, identity), limits, nats_url: config.publicNatsUrl ?? null };
  },

  getAgent: ({ state, now }, { input }) => {
    const agent = viewAgent(state, identityOf(state, input.id), now);
    return { ...agent, agent };
  },

  listAgents: ({ state, now }, { input }) => {
    const { capability, role, revoked } = input;
    const search = input.search?.toLowerCase();
    const found = [...state.identities.values()].filter(
      (each) =>
        (revoked || !each.revoked) &&
        (role ?? each.role) === each.role &&
        (capability === undefined || each.capabilities.includes(capability)) &&
        (search === undefined || `${each.id} ${each.description}`.toLowerCase().includes(search)),
    );
    const { sort = 'id' } = input;
    const keyOf = (each: Identity): string =>
      sort === 'id'
        ? each.id
        : `${sortable(Number.MAX_SAFE_INTEGER - 1 - SORT_VALUES[sort](viewAgent(state, each, now)))} ${each.id}`;
    const { items, next } = pageOf(found, keyOf, input);
    return { agents: items.map((each) => viewAgent(state, each, now)), total: found.length, next };
  },
};
