import { type BusEvent, iso } from '#domain';
import type { Span } from '#protocol';

/** Turns a task's events into the stretches of time that it spent in each state. */

export interface Moment {
  at: number;
  event: BusEvent;
}

/** When a sub-task was open. `until` is infinite while it still is. */
export interface Interval {
  from: number;
  until: number;
}

/** If several hold at once, the first counts. With none, the task is being worked on. */
const PRECEDENCE: Span['state'][] = ['verifying', 'held', 'asking', 'queued', 'delegated'];

/** Why the task is not being worked on, by the id of each cause. */
class Causes extends Map<string, Span['state']> {
  /** The delegation of its current turn. */
  private ref?: string;

  observe(event: BusEvent): unknown {
    switch (event.type) {
      case 'task.opened':
        this.ref = event.ref;
        return this.set('turn', event.held || event.reviewer ? 'held' : 'queued');
      case 'task.retrying':
        // The failed turn's delivery may be recorded after this.
        this.ref = undefined;
        return this.set('turn', 'held');
      case 'task.cut':
        return this.set('turn', event.final ? 'asking' : 'queued');
      case 'message.issued':
        if (event.kind !== 'task_delegation') return;
        this.ref = event.ref;
        return this.set('turn', 'queued');
      case 'message.delivered':
        return event.ref === this.ref && this.delete('turn');
      case 'message.released':
      case 'message.dead_lettered':
        return event.ref === this.ref && this.set('turn', 'queued');
      case 'task.progressed':
      case 'contract.written':
        return this.delete('turn');
      case 'task.paused':
        return this.set('pause', 'held');
      case 'task.unpaused':
        return this.delete('pause');
      case 'contract.finalized':
        if (event.state === 'COMPLETE') return this.delete('contract');
        return this.set('contract', event.state === 'NEEDS_VERIFICATION' ? 'verifying' : 'asking');
      case 'contract.resumed':
      case 'contract.verified':
        return this.delete('contract');
      case 'escalation.opened':
        return event.blocking && this.set(event.escalation_id, 'asking');
      case 'escalation.answered':
      case 'escalation.closed':
        return this.delete(event.escalation_id);
      case 'approval.requested':
        return this.set(event.approval_id, 'asking');
      case 'approval.approved':
      case 'approval.rejected':
      case 'approval.revoked':
      case 'approval.expired':
        return this.delete(event.approval_id);
    }
  }
}

export function spansOf(moments: Moment[], subTasks: Interval[], end: number): Span[] {
  const causes = new Causes();
  let openSubTasks = 0;
  const steps = [
    ...moments.map(({ at, event }) => ({ at, apply: () => causes.observe(event) })),
    ...subTasks.flatMap(({ from, until }) => [
      { at: from, apply: () => openSubTasks++ },
      { at: until, apply: () => openSubTasks-- },
    ]),
  ]
    .filter(({ at }) => at < end)
    .sort((a, b) => a.at - b.at);

  const spans: Span[] = [];
  for (const [i, { at, apply }] of steps.entries()) {
    apply();
    const until = steps[i + 1]?.at ?? end;
    if (until === at) continue;
    const states = [...causes.values(), openSubTasks > 0 && 'delegated'];
    const state = PRECEDENCE.find((each) => states.includes(each)) ?? 'working';
    const last = spans.at(-1);
    if (last?.state === state) last.until = iso(until);
    else spans.push({ state, from: iso(at), until: iso(until) });
  }
  return spans;
}
