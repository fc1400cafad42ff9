import { runAfter, type Segment, type Sequenced } from '../write-buffer';
import type { Changes } from './messages';

/** Three values make a posting. */
const RUN_LENGTH = 3 * 256;

/** What a database that is at the message `start` lacks of a segment. */
export function changesAfter(segment: Segment, start: number): Changes {
  const rows: Changes['rows'] = [];
  for (const [key, row] of segment.rows) if (row.sequence > start) rows.push(key, row.sequence, row.json);
  const runs: Changes['runs'] = [];
  for (const [term, postings] of segment.postings) {
    const lacking = runAfter(postings, start);
    for (let i = 0; i < lacking.length; i += RUN_LENGTH) {
      const run = lacking.slice(i, i + RUN_LENGTH);
      runs.push(term, run.at(-2) as number, run[0] as number, JSON.stringify(run));
    }
  }
  const lacking = <Item>(all: Sequenced<Item>[]): Item[] =>
    all.filter(({ sequence }) => sequence > start).map(({ item }) => item);
  return {
    start,
    sequence: segment.sequence,
    rows,
    runs,
    texts: lacking(segment.texts),
    documents: JSON.stringify(lacking(segment.documents)),
    removals: lacking(segment.removals),
  };
}
