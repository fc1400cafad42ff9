import { stringifyJson } from '#protocol/json';
import { shorten } from '#protocol/text';

/** Text for a terminal. What agents wrote can neither move the cursor, reverse the text's direction, nor pose as a row. */

// eslint-disable-next-line no-control-regex
const UNSAFE = /[\0-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;
const CELL_WIDTH = 72;

const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Keeps line feeds, and spells out every other control character. */
export const printable = (text: string): string => text.replace(UNSAFE, escape);

/** The escapes are JSON's own, so a parser reads back the very same value. */
export const json = (value: unknown): string => printable(stringifyJson(value, 2));

function asText(value: unknown): string {
  if (value === undefined || value === null) return '-';
  if (Array.isArray(value) && value.every((each) => typeof each === 'string')) return value.join(', ') || '-';
  return typeof value === 'string' ? value : stringifyJson(value);
}

/** Any value on one line. */
export const line = (value: unknown): string => printable(asText(value).replace(/\r?\n|\t/g, ' '));

export const briefLine = (value: unknown, width = CELL_WIDTH): string => shorten(line(value), width);

/** Columns are named by the keys. Cells stay whole, so that ids can be copied: give prose to `briefLine` first. */
export function table(rows: Record<string, unknown>[], whenEmpty: string): string {
  if (!rows[0]) return whenEmpty;
  const header = Object.keys(rows[0]).map((name) => name.toUpperCase());
  const cells = [header, ...rows.map((row) => Object.values(row).map(line))];
  const widths = header.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const pad = (cell: string, column: number): string => cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** One record, a field to a line, without its empty fields. Further lines of a value are indented. */
export function fields(record: object): string {
  const entries = Object.entries(record)
    .map(([name, value]) => [line(name), asText(value)] as const)
    .filter(([, text]) => !['-', '', '{}'].includes(text));
  const width = Math.max(0, ...entries.map(([name]) => name.length)) + 2;
  const indent = (text: string): string =>
    text.replace(/\t/g, '  ').replace(/\r?\n/g, `\n${' '.repeat(width)}`);
  return entries.map(([name, text]) => name.padEnd(width) + printable(indent(text))).join('\n');
}

/** How long ago, in its largest unit. */
export function age(time: string | null): string {
  if (time === null) return '-';
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  const [unit, size] = (
    [
      ['d', 86_400],
      ['h', 3600],
      ['m', 60],
    ] as const
  ).find(([, s]) => seconds >= s) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
