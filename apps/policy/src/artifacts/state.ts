import type { RateWindow } from '#domain';
import type { ArchiveIndex, ArchiveTable, Store, Table } from '#event-store';

/** A stored object that no artifact uses (yet, or any more). It counts against the quota until it is deleted. */
export interface Upload {
  object: string;
  agent: string;
  bytes: number;
  /** When it may be swept away, in ms. */
  spent_at: number;
}

export interface Uploader {
  bytes: number;
  window: RateWindow;
}

/** One step in the history of who may read an artifact: `agent` stored it, or cited it to others. */
export interface Mention {
  agent: string;
  stored?: true;
  recipients?: string[];
  task_id?: string;
}

export interface ArtifactState {
  uploads: Table<Upload, 'agent'>;
  storers: Table<Uploader>;
  /** By hash. With no holders, the bytes are gone. */
  artifacts: ArchiveTable<{ object: string; bytes: number; holders: number }>;
  /** By `holdingKey`: whether that identity's quota pays for it. */
  holdings: ArchiveTable<boolean>;
  /** By hash. */
  mentions: ArchiveIndex<Mention>;
}

export const holdingKey = (sha256: string, agent: string): string => `${sha256} ${agent}`;

export const createArtifactState = (store: Store): ArtifactState => ({
  uploads: store.table('uploads', { agent: ({ agent }: Upload) => agent }),
  storers: store.table('storers'),
  artifacts: store.archiveTable('a', { filtered: true, keptWithLog: true }),
  holdings: store.archiveTable('o', { filtered: true, keptWithLog: true }),
  mentions: store.index('a'),
});
