import type { MessageCopy, MailEvent } from '#domain';
import { rankOf } from '#protocol';

/** A message in a queue: a pointer into the log, and the little that routing needs. */
export interface Mail {
  ref: string;
  position: number;
  /** When it was queued, in ms. */
  at: number;
  bytes: number;
  task_id?: string;
  /** Set on a delegation only. 0 is the most urgent. */
  priority?: number;
  /** It is an instruction about a running task, so only the instance that holds the task may get it. */
  instruction?: true;
  /** The instance that should get it, while that instance lives. */
  instance?: string;
  /** It has other recipients too. */
  shared?: true;
  /** The position of its replay, which is then its place in the order. */
  replayed?: number;
}

/** Mail with the history of its deliveries. */
export interface AttemptedMail {
  mail: Mail;
  /** Attempts used up. */
  failures: number;
  /** Set while an instance holds it. */
  lease?: string;
  /** An instance has given it back unhandled, so it may never be acked. */
  declined?: true;
}

export function mailOf(event: MailEvent, position: number, at: number, instance = event.instance): Mail {
  const { ref, kind, bytes, attached_bytes = 0, task_id, recipients, stamps } = event;
  return {
    ref,
    position,
    at,
    bytes: bytes + attached_bytes,
    task_id,
    priority: kind === 'task_delegation' ? rankOf(stamps?.priority) : undefined,
    instruction: (kind === 'message' && task_id !== undefined) || undefined,
    instance,
    shared: recipients.length > 1 || undefined,
  };
}

export const isDelegation = (mail: Mail): boolean => mail.priority !== undefined;

/** Its place in its sender's order. */
export const orderOf = (mail: Mail): number => mail.replayed ?? mail.position;

/** Messages share a queue if whatever holds up one of them holds up the other too. */
export const shareQueue = (a: Mail, b: Mail): boolean =>
  a.priority === b.priority &&
  a.instance === b.instance &&
  a.instruction === b.instruction &&
  (!a.instruction || a.task_id === b.task_id);

export function copyOf(
  { agent, from }: Pick<MessageCopy, 'agent' | 'from'>,
  { ref, task_id }: Mail,
): MessageCopy {
  return { ref, from, agent, task_id };
}
