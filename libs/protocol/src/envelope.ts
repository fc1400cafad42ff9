/** What an agent writes in a contract. This file loads nothing, so a command line can afford it. */

export const CLOSING_STATES = [
  'BLOCKED',
  'NEEDS_INPUT',
  'APPROVAL_REQUEST',
  'NEEDS_VERIFICATION',
  'COMPLETE',
] as const;
export type ClosingState = (typeof CLOSING_STATES)[number];

export const AGENT_STATES = ['IN_PROGRESS', ...CLOSING_STATES] as const;
export type AgentState = (typeof AGENT_STATES)[number];

export const WORK_PHASES = ['framing', 'investigating', 'planning', 'executing', 'verifying'] as const;
export type WorkPhase = (typeof WORK_PHASES)[number];

export const EVIDENCE_LISTS = [
  'files_checked',
  'patterns_checked',
  'commands_run',
  'key_outputs',
  'verbatim_outputs',
  'open_gaps',
  'cross_layer_impacts',
] as const;
export type EvidenceList = (typeof EVIDENCE_LISTS)[number];

export const isEvidenceList = (name: unknown): name is EvidenceList =>
  EVIDENCE_LISTS.includes(name as EvidenceList);

/** One value for each of the seven lists. */
export function byList<Value>(valueOf: (list: EvidenceList) => Value): Record<EvidenceList, Value> {
  const values = {} as Record<EvidenceList, Value>;
  for (const list of EVIDENCE_LISTS) values[list] = valueOf(list);
  return values;
}

export const COMMIT = /^[0-9a-f]{7,64}$/i;

/** The commit that a result or a finding names, as `{"commit": HASH}`, in lower case. */
export function commitIn(value: unknown): string | undefined {
  const commit = (value as { commit?: unknown } | null | undefined)?.commit;
  return typeof commit === 'string' && COMMIT.test(commit) ? commit.toLowerCase() : undefined;
}

/** Whether both are known, and are not one commit. Either may be abbreviated. */
export const areOtherCommits = (a: string | undefined, b: string | undefined): boolean =>
  a !== undefined && b !== undefined && !a.startsWith(b) && !b.startsWith(a);

/** Text, or an object. In `files_checked` it is a path, `{path, commit}` or `{path, changed: true}`. */
export type Finding = string | Record<string, unknown>;

export interface Verification {
  /** `pass` is what COMPLETE needs. */
  result?: string;
  /** `command` and `code` need `command`, `semantic` needs `requires_human`, `self_review` needs `reviewed`. */
  type?: string;
  command?: string;
  requires_human?: unknown;
  reviewed?: unknown;
  method?: string;
  details?: unknown;
  [own: string]: unknown;
}

export interface InputRequest {
  question?: string;
  options?: string[];
}

export interface ApprovalRequest {
  exact_content?: string;
  approval_id?: string;
  /** Without an `approval_id`, finalizing requests an approval of these. */
  commands?: string[];
  commit?: string;
  operation?: string;
  [own: string]: unknown;
}

export interface FailureReport {
  attempted?: string;
  symptom?: string;
  evidence?: Finding[];
  component?: string;
  severity?: 'info' | 'warning' | 'error';
}

export interface AgentStatus {
  agent_state: AgentState;
  agent_id: string;
  pending_steps: string[];
  next_action: string;
}

export interface Envelope {
  agent_status: AgentStatus;
  evidence_report: Record<EvidenceList, Finding[]> & { verification?: Verification | null };
  work_phase?: WorkPhase | null;
  report_prose?: string | null;
  input_request?: InputRequest | null;
  approval_request?: ApprovalRequest | null;
  failure_report?: FailureReport | null;
  consolidation_report?: unknown;
  user_facing_summary?: unknown;
  memory_delta?: unknown;
}

export interface EnvelopePatch extends Partial<Omit<Envelope, 'agent_status' | 'evidence_report'>> {
  agent_status?: Partial<AgentStatus>;
  evidence_report?: Partial<Envelope['evidence_report']>;
}

/** The status that COMPLETE needs. */
export const DONE = {
  agent_state: 'COMPLETE',
  pending_steps: [],
  next_action: 'done',
} satisfies Partial<AgentStatus>;

/** The codes in the `details` of CONTRACT_REJECTED. */
export type RejectionCode =
  | 'MISSING_FIELD'
  | 'FIELD_TYPE'
  | 'UNKNOWN_FIELD'
  | 'MISPLACED_KEY'
  | 'PLAN_STATUS'
  | 'WORK_PHASE_SHAPE'
  | 'AGENT_ID_FORMAT'
  | 'COMPLETE_SHAPE'
  | 'VERIFICATION_RESULT'
  | 'VERIFICATION_CONTRADICTED'
  | 'VERIFICATION_SHAPE'
  | 'APPROVAL_REQUEST_SHAPE'
  | 'FAILURE_REPORT_SHAPE'
  | 'FILE_REFERENCE_SHAPE'
  | 'APPROVAL_ID_NOT_PENDING'
  | 'CLOSING_STATE_REQUIRED'
  | 'BLIND_VERIFICATION_REQUIRED'
  | 'EVIDENCE_REQUIRED'
  | 'CHECK_NOT_PASSED';

const EXIT = ' -> exit ';
const UNEXPECTED_OUTPUT = ', without the expected output';

/** How a command that was run reads in `commands_run`. */
export const ranEntry = (command: string, exitCode: number, passed = exitCode === 0): string =>
  `${command}${EXIT}${exitCode}${exitCode === 0 && !passed ? UNEXPECTED_OUTPUT : ''}`;

export interface Run {
  command: string;
  passed: boolean;
}

/** The run in an entry of `commands_run`: a `ranEntry`, which a remark may follow, or `{command, exit_code}`. */
export function readRanEntry(entry: Finding): Run | undefined {
  if (typeof entry !== 'string') {
    const { command, exit_code } = entry;
    return typeof command === 'string' && typeof exit_code === 'number'
      ? { command, passed: exit_code === 0 }
      : undefined;
  }
  const at = entry.lastIndexOf(EXIT);
  const outcome = entry.slice(at + EXIT.length);
  const exitCode = Number.parseInt(outcome, 10);
  if (at < 0 || Number.isNaN(exitCode)) return undefined;
  return { command: entry.slice(0, at), passed: exitCode === 0 && !outcome.includes(UNEXPECTED_OUTPUT) };
}

/** How a command's output reads in `verbatim_outputs`. */
export const outputEntry = (command: string, output: string): string => `$ ${command}\n${output}`;
