import { Inject, Injectable } from '@nestjs/common';
import type { Entry, ServiceHost } from '#domain';
import { Host } from '#event-store';
import { URGENCIES } from '#protocol';
import { Metrics, secondsSinceOldest } from '#service';
import type { PolicyState } from '../state';

@Injectable()
export class PolicyMetrics {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Host) host: ServiceHost<PolicyState>) {
    const { tasks, escalations, conflicts } = host.state;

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
          (task) => task.taken && task.blockers + task.open_children === 0,
        );
        set(secondsSinceOldest(atWork.map(({ active_at }) => active_at)));
      },
    );

    const closed = metrics.counter('remit_tasks_closed_total', 'Tasks closed.', ['status']);
    host.onBatch((batch) => {
      if (!host.leader || batch.service !== 'policy') return;
      for (const { event } of batch.entries as Entry[])
        if (event.type === 'task.closed') closed.inc({ status: event.status });
    });
  }
}
