import type { Evolutions, Proposal } from '#domain';
import type { Announcement, PolicyState } from '../state';

/** Pending webhook calls, and when each is retried. */

const MAX_ATTEMPTS = 8;
const FIRST_RETRY_MS = 500;
const RETRY_FACTOR = 3;

export const nextCallAt = ({ failures, failed_at }: Announcement): number =>
  failures === 0 ? 0 : failed_at + FIRST_RETRY_MS * RETRY_FACTOR ** (failures - 1);

export function callEnded({ subject, failures }: Announcement, error: string | undefined): Proposal {
  if (error === undefined) return { type: 'webhook.delivered', subject };
  const attempt = failures + 1;
  return { type: 'webhook.failed', subject, attempt, error, final: attempt >= MAX_ATTEMPTS };
}

export const announcementEvolutions: Evolutions<PolicyState> = {
  'escalation.opened': ({ announcements }, { announce, escalation_id: subject }, { position }) => {
    if (announce) announcements.set(subject, { subject, position, failures: 0, failed_at: 0 });
  },
  'approval.requested': ({ announcements }, { announce, approval_id: subject }, { position }) => {
    if (announce) announcements.set(subject, { subject, position, failures: 0, failed_at: 0 });
  },
  'webhook.delivered': ({ announcements }, { subject }) => announcements.delete(subject),
  'webhook.failed': ({ announcements }, { subject, attempt, final }, { at }) => {
    if (final) announcements.delete(subject);
    else announcements.update(subject, { failures: attempt, failed_at: at });
  },
};
