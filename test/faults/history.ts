/** What the clients did and saw. It is plain JSON, and all that the checker is given. */

export interface Sent {
  sender: string;
  /** An identity, or one of the history's `channels`. */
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
  /** What a read gave just before retention could remove it. */
  final?: { status: string; findings: string[] };
}

/** A runner was told that it may run this command. */
export interface Grant {
  approval: string;
  task: string;
  command: number;
}

/** What a planned task's handler is to do. It travels as the delegation's `context`. */
export interface Script {
  /** It fails this many turns. */
  failures: number;
  /** It makes this many equal sub-tasks in each run. */
  parts: number;
}

export interface PlannedTask extends Script {
  id: string;
  dependsOn: string[];
  notBefore?: string;
  retries: number;
  /** The ref of each closing response that reached its delegator. */
  responses: string[];
  /** What a read gave just before retention could remove it. */
  final?: { status: string; result: unknown; usage: Usage };
}

export const plannedTask = (id: string, terms: Partial<PlannedTask> = {}): PlannedTask => ({
  id,
  dependsOn: [],
  retries: 0,
  failures: 0,
  parts: 0,
  responses: [],
  ...terms,
});

/** What an agent's only socket was handed. */
export interface Push {
  agent: string;
  ref: string;
  receipt: string;
  attempt: number;
}

export interface Usage {
  usd: number;
  tokens: number;
}

/** What the instances of a pool write down, each in its own process. */
export interface Journal {
  /** Each start of a handler, with the results that it was given. */
  runs: { task: string; ref: string; instance: string; at: string; inputs: unknown[] }[];
  /** Plain messages and instructions. With `slotFree`, the receive asked for a task and got none. */
  notesHeard: { ref: string; slotFree?: boolean }[];
  /** Each confirmed usage report. A handler that runs again repeats its keys. */
  reports: { task: string; key: string; microUsd: number; tokens: number }[];
  /** A worker that was held up came back to this task, and it was gone. Only a trim excuses that. */
  notFound: { task: string; at: string }[];
  /** Answers that no fault excuses, such as NOT_FOUND for the caller's own write. */
  unexpectedErrors: string[];
}

export interface A2aCall {
  messageId: string;
  /** One for each time that it was sent and answered. */
  answers: { task: string; state: string; text?: string }[];
}

export interface Upload {
  /** Of the bytes that were sent. */
  sha256: string;
  /** Of the bytes that each download gave. */
  downloads: string[];
}

/** The identities whose messages are in `tasks` and `taskMail`. */
export const TEAM = ['lead', 'worker'];

/** What a pool's handler returns. */
export const resultOf = (description: string): string => `Did ${description}`;

export interface History extends Journal {
  /** The members of each. */
  channels: Record<string, string[]>;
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
  planned: PlannedTask[];
  /** The refs of the plain messages that were sent to a pool between its tasks. */
  notesSent: string[];
  /** What the bus said at the end that everyone had spent. */
  totalUsage?: Usage;
  /** In the order in which they came. */
  pushes: Push[];
  a2aCalls: A2aCall[];
  uploads: Upload[];
  /** Raw Ed25519 keys in base64, of those who sign. */
  publicKeys: Record<string, string>;
  audit: {
    /** The log's public key, as first seen. */
    key: string;
    /** Every signed checkpoint that was seen. */
    checkpoints: string[];
    retentionMs: number;
    /** The lines of each file that retention wrote, oldest first. */
    archives: string[][];
    /** The lines of an export made at the end. */
    lines: string[];
  };
}

export const emptyHistory = (retentionMs: number): History => ({
  channels: {},
  sent: [],
  arrivals: [],
  tasks: [],
  taskMail: [],
  grants: [],
  erasures: [],
  planned: [],
  notesSent: [],
  runs: [],
  notesHeard: [],
  reports: [],
  notFound: [],
  pushes: [],
  a2aCalls: [],
  uploads: [],
  unexpectedErrors: [],
  publicKeys: {},
  audit: { key: '', checkpoints: [], retentionMs, archives: [], lines: [] },
});
