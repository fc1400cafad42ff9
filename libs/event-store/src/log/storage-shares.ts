/**
 * How the storage is shared out, so that whatever agents do, work can be ended and an agent can be revoked.
 * The drop box is written without asking any service, so its share lies on top of the others.
 */
export const STORAGE_SHARES = {
  /** From here on, new work is refused. */
  newWork: 0.9,
  /** Up to here, a request of any length may end work. */
  longEndings: 0.93,
  /** Up to here go short requests that end work, deliveries, acks and timers. The rest is for admins and humans. */
  unprivileged: 0.96,
  dropBox: 0.03,
} as const;
