import { Inject, Injectable } from '@nestjs/common';
import type { ServiceHost } from '#domain';
import { Host } from '#event-store';
import { Metrics } from '#service';
import { headOf, waitingCount } from './lane';
import type { RouterState } from './state';

/** Only the fullest inboxes get a series each, so that the number of series does not grow with the agents. */
const NAMED_INBOXES = 20;

@Injectable()
export class RouterMetrics {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Host) host: ServiceHost<RouterState>) {
    const { lanes, deadLetters } = host.state;

    metrics.gauge(
      'remit_backlog_messages',
      'Unacked messages, waiting or held by a recipient.',
      ['state'],
      (set) => {
        let [queued, delivered] = [0, 0];
        for (const lane of lanes.values())
          [queued, delivered] = [queued + waitingCount(lane), delivered + lane.held];
        set(queued, { state: 'queued' });
        set(delivered, { state: 'delivered' });
      },
    );
    metrics.gauge(
      'remit_inbox_messages',
      `Unacked messages in each of the ${NAMED_INBOXES} fullest inboxes.`,
      ['agent'],
      (set) => {
        const sizes = new Map<string, number>();
        for (const lane of lanes.values())
          sizes.set(lane.agent, (sizes.get(lane.agent) ?? 0) + lane.held + waitingCount(lane));
        for (const [agent, size] of [...sizes].sort(([, a], [, b]) => b - a).slice(0, NAMED_INBOXES))
          set(size, { agent });
      },
    );
    metrics.gauge('remit_oldest_unacked_seconds', 'The age of the oldest unacked message.', [], (set) => {
      const now = Date.now();
      let oldest = now;
      for (const { tried, queues } of lanes.values())
        oldest = Math.min(oldest, tried[0]?.mail.at ?? now, ...queues.map((queue) => headOf(queue).at));
      set((now - oldest) / 1000);
    });
    metrics.gauge('remit_dead_letters', 'Dead letters that no one has replayed or discarded.', [], (set) =>
      set(deadLetters.size),
    );
  }
}
