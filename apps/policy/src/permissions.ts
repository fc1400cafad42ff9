import {
  acceptsFrom,
  type Actor,
  hasOverseerRole,
  type Identity,
  isOnEitherSide,
  isOverseer,
  isWithinTeam,
  notFound,
  oversees,
  overseesAny,
  type Pause,
  teamOf,
} from '#domain';
import { BUS, quote, RemitError } from '#protocol';
import type { Conflict, Escalation } from './humans/state';
import type { PolicyState } from './state';
import { type AnyTask, assigneeOf, findTask, loadTasks } from './tasks/task-chain';

/**
 * Who may see and do what in policy. An operation's `roles` are checked at the door; every other rule is here.
 *
 * Each operation asks in the same order. What the caller may not see is NOT_FOUND, in the words used for what
 * does not exist. What it may see but not do is FORBIDDEN. Only then does the state of the thing count.
 */

const forbidden = (why: string): RemitError => new RemitError('FORBIDDEN', why);
const isHuman = ({ role }: Actor): boolean => role === 'human';

// Identities

/** An identity of the actor's own team, or any for a global actor. */
export function identityOf(state: PolicyState, actor: Actor, id: string): Identity {
  const identity = state.identities.get(id);
  if (!identity || !isWithinTeam(actor, identity.team)) throw notFound('agent', id);
  return identity;
}

/** For a request that names a team, or with null the global identities. It does not tell which teams exist. */
export function assertMayNameTeam(actor: Actor, team: string | null | undefined): void {
  if (team !== undefined && !isWithinTeam(actor, team))
    throw forbidden(`${actor.id} is in the team ${actor.team}, and can name no other, nor none.`);
}

/** Others may name an identity before it exists. A team's admin must not gain their trust by registering it. */
export function assertMayTakeId(
  state: PolicyState,
  actor: Actor,
  id: string,
  scopeReviewer: string | undefined,
): void {
  if (!actor.team) return;
  const isNamedOutside =
    id === scopeReviewer ||
    [...state.consents.where('from', id)].some(({ agent }) => teamOf(state, agent) !== actor.team) ||
    state.reservedIds.get(id);
  if (isNamedOutside)
    throw forbidden(
      `${quote(id)} is named outside your team. Choose another id, or ask an admin with no team.`,
    );
}

export function assertAccepts(recipient: Identity, sender: Actor): void {
  if (!acceptsFrom(recipient, sender))
    throw forbidden(
      `${recipient.id} takes no work or messages from ${sender.id}. Its admin can change its accepts_from.`,
    );
}

/** A key must count for more than a token, so a token alone cannot replace it. */
export function assertMayRotate(actor: Actor, { id, public_key }: { id: string; public_key?: string }): void {
  if (actor.role === 'admin') return;
  if (id !== actor.id) throw forbidden("Only an admin rotates another identity's token.");
  if (public_key !== undefined) throw forbidden('Only an admin replaces a key.');
}

// Reading tasks

export const isPartyTo = ({ id }: Actor, task: AnyTask): boolean =>
  task.from === id || assigneeOf(task) === id;

/** For a refusal that is about a task further up, which may be another team's. */
export const taskNameFor = (actor: Actor, task: AnyTask): string =>
  isOnEitherSide(actor, task) ? quote(task.task_id) : "another team's task";

export const hasPartIn = (actor: Actor, task: AnyTask): boolean =>
  isPartyTo(actor, task) || [task.verifier, task.scope_reviewer].includes(actor.id);

/** Whether the actor delegated this task or one above it. For decisions, which cannot wait for the archive. */
function delegatedAbove(state: PolicyState, actor: Actor, task: AnyTask | undefined): boolean {
  if (!task) return false;
  const { from, parent_task_id: parent } = task;
  return from === actor.id || (parent !== undefined && delegatedAbove(state, actor, findTask(state, parent)));
}

export const seesTask = (state: PolicyState, actor: Actor, task: AnyTask): boolean =>
  oversees(actor, task) ||
  hasPartIn(actor, task) ||
  (isOnEitherSide(actor, task) && delegatedAbove(state, actor, task));

/** Whether the actor may see all of its team's tasks below a task: it delegated that or one above, or oversees. */
export async function seesBelow(
  state: PolicyState,
  actor: Actor,
  top: AnyTask | undefined,
): Promise<boolean> {
  if (hasOverseerRole(actor)) return true;
  let task = top;
  while (task && task.from !== actor.id && task.parent_task_id !== undefined) {
    [task] = await loadTasks(state, [task.parent_task_id]);
  }
  return task?.from === actor.id;
}

/** The task, if there is one that the actor may see. */
export async function taskFor(state: PolicyState, actor: Actor, id: string): Promise<AnyTask | undefined> {
  const [task] = await loadTasks(state, [id]);
  if (!task || hasPartIn(actor, task)) return task;
  return isOnEitherSide(actor, task) && (await seesBelow(state, actor, task)) ? task : undefined;
}

/** A notice is addressed to one party, and may hold what the task's other parties were never shown. */
export const seesNotices = (actor: Actor, { team, from_team }: AnyTask): boolean =>
  hasOverseerRole(actor) && isWithinTeam(actor, team) && isWithinTeam(actor, from_team);

// Acting on tasks

/** A sub-task's scope is judged by someone who neither asked for it nor would get it. */
export const isImpartialReviewer = (id: string, { from, to }: Pick<AnyTask, 'from' | 'to'>): boolean =>
  id !== from && id !== to;

interface TaskRule {
  allows(actor: Actor, task: AnyTask, state: PolicyState): boolean;
  refusal(actor: Actor, task: AnyTask): string;
}

const TASK_RULES = {
  respond: {
    allows: ({ id }, task) => assigneeOf(task) === id,
    refusal: ({ id }, { task_id }) =>
      `Only its assignee answers for ${quote(task_id)}, and it was not given to ${id}.`,
  },
  delegateBelow: {
    allows: (actor, task) => assigneeOf(task) === actor.id || isHuman(actor),
    refusal: ({ id }, { task_id }) =>
      `The task ${quote(task_id)} was not given to ${id}, so it cannot be the parent.`,
  },
  // A cancel counts against no one, so an assignee must not use it in place of a failure.
  cancel: {
    allows: (actor, task, state) =>
      (isHuman(actor) && assigneeOf(task) !== actor.id) || delegatedAbove(state, actor, task),
    refusal: ({ id }, task) =>
      assigneeOf(task) === id
        ? `An assignee does not cancel its own task ${quote(task.task_id)}. Answer failed or rejected instead.`
        : `Only a delegator above ${quote(task.task_id)}, or a human, cancels it.`,
  },
  steer: {
    allows: (actor, task, state) =>
      (isHuman(actor) && assigneeOf(task) !== actor.id) || delegatedAbove(state, actor, task),
    refusal: (_actor, { task_id }) =>
      `Only a delegator above ${quote(task_id)}, or a human, gives it instructions.`,
  },
  // Seeing a task is enough to depend on it, to start it again, and for those whose role allows it, to pause it.
  refer: { allows: () => true, refusal: () => '' },
  dispute: {
    allows: (actor, task, state) =>
      task.to !== actor.id && (isHuman(actor) || delegatedAbove(state, actor, task)),
    refusal: (_actor, { task_id }) =>
      `Only a delegator above ${quote(task_id)}, or a human, disputes its result, and never its assignee.`,
  },
  review: {
    allows: (actor, task) =>
      (isHuman(actor) || task.scope_reviewer === actor.id) && isImpartialReviewer(actor.id, task),
    refusal: (_actor, { task_id }) =>
      `Only its scope reviewer or a human reviews ${quote(task_id)}, and never its delegator or its assignee.`,
  },
} satisfies Record<string, TaskRule>;

/** The task that a write names, open or closed, if the actor may do this to it. */
export function permittedTask(
  state: PolicyState,
  actor: Actor,
  action: keyof typeof TASK_RULES,
  id: string,
): AnyTask {
  const task = findTask(state, id);
  if (!task || !seesTask(state, actor, task)) throw notFound('task', id);
  const rule: TaskRule = TASK_RULES[action];
  if (!rule.allows(actor, task, state)) throw forbidden(rule.refusal(actor, task));
  return task;
}

/** Whether the actor may lift a pause: a team cannot undo what was decided outside it. */
export const mayLift = (state: PolicyState, actor: Actor, { by, position }: Pause): boolean =>
  by !== BUS && isWithinTeam(actor, teamOf(state, by, position));

/** An erasure takes all below a task with it, so a team erases only trees that no one outside it had a part in. */
export function assertMayEraseTask(state: PolicyState, actor: Actor, id: string): void {
  if (!actor.team) return;
  const task = findTask(state, id);
  if (!task || !oversees(actor, task)) throw notFound('task', id);
  if (state.sharedTasks.get(id))
    throw forbidden(
      `Others than ${actor.team} had a part in ${quote(id)}, so an admin with no team must erase it.`,
    );
}

// Delegating

/** The levels of delegation that an identity may have below it. */
export const levelsOf = (identity: Identity): number =>
  isHuman(identity) ? Infinity : Math.max(0, identity.trust_level - 1);

export function assertMayDelegate(sender: Identity): void {
  if (levelsOf(sender) > 0) return;
  const why = `${sender.id} has trust level ${sender.trust_level}, and delegating needs 2 or more.`;
  throw new RemitError('CANNOT_DELEGATE', `${why} An admin can raise it.`);
}

export function assertMayBeAssigned({ id, role }: Identity): void {
  if (role === 'auditor') throw forbidden(`${id} is an auditor, who only reads.`);
}

/** Whether it may start a new tree while it holds a task, and so leave that task's limits behind. */
export const mayOriginate = (sender: Identity): boolean => isHuman(sender) || sender.originator;

// Conflicts

type Sides = Pick<Conflict, 'from' | 'parties' | 'resolver'>;

/** A change that names no agent may be the requester's own, so leaving out one's name gains nothing. */
const isPartyToConflict = (id: string, { from, parties }: Sides): boolean =>
  parties.includes(id) || (id === from && parties.length < 2);

export function seesConflict(
  state: PolicyState,
  actor: Actor,
  { from, resolver, parties, position }: Conflict,
): boolean {
  const involved = [from, resolver, ...parties];
  return involved.includes(actor.id) || overseesAny(state, actor, involved, position);
}

/** One party may leave the ruling to the other. */
const isConcededTo = (id: string, { from, parties, resolver }: Sides): boolean =>
  id === resolver && id !== from && parties.includes(from);

export function assertMayBeResolver(sides: Sides): void {
  const { resolver } = sides;
  if (!isPartyToConflict(resolver, sides) || isConcededTo(resolver, sides)) return;
  const unless = sides.parties.includes(resolver) ? '' : ', unless both changes name other agents';
  throw forbidden(
    `${resolver} is a party to this conflict${unless}. Name a resolver in "to" who has no part in it.`,
  );
}

/** The conflict, open or resolved, if the actor may rule on it. */
export function conflictToRule(state: PolicyState, actor: Actor, id: string): Conflict {
  const conflict = findConflict(state, id);
  if (!conflict || !seesConflict(state, actor, conflict)) throw notFound('conflict', id);
  if (isPartyToConflict(actor.id, conflict) && !isConcededTo(actor.id, conflict))
    throw forbidden(`${actor.id} is a party to the conflict ${quote(id)}, so another must rule on it.`);
  if (actor.id !== conflict.resolver && !isHuman(actor))
    throw forbidden(`Only its resolver or a human rules on the conflict ${quote(id)}.`);
  return conflict;
}

const findConflict = (state: PolicyState, id: string): Conflict | undefined =>
  state.conflicts.get(id) ?? state.resolvedConflicts.get(id);

// Escalations

export const seesEscalation = (actor: Actor, escalation: Escalation): boolean =>
  oversees(actor, escalation) || escalation.agent === actor.id;

/** Whether the question is about this identity's own request or work. */
function isOwnCase(state: PolicyState, id: string, { agent, cause, task_id }: Escalation): boolean {
  if (cause?.kind === 'conflict')
    return isPartyToConflict(id, findConflict(state, cause.conflict_id) as Conflict);
  if (cause?.kind === 'contract' && cause.helpers?.includes(id)) return true;
  const assignee = task_id === undefined ? undefined : findTask(state, task_id)?.to;
  // The bus asks these on behalf of the delegator, whose decision they are.
  if (['overdue', 'silent', 'unclaimed', 'budget'].includes(cause?.kind ?? '')) return id === assignee;
  return id === agent || id === assignee;
}

/** The escalation, open or closed, if the actor may answer it. */
export function escalationToAnswer(state: PolicyState, actor: Actor, id: string): Escalation {
  const escalation = state.escalations.get(id) ?? state.closedEscalations.get(id);
  if (!escalation || !seesEscalation(actor, escalation)) throw notFound('escalation', id);
  if (!oversees(actor, escalation))
    throw forbidden(`The escalation ${quote(id)} is for another team's humans.`);
  if (isOwnCase(state, actor.id, escalation))
    throw forbidden(
      `The escalation ${quote(id)} is ${actor.id}'s own case, so another human must answer it.`,
    );
  return escalation;
}

// Channels and artifacts

export function assertMayChangeMembership(actor: Actor, agent: string): void {
  if (agent !== actor.id && !hasOverseerRole(actor))
    throw forbidden("Only an admin or a human changes another identity's channels.");
}

export function assertMayJoin(actor: Actor, channel: string, wasRemoved: boolean): void {
  if (wasRemoved && !hasOverseerRole(actor)) {
    throw forbidden(
      `${actor.id} was removed from the channel ${quote(channel)}. Only an admin or a human can add it again.`,
    );
  }
}

export function assertMayUsePrivateChannel(actor: Actor, channel: string, isMember: boolean): void {
  if (!isMember && !hasOverseerRole(actor))
    throw forbidden(
      `The channel ${quote(channel)} is private. A member, an admin or a human can invite you.`,
    );
}

export function assertMayReadChannel(actor: Actor, channel: string, isMember: boolean): void {
  if (isMember || hasOverseerRole(actor)) return;
  throw new RemitError(
    'NOT_FOUND',
    `You are not in the channel ${quote(channel)}. Join it to read its history.`,
  );
}

/** Any other reads an artifact that it stored, or that a reader cited to it or in a task that it sees. A team's overseers read what its members do. */
export const readsEveryArtifact = (actor: Actor): boolean => isOverseer(actor);
