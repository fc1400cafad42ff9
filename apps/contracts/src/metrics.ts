import { Inject, Injectable } from '@nestjs/common';
import type { ServiceHost } from '#domain';
import { Host } from '#event-store';
import { Metrics, secondsSinceOldest } from '#service';
import type { Approval, ContractsState } from './state';

@Injectable()
export class ContractsMetrics {
  constructor(@Inject(Metrics) metrics: Metrics, @Inject(Host) { state }: ServiceHost<ContractsState>) {
    const pending = (): Approval[] =>
      [...state.approvals.values()].filter(({ status }) => status === 'pending');
    metrics.gauge('remit_pending_approvals', 'Approvals that wait for a human.', [], (set) =>
      set(pending().length),
    );
    metrics.gauge('remit_oldest_approval_seconds', 'How long the oldest approval has waited.', [], (set) =>
      set(secondsSinceOldest(pending().map(({ created_at }) => created_at))),
    );
  }
}
