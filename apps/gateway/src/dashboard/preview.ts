import { isJsonObject, shorten, type Stamped, stringifyJson } from '#protocol';

const PREVIEW_LENGTH = 160;

/** Any value on one line, with no quotes or escapes around the texts in it. */
export function words(value: unknown): string {
  if (typeof value === 'string') return value.replace(/\s+/g, ' ');
  if (Array.isArray(value)) return value.map(words).join(', ');
  if (!isJsonObject(value)) return value === undefined ? '' : stringifyJson(value);
  return Object.entries(value)
    .map(([name, each]) => `${name}: ${words(each)}`)
    .join(', ');
}

function partsOf(message: Stamped): unknown[] {
  switch (message.type) {
    case 'task_delegation':
      return [message.task.description];
    case 'task_response':
      return [message.status, message.result];
    case 'task_cancel':
      return [message.reason];
    case 'context_broadcast':
      return [message.context];
    case 'conflict_arbitration':
      return [message.conflict.files_in_conflict.join(', ')];
    case 'conflict_resolution':
      return [message.decision, message.rationale];
    case 'human_escalation':
      return [message.escalation.question];
    case 'message':
      return [message.body];
    case 'notice':
      return [message.event, message.task_id];
  }
}

/** A one-line preview of a message. */
export function previewOf(message: Stamped): string {
  return shorten(partsOf(message).map(words).filter(Boolean).join(': '), PREVIEW_LENGTH);
}
