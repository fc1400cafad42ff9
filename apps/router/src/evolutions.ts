import {
  type MessageCopy,
  type Entry,
  type EventOf,
  type Evolutions,
  type MailEvent,
  orderingSenderOf,
} from '#domain';
import {
  emptyLane,
  enqueue,
  hasWaiting,
  hold,
  indexOfRef,
  type Lane,
  laneKey,
  type LaneName,
  release,
  remove,
  restartClock,
} from './lane';
import { isDelegation, type Mail, mailOf, type AttemptedMail } from './mail';
import { spendRepeat } from './repeat-limit';
import {
  copyKey,
  type DeadLetter,
  type DeliveryStatus,
  laneOf,
  type RoutedTask,
  type RouterState,
  taskOf,
} from './state';

function save({ lanes }: RouterState, lane: Lane): void {
  const key = laneKey(lane.agent, lane.from, lane.claim);
  if (lane.held > 0 || hasWaiting(lane)) lanes.set(key, lane);
  else lanes.delete(key);
}

const laneNamed = ({ lanes }: RouterState, name: LaneName): Lane =>
  lanes.get(laneKey(name.agent, name.from, name.claim)) ?? emptyLane(name);

function queue(state: RouterState, event: MailEvent, { position, at }: Entry): void {
  const { ref, kind, recipients } = event;
  const task = taskOf(state, event);
  const delegates = kind === 'task_delegation';
  // An instruction finds its task's holder when it is delivered, since the task may move before then.
  const forClaimer = task?.claimed && recipients[0] === task.agent && !delegates && kind !== 'message';
  const mail = mailOf(event, position, at, event.instance ?? (forClaimer ? task.holder : undefined));
  const from = orderingSenderOf(event);
  state.statuses.put(ref, { position });
  for (const agent of recipients) save(state, enqueue(laneNamed(state, { agent, from }), mail));
  if (delegates && task)
    replaceTask(state, event.task_id as string, {
      agent: task.agent,
      from: task.from,
      parent: task.parent,
      ref,
    });
}

/** The task's delegation is outdated now. Writing its lane again makes the timer look at it. */
function replaceTask(state: RouterState, id: string, replacement: RoutedTask | undefined): void {
  const old = state.tasks.get(id);
  if (replacement) state.tasks.set(id, replacement);
  else state.tasks.delete(id);
  const lane = old && laneOf(state, { agent: old.agent, from: old.from, ref: old.ref ?? '' });
  if (lane && (hasWaiting(lane) || lane.untimed)) save(state, lane);
}

/** Records which instance has the task, if this mail is the task's current delegation. */
function setHolder(state: RouterState, mail: Mail, delivery?: EventOf<'message.delivered'>): void {
  const task = isDelegation(mail) ? taskOf(state, mail) : undefined;
  if (task?.ref !== mail.ref) return;
  const { instance: holder, claimed, socket } = delivery ?? {};
  state.tasks.set(mail.task_id as string, {
    agent: task.agent,
    from: task.from,
    parent: task.parent,
    ref: task.ref,
    holder,
    claimed,
    takesSlot: (claimed && socket && state.identities.get(task.agent)?.auto_ack) || undefined,
  });
}

function forgetMaybeDelivered({ maybeDelivered }: RouterState, ref: string): boolean {
  if (!maybeDelivered.has(ref)) return false;
  maybeDelivered.delete(ref);
  return true;
}

function deliver(state: RouterState, event: EventOf<'message.delivered'>, { at }: Entry): void {
  const { agent, from, ref, claimed } = event;
  const lane = laneOf(state, event);
  const taken = lane && remove(lane, ref, at);
  if (!taken) return;
  const { rest } = taken;
  const removed = forgetMaybeDelivered(state, ref) ? { ...taken.removed, failures: 1 } : taken.removed;
  if (rest.tried.length < lane.tried.length) spendRepeat(state, agent, at);
  const moves = claimed && rest.claim === undefined;
  if (moves) save(state, rest);
  save(state, hold(moves ? emptyLane({ agent, from, claim: ref }) : rest, removed, event, at));
  setHolder(state, removed.mail, event);
}

function giveBack(state: RouterState, event: EventOf<'message.released'>, { at }: Entry): void {
  const lane = laneOf(state, event);
  const index = lane ? indexOfRef(lane, event.ref) : -1;
  if (!lane || index < 0 || index >= lane.held) return;
  const { charged, cause, delay_ms } = event;
  save(
    state,
    release(lane, index, { charged, declined: cause === 'nack' && !charged, notBefore: at + delay_ms }),
  );
  for (const { mail } of lane.tried.slice(index, lane.held)) setHolder(state, mail);
}

/** Takes a copy out of its lane. */
function take(state: RouterState, copy: MessageCopy, at: number): AttemptedMail | undefined {
  const lane = laneOf(state, copy);
  const taken = lane && remove(lane, copy.ref, at);
  if (taken) save(state, taken.rest);
  forgetMaybeDelivered(state, copy.ref);
  return taken?.removed;
}

function takeDeadLetter({ deadLetters }: RouterState, { ref, agent }: MessageCopy): DeadLetter | undefined {
  const deadLetter = deadLetters.get(copyKey(ref, agent));
  if (deadLetter) deadLetters.delete(copyKey(ref, agent));
  return deadLetter;
}

type Ending = Pick<DeliveryStatus, 'status' | 'replayable'>;

function setStatus(
  state: RouterState,
  agent: string,
  { mail, lease }: Pick<AttemptedMail, 'mail' | 'lease'>,
  { status, replayable }: Ending = {},
): void {
  const key = mail.shared ? copyKey(mail.ref, agent) : mail.ref;
  state.statuses.put(key, {
    position: mail.position,
    status,
    replayable,
    lease: lease && `${agent} ${lease}`,
  });
}

const endAs =
  (ending: Ending) =>
  (state: RouterState, copy: MessageCopy, { at }: Entry): void => {
    const ended = take(state, copy, at) ?? takeDeadLetter(state, copy);
    if (ended) setStatus(state, copy.agent, ended, ending);
  };

function replay(state: RouterState, event: EventOf<'message.replayed'>, { at, position }: Entry): void {
  const { agent, from, ref, task_id, archive } = event;
  const mail = takeDeadLetter(state, event)?.mail ?? (archive && { ...archive, ref, task_id, at });
  if (!mail) return;
  save(state, enqueue(laneNamed(state, { agent, from }), { ...mail, at, replayed: position }));
  setStatus(state, agent, { mail });
  spendRepeat(state, agent, at);
}

/** Any activity on a task restarts the ack timeout of its delegation, as `extend` does. */
function keepLease(state: RouterState, event: { task_id?: string; instance?: string }, { at }: Entry): void {
  const { agent, from, ref, holder } = taskOf(state, event) ?? {};
  if (!agent || !from || !ref || holder === undefined || (event.instance ?? holder) !== holder) return;
  const lane = laneOf(state, { agent, from, ref });
  if (lane && lane.clock < at && lane.tried[indexOfRef(lane, ref)]?.lease)
    save(state, restartClock(lane, at));
}

export const mailEvolutions: Evolutions<RouterState> = {
  'message.accepted': queue,
  'message.issued': queue,
  'message.delivered': deliver,
  'message.maybe_delivered': ({ maybeDelivered }, { ref }) => maybeDelivered.set(ref, true),
  'message.released': giveBack,
  'message.extended': (state, event, { at }) => {
    const lane = laneOf(state, event);
    if (lane) save(state, restartClock(lane, at));
    spendRepeat(state, event.agent, at);
  },
  'message.acked': endAs({ status: 'acked' }),
  'message.expired': endAs({ status: 'expired', replayable: true }),
  'message.withdrawn': endAs({ status: 'withdrawn' }),
  'message.discarded': endAs({ status: 'dead_lettered' }),
  'message.archived': endAs({ status: 'dead_lettered', replayable: true }),
  'message.dead_lettered': (state, event, { at }) => {
    const { ref, agent, from, attempts } = event;
    const mail = take(state, event, at)?.mail;
    if (mail) state.deadLetters.set(copyKey(ref, agent), { mail, agent, from, attempts, at });
  },
  'message.replayed': replay,

  'task.opened': ({ tasks }, { task_id, to: agent, from, parent_task_id: parent, ref, held }) =>
    tasks.set(task_id, { agent, from, parent, ref: held ? undefined : ref }),
  'task.retrying': (state, { task_id }) => {
    const task = state.tasks.get(task_id);
    if (task) replaceTask(state, task_id, { agent: task.agent, from: task.from, parent: task.parent });
  },
  'task.closed': (state, { task_id }) => replaceTask(state, task_id, undefined),
  // Work that is with its verifier leaves its task open, but frees its slot.
  'contract.finalized': ({ tasks }, { task_id = '', state }) => {
    if (state === 'NEEDS_VERIFICATION' && tasks.get(task_id)?.takesSlot)
      tasks.update(task_id, { takesSlot: undefined });
  },
  'task.heartbeat': keepLease,
  'task.progressed': keepLease,
  'contract.written': keepLease,
};
