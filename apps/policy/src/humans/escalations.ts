import {
  type Entry,
  type EventOf,
  type Evolutions,
  type Identity,
  isActive,
  isWithinTeam,
  teamOf,
  type TeamOwned,
  teamTerms,
} from '#domain';
import { quote } from '#protocol';
import type { Planner } from '../mail/plan';
import { isPartyTo } from '../permissions';
import type { PolicyState } from '../state';
import { assigneeOf, closedError } from '../tasks/task-chain';

function hasHuman({ identities }: PolicyState, { team }: Identity): boolean {
  for (const human of identities.where('role', 'human'))
    if (isActive(human) && isWithinTeam(human, team)) return true;
  return false;
}

export const planEscalation: Planner<'human_escalation'> = (
  state,
  { message, sender, ref, instance },
  { config },
) => {
  const { task_id: named, urgency = 'medium', blocking = false } = message.escalation;
  const open = named === undefined ? undefined : state.tasks.get(named);
  const closed = named === undefined || open ? undefined : state.closedTasks.get(named);
  if (closed && assigneeOf(closed) === sender.id && closed.status !== 'completed') throw closedError(closed);
  // Anyone may mention a task, but only its parties can hold it up.
  const task = open && isPartyTo(sender, open) ? open : undefined;
  const warnings =
    named === undefined || task ? [] : [`You have no open task ${quote(named)}, so no task waits for this.`];
  if (!hasHuman(state, sender))
    warnings.push('No human is registered yet. This waits in the queue until one is.');
  const opened: EventOf<'escalation.opened'> = {
    type: 'escalation.opened',
    escalation_id: ref,
    agent: sender.id,
    urgency,
    blocking,
    task_id: task?.task_id,
    escalation_path: task?.escalation_path,
    instance: instance ?? (task?.to === sender.id ? task.to_instance : undefined),
    announce: config.hasWebhook ? true : undefined,
  };
  return { recipients: [], task_id: task?.task_id, events: [opened], warnings };
};

function settle(state: PolicyState, id: string, { at, position }: Entry, answeredBy?: string): void {
  const escalation = state.escalations.get(id);
  if (!escalation) return;
  state.escalations.delete(id);
  state.closedEscalations.put(id, {
    ...escalation,
    closed_at: at,
    answer: answeredBy ? { by: answeredBy, position } : undefined,
  });
  for (const term of ['', escalation.agent, ...teamTerms(escalation)])
    state.escalationHistory.add(term, position, id);
  const task = escalation.task_id === undefined ? undefined : state.tasks.get(escalation.task_id);
  if (task && escalation.blocking)
    state.tasks.update(task.task_id, { blockers: task.blockers - 1, active_at: at });
}

/**
 * Whose humans are asked. A question goes to its asker's side of a task, and a budget or a scope is the delegator's
 * to decide. Either side can deal with a task that has stalled.
 */
function teamsToAsk(
  state: PolicyState,
  { agent, task_id, matter: cause }: EventOf<'escalation.opened'>,
): TeamOwned {
  const task = state.tasks.get(task_id ?? '');
  if (!task) return { team: teamOf(state, agent) };
  const { team, from_team } = task;
  if (['overdue', 'silent', 'unclaimed'].includes(cause?.kind ?? '')) return { team, from_team };
  return { team: agent === task.to ? team : from_team };
}

export const escalationEvolutions: Evolutions<PolicyState> = {
  'escalation.opened': (state, event, entry) => {
    const { escalation_id: id, agent, urgency, blocking, task_id, escalation_path, instance } = event;
    const cause = event.matter;
    const position = cause ? entry.position : entry.position - 1;
    const created_at = entry.at;
    state.escalations.set(id, {
      id,
      agent,
      position,
      created_at,
      urgency,
      blocking,
      task_id,
      escalation_path,
      instance,
      cause,
      ...teamsToAsk(state, event),
    });
    if (task_id === undefined) return;
    const task = state.tasks.get(task_id);
    if (task && blocking) state.tasks.update(task_id, { blockers: task.blockers + 1 });
    // The contracts service asked just as the task closed. A scope review's task opens in the same commit.
    if (!task) settle(state, id, entry);
  },
  'escalation.answered': (state, { escalation_id, by }, entry) => settle(state, escalation_id, entry, by),
  'escalation.closed': (state, { escalation_id }, entry) => settle(state, escalation_id, entry),
};
