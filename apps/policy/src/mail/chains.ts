import type { Evolutions } from '#domain';
import type { ChainLink, PolicyState } from '../state';

/**
 * Counts the hops of messages that go round with no `in_reply_to`. Each one that an agent is given accounts for one
 * that it sends. An agent that sends more than it is given is a producer, and its message starts the count anew.
 */

/** A message sent later than this after one came does not count as following from it. */
const CHAIN_GAP_MS = 10 * 60_000;
/** The senders that are remembered for one agent. Those with the longest chains are kept. */
const MAX_LINKS = 4;

const linksOf = ({ chains }: PolicyState, agent: string, now: number): ChainLink[] =>
  chains.get(agent)?.filter(({ at }) => now - at <= CHAIN_GAP_MS) ?? [];

/** The link that a sender's next message follows from. */
const nextLink = (links: ChainLink[]): ChainLink | undefined => links.find(({ delivered }) => delivered);

/** How many messages lead up to a sender's next one. */
export function chainOf(state: PolicyState, sender: string, now: number): number {
  const link = nextLink(linksOf(state, sender, now));
  return link ? link.hops + 1 : 0;
}

function spendLink(state: PolicyState, sender: string, now: number): void {
  if (!state.chains.has(sender)) return;
  const links = linksOf(state, sender, now);
  const spent = nextLink(links);
  const rest = links
    .map((link) => (link === spent ? { ...link, count: link.count - 1 } : link))
    .filter(({ count }) => count > 0);
  if (rest.length > 0) state.chains.set(sender, rest);
  else state.chains.delete(sender);
}

function addLink(state: PolicyState, to: string, from: string, hops: number, at: number): void {
  const links = linksOf(state, to, at);
  const old = links.find((link) => link.from === from);
  const link = { from, hops, at, count: (old?.count ?? 0) + 1, delivered: old?.delivered };
  const all = [link, ...links.filter((each) => each !== old)];
  state.chains.set(to, all.sort((a, b) => b.hops - a.hops).slice(0, MAX_LINKS));
}

const isHuman = ({ identities }: PolicyState, id: string): boolean => identities.get(id)?.role === 'human';

export const chainEvolutions: Evolutions<PolicyState> = {
  'message.accepted': (state, { kind, from, recipients: [to], task_id, hops, chain = 0 }, { at }) => {
    // Telling a human of each round does not make a loop any less one.
    if (kind !== 'message' || task_id !== undefined || (to !== undefined && isHuman(state, to))) return;
    spendLink(state, from, at);
    // A reply is counted as one, so a producer whose consumer replies to it forms no chain.
    if (to === undefined || hops !== undefined) return;
    if (isHuman(state, from)) state.chains.delete(to);
    else addLink(state, to, from, chain, at);
  },
  // A human has let a held message through.
  'message.issued': ({ chains }, { kind, recipients: [to] }) => {
    if (kind === 'message' && to !== undefined) chains.delete(to);
  },
  'message.delivered': ({ chains }, { agent, from }, { at }) => {
    const links = chains.get(agent) ?? [];
    const index = links.findIndex((link) => link.from === from && !link.delivered);
    const link = links[index];
    if (link) chains.set(agent, links.with(index, { ...link, delivered: true, at }));
  },
};
