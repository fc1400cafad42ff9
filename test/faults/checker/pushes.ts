import type { History, Push } from '../history';
import { groupBy, type Violation } from './findings';
import type { LogRecord } from './log';

const copyOf = ({ ref, agent }: Push | LogRecord): string => `${ref} to ${agent}`;

/** The pushes that have no `message.delivered` of their own. A receipt ends with its lease. */
export function unrecordedPushes({ pushes }: History, records: LogRecord[]): Set<Push> {
  const delivered = groupBy(records, (record) =>
    record.type === 'message.delivered' && record.socket ? copyOf(record) : undefined,
  );
  const isRecorded = (push: Push): boolean =>
    (delivered.get(copyOf(push)) ?? []).some(
      ({ lease, attempt }) => push.receipt.endsWith(`.${lease}`) && attempt === push.attempt,
    );
  return new Set(pushes.filter((push) => !isRecorded(push)));
}

/** Whatever a socket got is on record, and a message that may have gone out never comes again as new. */
export function* checkPushes(history: History, records: LogRecord[]): Generator<Violation> {
  const maybeDelivered = new Set<string>();
  for (const record of records) {
    if (record.type === 'message.maybe_delivered') maybeDelivered.add(copyOf(record));
    if (record.type === 'message.delivered' && record.attempt === 1 && maybeDelivered.has(copyOf(record)))
      yield ['repeat-unmarked', `${copyOf(record)} may have gone out, and is then logged as attempt 1.`];
  }

  const unrecorded = unrecordedPushes(history, records);
  /** The receipt of each push whose record was lost. */
  const lost = new Map<string, string>();
  for (const push of history.pushes) {
    const copy = copyOf(push);
    if (push.attempt === 1 && lost.has(copy) && lost.get(copy) !== push.receipt)
      yield ['repeat-unmarked', `${copy} came again as attempt 1, after its record was lost.`];
    if (!unrecorded.has(push)) continue;
    lost.set(copy, push.receipt);
    if (!maybeDelivered.has(copy))
      yield ['push-unrecorded', `${copy} was pushed as attempt ${push.attempt}, and is not on record.`];
  }
}
