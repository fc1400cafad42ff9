import type { Entry, Queries } from '#domain';
import { type AuditRecord, type Input, LIMITS, parseJson } from '#protocol';
import { numbered } from '#tlog';
import { Ledger } from '../ledger';
import { type AuditState, SINGLETON_KEY } from '../state';
import { indexesIn, TILE, tileOf } from '../subtrees';
import { matches, type Sweep } from './matches';
import { termsOf } from './terms';

type Search = Input<'searchAudit'>;

interface Period {
  sinceMs: number;
  untilMs: number;
}

/** How far one page looks. It then returns what it has, and `next` goes on from there. */
const MAX_TILES = 2000;
/** Records that are read together. Each may hold a whole batch of the log in memory. */
const READ_TOGETHER = 64;

/** The first tile by whose end the log's clock had passed `ms`. */
async function tilePast({ state, openTile }: Ledger, ms: number): Promise<number> {
  if (ms < 0) return 0;
  if (ms === Infinity) return openTile;
  for await (const [, tile] of state.times.scan(SINGLETON_KEY, { after: ms }))
    return Math.min(tile, openTile);
  return openTile;
}

/** The indexes between which all that is wanted lies, both included. */
function boundsOf({ size }: Ledger, { after, order }: Search): [low: number, high: number] {
  if (after === undefined) return [0, size - 1];
  return order === 'asc' ? [Number(after) + 1, size - 1] : [0, Math.min(Number(after), size) - 1];
}

async function sweepOf(ledger: Ledger, search: Search, { sinceMs, untilMs }: Period): Promise<Sweep> {
  const [low, high] = boundsOf(ledger, search);
  const [earliest, latest] = await Promise.all([
    tilePast(ledger, sinceMs - 1),
    tilePast(ledger, untilMs + ledger.tree.skewMs),
  ]);
  const [first, last] = [Math.max(tileOf(low), earliest), Math.min(tileOf(high), latest)];
  return search.order === 'asc'
    ? { first, last, descending: false }
    : { first: last, last: first, descending: true };
}

/** Runs of indexes that match all but the times. If it gives up early, the last says where. */
async function* candidates(
  ledger: Ledger,
  search: Search,
  period: Period,
): AsyncGenerator<[number[], number?], void, void> {
  const [low, high] = boundsOf(ledger, search);
  const sweep = await sweepOf(ledger, search, period);
  let run: number[] = [];
  let tiles = 0;
  for await (const [tile, mask] of matches(ledger, termsOf(search), sweep)) {
    const indexes = indexesIn(tile, mask).filter((index) => index >= low && index <= high);
    run.push(...(sweep.descending ? indexes.reverse() : indexes));
    if (++tiles === MAX_TILES && tile !== sweep.last) {
      return yield [run, sweep.descending ? tile * TILE : (tile + 1) * TILE - 1];
    }
    if (run.length > Math.min(search.limit, READ_TOGETHER)) {
      yield [run];
      run = [];
    }
  }
  yield [run];
}

/** A tile's row tells its times, which saves reading records from well outside the period. */
async function readWithin(
  ledger: Ledger,
  index: number,
  { sinceMs, untilMs }: Period,
): Promise<Entry | undefined> {
  const [earliestMs, latestMs] = await ledger.tile(tileOf(index));
  if (latestMs < sinceMs || earliestMs > untilMs) return undefined;
  const entry = await ledger.record(index);
  return entry.at >= sinceMs && entry.at <= untilMs ? entry : undefined;
}

export const searchQueries: Queries<AuditState, 'searchAudit'> = {
  searchAudit: async (reading, { input: search }) => {
    const ledger = new Ledger(reading);
    const { size } = ledger;
    const period = {
      sinceMs: search.since === undefined ? -Infinity : Date.parse(search.since),
      untilMs: search.until === undefined ? Infinity : Date.parse(search.until),
    };
    const records: AuditRecord[] = [];
    let bytes = 0;
    for await (const [indexes, stoppedAt] of candidates(ledger, search, period)) {
      const entries = await Promise.all(indexes.map((index) => readWithin(ledger, index, period)));
      for (const [i, entry] of entries.entries()) {
        if (!entry) continue;
        const text = numbered(indexes[i] as number, entry.header);
        const body = search.bodies ? entry.body : undefined;
        bytes += Buffer.byteLength(text) + (body ? Buffer.byteLength(JSON.stringify(body)) : 0);
        const last = records.at(-1);
        if (last && (records.length === search.limit || bytes > LIMITS.pageBytes)) {
          return { records, next: String(last.index), size };
        }
        const record = parseJson(text) as AuditRecord;
        records.push(body ? { ...record, signature: body.signature, body: body.text } : record);
      }
      if (stoppedAt !== undefined) return { records, next: String(stoppedAt), size };
    }
    return { records, next: null, size };
  },
};
