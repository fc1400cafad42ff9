import { type History, TEAM } from '../history';
import { groupBy, type Violation } from './findings';
import { byTask, type LogRecord } from './log';

/** The refs of the accepted delegations, cancels and responses that have not arrived. A task that closes withdraws its delegation. */
export function undeliveredTaskMail({ tasks, taskMail }: History): string[] {
  const heard = new Set(taskMail.map(({ ref }) => ref));
  return tasks
    .flatMap(({ refs, closes }) => refs.slice(closes.length > 0 ? 1 : 0))
    .filter((ref) => !heard.has(ref));
}

export function* checkTaskMail(history: History, records: LogRecord[]): Generator<Violation> {
  const accepted = new Set(history.tasks.flatMap(({ refs }) => refs));
  const logged = groupBy(records, ({ type, from = '', ref }) =>
    type === 'message.accepted' && TEAM.includes(from) ? ref : undefined,
  );
  const heard = new Set(history.taskMail.map(({ ref }) => ref));
  const ackedUnheard = records.flatMap(({ type, ref = '' }) =>
    type === 'message.acked' && accepted.has(ref) && !heard.has(ref) ? ref : [],
  );
  for (const ref of new Set([...undeliveredTaskMail(history), ...ackedUnheard]))
    yield ['lost', `The task message ${ref} never arrived.`];
  for (const ref of accepted)
    if (!logged.has(ref))
      yield ['log-incomplete', `The task message ${ref} was accepted, and is not in the log.`];
  for (const ref of new Set([...logged.keys(), ...heard]))
    if (!accepted.has(ref))
      yield ['refused-but-kept', `No sender was told that the task message ${ref} was accepted.`];
}

export function* checkTasks(history: History, records: LogRecord[]): Generator<Violation> {
  const logged = byTask(records, 'task.closed');
  const closings = groupBy(history.taskMail, ({ type, task }) =>
    type === 'task_delegation' ? undefined : task,
  );
  const completions = groupBy(records, ({ type, state, contract_id }) =>
    type === 'contract.finalized' && state === 'COMPLETE' ? contract_id : undefined,
  );
  for (const [contract, { length }] of completions)
    if (length > 1) yield ['closed-twice', `The contract ${contract} was finalized ${length} times.`];

  for (const { id, contract = '', closes, findings, final } of history.tasks) {
    const entries = logged.get(id) ?? [];
    const heard = new Set(closings.get(id)?.map(({ ref }) => ref));
    if (closes.length > 1 || entries.length > 1 || heard.size > 1) {
      const counts = `${closes.length} accepted, ${entries.length} logged, ${heard.size} heard`;
      yield ['closed-twice', `The task ${id} has several closes: ${counts}.`];
    }
    const [status] = closes;
    if (status && (entries[0]?.status !== status || final?.status !== status))
      yield [
        'close-forgotten',
        `The task ${id} closed as ${status}, is logged ${entries[0]?.status} and reads ${final?.status}.`,
      ];
    if (status === 'completed' && !completions.has(contract))
      yield ['log-incomplete', `The task ${id} completed, and the log has no finalize of its contract.`];
    for (const finding of findings) {
      const copies = final?.findings.filter((each) => each === finding).length ?? 0;
      if (copies === 0) yield ['evidence-lost', `The contract of ${id} lacks "${finding}".`];
      if (copies > 1) yield ['accepted-twice', `The contract of ${id} has "${finding}" ${copies} times.`];
    }
  }
}

export function* checkApprovals({ grants }: History, records: LogRecord[]): Generator<Violation> {
  const closes = byTask(records, 'task.closed');
  const signed = groupBy(records, ({ type, approval_id }) =>
    type === 'approval.approved' ? approval_id : undefined,
  );
  const logged = groupBy(records, ({ type, approval_id, command_index }) =>
    type === 'approval.reserved' ? `Command ${command_index} of ${approval_id}` : undefined,
  );
  for (const [command, { length }] of logged)
    if (length > 1) yield ['reserved-twice', `${command} is reserved ${length} times in the log.`];

  for (const [command, told] of groupBy(grants, (grant) => `Command ${grant.command} of ${grant.approval}`)) {
    if (told.length > 1) yield ['reserved-twice', `${command} was granted to ${told.length} runners.`];
    const { approval = '', task = '' } = told[0] ?? {};
    const indexIn = (group?: LogRecord[]): number => group?.[0]?.index ?? Infinity;
    const reservedAt = indexIn(logged.get(command));
    if (reservedAt === Infinity) yield ['log-incomplete', `${command} was granted, and is not in the log.`];
    else if (reservedAt < indexIn(signed.get(approval)) || reservedAt > indexIn(closes.get(task)))
      yield ['reserved-unduly', `${command} was granted before it was signed, or after its task closed.`];
  }
}
