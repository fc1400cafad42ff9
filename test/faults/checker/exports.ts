import type { History } from '../history';
import type { Violation } from './findings';

/** An archive file, or the export of the live log. */
export interface Export {
  /** The index of its first record. */
  first: number;
  records: string[];
  /** The checkpoint on its last line. */
  seal: string;
}

const RECORD = /^\{"index":(\d+),/;

/** Oldest first, and so the live log last. The lines that stand in for removed records are left out. */
export function exportsOf({ audit }: History): Export[] {
  return [...audit.archives, audit.lines].map((lines) => {
    const records = lines.slice(0, -1).filter((line) => !/^\{"(start|subtrees)":/.test(line));
    const { checkpoint: seal = '' } = JSON.parse(lines.at(-1) ?? '{}') as { checkpoint?: string };
    return { first: Number(RECORD.exec(records[0] ?? '')?.[1] ?? 0), records, seal };
  });
}

/** A line is its leaf, with an index before it and the checks and the body after it. */
export const leafOf = (line: string): string =>
  `{${line.slice(line.indexOf(',') + 1, line.lastIndexOf(',"leaf_check":"'))}}`;

/** The whole log. Where files overlap the later one counts, since it knows of later erasures. */
export function joinExports(history: History): { lines: string[]; violations: Violation[] } {
  const lines: string[] = [];
  const violations: Violation[] = [];
  for (const { first, records } of exportsOf(history)) {
    if (first > lines.length)
      violations.push(['archive-broken', `No file has the records ${lines.length} to ${first - 1}.`]);
    const start = Math.min(first, lines.length);
    for (const [i, line] of records.entries()) {
      const earlier = lines[start + i];
      if (earlier !== undefined && leafOf(earlier) !== leafOf(line))
        violations.push(['archive-broken', `Two files disagree about record ${start + i}.`]);
      lines[start + i] = line;
    }
  }
  return { lines, violations };
}
