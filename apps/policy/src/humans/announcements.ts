import { DAY_MS, type Entry, type Evolutions, type Proposal } from '#domain';
import type { Announcement } from './state';
import type { PolicyState } from '../state';
import { ANNOUNCED_TYPES } from './webhook-events';

/** The events that have yet to reach the operator's webhook, and when each is tried again. */

const FIRST_RETRY_MS = 500;
const RETRY_FACTOR = 3;
const MAX_RETRY_MS = 60 * 60_000;

export interface CallFailure {
  error: string;
  /** From the answer's `Retry-After`. */
  retry_after_ms?: number;
}

export function nextCallAt({ failures, failed_at, not_before = 0 }: Announcement): number {
  if (failures === 0) return 0;
  const backOffMs = Math.min(FIRST_RETRY_MS * RETRY_FACTOR ** (failures - 1), MAX_RETRY_MS);
  return Math.max(failed_at + backOffMs, not_before);
}

/** `Retry-After` is a number of seconds or an HTTP date. It is honoured up to a day. */
export function retryAfterMs(header: string | null, now: number): number | undefined {
  if (header === null) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return ms > 0 ? Math.min(ms, DAY_MS) : undefined;
}

export function callEnded(
  announcement: Announcement,
  failure: CallFailure | undefined,
  now: number,
): Proposal {
  const { subject, failures, created_at } = announcement;
  if (!failure) return { type: 'webhook.delivered', subject };
  return {
    type: 'webhook.failed',
    subject,
    attempt: failures + 1,
    ...failure,
    final: now - created_at >= DAY_MS,
  };
}

/** The call's `webhook-id`. An escalation and an approval go by their own ids. */
function subjectOf({ event, position }: Entry): string {
  if (event.type === 'escalation.opened') return event.escalation_id;
  return event.type === 'approval.requested' ? event.approval_id : `event-${position}`;
}

function enqueue({ announcements }: PolicyState, { announce }: { announce?: true }, entry: Entry): void {
  if (!announce) return;
  const subject = subjectOf(entry);
  announcements.set(subject, {
    subject,
    position: entry.position,
    created_at: entry.at,
    failures: 0,
    failed_at: 0,
  });
}

export const announcementEvolutions: Evolutions<PolicyState> = {
  ...Object.fromEntries(ANNOUNCED_TYPES.map((type) => [type, enqueue])),
  'webhook.delivered': ({ announcements }, { subject }) => announcements.delete(subject),
  'webhook.failed': ({ announcements }, { subject, attempt, final, retry_after_ms }, { at }) => {
    if (final) return announcements.delete(subject);
    const not_before = retry_after_ms && at + retry_after_ms;
    announcements.update(subject, { failures: attempt, failed_at: at, not_before });
  },
};
