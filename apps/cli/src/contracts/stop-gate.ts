import { resolve } from 'node:path';
import type { ContractSummary, Output, TaskSummary } from '#protocol';
import { joinCommand } from '#protocol/commands';
import { RemitError } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import { report } from '../failure';
import type { Session } from '../session';
import { printable } from '../terminal';
import type { DraftFlags } from './drafts';
import { isSubagent, ownContracts, readStopEvent } from './stop-event';

/** `remit contract gate`: whether a coding agent may stop. */

type Verdict = Omit<Output<'gateContract'>, 'contract_id'> & { contract_id?: string };

/** To a coding agent's stop hook this code alone means "go on working". */
const GATE_REFUSES = 2;
/** What a task waits for while its assignee is not to work on it. */
const HOLD = /^(scope_review|dependency:.*|not_before|retry|pause|budget|dead_letter)$/;
/** A delegation can stay unacked for a while after its task has closed. */
const RECENTLY_CLOSED = 10;

const PASSED: Verdict = { allowed: true, degraded: false, rejections: 0, repairs: [] };

const refusal = (code: string, message: string): Verdict => ({
  ...PASSED,
  allowed: false,
  repairs: [{ code, field: '', message }],
});

const isUnderWay = ({ status, waiting_for }: TaskSummary): boolean =>
  status !== 'pending' && !waiting_for.some((reason) => HOLD.test(reason));

async function contractsInHand(session: Session, agent: string, tasks: TaskSummary[]): Promise<string[]> {
  const notInHand = new Set(tasks.filter((task) => !isUnderWay(task)).map(({ id }) => id));
  const all: ContractSummary[] = [];
  for (let after: string | null | undefined; after !== null;) {
    const page = await session.call('listContracts', { agent, status: 'open', after, limit: LIMITS.page });
    all.push(...page.contracts);
    after = page.next;
  }
  return all.filter(({ task_id }) => !notInHand.has(task_id ?? '')).map(({ contract_id }) => contract_id);
}

async function openTasks(session: Session, to: string): Promise<TaskSummary[]> {
  const all: TaskSummary[] = [];
  for (let after: string | null | undefined; after !== null;) {
    const page = await session.call('listTasks', { to, status: 'open', after, limit: LIMITS.page });
    all.push(...page.tasks);
    after = page.next;
  }
  return all;
}

/** The unacked mail that is no delegation. It is counted and not fetched, since that would deliver it. */
async function countUnread(session: Session, open: TaskSummary[]): Promise<number> {
  const { id: to, backlog } = (await session.call('whoami', {})).agent;
  const queued = open.filter(({ status }) => status === 'pending');
  if (backlog <= queued.length) return 0;
  const { tasks: closed } = await session.call('listTasks', { to, status: 'closed', limit: RECENTLY_CLOSED });
  let unread = backlog - queued.length;
  for (const { ref } of [...open.filter(({ status }) => status !== 'pending'), ...closed]) {
    if (unread === 0) break;
    const { status } = await session.call('getMessage', { ref });
    if (status === 'queued' || status === 'delivered') unread--;
  }
  return unread;
}

const askGate = (session: Session, contract_id: string): Promise<Verdict> =>
  session.call('gateContract', { contract_id }).catch((error: unknown) => {
    if (!(error instanceof RemitError) || !['NOT_FOUND', 'FORBIDDEN'].includes(error.code)) throw error;
    return refusal(error.code, error.message);
  });

async function judge(session: Session, draftId: string | undefined): Promise<Verdict[]> {
  const event = await readStopEvent();
  const agent = await session.client.identity();
  const tasks = await openTasks(session, agent);
  const held = draftId ? [draftId] : await contractsInHand(session, agent, tasks);
  const ids = draftId && !isSubagent(event) ? held : await ownContracts(event, held);
  const verdicts = await Promise.all(ids.map((id) => askGate(session, id)));
  // Only the host's event says whether this is the first try to stop.
  const isFirstTry = event !== undefined && !event.stop_hook_active && !isSubagent(event);
  // A failure to count must not turn a contract's refusal into an error, which would let the model stop.
  const unread = isFirstTry ? await countUnread(session, tasks).catch(() => 0) : 0;
  if (unread === 0) return verdicts;
  const advice = 'Call the tool receive with {"take_task":false}, or run `remit receive --ack`.';
  return [...verdicts, refusal('MAIL_UNREAD', `Messages that you have not acked: ${unread}. ${advice}`)];
}

/** The hook is given its credentials, which the model's shell does not have. */
function withCredentials(text: string, file: string | undefined): string {
  if (file === undefined) return text;
  const flag = joinCommand(['--creds', resolve(file)]);
  return text.replace(/`remit (contract [a-z]+|receive)/g, (command) => `${command} ${flag}`);
}

function explain({ contract_id, allowed, repairs }: Verdict): string[] {
  if (repairs.length === 0) return [];
  const subject = contract_id === undefined ? '' : `${contract_id}: `;
  const verdict = allowed
    ? 'The turn ends with its contract not finalized, marked degraded.'
    : `The turn cannot end yet.${subject && ' Repair the record; do not redo the work.'}`;
  return [subject + verdict, ...repairs.map(({ code, message }) => `  ${code}: ${message}`)];
}

const combined = (verdicts: Verdict[]): Verdict => ({
  contract_id: verdicts.length === 1 ? verdicts[0]?.contract_id : undefined,
  allowed: verdicts.every(({ allowed }) => allowed),
  degraded: verdicts.some(({ degraded }) => degraded),
  rejections: Math.max(0, ...verdicts.map(({ rejections }) => rejections)),
  repairs: verdicts.flatMap(({ repairs }) => repairs),
});

export async function gate(session: Session, { draftId }: DraftFlags): Promise<void> {
  try {
    const verdicts = await judge(session, draftId);
    const outcome = combined(verdicts);
    if (session.asJson) session.show(outcome, String);
    const text = verdicts.flatMap(explain).join('\n');
    if (text) process.stderr.write(`${printable(withCredentials(text, session.credentialsFile))}\n`);
    if (!outcome.allowed) process.exitCode = GATE_REFUSES;
  } catch (error) {
    const exitCode = report(error, session.asJson);
    process.exitCode = exitCode === GATE_REFUSES ? 1 : exitCode;
  }
}
