import type { Entry, Queries } from '#domain';
import { type AuditRecord, type Input, LIMITS, parseJson } from '#protocol';
import { numbered } from '#tlog';
import { TreeReader } from '../tree-reader';
import { type AuditState, SINGLETON_KEY } from '../state';
import { indexesIn, CHUNK_RECORDS, chunkOf } from '../chunks';
import { matches, type ChunkRange } from './matches';
import { termsOf } from './terms';
import { termsFor } from '../permissions';

type Search = Input<'searchAudit'>;

interface Period {
  sinceMs: number;
  untilMs: number;
}

/** How far one page looks. It then returns what it has, and `next` goes on from there. */
const MAX_CHUNKS = 2000;
/** Records that are read together. Each may hold a whole batch of the log in memory. */
const READ_TOGETHER = 64;

/** The first chunk by whose end the log's clock had passed `ms`. */
async function chunkPast({ state, openChunk }: TreeReader, ms: number): Promise<number> {
  if (ms < 0) return 0;
  if (ms === Infinity) return openChunk;
  for await (const { value: chunk } of state.times.scan(SINGLETON_KEY, { after: ms }))
    return Math.min(chunk, openChunk);
  return openChunk;
}

/** The indexes between which all that is wanted lies, both included. */
function boundsOf({ first, size }: TreeReader, { after, order }: Search): [low: number, high: number] {
  if (after === undefined) return [first, size - 1];
  return order === 'asc'
    ? [Math.max(first, Number(after) + 1), size - 1]
    : [first, Math.min(Number(after), size) - 1];
}

async function rangeOf(
  reader: TreeReader,
  search: Search,
  { sinceMs, untilMs }: Period,
): Promise<ChunkRange> {
  const [low, high] = boundsOf(reader, search);
  const [earliest, latest] = await Promise.all([
    chunkPast(reader, sinceMs - 1),
    chunkPast(reader, untilMs + reader.tree.skewMs),
  ]);
  const [first, last] = [Math.max(chunkOf(low), earliest), Math.min(chunkOf(high), latest)];
  return search.order === 'asc'
    ? { first, last, descending: false }
    : { first: last, last: first, descending: true };
}

/** Runs of indexes that match all but the times. If it gives up early, the last says where. */
async function* candidates(
  reader: TreeReader,
  search: Search,
  terms: string[],
  period: Period,
): AsyncGenerator<[number[], number?], void, void> {
  const [low, high] = boundsOf(reader, search);
  const range = await rangeOf(reader, search, period);
  let run: number[] = [];
  let chunks = 0;
  for await (const { chunk, mask } of matches(reader, terms, range)) {
    const indexes = indexesIn(chunk, mask).filter((index) => index >= low && index <= high);
    run.push(...(range.descending ? indexes.reverse() : indexes));
    if (++chunks === MAX_CHUNKS && chunk !== range.last) {
      return yield [run, range.descending ? chunk * CHUNK_RECORDS : (chunk + 1) * CHUNK_RECORDS - 1];
    }
    if (run.length > Math.min(search.limit, READ_TOGETHER)) {
      yield [run];
      run = [];
    }
  }
  yield [run];
}

/** A chunk's row tells its times, which saves reading records from well outside the period. */
async function readWithin(
  reader: TreeReader,
  index: number,
  { sinceMs, untilMs }: Period,
): Promise<Entry | undefined> {
  const { earliestMs, latestMs } = await reader.chunk(chunkOf(index));
  if (latestMs < sinceMs || earliestMs > untilMs) return undefined;
  const entry = await reader.record(index);
  return entry.at >= sinceMs && entry.at <= untilMs ? entry : undefined;
}

export const searchQueries: Queries<AuditState, 'searchAudit'> = {
  searchAudit: async (reading, { caller, input: search }) => {
    const reader = new TreeReader(reading);
    const { size } = reader;
    const period = {
      sinceMs: search.since === undefined ? -Infinity : Date.parse(search.since),
      untilMs: search.until === undefined ? Infinity : Date.parse(search.until),
    };
    const records: AuditRecord[] = [];
    const terms = [...termsOf(search), ...termsFor(caller)];
    let bytes = 0;
    for await (const [indexes, stoppedAt] of candidates(reader, search, terms, period)) {
      const entries = await Promise.all(indexes.map((index) => readWithin(reader, index, period)));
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
        if (entry.erased) record.erased = true;
        records.push(body ? { ...record, signature: body.signature, body: body.text } : record);
      }
      if (stoppedAt !== undefined) return { records, next: String(stoppedAt), size };
    }
    return { records, next: null, size };
  },
};
