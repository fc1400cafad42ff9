import { type Command, InvalidArgumentError } from 'commander';

/** Parsers for option values. */

export function integer(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function decimal(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError('It must be a number such as 2 or 0.5.');
  return Number(text);
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** In milliseconds. */
export function duration(text: string): number {
  const [, amount, unit = ''] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('It must be a length of time such as 30s, 15m, 2h or 7d.');
  return Number(amount) * (UNIT_MS[unit] as number);
}

/** A time, or how long ago. */
export function pastTime(text: string): string {
  if (/^\d+[smhd]$/.test(text)) return new Date(Date.now() - duration(text)).toISOString();
  if (/^\d{4}-\d\d-\d\dT/.test(text)) return text;
  throw new InvalidArgumentError(
    'It must be a time such as 2030-05-04T16:00:00Z, or an age such as 15m, 2h or 7d.',
  );
}

/** A time, or how long from now. */
export function futureTime(text: string): string {
  if (/^\d+[smhd]$/.test(text)) return new Date(Date.now() + duration(text)).toISOString();
  if (/^\d{4}-\d\d-\d\dT/.test(text)) return text;
  throw new InvalidArgumentError(
    'It must be a time such as 2030-05-04T16:00:00Z, or a delay such as 30s, 15m or 2h.',
  );
}

/** For an option that may be given several times. */
export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export interface Paging {
  limit?: number;
  after?: string;
}

export const paged = (command: Command): Command =>
  command
    .option('--limit <n>', 'rows in a page (default: 100)', integer)
    .option('--after <cursor>', 'go on from where the last page ended');
