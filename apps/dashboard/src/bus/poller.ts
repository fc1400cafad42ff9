import type { Query } from '@tanstack/react-query';
import type { Output, Topic } from '#protocol';
import { ExternalStore } from '../external-store';
import { call } from './client';
import { type Freshness, isRefused, queries } from './live';

/**
 * Keeps the page live at a cost that does not grow with the traffic: one small call a second says which
 * topics changed, and a few of the reads that depend on them are made again, the stalest first.
 */

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 10_000;
const POLL_TIMEOUT_MS = 5000;
/** One failed poll may only be a gateway restarting. */
const MISSES_UNTIL_LOST = 2;
const READS_PER_POLL = 4;
/** After a slow read, wait this many times as long as it took, so that dashboards cannot slow down agents. */
const SLOW_READ_FACTOR = 5;
/** Refetch this often even with no events, since plots advance and approvals expire as time passes. */
const MAX_AGE_MS = 30_000;
/** Updates pause while the pointer moves over a fast-changing list of links, so that one can be hit. */
const HOVER_FREEZE_MS = 800;
const MAX_HOLD_MS = 5000;

export interface PollStatus {
  lost: boolean;
  /** When the bus last answered. */
  heardAt?: number;
  rates?: number[] | null;
}

export const pollStatus = new ExternalStore<PollStatus>({ lost: false });

const askedAt = new WeakMap<Query, number>();
const changedAt = new Map<Topic, number>();
let seen: Partial<Output<'getPulse'>['changed']> = {};
let hoveredAt = 0;
let refreshedAt = 0;

queries.getQueryCache().subscribe((event) => {
  if (event.type === 'updated' && event.action.type === 'fetch')
    askedAt.set(event.query as Query, Date.now());
});

addEventListener('pointermove', ({ target }) => {
  if ((target as Element).closest?.('[data-fast-changing]')) hoveredAt = Date.now();
});

function isDue(query: Query, now: number): boolean {
  const { meta, state } = query;
  if (!meta || state.fetchStatus !== 'idle' || isRefused(query)) return false;
  const { topics, minIntervalMs = 0, everyMs = Infinity } = meta as Freshness;
  const asked = askedAt.get(query) ?? 0;
  const tookMs = Math.max(state.dataUpdatedAt, state.errorUpdatedAt) - asked;
  if (now - asked < Math.max(minIntervalMs, Math.min(tookMs * SLOW_READ_FACTOR, MAX_AGE_MS))) return false;
  if (state.error)
    return (state.error as { code?: string }).code === 'UNAVAILABLE' || now - asked > MAX_AGE_MS;
  return (
    now - asked >= everyMs ||
    topics.some((topic) => now - asked > MAX_AGE_MS || (changedAt.get(topic) ?? 0) >= asked)
  );
}

function refresh(changed: Output<'getPulse'>['changed']): void {
  const now = Date.now();
  for (const topic of Object.keys(changed) as Topic[])
    if (changed[topic] !== seen[topic]) changedAt.set(topic, now);
  seen = changed;
  if (now - hoveredAt < HOVER_FREEZE_MS && now - refreshedAt < MAX_HOLD_MS) return;
  refreshedAt = now;
  const due = queries.getQueryCache().findAll({ type: 'active', predicate: (query) => isDue(query, now) });
  due.sort((a, b) => (askedAt.get(a) ?? 0) - (askedAt.get(b) ?? 0));
  for (const { queryKey } of due.slice(0, READS_PER_POLL))
    void queries.refetchQueries({ queryKey, exact: true });
}

/** Ends early when the tab is shown or hidden. */
function sleep(): Promise<void> {
  const rested = new AbortController();
  return new Promise<void>((resolve) => {
    setTimeout(resolve, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
    document.addEventListener('visibilitychange', () => resolve(), { signal: rested.signal });
  }).finally(() => rested.abort());
}

export async function poll(signal: AbortSignal): Promise<void> {
  let misses = 0;
  pollStatus.set({ lost: false });
  while (!signal.aborted) {
    const answer = await call('getPulse', {}, { timeoutMs: POLL_TIMEOUT_MS }).catch(() => undefined);
    if (signal.aborted) return;
    if (answer) {
      misses = 0;
      pollStatus.set({ lost: false, heardAt: Date.now(), rates: answer.messages_per_second });
      refresh(answer.changed);
    } else if (++misses >= MISSES_UNTIL_LOST) pollStatus.set({ ...pollStatus.get(), lost: true });
    await sleep();
  }
}
