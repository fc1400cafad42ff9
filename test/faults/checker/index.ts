import type { History } from '../history';
import { checkA2a } from './a2a';
import { checkArtifacts } from './artifacts';
import { checkClaims } from './claims';
import { checkErasures } from './erasures';
import { joinExports } from './exports';
import type { Violation } from './findings';
import { checkLog, recordsOf } from './log';
import { checkMail } from './mail';
import { checkOvertaking } from './task-order';
import { checkOutcomes, checkStarts, checkUsage } from './plans';
import { checkPushes } from './pushes';
import { checkTrims } from './trims';
import { checkApprovals, checkTaskMail, checkTasks } from './work';

export type { Rule, Violation } from './findings';

/** The log's hashes and signatures cost the most, so a caller that stops early is spared them. */
const CHECKS = [
  checkMail,
  checkTaskMail,
  checkTasks,
  checkApprovals,
  checkOutcomes,
  checkStarts,
  checkUsage,
  checkClaims,
  checkOvertaking,
  checkA2a,
  checkArtifacts,
  checkErasures,
  checkPushes,
  checkTrims,
  checkLog,
];

/** Every broken promise in a history. This folder imports nothing of Remit's, so it cannot share its mistakes. */
export function* check(history: History): Generator<Violation> {
  for (const error of history.unexpectedErrors) yield ['wrong-answer', error];
  const { lines, violations } = joinExports(history);
  yield* violations;
  const records = recordsOf(lines);
  for (const checkOne of CHECKS) yield* checkOne(history, records, lines);
}
