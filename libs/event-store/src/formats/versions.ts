import type { Event } from '../log/entry';
import { fromFormat1 } from './from-1';

/** The first turns an event of format 1 into one of format 2, and so on. A new format adds one. */
const UPCASTERS: readonly ((event: Event) => Event)[] = [fromFormat1];

/** The format that this release writes. */
export const EVENT_VERSION = UPCASTERS.length + 1;

export const isKnownFormat = (version: number): boolean =>
  Number.isInteger(version) && version >= 1 && version <= EVENT_VERSION;

/** The event as today's code would have written it. What is stored never changes. */
export function upcast(event: Event, version: number): Event {
  return version === EVENT_VERSION
    ? event
    : UPCASTERS.slice(version - 1).reduce((older, step) => step(older), event);
}
