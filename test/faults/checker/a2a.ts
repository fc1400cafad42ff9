import { type History, resultOf } from '../history';
import { groupBy, type Violation } from './findings';
import type { LogRecord } from './log';

export function* checkA2a({ a2aCalls }: History, records: LogRecord[]): Generator<Violation> {
  const logged = groupBy(records, ({ type, kind, body = '{}' }) =>
    type === 'message.accepted' && kind === 'task_delegation'
      ? (JSON.parse(body) as { task?: { description: string } }).task?.description
      : undefined,
  );
  for (const { messageId, answers } of a2aCalls) {
    const entries = logged.get(messageId) ?? [];
    const tasks = new Set([...answers.map(({ task }) => task), ...entries.map(({ task_id }) => task_id)]);
    if (tasks.size > 1 || entries.length > 1)
      yield ['accepted-twice', `The A2A message ${messageId} made several tasks.`];
    if (answers.length > 0 && entries.length === 0)
      yield ['log-incomplete', `The A2A message ${messageId} was answered, and is not in the log.`];
    for (const { state, text } of answers)
      if (state !== 'TASK_STATE_COMPLETED' || text !== resultOf(messageId))
        yield ['wrong-outcome', `The A2A message ${messageId} was answered with ${state} and "${text}".`];
  }
}
