import { flatMap } from '#util';

/**
 * Records are archived and indexed a chunk at a time, so that the database gets a few rows for each 32 of them and
 * a set of a chunk's records fits in one 32-bit mask.
 */
export const CHUNK_RECORDS = 32;
export const WHOLE_CHUNK = ~0;

export const chunkOf = (index: number): number => Math.floor(index / CHUNK_RECORDS);

/** The fields that are indexed, on whichever type of record has them. */
export interface IndexedFields {
  type: string;
  kind?: string;
  agent?: string;
  by?: string;
  from?: string;
  to?: string;
  recipients?: string[];
  task_id?: string;
  contract_id?: string;
  approval_id?: string;
}

/** A record on its way into a chunk. They form a chain, so that adding one copies nothing. */
export interface PendingRecord extends IndexedFields {
  position: number;
  at: number;
  /** Those that may read it. */
  teams?: string[];
  earlier?: PendingRecord;
}

export function inLogOrder(last: PendingRecord | undefined): PendingRecord[] {
  const records: PendingRecord[] = [];
  for (let record = last; record; record = record.earlier) records.push(record);
  return records.reverse();
}

/** The times that a chunk's records span, and where they are in the log. */
export interface Chunk {
  earliestMs: number;
  latestMs: number;
  /** Records at consecutive positions. */
  runs: { position: number; length: number }[];
}

export function packChunk(records: PendingRecord[]): Chunk {
  const chunk: Chunk = { earliestMs: Infinity, latestMs: -Infinity, runs: [] };
  for (const { position, at } of records) {
    chunk.earliestMs = Math.min(chunk.earliestMs, at);
    chunk.latestMs = Math.max(chunk.latestMs, at);
    const run = chunk.runs.at(-1);
    if (run && position === run.position + run.length) run.length++;
    else chunk.runs.push({ position, length: 1 });
  }
  return chunk;
}

export const positionsIn = ({ runs }: Chunk): number[] =>
  flatMap(runs, ({ position, length }) => Array.from({ length }, (_, i) => position + i));

/** The indexes of the records in a mask, rising. */
export function indexesIn(chunk: number, mask: number): number[] {
  const indexes: number[] = [];
  for (let bit = 0; bit < CHUNK_RECORDS; bit++)
    if (mask & (1 << bit)) indexes.push(chunk * CHUNK_RECORDS + bit);
  return indexes;
}
