import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { merged } from './json';
import { checkApprovalRequest } from '../approvals/approval-wait';
import { checkClose, checkParts, checkRequired } from './completeness';
import { blankDraft, envelopeOf, withStatus } from './draft';
import { Problems } from './problems';
import { conform, ENVELOPE } from './shape';

const DRAFT = blankDraft('a0123456789abcdef.0123456789ab');
const BLANK = envelopeOf(DRAFT);

/** What is checked as an envelope is written, and then as it closes. */
function checkEnvelope(given: unknown, problems: Problems) {
  const envelope = conform(ENVELOPE, given, '', problems) ?? {};
  checkRequired(given, problems);
  checkParts(envelope, problems);
}

function problemsOf(check: (problems: Problems) => void) {
  const problems = new Problems();
  check(problems);
  return problems.details;
}
const codesOf = (check: (problems: Problems) => void) =>
  [...new Set(problemsOf(check).map(({ code }) => code))].sort();

const status = (agent_status) => ({ agent_status });
const verified = (verification) => ({ evidence_report: { verification } });

it.each([
  [{}, []],
  [{ ...status({ agent_state: ' blocked ' }), work_phase: 'Planning ' }, []],
  [status({ next_action: ' ' }), ['MISSING_FIELD']],
  [status({ pending_steps: [1] }), ['FIELD_TYPE']],
  [{ evidence_report: null }, ['FIELD_TYPE']],
  [status({ work_phase: 'planning' }), ['MISPLACED_KEY']],
  [{ constructor: 1 }, ['UNKNOWN_FIELD']],
  [
    { evidence_report: { files_checked: [{ path: 'a', commit: 'abcdef1', line: 3 }] } },
    ['FILE_REFERENCE_SHAPE'],
  ],
  [verified({ type: 'semantic', command: 'x' }), ['VERIFICATION_SHAPE']],
  [verified({ type: 'Self_Review', reviewed: [' '] }), ['VERIFICATION_SHAPE']],
  [verified({ type: 'constructor' }), ['VERIFICATION_SHAPE']],
  [verified({ type: 'visual', requires_human: true }), []],
  [
    { failure_report: { attempted: 'a', symptom: 'b', evidence: ['c'], severity: 'fatal' } },
    ['FAILURE_REPORT_SHAPE'],
  ],
  [status({ agent_state: 'APPROVAL_REQUEST' }), ['APPROVAL_REQUEST_SHAPE']],
  [{ memory_delta: { anything: [null, { deep: 1 }] } }, []],
])('judges %j as %j', (patch, codes) => {
  expect(codesOf((problems) => checkEnvelope(merged(BLANK, patch), problems))).toEqual(codes);
});

it('names the repair for a slip and for a misplaced key', () => {
  const found = problemsOf((problems) =>
    checkEnvelope({ ...BLANK, work_phse: 'planning', open_gaps: [] }, problems),
  );
  expect(found.map(({ message }) => message)).toEqual([
    'work_phse is not a declared key (did you mean work_phase?)',
    'open_gaps belongs at evidence_report.open_gaps',
  ]);
});

it.each([
  ['pending', false],
  ['I need more input', false],
  ['keep the table or drop it?', true],
  ['Pick one: main, next', true],
  ['1) retry 2) stop', true],
])('takes %j as naming the options: %s', (next_action, named) => {
  const draft = withStatus(DRAFT, { agent_state: 'NEEDS_INPUT', next_action });
  expect(codesOf((problems) => checkClose(draft, false, problems))).toEqual(named ? [] : ['MISSING_FIELD']);
});

const folder = process.env.REMIT_TEST_VECTORS;

(folder ? it : it.skip)('agrees with every envelope in the folder that REMIT_TEST_VECTORS names', () => {
  const vectors = JSON.parse(readFileSync(join(folder as string, 'contract-envelopes.json'), 'utf8'));
  expect(vectors.length).toBeGreaterThan(0);
  for (const { name, envelope, expect: expected } of vectors) {
    const codes = codesOf((problems) => {
      checkEnvelope(envelope, problems);
      // A contract with no approvals, for which the store is never asked.
      checkApprovalRequest(undefined as never, {} as never, envelope, problems);
    });
    expect({ name, codes }).toEqual({ name, codes: expected === 'ok' ? [] : [...expected].sort() });
  }
});
