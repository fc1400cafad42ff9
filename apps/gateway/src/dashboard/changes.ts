import type { BusEvent } from '#domain';
import { type Topic, TOPICS } from '#protocol';

const BY_FAMILY: Record<string, Topic[]> = {
  agent: ['agents'],
  channel: ['agents'],
  task: ['tasks'],
  escalation: ['escalations', 'tasks'],
  contract: ['contracts'],
  approval: ['approvals', 'contracts', 'tasks'],
  work: ['pauses', 'tasks'],
  team: ['pauses', 'tasks'],
  budget: ['pauses', 'tasks'],
  // Any text on the page may be gone.
  erasure: [...TOPICS],
  request: ['messages'],
  refusals: ['messages'],
  dropbox: ['messages'],
};

const BY_TYPE: Partial<Record<BusEvent['type'], Topic[]>> = {
  'message.accepted': ['messages'],
  'message.issued': ['messages'],
  // Acking a delegation takes its task.
  'message.acked': ['messages', 'tasks'],
  'message.dead_lettered': ['dead_letters', 'tasks'],
  'message.replayed': ['dead_letters', 'tasks'],
  'message.discarded': ['dead_letters'],
  'message.expired': ['dead_letters'],
  'task.closed': ['tasks', 'contracts', 'verifications', 'approvals', 'pauses'],
  'task.cut': ['tasks', 'contracts'],
  'contract.abandoned': ['contracts', 'approvals'],
  'contract.finalized': ['contracts', 'verifications', 'tasks', 'approvals'],
  'contract.escalated': ['contracts', 'verifications'],
  'contract.resumed': ['contracts', 'verifications', 'tasks', 'approvals'],
  'contract.verified': ['contracts', 'verifications', 'tasks', 'approvals'],
};

/** The latest log position of each type of event, which tells a page what to fetch again. */
export class Changes {
  private readonly latest = new Map<string, number>();

  observe({ type }: BusEvent, sequence: number): void {
    this.latest.set(type, sequence);
  }

  byTopic(): Record<Topic, number> {
    const changed = Object.fromEntries(TOPICS.map((topic) => [topic, 0])) as Record<Topic, number>;
    for (const [type, sequence] of this.latest) {
      const topics = BY_TYPE[type as BusEvent['type']] ?? BY_FAMILY[type.split('.')[0] as string] ?? [];
      for (const topic of [...topics, 'audit' as const]) changed[topic] = Math.max(changed[topic], sequence);
    }
    return changed;
  }
}
