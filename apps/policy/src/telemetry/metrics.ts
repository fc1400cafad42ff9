import { Inject, Injectable } from '@nestjs/common';
import { dayOf, type Entry, type ServiceHost } from '#domain';
import { Host } from '#event-store';
import { URGENCIES } from '#protocol';
import { Metrics, secondsSinceOldest } from '#service';
import { toUsd } from '../budgets/spend';
import type { PolicyState } from '../state';
import { pauseOf } from '../tasks/holds';
import { waitingFor } from '../tasks/timers';

/** So that the number of series does not grow with the agents. Autoscalers need theirs, so that bound is wide. */
const NAMED_POOLS = 1000;
const NAMED_SPENDERS = 20;

const largest = (values: Iterable<[string, number]>, count: number): [string, number][] =>
  [...values].sort(([, a], [, b]) => b - a).slice(0, count);

@Injectable()
export class PolicyMetrics {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Host) host: ServiceHost<PolicyState>) {
    const { state } = host;
    const { tasks, escalations, conflicts } = state;

    metrics.gauge('remit_open_tasks', 'Tasks that have not closed.', [], (set) => set(tasks.size));
    metrics.gauge('remit_overdue_tasks', 'Open tasks past their deadline.', [], (set) =>
      set([...tasks.values()].filter(({ overdue }) => overdue).length),
    );
    metrics.gauge('remit_open_conflicts', 'Conflicts that have no ruling.', [], (set) => set(conflicts.size));
    metrics.gauge('remit_open_escalations', 'Questions that wait for a human.', ['urgency'], (set) => {
      const open = [...escalations.values()];
      for (const urgency of URGENCIES)
        set(open.filter((each) => each.urgency === urgency).length, { urgency });
    });
    metrics.gauge('remit_oldest_escalation_seconds', 'How long the oldest question has waited.', [], (set) =>
      set(secondsSinceOldest([...escalations.values()].map(({ created_at }) => created_at))),
    );
    metrics.gauge(
      'remit_longest_task_silence_seconds',
      'The longest that a task at work has shown no activity.',
      [],
      (set) => {
        // A task that waits for a human or for its sub-tasks is rightly silent.
        const atWork = [...tasks.values()].filter(
          (task) =>
            task.taken && task.open_children === 0 && waitingFor(state, task, Date.now()).length === 0,
        );
        set(secondsSinceOldest(atWork.map(({ active_at }) => active_at)));
      },
    );
    metrics.gauge(
      'remit_runnable_tasks',
      'Ready and running tasks, for scaling a pool.',
      ['agent'],
      (set) => {
        const counts = new Map<string, number>();
        for (const task of tasks.values()) {
          const isRunnable = !task.held && !task.dead && task.contract?.state !== 'NEEDS_VERIFICATION';
          // A paused task that is running still needs its instance.
          if (isRunnable && (task.started || !pauseOf(state, task)))
            counts.set(task.to, (counts.get(task.to) ?? 0) + 1);
        }
        for (const [agent, count] of largest(counts, NAMED_POOLS)) set(count, { agent });
      },
    );
    metrics.gauge('remit_pauses', 'Pauses and exhausted budgets that are in force.', ['cause'], (set) => {
      const all = [...state.pauses.values(), ...state.treePauses.values()];
      for (const cause of ['pause', 'budget'])
        set(all.filter((each) => each.cause === cause).length, { cause });
    });
    metrics.gauge(
      'remit_spend_today_usd',
      'What the costliest agents reported this UTC day.',
      ['agent'],
      (set) => {
        const today = [...state.dailyAccounts.values()].filter(({ day }) => day === dayOf(Date.now()));
        const spent = today.map(({ agent, nano_usd }): [string, number] => [agent, toUsd(nano_usd)]);
        for (const [agent, usd] of largest(spent, NAMED_SPENDERS)) set(usd, { agent });
      },
    );

    const dollars = metrics.counter('remit_usage_usd_total', 'Dollars that workers reported.', []);
    const tokens = metrics.counter('remit_usage_tokens_total', 'Tokens that workers reported.', [
      'direction',
    ]);
    const closed = metrics.counter('remit_tasks_closed_total', 'Tasks closed.', ['status']);
    host.onBatch((batch) => {
      if (!host.leader || (batch.service !== 'policy' && batch.service !== 'contracts')) return;
      for (const { event } of batch.entries as Entry[]) {
        if (event.type === 'task.closed') closed.inc({ status: event.status });
        if (!('usage' in event) || !event.usage) continue;
        dollars.inc(event.usage.usd ?? 0);
        tokens.inc({ direction: 'input' }, event.usage.input_tokens ?? 0);
        tokens.inc({ direction: 'output' }, event.usage.output_tokens ?? 0);
      }
    });
  }
}
