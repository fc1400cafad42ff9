import { Inject, Injectable } from '@nestjs/common';
import type { ServiceHost } from '#domain';
import { type Batch, Host } from '#event-store';
import { Metrics } from './metrics';
import type { Stores } from './resources';
import { STORES } from './tokens';

/** The metrics that every service has. Only its leader counts events, so that a sum over replicas is right. */
@Injectable()
export class ServiceMetrics {
  constructor(
    @Inject(Metrics) metrics: Metrics,
    @Inject(STORES) { log, redis }: Stores,
    @Inject(Host) host: ServiceHost,
  ) {
    const { replica, history } = host;
    const { service } = replica.decider;
    const gauge = (name: string, help: string, value: () => number): void =>
      metrics.gauge(name, help, ['service'], (set) => set(value(), { service }));

    gauge('remit_leader', '1 if this replica leads its service.', () => Number(host.leader !== undefined));
    gauge('remit_log_sequence', 'The last message of the log that it has applied.', () => replica.sequence);
    gauge(
      'remit_log_lag_messages',
      'Messages of the log that it has yet to apply.',
      () => log.end - replica.sequence,
    );
    gauge('remit_log_bytes', "What the services' NATS account stores, for one replica.", () => log.bytes);
    gauge(
      'remit_log_limit_bytes',
      'The most that it may store. New mail is refused at 90%.',
      () => log.limitBytes,
    );
    gauge(
      'remit_projection_lag_messages',
      'Messages of the log that its history database lacks.',
      () => history.lag,
    );
    gauge('remit_history_up', '1 if its history database can answer.', () => Number(history.isUsable));
    gauge('remit_history_bytes', 'The size of its history database.', () => history.bytes);
    gauge(
      'remit_history_filter_bytes',
      'The memory that its filters of used ids take.',
      () => replica.projection.filterBytes,
    );
    gauge('remit_redis_up', '1 if it is connected to Redis.', () => Number(redis.status === 'ready'));

    // Alerts watch how these rise, and would miss the failure that began a series.
    for (const failure of ['a commit failed', 'a copy of the log is damaged'])
      metrics.counter('remit_failures_total', '', ['failure']).inc({ failure }, 0);

    const count = commitCounter(metrics, service);
    host.onBatch((batch) => {
      if (host.leader && batch.service === service) count(batch);
    });
  }
}

function commitCounter(metrics: Metrics, service: string): (batch: Batch) => void {
  const events = metrics.counter('remit_events_total', 'Events committed.', ['service', 'type']);
  const help = 'From the first decision of a group commit until it is on disk and applied.';
  const commits = metrics.histogram('remit_commit_duration_seconds', help, ['service']).labels({ service });
  return ({ entries }) => {
    const counts = new Map<string, number>();
    for (const { event } of entries) counts.set(event.type, (counts.get(event.type) ?? 0) + 1);
    for (const [type, count] of counts) events.inc({ service, type }, count);
    commits.observe((Date.now() - (entries[0]?.at ?? 0)) / 1000);
  };
}
