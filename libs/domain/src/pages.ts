import type { Posting } from '#event-store';
import { invalid, LIMITS, type PastMessage, quote, RemitError } from '#protocol';
import type { QueryContext } from './decider-types';
import { StoredMessage } from './messages';

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export const notFound = (what: string, id: string): RemitError =>
  new RemitError('NOT_FOUND', `There is no ${what} ${quote(id)} that you may see.`);

/** The number in a cursor. */
export function cursorOf(after: string | undefined): number | undefined {
  if (after === undefined) return undefined;
  if (/^\d{1,16}$/.test(after)) return Number(after);
  throw invalid('INVALID_REQUEST', [
    { code: 'FIELD_VALUE', field: 'after', message: "after must be a page's next" },
  ]);
}

/** A page of rows from memory, in the order of a key that is unique among them. */
export function pageOf<Item>(
  rows: Iterable<Item>,
  keyOf: (item: Item) => string,
  { after, limit }: { after?: string; limit: number },
): Page<Item> {
  const keyed: [string, Item][] = [];
  for (const row of rows) {
    const key = keyOf(row);
    if (after === undefined || key > after) keyed.push([key, row]);
  }
  keyed.sort(([a], [b]) => (a < b ? -1 : 1));
  const page = keyed.slice(0, limit);
  return {
    items: page.map(([, row]) => row),
    next: keyed.length > limit ? (page.at(-1)?.[0] ?? null) : null,
  };
}

/** A position as text that sorts as the number does. */
export const sortable = (position: number): string => String(position).padStart(16, '0');

/** How far a filtered scan goes for one page. It then returns what it has, and `next` goes on from there. */
const MAX_SCANNED = 20_000;

/** A page from an index. `resolve` turns some postings into items, with undefined for those to skip. */
export async function scanPage<Value, Item>(
  postings: AsyncIterable<Posting<Value>>,
  limit: number,
  resolve: (postings: Posting<Value>[]) => Promise<(Item | undefined)[]> | (Item | undefined)[],
): Promise<Page<Item>> {
  const items: Item[] = [];
  let chunk: Posting<Value>[] = [];
  let scanned = 0;
  let last = 0;
  /** Returns whether there is an item beyond the page. */
  const take = async (): Promise<boolean> => {
    for (const [i, item] of (await resolve(chunk)).entries()) {
      if (item !== undefined && items.length === limit) return true;
      if (item !== undefined) items.push(item);
      last = (chunk[i] as Posting).order;
    }
    scanned += chunk.length;
    chunk = [];
    return false;
  };
  for await (const posting of postings) {
    if (chunk.push(posting) <= Math.max(limit, Math.min(scanned, LIMITS.page))) continue;
    if ((await take()) || scanned >= MAX_SCANNED) return { items, next: String(last) };
  }
  return { items, next: chunk.length > 0 && (await take()) ? String(last) : null };
}

/** Reads the messages that rows point to, and ends the page early rather than let it grow too large. */
export async function readMessages<Row>(
  { entry }: Pick<QueryContext<unknown>, 'entry'>,
  { items, next }: Page<Row>,
  positionOf: (row: Row) => number,
  cursorAt: (row: Row) => string = (row) => String(positionOf(row)),
): Promise<Page<[Row, StoredMessage]>> {
  const read: [Row, StoredMessage][] = [];
  let bytes = 0;
  for (const row of items) {
    const stored = await StoredMessage.read(positionOf(row), entry);
    bytes += stored.bytes;
    const [last] = read.at(-1) ?? [];
    if (last !== undefined && bytes > LIMITS.pageBytes) return { items: read, next: cursorAt(last) };
    read.push([row, stored]);
  }
  return { items: read, next };
}

/** A page of the messages whose positions an index holds. */
export async function pastMessages(
  queryContext: Pick<QueryContext<unknown>, 'entry'>,
  postings: AsyncIterable<Posting>,
  limit: number,
): Promise<{ messages: PastMessage[]; next: string | null }> {
  const positions = await scanPage(postings, limit, (chunk) => chunk.map(({ order }) => order));
  const { items, next } = await readMessages(queryContext, positions, (position) => position);
  return { messages: items.map(([, stored]) => stored.past()), next };
}
