import {
  type MessageCopy,
  identitiesTable,
  pauseOfTree,
  pauseTables,
  pushAheadTable,
  type WithIdentities,
  type WithPauses,
  type WithPushAhead,
} from '#domain';
import type { ArchiveTable, Store, Table } from '#event-store';
import type { MailStatus } from '#protocol';
import { hasWaiting, type Lane, laneKey } from './lane';
import { isDelegation, type Mail } from './mail';

export interface DeadLetter {
  mail: Mail;
  agent: string;
  from: string;
  attempts: number;
  at: number;
}

/** Where a message is in the log and, once it has left its lane for good, how it ended. */
export interface DeliveryStatus {
  position: number;
  status?: MailStatus;
  /** It was never handled, and no one has discarded it. */
  replayable?: true;
  /** The recipient and the lease that it ended under, by which a repeated ack is recognised. */
  lease?: string;
}

/** What routing needs to know of an open task. */
export interface RoutedTask {
  agent: string;
  from: string;
  parent?: string;
  /** The delegation that stands for its current turn. Unset while the bus holds the task back. */
  ref?: string;
  /** The instance that holds that delegation, or that acked it. */
  holder?: string;
  /** The holder claimed it from a pool, so mail about the task is for that instance. */
  claimed?: true;
  /** A socket with `auto_ack` claimed it. It has no lease, so the task itself takes up one of that socket's slots. */
  takesSlot?: true;
}

export interface RouterState extends WithIdentities, WithPauses, WithPushAhead {
  lanes: Table<Lane, 'waiting' | 'holder'>;
  /** By task id. */
  tasks: Table<RoutedTask, 'slot'>;
  /** By agent, while it is connected. */
  connectedSince: Table<number>;
  /** By ref: queued mail that an earlier leader may have pushed, so that its next delivery is a second attempt. */
  maybeDelivered: Table<true>;
  deadLetters: Table<DeadLetter, 'ref' | 'agent'>;
  /** By agent: its budget for redeliveries and extensions. See `repeat-limit.ts`. */
  repeats: Table<number>;
  /** By ref. Each copy of a message with several recipients has its own too, by `copyKey`. */
  statuses: ArchiveTable<DeliveryStatus>;
}

export const copyKey = (ref: string, agent: string): string => `${ref} ${agent}`;

const holderKey = (agent: string, instance: string | undefined): string => `${agent} ${instance}`;

export function createState(store: Store): RouterState {
  return {
    identities: identitiesTable(store),
    lanes: store.table('lanes', {
      waiting: (lane: Lane) => (hasWaiting(lane) ? lane.agent : undefined),
      holder: (lane: Lane) => (lane.held > 0 ? holderKey(lane.agent, lane.holder) : undefined),
    }),
    tasks: store.table('tasks', {
      slot: (task: RoutedTask) => task.takesSlot && holderKey(task.agent, task.holder),
    }),
    ...pauseTables(store),
    connectedSince: store.table('connectedSince'),
    pushAhead: pushAheadTable(store),
    maybeDelivered: store.table('maybeDelivered'),
    deadLetters: store.table('deadLetters', {
      ref: ({ mail }: DeadLetter) => mail.ref,
      agent: ({ agent }: DeadLetter) => agent,
    }),
    repeats: store.table('repeats'),
    statuses: store.archiveTable('m', { cached: () => true }),
  };
}

export const heldBy = ({ lanes }: RouterState, agent: string, instance: string): Lane[] => [
  ...lanes.where('holder', holderKey(agent, instance)),
];

/** How many of a socket's slots are taken by tasks that were acked on delivery. */
export const autoAckedTasks = ({ tasks }: RouterState, agent: string, instance: string): number =>
  tasks.count('slot', holderKey(agent, instance));

export function holdsAnything({ lanes }: RouterState, agent: string, instance: string): boolean {
  const [first] = lanes.keysWhere('holder', holderKey(agent, instance));
  return first !== undefined;
}

/** The lane that a copy is in: its own if it was claimed, and else its sender's. */
export const laneOf = ({ lanes }: RouterState, { agent, from, ref }: MessageCopy): Lane | undefined =>
  lanes.get(laneKey(agent, from, ref)) ?? lanes.get(laneKey(agent, from));

export const taskOf = ({ tasks }: RouterState, { task_id }: { task_id?: string }): RoutedTask | undefined =>
  task_id === undefined ? undefined : tasks.get(task_id);

/** A delegation or an instruction is outdated once its task has closed, and a delegation also by a later turn. */
export function isOutdated(state: RouterState, mail: Mail): boolean {
  if (isDelegation(mail)) return taskOf(state, mail)?.ref !== mail.ref;
  return mail.instruction === true && !taskOf(state, mail);
}

/** Waiting mail that leaves its queue. A paused tree's delegations would block the others, and policy sends them again. */
export const mustWithdraw = (state: RouterState, mail: Mail): boolean =>
  isOutdated(state, mail) ||
  (isDelegation(mail) && pauseOfTree(state, mail.task_id, (id) => state.tasks.get(id)?.parent) !== undefined);
