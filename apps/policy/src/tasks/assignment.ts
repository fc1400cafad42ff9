import { acceptsFrom, type Context, type Evolutions, type Identity, isActive, pauseOfAgent } from '#domain';
import { CAPABILITY_PREFIX, quote, RemitError } from '#protocol';
import { addressee, hasRoom } from '../mail/plan';
import { assertMayBeAssigned } from '../permissions';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { cycleThrough } from './delegation-rules';

/** Who gets a task: the identity that `to` names, or the best of the agents that have a capability. */

export function namedAssignee(state: PolicyState, sender: Identity, to: string): Identity | undefined {
  if (to.startsWith(CAPABILITY_PREFIX)) return undefined;
  const assignee = addressee(state, sender, to);
  assertMayBeAssigned(assignee);
  return assignee;
}

/** Lower is better, and an earlier number outweighs all later ones. */
const rankOf = (state: PolicyState, sender: Identity, { id, team }: Identity, context: Context): number[] => [
  // Another team must not be able to draw work to itself by claiming a capability that the sender's team has.
  Number((team ?? null) !== (sender.team ?? null)),
  Number(!hasRoom(state, id, context)),
  Number(pauseOfAgent(state, id) !== undefined),
  Number(state.connections.get(id) !== true),
  state.tasks.count('assignee', id),
  state.inboxes.get(id)?.received ?? 0,
];

const compare = (a: number[], b: number[]): number =>
  a.map((each, i) => each - (b[i] as number)).find((difference) => difference !== 0) ?? 0;

export function assigneeByCapability(
  state: PolicyState,
  sender: Identity,
  { to, verifier, chain }: { to: string; verifier?: string; chain: OpenTask[] },
  context: Context,
): Identity {
  const capability = to.slice(CAPABILITY_PREFIX.length);
  let best: { agent: Identity; rank: number[] } | undefined;
  for (const { agent: id } of state.capabilities.where('capability', capability)) {
    const agent = state.identities.get(id);
    // A human's capabilities are escalation paths, and no one verifies their own work.
    if (!isActive(agent) || agent.role !== 'agent' || id === verifier) continue;
    if (!acceptsFrom(agent, sender) || cycleThrough(sender, id, chain) !== undefined) continue;
    const rank = rankOf(state, sender, agent, context);
    if (!best || (compare(rank, best.rank) || (id < best.agent.id ? -1 : 1)) < 0) best = { agent, rank };
  }
  if (best) return best.agent;
  const why = `no agent that can take this task has the capability ${quote(capability)}`;
  throw new RemitError(
    'UNKNOWN_RECIPIENT',
    `to is ${quote(to)}, but ${why}. GET /api/v1/agents lists who is.`,
    {
      details: [{ code: 'UNKNOWN_RECIPIENT', field: 'to', message: why }],
    },
  );
}

function setCapabilities({ capabilities }: PolicyState, agent: string, names: readonly string[]): void {
  for (const key of [...capabilities.keysWhere('agent', agent)]) capabilities.delete(key);
  for (const capability of names) capabilities.set(`${agent} ${capability}`, { agent, capability });
}

export const assignmentEvolutions: Evolutions<PolicyState> = {
  'agent.registered': (state, { agent, profile }) => setCapabilities(state, agent, profile.capabilities),
  'agent.updated': (state, { agent, changes }) => {
    if (changes.capabilities) setCapabilities(state, agent, changes.capabilities);
  },
  'agent.revoked': (state, { agent }) => setCapabilities(state, agent, []),
  'agent.connected': ({ connections }, { agent }) => connections.set(agent, true),
  'agent.disconnected': ({ connections }, { agent }) => connections.set(agent, false),
};
