import { cursorOf, type Page, pageOf, scanPage } from '#domain';
import type { ArchiveIndex, ArchiveTable } from '#event-store';

const LIVE_CURSOR = 'live-';

export interface Listing<Live, Ended> {
  live: Iterable<Live>;
  /** Orders the live rows. */
  placeOf(row: Live): string;
  /** Absent if no ended row can be wanted. */
  ended?: { index: ArchiveIndex<string>; term: string; archiveTable: ArchiveTable<Ended> };
  wanted(row: Live | Ended): boolean;
}

/** A page of the rows in memory and then of those in the archive, newest first. Each comes with its cursor. */
export async function list<Live, Ended>(
  listing: Listing<Live, Ended>,
  paging: { after?: string; limit: number },
): Promise<Page<[cursor: string, row: Live | Ended]>> {
  const { after, limit } = paging;
  const { ended } = listing;
  const cursorAt = (row: Live): string => LIVE_CURSOR + listing.placeOf(row);
  const amongLive = after === undefined || after.startsWith(LIVE_CURSOR);
  const live = pageOf(
    amongLive ? [...listing.live].filter((row) => listing.wanted(row)) : [],
    cursorAt,
    paging,
  );
  const items = live.items.map((row): [string, Live | Ended] => [cursorAt(row), row]);
  if (!ended || live.next) return { items, next: live.next };

  const postings = ended.index.scan(ended.term, {
    after: amongLive ? undefined : cursorOf(after),
    descending: true,
  });
  const past = await scanPage(postings, limit - items.length, async (chunk) => {
    const rows = await ended.archiveTable.loadAll(chunk.map(({ value }) => value));
    return rows.map((row, i) =>
      row && listing.wanted(row) ? ([String(chunk[i]?.order), row] as [string, Ended]) : undefined,
    );
  });
  const next = past.next && items.length === limit ? (items.at(-1)?.[0] ?? null) : past.next;
  return { items: [...items, ...past.items], next };
}
