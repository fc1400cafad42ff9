import { cursorOf, type Entry, type Evolutions, iso, type Queries, scanPage } from '#domain';
import type { Reputation } from '#protocol';
import { identityOf, taskFor } from '../permissions';
import type { LedgerEntry, PolicyState, ReputationCounters } from '../state';

/** A completion that no one verified is only this good, so no number of them outscores one that was verified. */
const CLAIM_CREDIT = 0.75;

const ZERO_COUNTERS: ReputationCounters = {
  completed: 0,
  failed: 0,
  rejected: 0,
  overdue: 0,
  cut: 0,
  verification_passed: 0,
  verification_failed: 0,
  disputed: 0,
  claims: 0,
  delegated: 0,
  finalized: 0,
  response_ms: 0,
  pickups: 0,
  pickup_ms: 0,
};

const countersOf = (state: PolicyState, agent: string): ReputationCounters =>
  state.reputations.get(agent) ?? ZERO_COUNTERS;

export function tally(state: PolicyState, agent: string, amounts: Partial<ReputationCounters>): void {
  const counters = { ...countersOf(state, agent) };
  for (const name in amounts)
    counters[name as keyof ReputationCounters] += amounts[name as keyof ReputationCounters] ?? 0;
  state.reputations.set(agent, counters);
}

/** Counts an event for or against an agent, and indexes it so that the score can be traced to its events. */
function credit(
  state: PolicyState,
  agent: string,
  what: LedgerEntry,
  entry: Entry,
  more?: Partial<ReputationCounters>,
): void {
  tally(state, agent, { [what]: 1, ...more });
  state.ledger.add(agent, entry.position, what);
}

/**
 * The share of good outcomes, starting from one good and one bad so that a short record stays near 0.5.
 * A claim that fails verification or is disputed weighs double an honest failure, and declining a task weighs nothing.
 */
export function reputationOf(state: PolicyState, agent: string): Reputation {
  const { claims, delegated, finalized, response_ms, pickups, pickup_ms, ...counts } = countersOf(
    state,
    agent,
  );
  const good = CLAIM_CREDIT * claims + 2 * counts.verification_passed;
  const bad =
    (1 - CLAIM_CREDIT) * claims +
    counts.failed +
    counts.overdue +
    counts.cut +
    2 * (counts.verification_failed + counts.disputed);
  return {
    score: good + bad === 0 ? null : Math.round((1000 * (good + 1)) / (good + bad + 2)) / 1000,
    ...counts,
    average_pickup_ms: pickups === 0 ? null : Math.round(pickup_ms / pickups),
  };
}

export const reputationEvolutions: Evolutions<PolicyState> = {
  // A finalize that carries a result is a response that its worker sent.
  'message.issued': (state, { kind, from }) => {
    if (kind === 'task_response') tally(state, from, { finalized: 1 });
  },
  'task.opened': (state, { from }) => tally(state, from, { delegated: 1 }),
  'task.overdue': (state, { agent, task_id }, entry) => {
    const task = state.tasks.get(task_id);
    // No one is late with work that they were not given, or were given after its deadline.
    if (task && !task.reviewer && Date.parse(task.deadline as string) > task.created_at)
      credit(state, agent, 'overdue', entry);
  },
  'task.cut': (state, { agent }, entry) => credit(state, agent, 'cut', entry),
  'task.closed': (state, { task_id, agent, status, responded, assurance }, entry) => {
    const task = state.tasks.get(task_id);
    if (task && responded && status !== 'cancelled') {
      const claims = Number(status === 'completed' && assurance !== 'verified');
      credit(state, agent, status, entry, { claims, response_ms: entry.at - task.created_at });
    }
  },
  'task.disputed': (state, { agent }, entry) => credit(state, agent, 'disputed', entry, { claims: -1 }),
  'contract.verified': (state, { agent, result }, entry) =>
    credit(state, agent, result === 'pass' ? 'verification_passed' : 'verification_failed', entry),
};

export const reputationQueries: Queries<PolicyState, 'getAgentMetrics' | 'getReputation'> = {
  getAgentMetrics: ({ state }, { caller, input: { id } }) => {
    identityOf(state, caller, id);
    const { completed, failed, rejected, delegated, finalized, response_ms } = countersOf(state, id);
    const answered = Math.max(1, completed + failed + rejected);
    return {
      messages_sent: (state.senders.get(id)?.sent ?? 0) + finalized,
      messages_received: state.inboxes.get(id)?.received ?? 0,
      tasks_delegated: delegated,
      tasks_completed: completed,
      average_response_ms: Math.round(response_ms / answered),
      error_rate: (failed + rejected) / answered,
    };
  },

  getReputation: async (queryContext, { caller, input: { id, after, limit } }) => {
    const { state } = queryContext;
    identityOf(state, caller, id);
    const postings = state.ledger.scan(id, { after: cursorOf(after), descending: true });
    const { items, next } = await scanPage(postings, limit, (chunk) => chunk);
    const ledger = await Promise.all(
      items.map(async ({ order: position, value: entry }) => {
        const { event, at } = await queryContext.entry(position);
        const { task_id } = event as { task_id?: string };
        const named = task_id !== undefined && (caller.id === id || (await taskFor(state, caller, task_id)));
        return { at: iso(at), entry, event: event.type, task_id: named ? task_id : null };
      }),
    );
    return { reputation: reputationOf(state, id), ledger, next };
  },
};
