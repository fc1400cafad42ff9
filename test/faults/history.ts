/** What the clients did and saw. It is plain JSON, and all that the checker is given. */

export interface Sent {
  sender: string;
  to: string;
  id: string;
  /** A marker in the body that is unique to this text. A repeat has the same one. */
  mark: string;
  /** `repeat` is an earlier message again. `clash` reuses an id for other words, so it must be refused. */
  intent: 'new' | 'repeat' | 'clash';
  /** `stored` is the drop box's PubAck. `unknown` was still unanswered when its client stopped. */
  outcome: 'accepted' | 'stored' | 'refused' | 'unknown';
  ref?: string;
  code?: string;
}

export interface Arrival {
  recipient: string;
  sender: string;
  mark: string;
  ref: string;
  /** The bus confirmed its ack before the recipient asked for more. */
  acked?: boolean;
}

export interface TaskHistory {
  id: string;
  contract?: string;
  /** The ref of each accepted message: its delegation, and what closed it. */
  refs: string[];
  /** The status that each accepted closing message asked for. */
  closes: string[];
  /** The evidence whose writing was confirmed. */
  findings: string[];
  /** What a read gave once the faults were over. */
  final?: { status: string; findings: string[] };
}

/** A runner was told that it may run this command. */
export interface Grant {
  approval: string;
  task: string;
  command: number;
}

export interface History {
  /** Each sender's are in the order in which it sent them. */
  sent: Sent[];
  /** Each recipient's are in the order in which it got them. */
  arrivals: Arrival[];
  tasks: TaskHistory[];
  /** Each delegation, cancel and response that arrived. */
  taskMail: { task: string; type: string; ref: string }[];
  grants: Grant[];
  /** The messages whose erasure was confirmed, each with the secret that it held. */
  erasures: { ref: string; secret: string }[];
  /** Answers that no fault excuses, such as NOT_FOUND for the caller's own write. */
  unexpectedErrors: string[];
  /** Raw Ed25519 keys in base64, of those who sign. */
  publicKeys: Record<string, string>;
  audit: {
    /** The log's public key, as first seen. */
    key: string;
    /** Every signed checkpoint that was seen. */
    checkpoints: string[];
    /** The lines of an export made at the end. */
    lines: string[];
  };
}

export const emptyHistory = (): History => ({
  sent: [],
  arrivals: [],
  tasks: [],
  taskMail: [],
  grants: [],
  erasures: [],
  unexpectedErrors: [],
  publicKeys: {},
  audit: { key: '', checkpoints: [], lines: [] },
});
