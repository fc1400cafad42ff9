import type { Command, Decision, Evolutions, Proposal } from '#domain';
import type { RouterState } from './state';

/** Which agents are connected goes into the log, because policy prefers those when it assigns by capability. */

/** An agent counts as connected for at least this long, which bounds what a loop of reconnects can write. */
const MIN_CONNECTED_MS = 2000;

export const connect = ({ connectedSince }: RouterState, agent: string): Proposal[] =>
  connectedSince.has(agent) ? [] : [{ type: 'agent.connected', agent }];

/** For a socket that has not asked for mail yet. Unless it soon does, its agent counts as gone again. */
export const recordConnection = (state: RouterState, { caller }: Command): Decision<RouterState, object> => ({
  events: connect(state, caller.id),
  reply: {},
});

const MAX_PER_COMMIT = 1000;

export function disconnectAbsent(state: RouterState, present: ReadonlySet<string>, now: number): Proposal[] {
  const events: Proposal[] = [];
  for (const [agent, since] of state.connectedSince.entries()) {
    if (present.has(agent) || now < since + MIN_CONNECTED_MS) continue;
    if (events.push({ type: 'agent.disconnected', agent }) === MAX_PER_COMMIT) break;
  }
  return events;
}

export const connectionEvolutions: Evolutions<RouterState> = {
  'agent.connected': ({ connectedSince }, { agent }, { at }) => connectedSince.set(agent, at),
  'agent.disconnected': ({ connectedSince }, { agent }) => connectedSince.delete(agent),
};
