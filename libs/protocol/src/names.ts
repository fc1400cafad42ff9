/** Every NATS name that Remit uses, in one place so that a log per workspace stays a small change. */

export const SERVICES = ['gateway', 'policy', 'router', 'contracts', 'audit'] as const;
export type ServiceName = (typeof SERVICES)[number];

/** The sender of what the bus says itself. No identity can have this id. */
export const BUS = '_bus';

/** A delegation to `capability:NAME` lets the bus choose its assignee. */
export const CAPABILITY_PREFIX = 'capability:';

export const STREAMS = {
  events: 'EVENTS',
  /** Stands in for the messages of EVENTS that an erasure deleted. It is a part of the log. */
  redacted: 'REDACTED',
  /** Stands in for the messages of EVENTS that retention removed. It is a part of the log. */
  base: 'BASE',
  /** Holds the log while EVENTS is made anew, once, after an upgrade from format 1. */
  migration: 'MIGRATION',
  dropBox: 'DROPBOX',
  /** Holds the mail that was waiting in the drop box when an erasure emptied it. */
  movedMail: 'MOVED_MAIL',
  audit: 'AUDIT',
} as const;

export const BUCKETS = {
  leases: 'LEASES',
  snapshots: 'SNAPSHOTS',
  artifacts: 'ARTIFACTS',
} as const;

/** The stream behind an object store. */
export const objectStreamOf = (bucket: string): string => `OBJ_${bucket}`;

export const SUBJECTS = {
  events: (service: ServiceName | '*' | '>'): string => `remit.events.${service}`,
  redacted: (sequence: number | '*'): string => `remit.redacted.${sequence}`,
  base: (name: string): string => `remit.base.${name}`,
  /** The migration's two copies: out of the old EVENTS, and into the new one. */
  migration: (direction: 'out' | 'in', service: string): string => `remit.migration.${direction}.${service}`,
  /** NATS republishes each stored message of EVENTS here. No client may publish to it. */
  tail: 'remit.tail.>',
  /** Includes the leader's epoch, so that a former leader gets no command that is meant for the next. */
  commands: (service: ServiceName, epoch: string): string => `remit.commands.${service}.${epoch}`,
  api: (agent: string, operation: string): string => `remit.api.${agent}.${operation}`,
  dropBox: (agent: string): string => `remit.send.${agent}`,
  /** `sequence` is the one that the message had in the drop box. */
  movedMail: (agent: string, sequence: number | '*'): string => `remit.moved.${agent}.${sequence}`,
  auditRecords: 'remit.audit.records',
  auditCheckpoints: 'remit.audit.checkpoints',
} as const;

/** The reverse of `SUBJECTS.movedMail`. */
export function parseMovedMail(subject: string): { agent: string; sequence: number } {
  const [, , agent = '', sequence] = subject.split('.');
  return { agent, sequence: Number(sequence) };
}

/** On mail that a move or a restore has stored anew: when the drop box first stored it. */
export const STORED_AT_HEADER = 'Remit-Stored-At';

/** Where a NATS client's replies go, be it an agent or a service. */
export const inboxPrefix = (id: string): string => `_INBOX_${id}`;

export const ACCOUNTS = {
  /** The services and their streams. */
  bus: 'BUS',
  /** Agents. It has no JetStream and imports only the drop box. */
  agents: 'AGENTS',
  /** The copy of the log that auditors read. */
  audit: 'AUDIT',
  /** The auth callout. */
  auth: 'AUTH',
  system: 'SYS',
} as const;

/**
 * The services' NATS users. No agent's id starts so, nor can one read their inboxes. A service's extra logins share its
 * password, so each process needs one.
 */
export const LOGINS = {
  /** In BUS. `all` is a process that hosts several services, as `remit up` does. */
  service: (service: ServiceName | 'all'): string => `_remit.${service}`,
  gatewayAgents: '_remit.gateway-agents',
  gatewayAuth: '_remit.gateway-auth',
  gatewaySystem: '_remit.gateway-system',
  auditCopy: '_remit.audit-copy',
} as const;
