import {
  bodyOf,
  type Commands,
  type Context,
  notify,
  type Proposal,
  type ResumeCause,
  type Timer,
} from '#domain';
import { RemitError, shorten, type NoticeEvent, type NoticeFacts, type OwnFacts } from '#protocol';
import { contractToAnswer } from '../permissions';
import { about, type ContractsState, type HumanQuestion, type OpenContract } from '../state';
import { decideUnlessOvertaken, stillOpen } from './access';
import { ANSWER_LENGTH, draftOf } from './transitions';
import { firstUse } from './idempotency';
import { summarize } from './views';
import { SUMMARY_LENGTH } from '../envelope/draft';

/** Ends a contract's wait, and reopens its draft. */

export interface Resumption {
  by: string;
  cause: ResumeCause;
  answer?: string;
  approval_id?: string;
  key?: string;
}

const answerBody = (answer?: string): Proposal['body'] =>
  answer === undefined ? undefined : { text: JSON.stringify({ answer }) };

const closed = ({ escalation_id, agent, task_id }: HumanQuestion, reason: string): Proposal => ({
  type: 'escalation.closed',
  escalation_id,
  agent,
  task_id,
  reason,
});

/** Takes the contract's question out of the humans' queue, if it is still there. */
export function closeQuestion(
  state: ContractsState,
  { finalized }: OpenContract,
  reason: string,
): Proposal[] {
  const question = state.questions.get(finalized?.escalation_id ?? '');
  return question && !question.answer ? [closed(question, reason)] : [];
}

export function tellOwner<
  Event extends Extract<NoticeEvent, 'contract.resumed' | 'contract.verified' | `approval.${string}`>,
>(
  contract: OpenContract,
  event: Event,
  facts: OwnFacts<Event, 'contract_id' | 'task_id'>,
  context: Context,
): Proposal {
  const { contract_id, agent, task_id } = contract.terms;
  return notify(context, agent, event, { contract_id, task_id, ...facts } as NoticeFacts[Event], {
    instance: contract.instance,
  });
}

export function tellResumed(
  contract: OpenContract,
  facts: Pick<
    NoticeFacts['contract.resumed'],
    'cause' | 'by' | 'answer' | 'approval_id' | 'evidence' | 'checks'
  >,
  context: Context,
): Proposal {
  const next_action = shorten(draftOf(contract).head.agent_status.next_action, SUMMARY_LENGTH);
  const close = contract.history?.length;
  const waited_in = contract.history?.at(-1)?.state;
  return tellOwner(
    contract,
    'contract.resumed',
    { turn: contract.turn, waited_in, close, next_action, ...facts },
    context,
  );
}

export function resume(
  state: ContractsState,
  contract: OpenContract,
  resumption: Resumption,
  context: Context,
): Proposal[] {
  const { by, cause, answer, approval_id, key } = resumption;
  return [
    {
      type: 'contract.resumed',
      ...about(contract.terms),
      by,
      cause,
      approval_id,
      key,
      body: answerBody(answer),
    },
    ...closeQuestion(state, contract, `${by} answered the contract`),
    tellResumed(contract, { cause, by, answer, approval_id }, context),
  ];
}

function assertNotHalted({ terms, finalized }: OpenContract): void {
  if (!finalized?.halted) return;
  throw new RemitError(
    'FORBIDDEN',
    `The contract ${terms.contract_id} has failed verification too often. It waits for a human to answer the escalation ${finalized.escalation_id}.`,
  );
}

/** The owner takes its own finalize back. */
export function withdraw(state: ContractsState, contract: OpenContract): Proposal[] {
  assertNotHalted(contract);
  return [
    { type: 'contract.resumed', ...about(contract.terms), by: contract.terms.agent, cause: 'withdrawn' },
    ...closeQuestion(state, contract, 'its asker withdrew it'),
  ];
}

function assertAnswerable({ terms, finalized, history = [] }: OpenContract): void {
  const id = terms.contract_id;
  if (!finalized) {
    throw new RemitError(
      'CONTRACT_NOT_FINALIZED',
      `The contract ${id} waits for no answer: it has not asked, or has been answered.`,
    );
  }
  if (finalized.state === 'NEEDS_VERIFICATION')
    throw new RemitError('FORBIDDEN', `The contract ${id} waits for a verdict. Use verify.`);
  if (finalized.approval_id) {
    throw new RemitError(
      'FORBIDDEN',
      `The contract ${id} waits for a human to approve or reject ${finalized.approval_id}.`,
    );
  }
  // An answer here names no text, so it could approve one that took the place of what the human read.
  const replaced = history.some(
    ({ state, outcome }) => state === 'APPROVAL_REQUEST' && outcome?.cause === 'withdrawn',
  );
  if (finalized.state === 'APPROVAL_REQUEST' && (finalized.amended || replaced)) {
    throw new RemitError(
      'ALREADY_DECIDED',
      `The contract ${id} has changed since it first asked for approval. Read and answer the escalation ${finalized.escalation_id}, whose text is fixed.`,
    );
  }
}

export const answerCommands: Commands<ContractsState, 'answerContract'> = {
  answerContract: (state, command, context) => {
    const { caller, input, idempotencyKey: key } = command;
    const { contract_id, answer } = input;
    const found = contractToAnswer(state, contract_id, caller);
    if (
      firstUse(state, contract_id, command, { type: 'contract.resumed', body: answerBody(answer) }, context)
    ) {
      return { events: [], reply: { ...summarize(found), duplicate: true } };
    }
    const contract = stillOpen(found);
    assertNotHalted(contract);
    assertAnswerable(contract);
    if (input.close !== undefined && input.close !== contract.finalized?.close)
      throw new RemitError(
        'ALREADY_DECIDED',
        'That question is settled, and another waits now. Read it first.',
      );
    const earlier = state.questions.get(contract.finalized?.escalation_id ?? '')?.answer;
    if (earlier)
      throw new RemitError('ALREADY_DECIDED', `${earlier.by} has just answered the contract ${contract_id}.`);
    const events = resume(state, contract, { by: caller.id, cause: 'answered', answer, key }, context);
    return decideUnlessOvertaken(contract, events, context, (resumed) => ({
      ...summarize(resumed),
      duplicate: false,
    }));
  },
};

/** Acts on an answer from the humans' queue, and clears that queue of what no one waits for. */
export const questions: Timer<ContractsState, HumanQuestion> = {
  table: (state) => state.questions,
  dueAt: ({ answer, moot }) => (answer || moot ? 0 : undefined),
  fire: (question, state, context) => {
    const contract = state.contracts.get(question.contract_id);
    if (!question.answer || !contract) return [closed(question, 'its contract no longer waits')];
    const { by, position } = question.answer;
    const answer = shorten(bodyOf<{ answer?: string }>(context.entry(position)).answer ?? '', ANSWER_LENGTH);
    return resume(state, contract, { by, cause: 'answered', answer }, context);
  },
};

const isRevoked = ({ identities }: ContractsState, agent: string): boolean =>
  identities.get(agent)?.revoked === true;

/**
 * Policy watches the turns of tasks. A draft with no task is reaped here, and ends if no one comes back, or at
 * once if its owner is revoked.
 */
export const idleDrafts: Timer<ContractsState, OpenContract> = {
  table: (state) => state.contracts,
  dueAt: ({ terms, finalized, cut, active_at }, state, { config, leadingSince }) => {
    if (terms.task_id !== undefined) return undefined;
    if (isRevoked(state, terms.agent)) return 0;
    if (finalized) return undefined;
    const idleMs = state.identities.get(terms.agent)?.idle_ms ?? config.idleMs;
    return cut ? active_at + idleMs + config.messageTtlMs : Math.max(active_at, leadingSince) + idleMs;
  },
  fire: ({ terms, cut }, state) => [
    {
      type: cut || isRevoked(state, terms.agent) ? 'contract.abandoned' : 'contract.reaped',
      ...about(terms),
    },
  ],
};
