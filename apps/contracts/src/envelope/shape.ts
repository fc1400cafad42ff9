import {
  AGENT_STATES,
  byList,
  COMMIT,
  ExactNumber,
  isJsonObject,
  nearest,
  quote,
  type RejectionCode,
  WORK_PHASES,
} from '#protocol';
import { type Fields, isBlank, own } from './json';
import type { Problems } from './problems';

/** The keys, types and spellings of an envelope, which every write is checked for. */

export interface Rule {
  type: 'text' | 'list' | 'object' | 'any';
  /** It must be there in a whole envelope. Anything else may be null. */
  required?: true;
  fields?: Record<string, Rule>;
  /** It takes its declared fields only. */
  closed?: true;
  item?: Rule;
  /** It is an evidence list, which only grows. */
  grows?: true;
  /** The stored spelling of a word. It also applies to the writes in the log, so it must stay as it is. */
  spell?(text: string): string | undefined;
  /** Checks more than the type, and gives the value as it is stored. */
  validate?(value: never, path: string, problems: Problems): unknown;
}

const ANY: Rule = { type: 'any' };
const TEXT: Rule = { type: 'text' };
const WORD: Rule = { type: 'text', spell: (text) => text.trim().toLowerCase() };
const TEXTS: Rule = { type: 'list', item: { type: 'text', required: true } };

function oneOf(code: RejectionCode, words: readonly string[]): Rule {
  const spell = (text: string): string | undefined =>
    words.find((word) => word.toLowerCase() === text.trim().toLowerCase());
  const validate = (text: string, path: string, problems: Problems): unknown =>
    spell(text) ?? problems.add(code, path, `cannot be ${quote(text)}: use one of ${words.join(', ')}`);
  return { type: 'text', spell, validate };
}

function validateFinding(finding: unknown, path: string, problems: Problems): unknown {
  if (typeof finding !== 'string' && !isJsonObject(finding)) {
    return problems.add('FIELD_TYPE', path, `takes text or an object for each entry, not ${kindOf(finding)}`);
  }
  const empty = isJsonObject(finding) ? Object.keys(finding).length === 0 : isBlank(finding);
  return empty ? problems.add('MISSING_FIELD', path, 'takes no blank entry: say what you found') : finding;
}

function validateFile(file: unknown, path: string, problems: Problems): unknown {
  if (typeof file !== 'string' && !isJsonObject(file)) return validateFinding(file, path, problems);
  const isReference = ({ path, commit, changed, ...more }: Fields): boolean =>
    !isBlank(path) &&
    (commit === undefined ? changed !== undefined : typeof commit === 'string' && COMMIT.test(commit)) &&
    (changed === undefined || changed === true) &&
    Object.keys(more).length === 0;
  if (isJsonObject(file) ? isReference(file) : !isBlank(file)) return file;
  const repair =
    'takes a path, {"path", "commit"} with a commit of 7 to 64 hex digits, or {"path", "changed": true}';
  return problems.add('FILE_REFERENCE_SHAPE', path, repair);
}

const validateAgentId = (id: string, path: string, problems: Problems): unknown =>
  /^a[0-9a-f]{16,}$/.test(id)
    ? id
    : problems.add(
        'AGENT_ID_FORMAT',
        path,
        'is "a" and 16 or more hex digits. The bus mints it: leave it out',
      );

const section = (fields: Record<string, Rule>): Rule => ({
  type: 'object',
  required: true,
  closed: true,
  fields,
});
const report = (fields: Record<string, Rule>): Rule => ({ type: 'object', fields });

export const ENVELOPE = section({
  agent_status: section({
    agent_state: { ...oneOf('PLAN_STATUS', AGENT_STATES), required: true },
    agent_id: { type: 'text', required: true, validate: validateAgentId },
    pending_steps: { ...TEXTS, required: true },
    next_action: { type: 'text', required: true },
  }),
  evidence_report: section({
    ...byList<Rule>((list) => ({
      type: 'list',
      required: true,
      grows: true,
      item: {
        type: 'any',
        required: true,
        validate: list === 'files_checked' ? validateFile : validateFinding,
      },
    })),
    verification: report({ result: WORD, type: WORD, command: TEXT, method: TEXT }),
  }),
  work_phase: oneOf('WORK_PHASE_SHAPE', WORK_PHASES),
  report_prose: TEXT,
  input_request: report({ question: TEXT, options: TEXTS }),
  approval_request: report({
    exact_content: TEXT,
    approval_id: TEXT,
    commands: TEXTS,
    commit: TEXT,
    operation: TEXT,
  }),
  failure_report: report({
    attempted: TEXT,
    symptom: TEXT,
    evidence: { type: 'list', item: ANY },
    component: TEXT,
    severity: oneOf('FAILURE_REPORT_SHAPE', ['info', 'warning', 'error']),
  }),
  consolidation_report: ANY,
  user_facing_summary: ANY,
  memory_delta: ANY,
});

export const below = (path: string, key: string): string => (path ? `${path}.${key}` : key);

/** Where each declared key belongs. Of two with one name, the one in a closed section counts. */
const PATH_OF_KEY = new Map<string, string>();
for (const queue: [string, Rule][] = [['', ENVELOPE]]; queue.length > 0;) {
  const [path, { fields = {} }] = queue.shift() as [string, Rule];
  for (const [key, rule] of Object.entries(fields)) {
    if (!PATH_OF_KEY.has(key)) PATH_OF_KEY.set(key, below(path, key));
    queue.push([below(path, key), rule]);
  }
}

function kindOf(value: unknown): string {
  if (value === null) return 'null';
  if (value instanceof ExactNumber) return 'a number';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'an object';
  return typeof value === 'string' ? 'text' : `a ${typeof value}`;
}

const KINDS = { text: 'text', list: 'a list', object: 'an object' };

/** The rule for a key of the object at `path`; undefined if it may not have that key. */
export function ruleBelow(rule: Rule, path: string, key: string, problems: Problems): Rule | undefined {
  const field = below(path, key);
  if (key === '__proto__') return problems.add('UNKNOWN_FIELD', field, 'is a reserved name: choose another');
  if (rule.type === 'text' || rule.type === 'list') {
    return problems.add('FIELD_TYPE', field, `is no field, since ${path} is ${KINDS[rule.type]}`);
  }
  const declared = own<Rule>(rule.fields, key);
  if (declared || !rule.closed) return declared ?? ANY;
  if (PATH_OF_KEY.has(key)) return problems.add('MISPLACED_KEY', field, `belongs at ${PATH_OF_KEY.get(key)}`);
  const known = Object.keys(rule.fields ?? {});
  const near = nearest(key, known) ?? nearest(key, [...PATH_OF_KEY.keys()]);
  const repair = near ? `did you mean ${PATH_OF_KEY.get(near)}?` : `the keys here are ${known.join(', ')}`;
  return problems.add('UNKNOWN_FIELD', field, `is not a declared key (${repair})`);
}

/** The value as it is stored. What breaks a rule is left out of it, and goes to `problems`. */
export function conform(rule: Rule, value: unknown, path: string, problems: Problems): unknown {
  if (value === null && !rule.required) return null;
  if (rule.type !== 'any' && kindOf(value) !== KINDS[rule.type]) {
    return problems.add('FIELD_TYPE', path, `must be ${KINDS[rule.type]}, not ${kindOf(value)}`);
  }
  if (rule.validate) return rule.validate(value as never, path, problems);
  if (rule.spell) return rule.spell(value as string);
  if (Array.isArray(value)) {
    const items = value.map((item) => conform(rule.item ?? ANY, item, path, problems));
    return items.filter((item) => item !== undefined);
  }
  if (!isJsonObject(value)) return value;
  const fields: Fields = {};
  for (const key in value) {
    const inner = ruleBelow(rule, path, key, problems);
    const kept = inner && conform(inner, value[key], below(path, key), problems);
    if (kept !== undefined) fields[key] = kept;
  }
  return fields;
}
