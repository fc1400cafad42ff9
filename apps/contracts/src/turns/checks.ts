import { bodyOf, type Context, type Provenance } from '#domain';
import {
  areOtherCommits,
  type CheckRun,
  commitIn,
  type EvidenceList,
  type Finding,
  isJsonObject,
  type MessageOf,
  shorten,
} from '#protocol';
import { lookUp, withEntries } from '../envelope/digests';
import type { ContractDraft } from '../envelope/draft';
import { countOf, findingAt } from '../envelope/evidence';
import type { Problems } from '../envelope/problems';
import { commandDigest, runIn } from '../envelope/runs';
import type { CurrentRuns, OpenContract } from '../state';

/** A task's checks are its delegator's definition of done: each needs a passing run on the final work. */

const SHOWN_COMMAND_LENGTH = 500;
const NO_RUNS: CurrentRuns = { passed: '' };

export const checksOf = ({ terms }: OpenContract, context: Context): string[] =>
  (terms.checks && bodyOf<MessageOf<'task_delegation'>>(context.entry(terms.position)).task.checks) || [];

export function isCheck(contract: OpenContract, command: string, context: Context): boolean {
  const digest = commandDigest(command);
  return checksOf(contract, context).some((check) => commandDigest(check) === digest);
}

function added(list: EvidenceList, before: ContractDraft, after: ContractDraft): Finding[] {
  const start = countOf(before.lists[list]);
  const length = countOf(after.lists[list]) - start;
  return Array.from({ length }, (_, i) => findingAt(after.lists[list], start + i));
}

const recordsChange = (before: ContractDraft, after: ContractDraft): boolean =>
  (after.head.work_phase === 'executing' && before.head.work_phase !== 'executing') ||
  added('files_checked', before, after).some((file) => isJsonObject(file) && file.changed === true);

/**
 * The runs that count once a write has turned `before` into `after`. A change that it records comes before the
 * runs that it records. Once a program observes the work, a pass that is only claimed no longer counts.
 */
export function runsAfter(
  { terms, runs = NO_RUNS }: OpenContract,
  before: ContractDraft,
  after: ContractDraft,
  { observed, claims_count, commit: writtenOn }: Provenance = {},
): CurrentRuns | undefined {
  if (!terms.checks) return undefined;
  const isObserved = claims_count ? runs.observed : (observed ?? runs.observed);
  const outdated = isObserved !== runs.observed || recordsChange(before, after);
  let { passed, commit } = outdated ? NO_RUNS : runs;
  for (const finding of added('commands_run', before, after)) {
    const run = runIn(finding);
    if (!run || (run[1] && isObserved && !observed)) continue;
    const ranOn = writtenOn ?? commitIn(finding);
    passed = withEntries(areOtherCommits(commit, ranOn) ? '' : passed, [run]);
    commit = ranOn ?? commit;
  }
  return { passed, commit, observed: isObserved };
}

/** Why a check does not count as passed on `commit`, if it does not. */
export function whyDue(command: string, runs = NO_RUNS, commit?: string): string | undefined {
  const passed = lookUp(runs.passed, commandDigest(command));
  if (passed === undefined)
    return `has no ${runs.observed ? 'observed ' : ''}run in this turn since the last change`;
  if (areOtherCommits(runs.commit, commit)) return `ran on the commit ${runs.commit}, not on ${commit}`;
  return passed ? undefined : 'failed in its last run';
}

function refuse(command: string, why: string, repair: string, problems: Problems): void {
  const shown = shorten(command, SHOWN_COMMAND_LENGTH);
  problems.add('CHECK_NOT_PASSED', 'task.checks', `has \`${shown}\`, which ${why}: ${repair}`);
}

export function requireRuns(
  checks: string[],
  runs: CurrentRuns | undefined,
  commit: string | undefined,
  problems: Problems,
): void {
  const byHand = runs?.observed ? '' : ', or a new entry in commands_run such as "COMMAND -> exit 0 (run 2)"';
  const repair = `run it on the final work, and record that with \`remit contract run -- COMMAND\` or contract.check()${byHand}`;
  for (const command of checks) {
    const why = whyDue(command, runs, commit);
    if (why) refuse(command, why, repair, problems);
  }
}

/** For a verdict of pass. The verifier's own run of a check takes the place of the worker's. */
export function requireRunsForPass(
  contract: OpenContract,
  verifiersRuns: CheckRun[],
  commit: string | undefined,
  context: Context,
  problems: Problems,
): void {
  const exitCodes = new Map(
    verifiersRuns.map(({ command, exit_code }) => [commandDigest(command), exit_code]),
  );
  const repair = "give a passing run of your own in the verdict's `checks` (--run-checks), or fail the work";
  for (const command of checksOf(contract, context)) {
    const exitCode = exitCodes.get(commandDigest(command));
    if (exitCode === 0) continue;
    const why = exitCode ? `exited ${exitCode} when you ran it` : whyDue(command, contract.runs, commit);
    if (why) refuse(command, why, repair, problems);
  }
}
