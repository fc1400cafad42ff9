import type { Payload } from '../log/body';
import type { Entry, Event } from '../log/entry';

/**
 * A header goes into every export and into the stream AUDIT for good, so it holds no free text. These fields
 * are stored as the event's body, and are put back when it is read. An event that has one has no other body.
 */
const TEXT_FIELDS = {
  'agent.registered': ['profile', 'description'],
  'agent.updated': ['changes', 'description'],
  'escalation.closed': ['reason'],
  'request.refused': ['message'],
} as const satisfies Record<string, Path>;

/** For the layer that defines the events, which checks this list against them. */
export type TextFields = typeof TEXT_FIELDS;

/** A field of the event, or of an object in it. */
type Path = readonly [field: string, inner?: string];
type Fields = Record<string, unknown>;

const paths = new Map<string, Path>(Object.entries(TEXT_FIELDS));

function withText<E extends Event>(event: E, [field, inner]: Path, text: unknown): E {
  return { ...event, [field]: inner ? { ...((event as Fields)[field] as Fields), [inner]: text } : text };
}

/** The proposal as it is stored: its text field, if it has one that is not empty, has become its body. */
export function moveTextToBody<E extends Event & { body?: Payload }>(proposal: E): E {
  const path = paths.get(proposal.type);
  if (!path) return proposal;
  if (proposal.body) throw new Error(`${proposal.type} keeps its body for its text field.`);
  const [field, inner] = path;
  const value = (proposal as Fields)[field];
  const text = inner ? (value as Fields | undefined)?.[inner] : value;
  if (!text) return proposal;
  return {
    ...withText(proposal, path, undefined),
    body: { text: JSON.stringify({ [inner ?? field]: text }) },
  };
}

/** The event as it was proposed. Few types have a text field, so the body is read only on need. */
export function restoreText<E extends Event>(header: E, stored: Pick<Entry, 'body' | 'erased'>): E {
  const path = paths.get(header.type);
  const body = path && (stored.body ?? stored.erased);
  if (!body) return header;
  const [field, inner] = path;
  return withText(header, path, (JSON.parse(body.text) as Fields)[inner ?? field]);
}
