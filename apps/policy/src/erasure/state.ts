import type { ArchiveTable, Store, Table, Trimmed } from '#event-store';

export interface Erasure {
  id: string;
  by: string;
  task_id?: string;
  ref?: string;
  record?: number;
  /** The position of the message or the record, or of the task's delegation. No text of it lies before. */
  start: number;
  /** Of its request, whose body is the reason. */
  position: number;
  requested_at: number;
  /** The positions of its `erasure.recorded` events. */
  records: readonly number[];
  bodies: number;
  artifacts: number;
  completed_at?: number;
}

export interface ErasureState {
  /** Those in progress. */
  erasures: Table<Erasure>;
  completedErasures: ArchiveTable<Erasure>;
  /** Retention's last trim, under the empty key. */
  trim: Table<Omit<Trimmed, 'type'>>;
}

export const createErasureState = (store: Store): ErasureState => ({
  erasures: store.table('erasures'),
  completedErasures: store.archiveTable('x'),
  trim: store.table('trim'),
});
