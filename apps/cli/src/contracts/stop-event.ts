import { createReadStream } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { json } from 'node:stream/consumers';

/** What Claude Code and Codex write to a stop hook's standard input. */
export interface StopEvent {
  hook_event_name?: string;
  /** The model is going on because a stop hook refused. */
  stop_hook_active?: boolean;
  transcript_path?: string | null;
  agent_transcript_path?: string | null;
}

/** A host writes its event at once. A script may leave the pipe open and write nothing. */
const EVENT_WAIT_MS = 1000;
/** A transcript with neither shows no use of the bus, and so says nothing about who has which task. */
const SIGNS_OF_USE = ['contract_id', 'No mail.'];

export const isSubagent = (event?: StopEvent): boolean => event?.hook_event_name === 'SubagentStop';

export async function readStopEvent(): Promise<StopEvent | undefined> {
  if (process.stdin.isTTY) return undefined;
  const reading = json(addAbortSignal(AbortSignal.timeout(EVENT_WAIT_MS), process.stdin));
  return ((await reading.catch(() => undefined)) as StopEvent | null) ?? undefined;
}

/** Those of `texts` that the file has. It is read in chunks, since a transcript can be very long. */
async function foundIn(path: string, texts: string[]): Promise<Set<string>> {
  const overlap = Math.max(...texts.map(({ length }) => length));
  const found = new Set<string>();
  let window = '';
  for await (const chunk of createReadStream(path, 'utf8')) {
    window = window.slice(-overlap) + (chunk as string);
    for (const text of texts) if (window.includes(text)) found.add(text);
  }
  return found;
}

/**
 * The contracts that belong to the conversation that is stopping, where its transcript tells. Other sessions of the
 * identity have their own, and a subagent answers only for a task whose briefing it got.
 */
export async function ownContracts(event: StopEvent | undefined, ids: string[]): Promise<string[]> {
  const path = isSubagent(event) ? event?.agent_transcript_path : event?.transcript_path;
  if (!path || ids.length === 0) return ids;
  const mentionOf = (id: string): string => (isSubagent(event) ? `contract_id: ${id}` : id);
  const found = await foundIn(path, [...ids.map(mentionOf), ...SIGNS_OF_USE]).catch(() => undefined);
  if (!found || (found.size === 0 && !isSubagent(event))) return ids;
  return ids.filter((id) => found.has(mentionOf(id)));
}
