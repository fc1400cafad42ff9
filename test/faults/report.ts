import type { Violation } from './checker';
import { joinExports } from './checker/exports';
import { groupBy } from './checker/findings';
import { recordsOf } from './checker/log';
import { unrecordedPushes } from './checker/pushes';
import { trimsOf } from './checker/trims';
import { DOOR_NAMES } from './clients/doors';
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
  const row = (name: string, cells: unknown[]): string =>
    name.padEnd(36) + cells.map((cell) => String(cell).padStart(9)).join('');
  const rows = [...groupBy(timings, ({ name }) => name)].map(([name, trials]) => {
    const worst = DOOR_NAMES.map((door) => Math.max(...trials.map(({ gaps }) => gaps[door])));
    return row(name, [
      trials.length,
      ...worst,
      trials[0]?.targetMs,
      trials.some(missesTarget) ? 'MISSED' : 'met',
    ]);
  });
  return [row('Longest gap between sends, in ms', ['trials', ...DOOR_NAMES, 'target']), ...rows].join('\n');
}

export function tally(history: History): string {
  const { sent, arrivals, tasks, grants, planned, runs, reports, a2aCalls, uploads, erasures, audit } =
    history;
  const records = recordsOf(joinExports(history).lines);
  const trims = trimsOf(records);
  const maybeDelivered = records.filter(({ type }) => type === 'message.maybe_delivered');
  const countOf = (keys: string[]): number => new Set(keys).size;
  const counts = (groups: Map<string, unknown[]>): string =>
    [...groups].map(([name, { length }]) => `${length} ${name}`).join(', ');
  const distinct = countOf(arrivals.map(({ recipient, mark }) => `${recipient} ${mark}`));
  const broadcasts = sent.filter(({ to, intent }) => to in history.channels && intent === 'new').length;
  return [
    `Sends: ${counts(groupBy(sent, ({ outcome, code }) => code ?? outcome))}`,
    `Arrivals: ${distinct} messages, and ${arrivals.length - distinct} redeliveries`,
    `Tasks: ${counts(groupBy(tasks, ({ final }) => final?.status ?? 'unread'))}; ${grants.length} commands granted`,
    `Planned tasks: ${counts(groupBy(planned, ({ final }) => final?.status ?? 'unread'))}`,
    `Handlers: ${runs.length} runs on ${countOf(runs.map(({ instance }) => instance))} instances, ${runs.length - countOf(runs.map(({ ref }) => ref))} of them repeats; ${countOf(reports.map(({ key }) => key))} usage reports`,
    `Pushes to lone sockets: ${history.pushes.length}, of which ${unrecordedPushes(history, records).size} lost their record; ${maybeDelivered.length} maybe_delivered records`,
    `Also: ${broadcasts} broadcasts, ${planned.filter(({ id }) => id.startsWith('mcp')).length} MCP tasks, ${a2aCalls.length} A2A tasks, ${uploads.length} artifacts`,
    `Audit: ${records.length} records, ${countOf(audit.checkpoints)} checkpoints seen, ${erasures.length} erasures`,
    `Retention: ${trims.length} trims removed ${trims.at(-1)?.removed ?? 0} records, into ${audit.archives.length} archive files; ${history.notFound.length} late calls met NOT_FOUND`,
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
