import type { History } from '../history';
import { exportsOf } from './exports';
import type { Violation } from './findings';
import { byTask, type LogRecord } from './log';

const ENDS_OF_MAIL = ['message.acked', 'message.withdrawn', 'message.expired', 'message.discarded'];

interface Trim {
  at: string;
  /** How many records the log lacks from then on. */
  removed: number;
  /** The oldest task or message that was open then, and the index of its first record. */
  oldestOpen?: [what: string, index: number];
}

export function trimsOf(records: LogRecord[]): Trim[] {
  const open = new Map<string, number>();
  const trims: Trim[] = [];
  for (const {
    index,
    at,
    type,
    kind,
    ref,
    agent,
    task_id,
    recipients = [],
    records: removed = 0,
  } of records) {
    if (type === 'task.opened') open.set(`The task ${task_id}`, index);
    if (type === 'task.closed') open.delete(`The task ${task_id}`);
    if (kind) for (const recipient of recipients) open.set(`The message ${ref} to ${recipient}`, index);
    if (ENDS_OF_MAIL.includes(type)) open.delete(`The message ${ref} to ${agent}`);
    if (type === 'log.trimmed') trims.push({ at, removed, oldestOpen: open.entries().next().value });
  }
  return trims;
}

/** Trims happen, and remove only work that is finished and past the limit. */
export function* checkTrims(history: History, records: LogRecord[]): Generator<Violation> {
  const trims = trimsOf(records);
  for (const { at, removed, oldestOpen: [what, index] = ['', Infinity] } of trims) {
    if (index < removed) yield ['trimmed-unduly', `${what} was open when the trim at ${at} removed it.`];
    if (Date.parse(at) - Date.parse(records[removed - 1]?.at ?? at) < history.audit.retentionMs)
      yield [
        'trimmed-unduly',
        `The trim at ${at} removed record ${removed - 1}, which was within the limit.`,
      ];
  }

  const removed = trims.at(-1)?.removed ?? 0;
  if (!records.some(({ type, index }) => type === 'task.closed' && index < removed))
    yield ['not-trimmed', 'No trim removed a finished task.'];
  const first = exportsOf(history).at(-1)?.first ?? 0;
  if (first < removed) yield ['not-trimmed', `The live log has record ${first}, which a trim removed.`];

  const closes = byTask(records, 'task.closed');
  for (const { task, at } of history.notFound) {
    const closedAt = closes.get(task)?.[0];
    const removes = (trim: Trim): boolean =>
      closedAt !== undefined &&
      Date.parse(trim.at) - Date.parse(closedAt.at) >= history.audit.retentionMs &&
      closedAt.index < (trim.oldestOpen?.[1] ?? Infinity);
    if (!trims.some((trim) => trim.at <= at && removes(trim)))
      yield ['wrong-answer', `${task} was NOT_FOUND at ${at}, and no trim had removed it.`];
  }
}
