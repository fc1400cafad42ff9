import { EVIDENCE_LISTS, RemitError } from '#protocol';
import type { ContractDraft } from './draft';
import { type Edit, editsOf, type Write, type WriteOp } from './edits';
import { valueAt } from './json';
import type { Problems } from './problems';
import { below, conform, ENVELOPE, type Rule, ruleBelow } from './shape';

/** Whether a write is allowed. Only decisions ask, so a tighter rule changes nothing that is in the log. */

const MAX_PATH_KEYS = 16;
const MAX_FINDINGS_IN_A_WRITE = 20_000;
/** Harmless here, but not in every program that reads a contract and follows its paths. */
const RESERVED_KEYS = ['constructor', 'prototype'];
const AGENT_ID = 'agent_status.agent_id';

function ruleAt(path: string[], problems: Problems): Rule | undefined {
  const field = path.join('.');
  if (path.length > MAX_PATH_KEYS || path.some((key) => key === '' || RESERVED_KEYS.includes(key))) {
    const limits = `at most ${MAX_PATH_KEYS} keys, none of them empty, ${RESERVED_KEYS.join(' or ')}`;
    return problems.add('UNKNOWN_FIELD', field, `is no path: it takes ${limits}`);
  }
  let rule: Rule | undefined = ENVELOPE;
  let walked = '';
  for (const key of path) {
    rule &&= ruleBelow(rule, walked, key, problems);
    walked = below(walked, key);
  }
  return rule;
}

/** `value` is to be stored at `path`. Its findings are counted before any of them is read. */
function assertFewFindings(path: string[], value: unknown): void {
  let count = 0;
  for (const list of EVIDENCE_LISTS) {
    const home = ['evidence_report', list];
    const findings = path.every((key, i) => key === home[i]) && valueAt(value, home.slice(path.length));
    if (Array.isArray(findings)) count += findings.length;
  }
  if (count <= MAX_FINDINGS_IN_A_WRITE) return;
  throw new RemitError(
    'TOO_LARGE',
    `One write holds up to ${MAX_FINDINGS_IN_A_WRITE} findings, and this has ${count}. Send them in parts.`,
  );
}

/** The write without the parts that break a rule. */
function allowedPart(op: WriteOp, { field = '', value, patch = {} }: Write, problems: Problems): Write {
  if (op === 'fill') {
    assertFewFindings([], patch);
    return { patch: conform(ENVELOPE, patch, '', problems) };
  }
  const path = field.split('.');
  const rule = ruleAt(path, problems);
  if (!rule) return {};
  if (op === 'set') {
    assertFewFindings(path, value);
    return { field, value: conform(rule, value, field, problems) };
  }
  if (rule.type !== 'list' && rule.type !== 'any')
    return problems.add('FIELD_TYPE', field, 'is not a list: use set') ?? {};
  return { field, value: (conform(rule, [value], field, problems) as unknown[])[0] };
}

function isAllowedOn({ head }: ContractDraft, edit: Edit, problems: Problems): boolean {
  if ('list' in edit) return true;
  const field = edit.path.join('.');
  const old = valueAt(head, edit.path);
  if (edit.how === 'append' && !Array.isArray(old ?? []))
    return problems.add('FIELD_TYPE', field, 'holds no list: use set') ?? false;
  if (field !== AGENT_ID || edit.value === old) return true;
  const repair = `is ${old as string} and cannot be changed: leave it out`;
  return problems.add('AGENT_ID_FORMAT', field, repair) ?? false;
}

/** The edits that a write may make to this draft. Why it may not make the others goes to `problems`. */
export const allowedEdits = (draft: ContractDraft, op: WriteOp, write: Write, problems: Problems): Edit[] =>
  editsOf(op, Object.assign(allowedPart(op, write, problems), { observed: write.observed })).filter((edit) =>
    isAllowedOn(draft, edit, problems),
  );
