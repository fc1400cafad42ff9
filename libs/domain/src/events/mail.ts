import type { MessageType, Stamps } from '#protocol';

/** What the router needs to carry a message. */
export interface MessageRouting {
  ref: string;
  kind: MessageType;
  from: string;
  /** The sender's own name for it, or else the ref. */
  id: string;
  /** Empty for the humans' queue, an empty channel, or a message that is held back. */
  recipients: string[];
  bytes: number;
  task_id?: string;
  /** The running copy of the recipient that should get it, while that copy lives. */
  instance?: string;
  /** What delivery adds to the stored text. */
  stamps?: Omit<Stamps, 'open_gaps' | 'dependencies'> & { id?: string; from?: string; to?: string };
  /** On a closing response: the positions of the entries that hold its `open_gaps`, which delivery adds too. */
  gaps_at?: readonly number[];
  /** On a delegation: the results of its dependencies, which delivery adds too, and their size. */
  dependencies?: AttachedResult[];
  attached_bytes?: number;
}

export interface AttachedResult {
  task_id: string;
  /** The position of the entry that holds the result. Unset if there was no room for it. */
  result_at?: number;
}

/** An identity's message, whose exact bytes are the body. */
export interface MessageAccepted extends MessageRouting {
  type: 'message.accepted';
  auth: 'signature' | 'token';
  channel?: string;
  /** How many plain replies lead up to it. */
  hops?: number;
  /** For a message that is no reply: how many others led up to it, each sent soon after the last came. */
  chain?: number;
  /** For mail from the drop box: its place there, and when it was stored. */
  drop_sequence?: number;
  stored_at?: string;
  /** The later time at which it counts against its sender's rate limit, if it had to wait. */
  counted_at?: string;
}

/** A message of the bus's making. Any service may issue one, in the same commit as its cause. */
export interface MessageIssued extends MessageRouting {
  type: 'message.issued';
  /** The log position of its text, if it relays an identity's message and has no body of its own. */
  source?: number;
  /** Queue it behind this sender's mail, so that it cannot overtake what it is about. */
  behind?: string;
  /** The identity whose request made the bus write this, and whose daily bytes it counts towards. */
  caused_by?: string;
}

export type MailEvent = MessageAccepted | MessageIssued;

/** Drop-box mail that did not become a message. It moves its sender's cursor. */
export interface DropSkipped {
  type: 'dropbox.skipped';
  agent: string;
  drop_sequence: number;
  /** An error code, or `DUPLICATE`. */
  code: string;
  /** Set where one event stands for a flood. */
  count?: number;
}

/** One recipient's copy of a message. `from` names the queue that it is in. */
export interface MessageCopy {
  ref: string;
  from: string;
  agent: string;
  task_id?: string;
}

/** What the router needs to queue a copy again that has left its memory. */
export interface ArchivedMail {
  position: number;
  bytes: number;
  priority?: number;
  instruction?: true;
  instance?: string;
  shared?: true;
}

/** What a socket may be pushed ahead of the record: `replies` is any mail about a task but its delegation. */
export type PushAheadScope = 'replies' | 'tasks';

/** The router's facts. */
export type DeliveryEvent =
  /** Its first instance began to ask for mail, or its last one stopped. */
  | { type: 'agent.connected' | 'agent.disconnected'; agent: string }
  /** Its deliveries are on record before they are pushed again. */
  | { type: 'agent.push_ahead_stopped'; agent: string; instance: string }
  /** `claimed`: it has a lease of its own, which holds up none of its sender's other mail. */
  | ({
      type: 'message.delivered';
      instance: string;
      lease: string;
      attempt: number;
      socket?: true;
      claimed?: true;
      /** The claim has no ack timeout. */
      untimed?: true;
      /** The instance's next mail may be pushed ahead of its record. */
      push_ahead?: PushAheadScope;
    } & MessageCopy)
  /** The last leader may have pushed it to this instance, and did not record that. */
  | ({ type: 'message.maybe_delivered'; instance: string } & MessageCopy)
  | ({ type: 'message.acked'; instance: string } & MessageCopy)
  | ({ type: 'message.extended' } & MessageCopy)
  /** This copy and the later ones under its lease are to be delivered again. `charged`: it cost this one an attempt. */
  | ({ type: 'message.released'; cause: ReleaseCause; charged: boolean; delay_ms: number } & MessageCopy)
  | ({ type: 'message.dead_lettered'; cause: ReleaseCause; attempts: number } & MessageCopy)
  | ({ type: 'message.expired' } & MessageCopy)
  /** A delegation or an instruction is not delivered, because its task has closed, begun another turn or been paused. */
  | ({ type: 'message.withdrawn' } & MessageCopy)
  /** A dead letter left the list to make room. It can still be replayed. */
  | ({ type: 'message.archived' } & MessageCopy)
  | ({ type: 'message.replayed'; by: string; archive?: ArchivedMail } & MessageCopy)
  | ({ type: 'message.discarded'; by: string } & MessageCopy);

export type ReleaseCause = 'timeout' | 'nack' | 'disconnect';
