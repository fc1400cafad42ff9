import { EVIDENCE_LISTS, ranEntry } from './envelope';
import { stringifyJson } from './json';
import type { Delivered, MessageOf } from './messages';
import type { ContractSummary, ContractView } from './operations/contracts';
import { shorten, tailOf } from './text';

/** A contract in words, for the agent that works under it. The command line and the MCP tools show the same. */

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

export function freshBriefing(delegation: Delivered<MessageOf<'task_delegation'>>): string {
  const { contract_id = '', task, from, turn } = delegation;
  return section('# Your Contract', {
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
  });
}

export function resumedBriefing(contract: ContractView): string {
  const { agent_status, evidence_report } = contract.envelope;
  const last = contract.history.at(-1);
  const latest = EVIDENCE_LISTS.map((list): [string, string[]] => [
    contract.counts[list] > SHOWN_FINDINGS ? `${list} (the last ${SHOWN_FINDINGS})` : list,
    evidence_report[list].slice(-SHOWN_FINDINGS).map((finding) => shorten(asText(finding), FINDING_LENGTH)),
  ]);
  return section('# Contract Draft (resumed)', {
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
  });
}

/** What to show with a message that starts or resumes a turn; undefined for any other. */
export async function briefingFor(
  message: Delivered,
  read: (contractId: string) => Promise<ContractView>,
): Promise<string | undefined> {
  const { contract_id } = message;
  if (typeof contract_id !== 'string') return undefined;
  if (message.type === 'notice')
    return message.event === 'contract.resumed' ? resumedBriefing(await read(contract_id)) : undefined;
  if (message.type !== 'task_delegation') return undefined;
  if (message.turn === 1 && message.delivery.attempt === 1) return freshBriefing(message);
  const contract = await read(contract_id);
  return contract.adopted || contract.turn > 1 ? resumedBriefing(contract) : freshBriefing(message);
}
