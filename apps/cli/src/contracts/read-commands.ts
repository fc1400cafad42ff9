import type { Command } from 'commander';
import type { AgentState, ContractSummary, ContractView, Params } from '#protocol';
import { progressOf } from '#protocol/briefing';
import { isJsonObject } from '#protocol/json';
import { UsageError } from '../failure';
import { paged, type Paging } from '../options';
import { action, type Session } from '../session';
import { age, briefLine, fields, json, printable, table } from '../terminal';
import { type DraftFlags, draftIdOption, pathOf, target } from './drafts';

interface ListFlags
  extends Paging, Pick<Params<'listContracts'>, 'status' | 'cut' | 'agent' | 'verifier' | 'tree'> {
  state?: string;
  task?: string;
}

function stateOf({ state, task_status, cut_reason, degraded, assurance }: ContractSummary): string {
  const remarks = [assurance ?? task_status, cut_reason, degraded && 'degraded'].filter(Boolean);
  return remarks.length > 0 ? `${state} (${remarks.join(', ')})` : state;
}

const glance = (contract: ContractSummary): string =>
  `${progressOf(contract)}, ${age(contract.last_activity_at)} ago`;

function contractView(contract: ContractView): string {
  const { contract_id, agent, task_id, goal, success_criteria, result, approvals, history } = contract;
  const closes = history.map(({ at, state, outcome }) => {
    const then = outcome
      ? `, ${outcome.cause} by ${outcome.by}: ${briefLine(outcome.answer ?? outcome.evidence, 200)}`
      : '';
    return `${at} ${state}${then}`;
  });
  const facts = {
    contract_id,
    agent,
    task_id,
    state: stateOf(contract),
    close: contract.close,
    verified_by: contract.verified_by,
    progress: glance(contract),
    goal,
    success_criteria,
    result,
    approvals,
  };
  return `${fields({ ...facts, history: closes.join('\n') })}\n\n${json(contract.envelope)}`;
}

const timelineView = ({ timeline }: ContractView): string =>
  table(
    timeline.map(({ at, event, field, by, summary }) => ({
      at,
      event,
      what: field ?? by,
      summary: briefLine(summary),
    })),
    'Nothing has been written.',
  );

function valueAt(root: unknown, path: string): unknown {
  const step = (at: unknown, key: string): unknown =>
    (isJsonObject(at) || Array.isArray(at)) && Object.hasOwn(at, key)
      ? (at as Record<string, unknown>)[key]
      : undefined;
  return path.split('.').reduce(step, root);
}

async function view(
  session: Session,
  id: string | undefined,
  flags: DraftFlags & { field?: string; timeline?: boolean },
): Promise<void> {
  const { contract_id } = await target(session, { draftId: id ?? flags.draftId });
  const contract = await session.call('getContract', { contract_id });
  if (flags.field === undefined)
    return session.show(contract, () => (flags.timeline ? timelineView : contractView)(contract));
  const value = [contract.envelope, contract]
    .map((root) => valueAt(root, pathOf(flags.field as string)))
    .find((each) => each !== undefined);
  if (value === undefined)
    throw new UsageError(`The contract has no ${flags.field}. Without --field you see all that it has.`);
  process.stdout.write(`${typeof value === 'string' && !session.asJson ? printable(value) : json(value)}\n`);
}

async function list(session: Session, { state, task, ...filter }: ListFlags): Promise<void> {
  const answer = await session.call('listContracts', {
    ...filter,
    state: state?.trim().toUpperCase() as AgentState,
    task_id: task,
  });
  const rows = answer.contracts.map((each) => ({
    id: each.contract_id,
    agent: each.agent,
    task: each.task_id,
    state: stateOf(each),
    progress: glance(each),
  }));
  session.show(answer, () => table(rows, 'No contracts.'));
}

export function addReading(contract: Command): void {
  contract
    .command('view [id]')
    .description('show a contract')
    .addOption(draftIdOption())
    .option('--field <path>', 'only this field, such as agent_status.next_action')
    .option('--timeline', 'when each phase and finding was written')
    .action(action(view));
  paged(contract.command('list'))
    .description('list contracts: open work first, newest first')
    .option('--state <state>', 'only those finalized so, or IN_PROGRESS')
    .option('--status <status>', 'open, waiting, closed, or active for the first two')
    .option('--cut', 'only turns that were reaped')
    .option('--agent <id>', "only this agent's")
    .option('--verifier <id>', 'only those that name this verifier')
    .option('--task <id>', "only this task's")
    .option('--tree <task>', 'only those of this task and all below it')
    .action(action(list));
}
