import { type Context, type Proposal, waitMs } from '#domain';
import { RemitError } from '#protocol';
import { Fifo } from '#util';
import type { ContractDraft } from './envelope/draft';
import type { ContractsState, OpenContract } from './state';
import { draftOf } from './turns/transitions';

/** How much one identity may ask of this service. Its use of the log is bounded by the shared quota. */

const KIB = 1024;

const MAX_DRAFTS_WITHOUT_TASK = 1000;
/** Outside the evidence lists. A write copies the objects that it changes, so these bound its cost. */
const MAX_FIELDS = 5000;
const MAX_VALUES = 20_000;

/** What a change is for. The nearer it is to ending the work, the further it may pass each limit. */
export type Purpose = 'recording' | 'closingFields' | 'waiting' | 'handingIn' | 'completing';

const ROOM: Record<Purpose, { bytes: number; values: number; memoryShare: number }> = {
  recording: { bytes: 0, values: 0, memoryShare: 1 },
  closingFields: { bytes: 256 * KIB, values: 200, memoryShare: 1.1 },
  waiting: { bytes: 1024 * KIB, values: 400, memoryShare: 1.2 },
  handingIn: { bytes: 1088 * KIB, values: 600, memoryShare: 1.3 },
  completing: { bytes: Infinity, values: 800, memoryShare: 1.3 },
};
/** However much memory its owner holds, a contract can end with a change that takes this much more. */
const SHORT_ENDING_MEMORY = 64 * KIB;

/** Upper estimates of the heap, in bytes, beside two for each byte of text. */
const MEMORY = { contract: 2048, value: 256, mark: 64 };

/** An upper estimate of a contract's memory. One that nothing was written to counts for nothing. */
export function memoryOf({ draft, key_bytes = 0 }: OpenContract): number {
  if (!draft) return 0;
  // The stored text of a number can be longer than what was sent.
  let findingsLength = 0;
  for (const { length } of Object.values(draft.lists)) findingsLength += length;
  const text = 2 * Math.max(draft.bytes, findingsLength);
  const structure = draft.size.values * MEMORY.value + Fifo.size(draft.timeline) * MEMORY.mark;
  return MEMORY.contract + text + structure + key_bytes;
}

const tooLarge = (message: string): RemitError => new RemitError('TOO_LARGE', message);

function hasTooManyValues(
  { size: before }: ContractDraft,
  { size: after }: ContractDraft,
  room: number,
): boolean {
  return (
    after.fields > Math.max(before.fields, MAX_FIELDS + room) ||
    after.values > Math.max(before.values, MAX_VALUES + room)
  );
}

function memoryFits(
  state: ContractsState,
  before: OpenContract,
  after: OpenContract,
  purpose: Purpose,
  { config }: Context,
): boolean {
  const { terms, finalized } = after;
  // These end the contract at once, which frees all that it holds.
  if (purpose === 'completing' && (terms.task_id === undefined || finalized?.responds)) return true;
  const growth = memoryOf(after) - memoryOf(before);
  if ((purpose === 'completing' || purpose === 'handingIn') && growth <= SHORT_ENDING_MEMORY) return true;
  return (state.memory.get(terms.agent) ?? 0) + growth <= config.contractMemory * ROOM[purpose].memoryShare;
}

/** Why a contract may not grow from `before` to `after`, if it may not. */
export function sizeRefusal(
  state: ContractsState,
  before: OpenContract,
  after: OpenContract,
  purpose: Purpose,
  context: Context,
): RemitError | undefined {
  const { contractBytes, contractMemory } = context.config;
  const room = ROOM[purpose];
  if (draftOf(after).bytes > contractBytes + room.bytes) {
    return tooLarge(
      `This would take the contract past its limit of ${contractBytes} bytes. It keeps what it has, and can still be closed: set its status and verification, and finalize. Store bulk as an artifact.`,
    );
  }
  if (hasTooManyValues(draftOf(before), draftOf(after), room.values)) {
    return tooLarge(
      `Outside its evidence lists, a contract holds up to ${MAX_FIELDS} fields and ${MAX_VALUES} values. It is unchanged. Add bulk to an evidence list, write it as text, or store it as an artifact.`,
    );
  }
  if (memoryFits(state, before, after, purpose, context)) return undefined;
  return tooLarge(
    `The open contracts of ${after.terms.agent} would take more than ${contractMemory} bytes of memory (REMIT_CONTRACT_MEMORY). They keep what they have. Finalize some, and store bulk as an artifact.`,
  );
}

export function assertRoom(...change: Parameters<typeof sizeRefusal>): void {
  const refusal = sizeRefusal(...change);
  if (refusal) throw refusal;
}

export function assertMayOpenDraft(state: ContractsState, agent: string): void {
  const open = state.contracts.count('drafter', agent);
  if (open >= MAX_DRAFTS_WITHOUT_TASK)
    throw tooLarge(`${agent} has ${open} open drafts with no task, which is the limit. Finalize some.`);
}

/** Writes have a budget of their own, so that keeping a good record never costs an agent its mail. */
export function assertWriteRate(state: ContractsState, agent: string, { config, now }: Context): void {
  const limit = config.contractWriteLimit;
  const retry_after_ms = waitMs(state.writeWindows.get(agent) ?? Fifo.empty, now, limit);
  if (retry_after_ms === 0) return;
  const message = `${agent} has made ${limit} contract writes in a minute. Wait, or put many entries in one fill.`;
  throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
}

const asksHumans = (event: Proposal): boolean =>
  event.type === 'approval.requested' ||
  (event.type === 'escalation.opened' && event.matter?.kind === 'contract');

/** Whether an event counts towards the question limit: it asks a human, or repeats a close. */
export const isQuestion = (event: Proposal): boolean =>
  asksHumans(event) ||
  (event.type === 'contract.finalized' && event.repeated === true && event.escalation_id === undefined);

export function assertMayAsk(
  state: ContractsState,
  agent: string,
  events: readonly Proposal[],
  { config, now }: Context,
): void {
  if (!events.some(isQuestion)) return;
  const { contractQuestionLimit: perMinute, contractOpenQuestions: most } = config;
  const replaces = events.some(({ type }) => type === 'escalation.closed');
  const open = state.questions.count('agent', agent) + state.approvals.count('pending', agent);
  if (open >= most && !replaces && events.some(asksHumans)) {
    throw tooLarge(
      `${agent} has ${open} questions and approvals waiting for humans, which is the limit (REMIT_CONTRACT_OPEN_QUESTIONS). Wait for answers, or take some back.`,
    );
  }
  const retry_after_ms = waitMs(state.questionWindows.get(agent) ?? Fifo.empty, now, perMinute);
  if (retry_after_ms === 0) return;
  const message = `${agent} has asked ${perMinute} times in a minute for an answer or an approval (REMIT_CONTRACT_QUESTION_LIMIT). Wait, and ask again.`;
  throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
}
