import { type Context, type Identity, isOnEitherSide, taskWaiting } from '#domain';
import { quote, RemitError } from '#protocol';
import { levelsOf, mayOriginate, permittedTask, taskNameFor } from '../permissions';
import type { OpenTask } from './state';
import type { PolicyState } from '../state';
import { assertHandoverRecorded } from './handover';
import { requireOpen } from './task-chain';

/** Where in a tree a new task goes, and whether it may. A `chain` is its parent and all above, nearest first. */

/** So that closing a whole tree is always one commit. */
export const MAX_OPEN_IN_TREE = 2000;
/** Humans use no levels, so only this bounds a chain of them. */
export const MAX_CHAIN = 32;

function parentRequired(situation: string): RemitError {
  const advice =
    'Set task.parent_task_id to the one that this is part of; only an originator may start a new tree meanwhile.';
  return new RemitError('PARENT_REQUIRED', `${situation}. ${advice}`);
}

/** Work for a cancelled task must not start a tree of its own, or land under another, while the news is on its way. */
function assertNoUnheardCancel(state: PolicyState, { id }: Identity, held: OpenTask | undefined): void {
  const [unheard] = state.unheardCancels.where('agent', id);
  if (!unheard) return;
  const situation = `${id} has not yet acked that its task ${quote(unheard.task_id)} was cancelled`;
  if (held) throw parentRequired(`${situation}, and also holds ${quote(held.task_id)}`);
  const advice =
    'Stop work on it. To start other work, ack the task_cancel or set task.parent_task_id to null.';
  throw new RemitError('TASK_CLOSED', `${situation}. ${advice}`);
}

/**
 * The bus derives ancestry, so that leaving out or forging a parent gains nothing. Only a task that the sender has
 * been handed counts, since anyone can queue one for it.
 */
export function deriveParent(
  state: PolicyState,
  sender: Identity,
  named: string | null | undefined,
): OpenTask | undefined {
  if (typeof named === 'string') {
    const parent = requireOpen(permittedTask(state, sender, 'delegateBelow', named));
    // Or its assignee could have others start the work before its review, its dependencies or its time.
    if (parent.held === 'unsent' && parent.to === sender.id) throw taskWaiting(named);
    return parent;
  }
  if (sender.role === 'human' || (named === null && mayOriginate(sender))) return undefined;
  const [first, second] = state.tasks.where('holder', sender.id);
  if (first && second) {
    throw parentRequired(
      `${sender.id} holds several open tasks, such as ${quote(first.task_id)} and ${quote(second.task_id)}`,
    );
  }
  assertHandoverRecorded(state, sender.id);
  if (named === undefined) assertNoUnheardCancel(state, sender, first);
  else if (first) throw parentRequired(`${sender.id} holds the open task ${quote(first.task_id)}`);
  return first;
}

/** Why delegating to `to` would make a cycle, if it would. */
export function cycleThrough(sender: Identity, to: string, chain: OpenTask[]): string | undefined {
  if (to === sender.id) return `${to} is the sender`;
  const delegated = chain.find((task) => task.from === to);
  if (delegated) return `${to} is above you in this chain: it delegated ${taskNameFor(sender, delegated)}`;
  // Where a human added a link, an agent can be above without having delegated.
  const held = sender.role === 'human' ? undefined : chain.find((task) => task.to === to);
  return held && `${to} is above you in this chain: it holds ${taskNameFor(sender, held)}`;
}

export function assertNoCycle(sender: Identity, to: string, chain: OpenTask[]): void {
  const why = cycleThrough(sender, to, chain);
  if (why) throw new RemitError('DELEGATION_CYCLE', `${why}. Send it a message or a response instead.`);
}

/** The new task's depth. Each delegator above keeps its limit, by the trust that it has now. */
export function depthBelow(state: PolicyState, sender: Identity, chain: OpenTask[]): number {
  if (chain.length >= MAX_CHAIN) {
    const root = taskNameFor(sender, chain.at(-1) as OpenTask);
    throw new RemitError(
      'DEPTH_EXCEEDED',
      `The chain below ${root} is ${MAX_CHAIN} tasks long, the most. Start a new tree.`,
    );
  }
  const used = chain[0]?.depth ?? 0;
  if (sender.role === 'human') return used;
  for (const [i, task] of chain.entries()) {
    const { from, task_id } = task;
    const delegator = state.identities.get(from) as Identity;
    const level = used + 1 - (chain[i + 1]?.depth ?? 0);
    if (level <= levelsOf(delegator)) continue;
    if (!isOnEitherSide(sender, task)) {
      const why = 'A delegator further up, in another team, allows no more levels of delegation.';
      throw new RemitError('DEPTH_EXCEEDED', `${why} Do the work yourself, or ask a human.`);
    }
    const limit = `${from} delegated ${quote(task_id)}, and its trust level ${delegator.trust_level} allows ${levelsOf(delegator)}`;
    throw new RemitError(
      'DEPTH_EXCEEDED',
      `This would be level ${level} of delegation below ${from}: ${limit}. Do the work yourself, or ask a human.`,
    );
  }
  return used + 1;
}

export function assertRoomBelow(sender: Identity, chain: OpenTask[], { config }: Context): void {
  const [parent, root] = [chain[0] as OpenTask, chain.at(-1) as OpenTask];
  const refuse = (task: OpenTask, what: string): never => {
    throw new RemitError(
      'TOO_MANY_CHILDREN',
      `There is no room: ${taskNameFor(sender, task)} has ${what}, the most. Wait for one to close.`,
    );
  };
  if (parent.open_children >= config.maxOpenChildren) refuse(parent, `${parent.open_children} open children`);
  if (root.open_below >= MAX_OPEN_IN_TREE) refuse(root, `${root.open_below} open tasks below it`);
}
