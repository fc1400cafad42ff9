import { acceptsFrom, type Actor, DAY_MS, type Evolutions, hasTeams, type Identity, teamKey } from '#domain';
import type { PolicyState } from '../state';

/** Indexes `accepts_from`, and lets whoever was written to reply, though it could not have started the conversation. */

const REPLY_MS = 7 * DAY_MS;

/** `name` is the message's ref, or its sender's id for it. */
const replyKey = (replier: string, to: string, name: string): string => `${replier} ${to} ${name}`;

export function mayReply(
  state: PolicyState,
  replier: string,
  to: string,
  name: string,
  now: number,
): boolean {
  return now - (state.replyRights.get(replyKey(replier, to, name)) ?? -Infinity) <= REPLY_MS;
}

/** The identities whose `accepts_from` names the actor or its team. */
export function consentingTo({ consents, identities }: PolicyState, { id, team }: Actor): Identity[] {
  const rows = [...consents.where('from', id), ...(team ? consents.where('from', teamKey(team)) : [])];
  return rows.map(({ agent }) => identities.get(agent) as Identity);
}

function setConsents({ consents }: PolicyState, agent: string, entries: readonly string[] | null): void {
  for (const key of [...consents.keysWhere('agent', agent)]) consents.delete(key);
  for (const from of entries ?? []) consents.set(`${agent} ${from}`, { agent, from });
}

export const consentEvolutions: Evolutions<PolicyState> = {
  'agent.registered': (state, { agent, profile }) => setConsents(state, agent, profile.accepts_from),
  'agent.updated': (state, { agent, changes }) => {
    if (changes.accepts_from !== undefined) setConsents(state, agent, changes.accepts_from);
  },
  'agent.revoked': (state, { agent }) => setConsents(state, agent, null),
  'message.accepted': (state, { kind, from, recipients, ref, id }, { at }) => {
    if (kind === 'context_broadcast' || (state.consents.size === 0 && !hasTeams(state))) return;
    const sender = state.identities.get(from);
    for (const to of recipients) {
      const recipient = state.identities.get(to);
      if (!sender || !recipient || acceptsFrom(sender, recipient)) continue;
      for (const name of new Set([ref, id])) state.replyRights.put(replyKey(to, from, name), at);
    }
  },
};
