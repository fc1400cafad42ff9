import { bodyOf, type Context, escalate, isActive, notify, type Proposal, type Question } from '#domain';
import {
  type ClosingState,
  type Envelope,
  type MessageOf,
  type NoticeFacts,
  type OwnFacts,
  shorten,
} from '#protocol';
import { isBlank } from '../envelope/json';
import { verifierToAsk, workedOn } from '../permissions';
import type { ContractsState, OpenContract } from '../state';
import { checksOf } from './checks';

/** Who is told when a turn closes short of COMPLETE. The contract has the whole text; a notice has enough to act on. */

export interface Route {
  events: Proposal[];
  escalation_id?: string;
  verifier?: string;
}

const TEXT_LENGTH = 20_000;
const OPTION_LENGTH = 1000;
const MAX_OPTIONS = 50;

const brief = (text: string): string => shorten(text, TEXT_LENGTH);

export function askHumans(
  { terms, helpers }: OpenContract,
  question: Question,
  context: Context,
  rework?: true,
): Route & { escalation_id: string } {
  const { contract_id, agent, task_id, escalation_path } = terms;
  const asked = { ...question, task_id, contract_id, blocking: true };
  const opened = escalate(
    context,
    agent,
    { kind: 'contract', contract_id, helpers, rework },
    asked,
    escalation_path,
  );
  return { events: [opened], escalation_id: opened.escalation_id };
}

type ContractNotice = `contract.${'needs_input' | 'needs_verification' | 'verdict_overdue' | 'rework_limit'}`;

function tell<Event extends ContractNotice>(
  contract: OpenContract,
  recipient: string,
  event: Event,
  facts: OwnFacts<Event, 'contract_id' | 'task_id' | 'agent'>,
  context: Context,
): Proposal {
  const { contract_id, agent, task_id, delegators } = contract.terms;
  const instance = recipient === delegators[0] ? contract.from_instance : undefined;
  return notify(context, recipient, event, { contract_id, task_id, agent, ...facts } as NoticeFacts[Event], {
    instance,
    caused_by: agent,
  });
}

export function tellDelegator<Event extends ContractNotice>(
  state: ContractsState,
  contract: OpenContract,
  event: Event,
  facts: OwnFacts<Event, 'contract_id' | 'task_id' | 'agent'>,
  context: Context,
): Proposal[] {
  const delegator = state.identities.get(contract.terms.delegators[0] ?? '');
  return isActive(delegator) ? [tell(contract, delegator.id, event, facts, context)] : [];
}

/** `problem` continues "dev's contract ID". */
export function askHumansForVerdict(
  contract: OpenContract,
  close: number,
  problem: string,
  context: Context,
): ReturnType<typeof askHumans> {
  const { contract_id, agent } = contract.terms;
  const question = `${agent}'s contract ${contract_id} ${problem}. Give a verdict with \`remit contract verify --draft-id ${contract_id} --close ${close}\`; an answer here sends it back to ${agent} unverified.`;
  return askHumans(contract, { reason: 'needs_verification', question }, context);
}

function forInput(
  state: ContractsState,
  contract: OpenContract,
  envelope: Envelope,
  context: Context,
): Route {
  const { input_request, agent_status } = envelope;
  const question = brief(
    isBlank(input_request?.question) ? agent_status.next_action : (input_request?.question as string),
  );
  const options = (input_request?.options ?? [])
    .slice(0, MAX_OPTIONS)
    .map((option) => shorten(option, OPTION_LENGTH));
  const facts = { question, options, next_action: brief(agent_status.next_action) };
  const delegator = state.identities.get(contract.terms.delegators[0] ?? '');
  const told = tellDelegator(state, contract, 'contract.needs_input', facts, context);
  // A human looks at the queue sooner than at an inbox.
  if (isActive(delegator) && delegator.role !== 'human' && !workedOn(contract, delegator.id))
    return { events: told };
  const { events, escalation_id } = askHumans(contract, { reason: 'needs_input', ...facts }, context);
  return { events: [...events, ...told], escalation_id };
}

function forVerdict(
  state: ContractsState,
  contract: OpenContract,
  commit: string | undefined,
  context: Context,
): Route {
  const { task_id, position } = contract.terms;
  const verifier = verifierToAsk(state, contract);
  const close = (contract.history?.length ?? 0) + 1;
  if (verifier === undefined) return askHumansForVerdict(contract, close, 'needs a verifier', context);
  const task =
    task_id === undefined ? undefined : bodyOf<MessageOf<'task_delegation'>>(context.entry(position)).task;
  // The goal, and nothing of what the producer says about its own work.
  const facts = {
    goal: task?.description,
    success_criteria: task?.success_criteria ?? [],
    checks: checksOf(contract, context),
    plan_task_id: contract.plan_task_id,
    close,
    commit,
  };
  return { events: [tell(contract, verifier, 'contract.needs_verification', facts, context)], verifier };
}

export function route(
  state: ContractsState,
  contract: OpenContract,
  envelope: Envelope,
  commit: string | undefined,
  context: Context,
): Route {
  const { agent_status, failure_report, approval_request } = envelope;
  const { agent } = contract.terms;
  switch (agent_status.agent_state as ClosingState) {
    case 'COMPLETE':
      return { events: [] };
    case 'NEEDS_INPUT':
      return forInput(state, contract, envelope, context);
    case 'NEEDS_VERIFICATION':
      return forVerdict(state, contract, commit, context);
    case 'BLOCKED': {
      const failure = failure_report
        ? `\nTried: ${failure_report.attempted}\nSaw: ${failure_report.symptom}`
        : '';
      const question = brief(`${agent} is blocked. Next: ${agent_status.next_action}${failure}`);
      return askHumans(contract, { reason: 'blocked', question, urgency: 'high' }, context);
    }
    case 'APPROVAL_REQUEST': {
      // Never shortened: what is approved is what was shown.
      const question = `${agent} asks for approval of exactly this:\n${approval_request?.exact_content}`;
      return askHumans(
        contract,
        { reason: 'approval_request', question, options: ['approve', 'reject'], urgency: 'high' },
        context,
      );
    }
  }
}
