import { type History, type PlannedTask, resultOf } from '../history';
import { groupBy, type Violation } from './findings';
import { byTask, type LogRecord } from './log';

/** How each planned task must end, which follows from the plan alone. A task comes after its dependencies. */
function expectedStatuses({ planned }: History): Map<string, string> {
  const statuses = new Map<string, string>();
  for (const { id, dependsOn, failures, retries } of planned) {
    const starts = dependsOn.every((other) => statuses.get(other) === 'completed');
    statuses.set(id, !starts ? 'cancelled' : failures > retries ? 'failed' : 'completed');
  }
  return statuses;
}

/** The notes that no instance has heard, and the responses that the planner has not. */
export function undeliveredPlanMail(history: History): string[] {
  const heard = new Set(history.notesHeard.map(({ ref }) => ref));
  const statuses = expectedStatuses(history);
  const unanswered = ({ id, responses }: PlannedTask): boolean =>
    statuses.get(id) !== 'cancelled' && responses.length === 0;
  return [
    ...history.notesSent.filter((ref) => !heard.has(ref)).map((ref) => `The note ${ref}`),
    ...history.planned.filter(unanswered).map(({ id }) => `The response to ${id}`),
  ];
}

export function* checkOutcomes(history: History, records: LogRecord[]): Generator<Violation> {
  const [closes, retried] = [byTask(records, 'task.closed'), byTask(records, 'task.retrying')];
  const children = groupBy(records, ({ type, parent_task_id }) =>
    type === 'task.opened' ? parent_task_id : undefined,
  );
  const statuses = expectedStatuses(history);

  for (const what of undeliveredPlanMail(history)) yield ['lost', `${what} never arrived.`];
  for (const [id, { length }] of closes)
    if (length > 1) yield ['closed-twice', `The log closes ${id} ${length} times.`];

  for (const { id, failures, retries, parts, responses, final } of history.planned) {
    const status = statuses.get(id);
    const logged = closes.get(id)?.[0]?.status;
    if (new Set(responses).size > 1) yield ['closed-twice', `The planner heard several responses to ${id}.`];
    if (logged !== status || final?.status !== status)
      yield ['wrong-outcome', `${id} should be ${status}, is logged ${logged} and reads ${final?.status}.`];
    if (status === 'completed' && final?.result !== resultOf(id))
      yield ['wrong-outcome', `${id} has the result ${JSON.stringify(final?.result)}.`];
    if (status === 'cancelled') continue;

    const retriesMade = retried.get(id)?.length ?? 0;
    if (retriesMade !== Math.min(failures, retries))
      yield [
        'wrong-outcome',
        `${id} was retried ${retriesMade} times, with ${failures} failures and ${retries} retries.`,
      ];
    const made = children.get(id)?.length ?? 0;
    if (made !== parts)
      yield [
        made > parts ? 'child-repeated' : 'wrong-outcome',
        `${id} has ${made} sub-tasks, and asked for ${parts}.`,
      ];
  }
}

/** By the log's order, and by the clock that the handlers and the bus share. */
export function* checkStarts({ planned, runs }: History, records: LogRecord[]): Generator<Violation> {
  const plans = new Map(planned.map((task) => [task.id, task]));
  const completed = new Set<string>();
  const earliest = new Map(planned.map(({ id, notBefore }) => [id, notBefore]));
  /** The earliest start of each delegation. A back-off binds the next turn's, and not the one that failed. */
  const delegations = new Map<string | undefined, string | undefined>();
  for (const { type, kind, task_id: id = '', ref, at, status, retry_at } of records) {
    if (kind === 'task_delegation') delegations.set(ref, earliest.get(id));
    if (type === 'task.closed' && status === 'completed') completed.add(id);
    if (type === 'task.retrying') earliest.set(id, retry_at);
    if (type !== 'message.delivered' || !delegations.has(ref)) continue;
    const awaited = plans.get(id)?.dependsOn.find((other) => !completed.has(other));
    if (awaited) yield ['started-early', `${id} was delivered before ${awaited} had completed.`];
    if (at < (delegations.get(ref) ?? at))
      yield ['started-early', `${id} was delivered at ${at}, before ${delegations.get(ref)}.`];
  }

  for (const { task, at, inputs } of runs) {
    const { notBefore = at, dependsOn = [] } = plans.get(task) ?? {};
    if (at < notBefore) yield ['started-early', `${task} ran at ${at}, before ${notBefore}.`];
    if (JSON.stringify(inputs) !== JSON.stringify(dependsOn.map(resultOf)))
      yield ['started-early', `${task} ran without the results of its dependencies.`];
  }
}

export function* checkUsage(
  { planned, reports, totalUsage }: History,
  records: LogRecord[],
): Generator<Violation> {
  const opened = byTask(records, 'task.opened');
  const distinct = [...new Map(reports.map((report) => [report.key, report])).values()];
  // No tree is deeper than two.
  const byRoot = groupBy(distinct, ({ task }) => opened.get(task)?.[0]?.parent_task_id ?? task);
  // Retention keeps only an agent's last day of usage, so a run that passes midnight has no total.
  const isOneDay = records[0]?.at.slice(0, 10) === records.at(-1)?.at.slice(0, 10);
  const sums = [
    ...(isOneDay ? [{ name: 'The bus', counted: distinct, read: totalUsage }] : []),
    ...planned.map(({ id, final }) => ({ name: id, counted: byRoot.get(id) ?? [], read: final?.usage })),
  ];
  for (const { name, counted, read } of sums) {
    const usd = counted.reduce((sum, { microUsd }) => sum + microUsd, 0) / 1e6;
    const tokens = counted.reduce((sum, report) => sum + report.tokens, 0);
    if (read?.usd !== usd || read.tokens !== tokens)
      yield [
        'usage-wrong',
        `${name} was reported $${usd} and ${tokens} tokens, and reads $${read?.usd} and ${read?.tokens}.`,
      ];
  }
}
