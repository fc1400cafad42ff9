import type { History } from '../history';
import type { Violation } from './findings';
import { byTask, type LogRecord } from './log';

/** Follows each sender's queue through the log, for the rules under "What may overtake what" in docs/scheduling.md. */

const PRIORITIES = ['critical', 'high', 'medium', 'low'];

interface Queued {
  ref: string;
  /** Where in the log it was queued, and where it was sent, which is earlier for a task that was held. */
  place: number;
  sentAt: number;
  /** Set on a delegation. Lower is more urgent. */
  rank?: number;
  /** The instance that it last went to. */
  holder?: string;
}

const isTask = ({ rank }: Queued): boolean => rank !== undefined;
const goesFirst = (a: Queued, b: Queued): boolean => ((a.rank ?? 0) - (b.rank ?? 0) || a.place - b.place) < 0;

/**
 * Judges a first delivery against the rest of its queue. The router had read the log up to `readTo` at least, and
 * cannot be blamed for what came after.
 */
function* checkDelivery(
  mail: Queued,
  queue: Queued[],
  { instance, claimed }: LogRecord,
  readTo: number,
): Generator<Violation> {
  const notesBefore = (place: number): Queued[] =>
    queue.filter((other) => !isTask(other) && other.place < place);
  const passed = notesBefore(mail.sentAt).find(({ holder }) => holder !== instance);
  if (passed) yield ['overtaken', `${mail.ref} went to ${instance} ahead of the message ${passed.ref}.`];
  if (!isTask(mail)) return;

  for (const other of queue) {
    if (other === mail || !isTask(other) || other.holder !== undefined || other.place > readTo) continue;
    if (!claimed && other.place < mail.place)
      yield [
        'overtaken',
        `${mail.ref} went ahead of the task ${other.ref}, to a client that stated no capacity.`,
      ];
    if (claimed && goesFirst(other, mail) && notesBefore(other.place).length === 0)
      yield ['priority-ignored', `${mail.ref} was claimed while ${other.ref} was ready.`];
  }
}

export function* checkOvertaking({ notesHeard }: History, records: LogRecord[]): Generator<Violation> {
  const opened = byTask(records, 'task.opened');
  const heardWithFreeSlot = new Set(notesHeard.flatMap(({ ref, slotFree }) => (slotFree ? ref : [])));
  /** By sender and recipient: the plain messages and delegations that are not yet acked or withdrawn. */
  const queues = new Map<string, Map<string, Queued>>();
  const places = new Map<string | undefined, number>();
  let readTo = 0;

  for (const [place, record] of records.entries()) {
    const { type, kind, ref = '', from, agent, task_id, recipients = [] } = record;
    if (kind) places.set(ref, place);
    if (kind === 'task_delegation' || kind === 'context_broadcast' || (kind === 'message' && !task_id)) {
      const task = opened.get(task_id ?? '')?.[0];
      const rank = task && PRIORITIES.indexOf(task.priority ?? 'medium');
      for (const recipient of recipients) {
        const name = `${task?.from ?? from} ${recipient}`;
        const mail = { ref, place, sentAt: places.get(task?.ref) ?? place, rank };
        queues.set(name, (queues.get(name) ?? new Map<string, Queued>()).set(ref, mail));
      }
    }

    const queue = queues.get(`${from} ${agent}`);
    const mail = queue?.get(ref);
    if (type === 'message.delivered') readTo = Math.max(readTo, places.get(ref) ?? 0);
    if (!queue || !mail) continue;
    if (type === 'message.delivered') {
      if (mail.holder === undefined) yield* checkDelivery(mail, [...queue.values()], record, readTo);
      mail.holder = record.instance;
    }
    if (type === 'message.maybe_delivered') mail.holder ??= record.instance;
    if (type === 'message.acked' && heardWithFreeSlot.has(ref)) {
      const passed = [...queue.values()].find(
        (other) => isTask(other) && !other.holder && other.place < mail.place,
      );
      if (passed)
        yield ['overtaken', `${ref} went ahead of the task ${passed.ref}, to an instance with a free slot.`];
    }
    if (type === 'message.acked' || type === 'message.withdrawn') queue.delete(ref);
  }
}
