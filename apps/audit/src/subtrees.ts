import type { BusEvent } from '#domain';

/**
 * Records are archived and indexed a tile at a time, so that Redis gets a few rows for each 32 of them and
 * a set of a tile's records fits in one 32-bit mask.
 */
export const TILE = 32;
export const WHOLE_TILE = ~0;

export const tileOf = (index: number): number => Math.floor(index / TILE);

/** A record on its way into a tile. They form a chain, so that adding one copies nothing. */
export interface Filed {
  event: BusEvent;
  position: number;
  at: number;
  earlier?: Filed;
}

export function filedInOrder(last: Filed | undefined): Filed[] {
  const records: Filed[] = [];
  for (let record = last; record; record = record.earlier) records.push(record);
  return records.reverse();
}

/** The times that a tile spans, and where its records are in the log: runs, each a position and a length. */
export type Tile = [earliestMs: number, latestMs: number, ...runs: number[]];

export function packTile(records: Filed[]): Tile {
  const tile: Tile = [Infinity, -Infinity];
  let expected = NaN;
  for (const { position, at } of records) {
    tile[0] = Math.min(tile[0], at);
    tile[1] = Math.max(tile[1], at);
    if (position === expected) tile.push((tile.pop() as number) + 1);
    else tile.push(position, 1);
    expected = position + 1;
  }
  return tile;
}

export function positionsIn([, , ...runs]: Tile): number[] {
  const positions: number[] = [];
  for (let run = 0; run < runs.length; run += 2) {
    const [first, length] = runs.slice(run, run + 2) as [number, number];
    for (let i = 0; i < length; i++) positions.push(first + i);
  }
  return positions;
}

/** The indexes of the records in a mask, rising. */
export function indexesIn(tile: number, mask: number): number[] {
  const indexes: number[] = [];
  for (let bit = 0; bit < TILE; bit++) if (mask & (1 << bit)) indexes.push(tile * TILE + bit);
  return indexes;
}
