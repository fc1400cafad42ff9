const UNITS: [ms: number, name: string][] = [
  [86_400_000, 'd'],
  [3_600_000, 'h'],
  [60_000, 'min'],
  [1000, 's'],
];

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

/** Rounded, in its largest unit, such as "4 min". */
export function roughly(ms: number): string {
  const [size, name] = UNITS.find(([size]) => ms >= size) ?? [1000, 's'];
  return `${Math.round(ms / size)} ${name}`;
}

/** To two or three figures, such as "1.2 s". */
export function duration(ms: number): string {
  const [size, name] = UNITS.find(([size]) => ms >= size) ?? [1, 'ms'];
  return `${Number((ms / size).toFixed(ms / size < 10 ? 1 : 0))} ${name}`;
}

export const short = (count: number): string => compact.format(count);
export const timeOfDay = (at: string | number): string => clock.format(new Date(at));
export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
export const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

/** `in_progress` and `NEEDS_INPUT` as words. */
export const words = (name: string): string => name.toLowerCase().replaceAll('_', ' ');

export const linesOf = (text = ''): string[] =>
  text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

export const listOf = (text = ''): string[] => text.split(/[\s,]+/).filter(Boolean);

/** In cents, or to two figures if that would show nothing. */
export const dollars = (usd: number): string =>
  usd.toLocaleString('en', {
    style: 'currency',
    currency: 'USD',
    ...(usd > 0 && usd < 0.01 && { maximumSignificantDigits: 2 }),
  });

export const bytes = (count: number): string =>
  count
    .toLocaleString('en', { notation: 'compact', style: 'unit', unit: 'byte', unitDisplay: 'narrow' })
    .replace('BB', 'GB');

/** Dollars where they are known, or else tokens. */
export const cost = ({ usd, tokens }: { usd?: number; tokens?: number }): string | undefined =>
  usd ? dollars(usd) : tokens ? `${short(tokens)} tokens` : undefined;

export const fullTime = (at: string): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });
