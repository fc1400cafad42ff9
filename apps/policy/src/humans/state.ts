import { type EscalationCause, type TeamGroup, teamGroups, type TeamOwned } from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';
import type { ConflictDecision, Urgency } from '#protocol';

/** Times are in ms. A `position` points into the log, where the words are. */

export interface Escalation extends TeamOwned {
  id: string;
  agent: string;
  position: number;
  created_at: number;
  urgency: Urgency;
  blocking: boolean;
  task_id?: string;
  escalation_path?: string;
  instance?: string;
  cause?: EscalationCause;
  closed_at?: number;
  answer?: { by: string; position: number };
}

/** An open escalation that is about to be closed. */
export interface MootQuestion {
  id: string;
  reason: string;
}

export interface Conflict {
  id: string;
  position: number;
  created_at: number;
  from: string;
  resolver: string;
  parties: string[];
  files: string[];
  deadline: string;
  escalation_id?: string;
  /** The identity that raised it was revoked, so it closes without a ruling. */
  moot?: true;
  ruling?: { by: string; decision: ConflictDecision };
}

/** News that the operator's webhook has not yet got. */
export interface Announcement {
  subject: string;
  position: number;
  created_at: number;
  failures: number;
  failed_at: number;
  /** The receiver asked for no call until then. */
  not_before?: number;
}

export interface HumansState {
  escalations: Table<Escalation, 'task' | 'agent' | TeamGroup>;
  mootQuestions: Table<MootQuestion>;
  closedEscalations: ArchiveTable<Escalation>;
  escalationHistory: ArchiveIndex<string>;
  conflicts: Table<Conflict, 'from'>;
  resolvedConflicts: ArchiveTable<Conflict>;
  announcements: Table<Announcement>;
}

export const createHumansState = (store: Store): HumansState => ({
  escalations: store.table('escalations', {
    ...teamGroups((escalation: Escalation) => escalation),
    task: ({ task_id }: Escalation) => task_id,
    // The contracts service limits and closes its own.
    agent: ({ agent, cause }: Escalation) => (cause?.kind === 'contract' ? undefined : agent),
  }),
  mootQuestions: store.table('mootQuestions'),
  closedEscalations: store.archiveTable('e'),
  escalationHistory: store.index('e'),
  conflicts: store.table('conflicts', { from: ({ from }: Conflict) => from }),
  resolvedConflicts: store.archiveTable('c'),
  announcements: store.table('announcements'),
});
