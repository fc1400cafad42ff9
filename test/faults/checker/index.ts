import type { History } from '../history';
import { checkErasures } from './erasures';
import type { Violation } from './findings';
import { checkLog, recordsOf } from './log';
import { checkMail } from './mail';
import { checkApprovals, checkTaskMail, checkTasks } from './work';

export type { Rule, Violation } from './findings';

/** Every broken promise in a history. This folder imports nothing of Remit's, so it cannot share its mistakes. */
export function check(history: History): Violation[] {
  const records = recordsOf(history);
  return [
    ...checkMail(history, records),
    ...checkTaskMail(history, records),
    ...checkTasks(history, records),
    ...checkApprovals(history, records),
    ...checkErasures(history, records),
    ...checkLog(history, records),
    ...history.unexpectedErrors.map((error): Violation => ['wrong-answer', error]),
  ];
}
