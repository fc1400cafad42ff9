import { type Envelope, headOf, isJsonObject, quote, type Verification } from '#protocol';
import { countsOf, type ContractDraft } from './draft';
import { countOf, type Evidence, GAP_LENGTH, lastRunPassed, MAX_GAPS, wordsAt } from './evidence';
import { hasContent, isBlank, own, valueAt } from './json';
import type { Problems } from './problems';
import { below, ENVELOPE, type Rule } from './shape';

/** What an envelope must hold as a whole. It is checked at finalize, so that fields may arrive in any order. */

const VERIFICATION = 'evidence_report.verification';
/** As much of `next_action` as a question shows. */
const OPTIONS_SEARCH_LENGTH = 20_000;
/** A longer command is named by its start. */
const DISCLOSED_COMMAND_LENGTH = 40;
const PROOF_FIELDS = ['command', 'requires_human', 'reviewed'];
const PROOF_FIELD_OF = {
  command: 'command',
  code: 'command',
  semantic: 'requires_human',
  self_review: 'reviewed',
};

/** The marks of a choice in prose: "a or b", "between", "options:", "a | b", "1) … 2) …", "pick: a, b". */
const NAMES_OPTIONS =
  /\S\s+(or|vs\.?|versus|between|\/)\s+\S|\b(options?|choices?)\s*[:(]|\||\b[b2][.):]\s|:[^:,;]+[,;]/i;

/** What is required and missing. */
export const checkRequired = (envelope: unknown, problems: Problems): void =>
  checkPresence(ENVELOPE, envelope, '', problems);

function checkPresence({ fields = {} }: Rule, value: unknown, path: string, problems: Problems): void {
  for (const [key, rule] of Object.entries(fields)) {
    if (!rule.required) continue;
    const given = own(value, key);
    if (given === undefined || (rule.type === 'text' && typeof given === 'string' && isBlank(given))) {
      problems.add(
        'MISSING_FIELD',
        below(path, key),
        rule.type === 'list' ? 'is required: [] will do' : 'is required: set it',
      );
    } else if (rule.closed && isJsonObject(given)) checkPresence(rule, given, below(path, key), problems);
  }
}

function checkVerification(verification: Verification, problems: Problems): void {
  const { type } = verification;
  if (!type) return;
  const backing = own<string>(PROOF_FIELD_OF, type);
  const needed = backing ? [backing] : PROOF_FIELDS;
  if (needed.some((key) => hasContent(verification[key]))) return;
  problems.add(
    'VERIFICATION_SHAPE',
    VERIFICATION,
    `of this type must say what backs it: set its ${needed.join(' or ')}`,
  );
}

function checkComplete({ agent_status, evidence_report }: Partial<Envelope>, problems: Problems): void {
  if (agent_status?.pending_steps?.length) {
    problems.add(
      'COMPLETE_SHAPE',
      'agent_status.pending_steps',
      'must be empty for COMPLETE: do them and set it to [], or close in another state',
    );
  }
  if (agent_status?.next_action?.trim().toLowerCase() !== 'done') {
    problems.add('COMPLETE_SHAPE', 'agent_status.next_action', 'must be "done" for COMPLETE');
  }
  if (evidence_report?.verification?.result !== 'pass') {
    problems.add(
      'VERIFICATION_RESULT',
      `${VERIFICATION}.result`,
      'must be "pass" for COMPLETE: check the work and record how, or close in another state',
    );
  }
}

/** Whether a gap that reaches the delegator names the command. */
function isDisclosed(command: string, gaps: Evidence | undefined): boolean {
  const name = headOf(command, DISCLOSED_COMMAND_LENGTH);
  for (let i = 0; i < Math.min(countOf(gaps), MAX_GAPS); i++)
    if (wordsAt(gaps, i).slice(0, GAP_LENGTH).includes(name)) return true;
  return false;
}

/** A pass must agree with what the record says of the command that it cites, and of those cited before it. */
function checkPass({ head, lists, cited = [] }: ContractDraft, problems: Problems): void {
  const verification = head.evidence_report?.verification;
  if (verification?.result !== 'pass') return;
  const { command, details } = verification;
  const contradict = (cause: string): void =>
    problems.add('VERIFICATION_CONTRADICTED', `${VERIFICATION}.result`, `is "pass", but ${cause}`);
  if (command && lastRunPassed(lists.commands_run, command) === false) {
    contradict(
      'the last run of its command in commands_run failed: once it passes, record that run as a new entry, such as "COMMAND -> exit 0 (second run)", or close in another state',
    );
  } else if (typeof details === 'string' && /^exit [1-9]\d*(;|$)/.test(details)) {
    contradict('its details record a failed run: run the check again, or close in another state');
  }
  // The last check is the verdict, so a passing run may follow a mistyped command. A bare claim may not.
  if (command && lastRunPassed(lists.commands_run, command)) return;
  for (const earlier of cited) {
    if (
      earlier.command === command ||
      (lastRunPassed(lists.commands_run, earlier.command) ?? !earlier.failed)
    )
      continue;
    if (isDisclosed(earlier.command, lists.open_gaps)) continue;
    contradict(
      `the earlier check ${quote(earlier.command)} failed: run it until it passes, or name it in open_gaps so that the delegator knows`,
    );
  }
}

/** Whether the parts of an envelope agree. Their keys and types were checked as each was written. */
export function checkParts(envelope: Partial<Envelope>, problems: Problems): void {
  const { agent_status, evidence_report, approval_request, failure_report } = envelope;
  if (agent_status?.agent_state === 'COMPLETE') checkComplete(envelope, problems);
  if (evidence_report?.verification) checkVerification(evidence_report.verification, problems);
  if (agent_status?.agent_state === 'APPROVAL_REQUEST' && isBlank(approval_request?.exact_content)) {
    problems.add(
      'APPROVAL_REQUEST_SHAPE',
      'approval_request.exact_content',
      'is required: write out exactly what is to be approved',
    );
  }
  for (const key of failure_report ? ['attempted', 'symptom', 'evidence'] : []) {
    if (hasContent(valueAt(failure_report, [key]))) continue;
    problems.add(
      'FAILURE_REPORT_SHAPE',
      `failure_report.${key}`,
      'must not be empty: fill it in, or set failure_report to null',
    );
  }
}

/** What a finalize asks beyond that. `needsVerifier`: the contract is bound to a plan task or a verifier. */
export function checkClose(draft: ContractDraft, needsVerifier: boolean, problems: Problems): void {
  const { agent_status, evidence_report, input_request } = draft.head;
  const { agent_state, next_action } = agent_status;
  if (agent_state === 'IN_PROGRESS') {
    problems.add(
      'CLOSING_STATE_REQUIRED',
      'agent_status.agent_state',
      'is IN_PROGRESS: set how the turn ends, as COMPLETE, NEEDS_VERIFICATION, NEEDS_INPUT, APPROVAL_REQUEST or BLOCKED',
    );
  }
  if (agent_state === 'NEEDS_INPUT') {
    const asked = !isBlank(input_request?.question) && hasContent(input_request?.options);
    if (!asked && !NAMES_OPTIONS.test(next_action.slice(0, OPTIONS_SEARCH_LENGTH))) {
      problems.add(
        'MISSING_FIELD',
        'input_request',
        'is required for NEEDS_INPUT: set it to {"question", "options"}, or name the options in next_action',
      );
    }
  }
  if (agent_state === 'COMPLETE' || agent_state === 'NEEDS_VERIFICATION') checkPass(draft, problems);
  if (agent_state !== 'COMPLETE') return;
  if (needsVerifier) {
    problems.add(
      'BLIND_VERIFICATION_REQUIRED',
      'agent_status.agent_state',
      'cannot be COMPLETE, since someone else verifies this work: close as NEEDS_VERIFICATION',
    );
  }
  if (evidence_report?.verification?.result === 'pass' && !evidence_report.verification.type) {
    problems.add(
      'EVIDENCE_REQUIRED',
      `${VERIFICATION}.type`,
      'is required, since a bare pass proves nothing: say how you checked, as command, code, semantic or self_review',
    );
  }
  if (Object.values(countsOf(draft)).every((count) => count === 0)) {
    problems.add('EVIDENCE_REQUIRED', 'evidence_report', 'holds no finding: add what you read, ran or saw');
  }
}
