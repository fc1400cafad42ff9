import type { Event } from '../log/entry';
import { digestOfKey } from './key-digest';

/**
 * Format 1 to format 2. Format 1 had an Idempotency-Key as it was given. It also had its text fields in the
 * header, which is where a reader wants them.
 */
export function fromFormat1(event: Event & { key?: string }): Event & { key?: string } {
  const { type, key } = event;
  return key !== undefined && /^(contract|approval)\./.test(type)
    ? { ...event, key: digestOfKey(key) }
    : event;
}
