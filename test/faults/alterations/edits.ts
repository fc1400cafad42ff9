import type { Rule } from '../checker';
import type { LogRecord } from '../checker/log';
import type { History, PlannedTask, Push, Sent, TaskHistory } from '../history';

/** Ways to alter the history of a good run, to show that each of the checker's rules can fail. */

/** The checker must then report `rule`, in a sentence that has `words`. */
export type Alteration = [name: string, rule: Rule, words: string, alter: (h: History) => unknown];

type Match = Partial<LogRecord>;

export const accepted = ({ sent }: History): Sent => sent.find(({ outcome }) => outcome === 'accepted')!;
export const completed = ({ tasks }: History): TaskHistory =>
  tasks.find(({ closes }) => closes.includes('completed'))!;
export const planned = (h: History, kind: string): PlannedTask =>
  h.planned.find(({ id }) => id.startsWith(kind))!;
export const runOf = (h: History, kind: string): History['runs'][number] =>
  h.runs.find(({ task }) => task === planned(h, kind).id)!;
export const first = (h: History, kind: string, type: string): Match => ({
  type,
  task_id: planned(h, kind).id,
});

const lineOf = (h: History, matches: Match): number =>
  h.audit.lines.findIndex((line) => {
    const record = JSON.parse(line) as Record<string, unknown>;
    return Object.entries(matches).every(([key, value]) => record[key] === value);
  });

export function rewrite(h: History, matches: Match, from: string | RegExp, to: string): void {
  const line = lineOf(h, matches);
  h.audit.lines[line] = h.audit.lines[line]!.replace(from, to);
}

export function repeat(h: History, matches: Match): void {
  h.audit.lines.splice(-1, 0, h.audit.lines[lineOf(h, matches)]!);
}

export function drop(h: History, matches: Match): void {
  h.audit.lines.splice(lineOf(h, matches), 1);
}

export function lose(h: History, { mark }: Sent): void {
  h.arrivals = h.arrivals.filter((arrival) => arrival.mark !== mark);
}

/** Which orders a real run shows is up to chance, so these are added to its log, in a queue of their own. */
export function append(h: History, ...records: (Match | Match[])[]): void {
  const lines = records
    .flat()
    .map((each) => JSON.stringify({ at: new Date().toISOString(), from: 'a', agent: 'b', ...each }));
  h.audit.lines.splice(-1, 0, ...lines);
}

export const note = (ref: string, more: Match = {}): Match => ({
  type: 'message.accepted',
  kind: 'message',
  ref,
  recipients: ['b'],
  ...more,
});
export const task = (ref: string, priority?: string): Match[] => [
  note(ref, { kind: 'task_delegation', task_id: ref }),
  { type: 'task.opened', ref, task_id: ref, priority },
];
export const given = (ref: string, instance = 'one', more: Match = {}): Match => ({
  type: 'message.delivered',
  ref,
  instance,
  ...more,
});
export const claimed = (ref: string, instance = 'one'): Match =>
  given(ref, instance, { task_id: ref, claimed: true });
export const maybeGiven: Match = { type: 'message.maybe_delivered', ref: 'p' };
export const push = (lease: string, attempt = 1): Push => ({
  agent: 'b',
  ref: 'p',
  receipt: `a.p.${lease}`,
  attempt,
});
