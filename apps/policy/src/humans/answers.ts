import { type Commands, type Context, type Proposal } from '#domain';
import { type ConflictDecision, DECISIONS, invalid, quote, RemitError } from '#protocol';
import { tell } from '../mail/plan';
import { CONTINUE, continueExchange } from '../mail/replies';
import { escalationToAnswer } from '../permissions';
import type { Escalation } from './state';
import type { PolicyState } from '../state';
import { raiseDailyBudget, raiseTaskBudget } from '../budgets/raises';
import { sendTurn } from '../tasks/holds';
import { CANCEL } from '../tasks/timers';
import { closeTree } from '../tasks/closure';
import { APPROVE, review } from '../tasks/scope-review';
import { ruleByAnswer } from './conflicts';

/** The option that an answer starts with, as in "cancel", "cancel it" or "Approve: it is a part of the fix". */
function choiceIn<Option extends string>(answer: string, options: readonly Option[]): Option | undefined {
  const [word] = /^\s*([a-z_]+)(?: it| them)?\s*($|[:,.;!\n])/.exec(answer.toLowerCase())?.slice(1) ?? [];
  return options.find((option) => option === word);
}

/** Where the bus must act on an answer, it does not guess what free text meant. */
function requireChoice<Option extends string>(answer: string, options: readonly Option[]): Option {
  const choice = choiceIn(answer, options);
  if (choice) return choice;
  const message = `answer must be one of ${options.join(', ')}, which a colon and your reasons may follow`;
  throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: 'answer', message }]);
}

/** Any other answer lets the work go on, unless it speaks of cancelling and so may mean the opposite. */
function choosesCancel(answer: string, options: readonly string[]): boolean {
  return answer.toLowerCase().includes(CANCEL) && requireChoice(answer, options) === CANCEL;
}

/** What an answer to one of the bus's own questions sets off. */
function consequences(
  state: PolicyState,
  escalation: Escalation,
  answer: string,
  by: string,
  context: Context,
): Proposal[] {
  const { cause, task_id } = escalation;
  if (cause?.kind === 'conflict') {
    const decision: ConflictDecision = requireChoice(answer, DECISIONS);
    return ruleByAnswer(state, cause.conflict_id, { by, decision }, answer, context);
  }
  if (cause?.kind === 'reply_loop') {
    return requireChoice(answer, [CONTINUE, 'stop']) === CONTINUE
      ? continueExchange(state, escalation, context)
      : [];
  }
  if (cause?.kind === 'daily_budget') {
    return choiceIn(answer, [CANCEL])
      ? [{ type: 'task.cancel_requested', by, agent: escalation.agent, assigned_only: true }]
      : raiseDailyBudget(state, escalation, { by, answer }, context);
  }
  const task = task_id === undefined ? undefined : state.tasks.get(task_id);
  if (!cause || !task) return [];
  if (cause.kind === 'contract') {
    if (!cause.rework || requireChoice(answer, [CONTINUE, CANCEL]) === CONTINUE) return [];
    const reason = `${by} cancelled it when it kept failing verification`;
    return closeTree(state, task, { status: 'cancelled', by, reason }, context);
  }
  if (cause.kind === 'scope_review') {
    return review(
      state,
      task,
      { by, approved: requireChoice(answer, [APPROVE, 'reject']) === APPROVE, reason: answer },
      context,
    );
  }
  const cancels =
    cause.kind === 'budget'
      ? choiceIn(answer, [CANCEL])
      : choosesCancel(answer, [cause.kind === 'silent' ? 'retry' : 'wait', CANCEL]);
  if (cancels) {
    return closeTree(
      state,
      task,
      {
        status: 'cancelled',
        by,
        reason: `${by} cancelled it when it was ${cause.kind === 'budget' ? 'over its budget' : cause.kind}`,
      },
      context,
    );
  }
  if (cause.kind === 'budget') return raiseTaskBudget(state, task, cause.unit, { by, answer }, context);
  // A worker that has come back in the meantime keeps its turn.
  if (cause.kind !== 'silent' || task.active_at > escalation.created_at) return [];
  const resume = sendTurn(state, task, task.turn + 1, context);
  return [
    { type: 'task.resumed', task_id: task.task_id, agent: task.to, resume_ref: resume[0].ref },
    ...resume,
  ];
}

function assertUnanswered(state: PolicyState, { id, closed_at, answer, task_id }: Escalation): void {
  if (closed_at === undefined) return;
  if (answer) throw new RemitError('ALREADY_DECIDED', `${answer.by} has already answered ${quote(id)}.`);
  const code = task_id !== undefined && !state.tasks.has(task_id) ? 'TASK_CLOSED' : 'ALREADY_DECIDED';
  throw new RemitError(code, `The escalation ${quote(id)} was overtaken by events, and needs no answer.`);
}

export const answerCommands: Commands<PolicyState, 'answerEscalation'> = {
  answerEscalation: (state, { caller, input: { id, answer }, body }, context) => {
    const by = caller.id;
    const escalation = escalationToAnswer(state, caller, id);
    assertUnanswered(state, escalation);
    const { agent, task_id, cause, instance } = escalation;
    const events: Proposal[] = [
      { type: 'escalation.answered', escalation_id: id, agent, by, task_id, matter: cause, body },
    ];
    // The contracts service tells its worker itself, with the resumed draft.
    if (cause?.kind !== 'contract') {
      const facts = { escalation_id: id, answer, answered_by: by, task_id };
      events.push(...tell(state, context, { agent, instance }, 'escalation.answered', facts));
    }
    const following = consequences(state, escalation, answer, by, context).filter(
      (event) => event.type !== 'escalation.closed' || event.escalation_id !== id,
    );
    return { events: [...events, ...following], reply: { id, status: 'answered' } };
  },
};
