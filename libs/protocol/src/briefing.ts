import type { CallOperation } from './calls';
import { EVIDENCE_LISTS, ranEntry } from './envelope';
import { stringifyJson } from './json';
import type { Delivered, MessageOf } from './messages';
import type { ContractSummary, ContractView, EscalationView, TaskView } from './operations';
import { taskDependencies, taskMessages } from './task-history';
import { shorten, tailOf } from './text';

/** A contract in words, for the agent that works under it. The command line and the MCP tools show the same. */

export type RequestsSoFar = Record<string, object[]>;

const SHOWN_REQUESTS = 50;
const SHOWN_FINDINGS = 5;
const FINDING_LENGTH = 300;
const OUTPUT_LENGTH = 4000;
const CHECKS = 'checks (each must exit 0 after your last change)';

const COUNTED = {
  files_checked: ['file', 'files'],
  patterns_checked: ['search', 'searches'],
  commands_run: ['command', 'commands'],
  key_outputs: ['finding', 'findings'],
  verbatim_outputs: ['output', 'outputs'],
  open_gaps: ['gap', 'gaps'],
  cross_layer_impacts: ['impact', 'impacts'],
};

const asText = (value: unknown): string => (typeof value === 'string' ? value : stringifyJson(value));

/** Further lines are indented, so that no one's text can pose as a heading or a field. */
const indented = (value: unknown): string => asText(value).replace(/\r\n?|[\n\u2028\u2029]/g, '\n    ');

export function section(title: string, facts: Record<string, unknown>): string {
  const lines = Object.entries(facts).flatMap(([name, value]) => {
    if (value === undefined || value === null || ['{}', '[]'].includes(asText(value))) return [];
    if (!Array.isArray(value)) return [`${name}: ${indented(value)}`];
    return [`${name}:`, ...value.map((item) => `  - ${indented(item)}`)];
  });
  return [title, '', ...lines].join('\n');
}

export const instructionsSection = (
  instructions: Pick<TaskView['instructions'][number], 'from' | 'body'>[],
): string | false =>
  instructions.length > 0 &&
  section('# Instructions for this task', {
    follow: instructions.map(({ from, body }) =>
      typeof body === 'string' ? `${from}: ${body}` : { from, body },
    ),
  });

export const dependenciesSection = (dependencies: object[]): string | false =>
  dependencies.length > 0 && section('# Results of the tasks that this one depends on', { dependencies });

/** Such as "investigating, 4 files, 1 gap". */
export function progressOf({ phase, counts }: Pick<ContractSummary, 'phase' | 'counts'>): string {
  const found = EVIDENCE_LISTS.filter((list) => counts[list] > 0).map(
    (list) => `${counts[list]} ${COUNTED[list][counts[list] === 1 ? 0 : 1]}`,
  );
  return [...(phase ? [phase] : []), ...found].join(', ') || 'nothing yet';
}

const closesAs = ({
  verifier,
  plan_task_id,
}: {
  verifier?: string | null;
  plan_task_id?: string | null;
}): string =>
  (verifier ?? plan_task_id)
    ? 'NEEDS_VERIFICATION, since someone else verifies this work'
    : 'COMPLETE, with evidence and a passed check';

/** The fields of a briefing that its delegation has too. */
const IN_DELEGATION = ['goal', 'success_criteria', CHECKS, 'scope', 'deadline'];

const without = (names: string[], facts: Record<string, unknown>): Record<string, unknown> =>
  Object.fromEntries(Object.entries(facts).filter(([name]) => !names.includes(name)));

export function freshBriefing(
  delegation: Delivered<MessageOf<'task_delegation'>>,
  omitted: string[] = [],
): string {
  const { contract_id = '', task, from, turn } = delegation;
  return section(
    '# Your Contract',
    without(omitted, {
      contract_id,
      agent_id: contract_id.split('.')[0],
      task_id: task.id,
      turn,
      from,
      goal: task.description,
      success_criteria: task.success_criteria,
      [CHECKS]: task.checks,
      scope: delegation.scope,
      deadline: delegation.deadline,
      close_as: closesAs(task),
    }),
  );
}

export function resumedBriefing(
  contract: ContractView,
  requests: RequestsSoFar,
  omitted: string[] = [],
): string {
  const { agent_status, evidence_report } = contract.envelope;
  const last = contract.history.at(-1);
  const latest = EVIDENCE_LISTS.map((list): [string, string[]] => [
    contract.counts[list] > SHOWN_FINDINGS ? `${list} (the last ${SHOWN_FINDINGS})` : list,
    evidence_report[list].slice(-SHOWN_FINDINGS).map((finding) => shorten(asText(finding), FINDING_LENGTH)),
  ]);
  return section(
    '# Contract Draft (resumed)',
    without(omitted, {
      contract_id: contract.contract_id,
      agent_id: agent_status.agent_id,
      task_id: contract.task_id,
      turn: contract.turn,
      state: contract.state,
      task_status: contract.task_status,
      cut_reason: contract.cut_reason,
      last_close: last?.outcome && `${last.state}, then ${last.outcome.cause} by ${last.outcome.by}`,
      answer: last?.outcome?.answer,
      verifier_found: last?.outcome?.evidence,
      verifier_ran: last?.outcome?.checks?.map(({ command, exit_code, output = '' }) =>
        `${ranEntry(command, exit_code)}\n${exit_code === 0 ? '' : tailOf(output, OUTPUT_LENGTH)}`.trimEnd(),
      ),
      next_action: agent_status.next_action,
      pending_steps: agent_status.pending_steps,
      goal: contract.goal,
      success_criteria: contract.success_criteria,
      [CHECKS]: contract.checks,
      scope: contract.scope,
      close_as: closesAs(contract),
      so_far: progressOf(contract),
      ...Object.fromEntries(latest),
      ...requests,
    }),
  );
}

async function questionsOf(call: CallOperation, { task_id, agent }: ContractView): Promise<EscalationView[]> {
  const ids: string[] = [];
  for await (const { type, from, ref } of taskMessages(call, task_id as string))
    if (type === 'human_escalation' && from === agent) ids.push(ref);
  return Promise.all(ids.slice(-SHOWN_REQUESTS).map((id) => call('getEscalation', { id })));
}

/** A field of the briefing, with one line of JSON for each request. */
function listOf(name: string, requests: object[]): RequestsSoFar {
  if (requests.length === 0) return {};
  const title = requests.length < SHOWN_REQUESTS ? name : `${name} (the last ${SHOWN_REQUESTS})`;
  return { [title]: requests.slice(-SHOWN_REQUESTS) };
}

/** The sub-tasks, questions and approvals of a contract's task, oldest first, each with its outcome. */
export async function requestsSoFar(call: CallOperation, contract: ContractView): Promise<RequestsSoFar> {
  const { task_id: parent_task_id, history } = contract;
  const [children, questions, approvals] = await Promise.all([
    parent_task_id === null ? { tasks: [] } : call('listTasks', { parent_task_id, limit: SHOWN_REQUESTS }),
    parent_task_id === null ? [] : questionsOf(call, contract),
    Promise.all(
      contract.approvals.slice(-SHOWN_REQUESTS).map((approval_id) => call('getApproval', { approval_id })),
    ),
  ]);
  const tasks = await Promise.all(children.tasks.toReversed().map(({ id }) => call('getTask', { id })));
  const brief = (value: unknown): string | undefined =>
    value === null || value === undefined ? undefined : shorten(asText(value), FINDING_LENGTH);
  const answered = history.filter(({ outcome }) => outcome?.cause === 'answered');
  return {
    ...listOf(
      'sub_tasks',
      tasks.map(({ id, to, description, status, result, reason }) => ({
        task_id: id,
        to,
        description: brief(description),
        status,
        result: brief(result ?? reason),
      })),
    ),
    ...listOf(
      'questions',
      questions.map(({ id, question, status, answer }) => ({
        escalation_id: id,
        question: brief(question),
        status,
        answer: brief(answer),
      })),
    ),
    ...listOf(
      'answered_closes',
      answered.map(({ state, next_action, outcome }) => ({
        state,
        next_action,
        answer: brief(outcome?.answer),
      })),
    ),
    ...listOf(
      'approvals',
      approvals.map(({ approval_id, commands, status, steps }) => ({
        approval_id,
        commands: brief(commands),
        status,
        exit_codes: steps.map(({ exit_code }) => exit_code),
      })),
    ),
  };
}

async function briefDependencies(call: CallOperation, { id, depends_on }: TaskView): Promise<object[]> {
  const shown: object[] = [];
  if (depends_on.length === 0) return shown;
  for await (const { task_id, result } of taskDependencies(call, id)) {
    const text = asText(result);
    shown.push({ task_id, result: text.length > OUTPUT_LENGTH ? shorten(text, OUTPUT_LENGTH) : result });
    if (shown.length === SHOWN_REQUESTS) break;
  }
  return shown.length < depends_on.length
    ? [...shown, { not_shown: depends_on.length - shown.length }]
    : shown;
}

/**
 * What to show with a message that starts or resumes a turn; undefined for any other. With `besideMessage`,
 * it leaves out what the message says.
 */
export async function briefingFor(
  message: Delivered,
  call: CallOperation,
  { besideMessage = false } = {},
): Promise<string | undefined> {
  const { contract_id } = message;
  const resumes = message.type === 'notice' && message.event === 'contract.resumed';
  if (typeof contract_id !== 'string' || !(resumes || message.type === 'task_delegation')) return undefined;
  // The delivery's attempt says nothing here: a task that was given back costs none, however far it had got.
  const contract = await call('getContract', { contract_id, timeline_before: 0 });
  const requests = await requestsSoFar(call, contract);
  const isFresh = !contract.adopted && contract.turn === 1 && Object.keys(requests).length === 0;
  const showsTerms = besideMessage && message.type === 'task_delegation';
  const omitted = showsTerms ? IN_DELEGATION : [];
  const briefing =
    message.type === 'task_delegation' && isFresh
      ? freshBriefing(message, omitted)
      : resumedBriefing(contract, requests, omitted);
  if (contract.task_id === null) return briefing;
  const task = await call('getTask', { id: contract.task_id });
  return [
    briefing,
    !showsTerms && dependenciesSection(await briefDependencies(call, task)),
    instructionsSection(task.instructions),
  ]
    .filter(Boolean)
    .join('\n\n');
}
