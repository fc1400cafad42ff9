import type { History } from '../history';
import type { Violation } from './findings';
import type { LogRecord } from './log';

/** A task has one holder at a time, only a holder runs it, and its instructions go to that holder. */
export function* checkClaims({ runs }: History, records: LogRecord[]): Generator<Violation> {
  const kinds = new Map<string | undefined, string>();
  const holders = new Map<string, LogRecord>();
  /** Each task's latest delegation, and those whose turn is over. The router may deliver one before it learns that. */
  const latest = new Map<string, string | undefined>();
  const ended = new Set<string | undefined>();
  const granted = new Set<string>();
  for (const record of records) {
    const { type, kind, task_id, ref, instance } = record;
    if (task_id === undefined) continue;
    if (kind) kinds.set(ref, kind);
    if (kind === 'task_delegation') latest.set(task_id, ref);
    if (type === 'task.retrying' || type === 'task.cut') ended.add(latest.get(task_id));
    const holder = holders.get(task_id);
    if (type === 'message.released' && ref === holder?.ref) holders.delete(task_id);
    if (type === 'message.maybe_delivered') granted.add(`${ref} ${instance}`);
    if (type !== 'message.delivered') continue;

    if (kinds.get(ref) === 'message' && instance !== holder?.instance)
      yield [
        'misrouted',
        `An instruction for ${task_id} went to ${instance}, and ${holder?.instance} held the task.`,
      ];
    if (kinds.get(ref) !== 'task_delegation' || !record.claimed) continue;
    if (holder && (holder.ref === ref || !ended.has(holder.ref)))
      yield ['held-twice', `${task_id} went to ${instance} while ${holder.instance} held it.`];
    holders.set(task_id, record);
    granted.add(`${ref} ${instance}`);
  }
  for (const { task, ref, instance } of runs)
    if (!granted.has(`${ref} ${instance}`))
      yield ['held-twice', `${instance} ran ${task} with no claim on it.`];
}
