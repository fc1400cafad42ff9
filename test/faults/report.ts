import type { Violation } from './checker';
import { groupBy } from './checker/findings';
import type { History } from './history';
import type { Gaps } from './run';

export interface Timing {
  name: string;
  targetMs: number;
  gaps: Gaps;
}

const EXAMPLES = 5;

export const missesTarget = ({ gaps, targetMs }: Timing): boolean =>
  Math.max(...Object.values(gaps)) > targetMs;

/** The worst of each fault's trials. */
export function timingTable(timings: Timing[]): string {
  const doors = ['sdk', 'http', 'nats', 'dropbox'] as const;
  const row = (name: string, cells: unknown[]): string =>
    name.padEnd(36) + cells.map((cell) => String(cell).padStart(9)).join('');
  const rows = [...groupBy(timings, ({ name }) => name)].map(([name, trials]) => {
    const worst = doors.map((door) => Math.max(...trials.map(({ gaps }) => gaps[door])));
    return row(name, [
      trials.length,
      ...worst,
      trials[0]?.targetMs,
      trials.some(missesTarget) ? 'MISSED' : 'met',
    ]);
  });
  return [row('Longest gap between sends, in ms', ['trials', ...doors, 'target']), ...rows].join('\n');
}

export function tally({ sent, arrivals, tasks, grants, erasures, audit }: History): string {
  const counts = (groups: Map<string, unknown[]>): string =>
    [...groups].map(([name, { length }]) => `${length} ${name}`).join(', ');
  const distinct = new Set(arrivals.map(({ mark }) => mark)).size;
  return [
    `Sends: ${counts(groupBy(sent, ({ outcome, code }) => code ?? outcome))}`,
    `Arrivals: ${distinct} messages, and ${arrivals.length - distinct} redeliveries`,
    `Tasks: ${counts(groupBy(tasks, ({ final }) => final?.status ?? 'unread'))}; ${grants.length} commands granted`,
    `Audit: ${audit.lines.length - 1} records, ${new Set(audit.checkpoints).size} checkpoints seen, ${erasures.length} erasures`,
  ].join('\n');
}

export function verdict(violations: Violation[]): string {
  if (violations.length === 0) return 'No violations.';
  return [...groupBy(violations, ([rule]) => rule)]
    .flatMap(([rule, all]) => [
      `VIOLATED ${rule}: ${all.length}`,
      ...all.slice(0, EXAMPLES).map(([, detail]) => `  ${detail}`),
    ])
    .join('\n');
}
