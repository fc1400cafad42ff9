import { bodyOf, type Entry, type EventOf } from '#domain';
import type { ErasedBody } from '#event-store';
import { ERASED, EVIDENCE_LISTS, isJsonObject, stringifyJson } from '#protocol';
import { citedIn } from '#protocol/citations';

/**
 * What takes the place of an erased body. It has the body's shape, so every view and every replay can read it,
 * and keeps only names and outcomes. A field that is not named here is blanked, so a new one cannot leak.
 */

type Fields = Record<string, unknown>;

const ENVELOPE = ['type', 'id', 'from', 'to', 'channel', 'in_reply_to'];
const OUTCOMES = ['event', 'status', 'decision', 'cause', 'turn', 'close', 'waited_in'];
const NAMES = [
  'task_id',
  'parent_task_id',
  'contract_id',
  'approval_id',
  'escalation_id',
  'conflict_id',
  'by',
  'agent',
];
const KEPT = new Set([...ENVELOPE, ...OUTCOMES, ...NAMES, 'media_type']);

const fieldsOf = (value: unknown): Fields => (isJsonObject(value) ? value : {});

function blank(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? [ERASED] : [];
  return value === undefined || value === null ? value : ERASED;
}

/** For objects whose keys the bus chose or checked. A user's own keys are text too. */
function blankFields(fields: Fields): Fields {
  return Object.fromEntries(
    Object.entries(fields).map(([key, value]) => [
      key,
      KEPT.has(key) && !isJsonObject(value) ? value : blank(value),
    ]),
  );
}

function blankQuestion(question: unknown): Fields {
  const { task_id, options } = fieldsOf(question);
  return { reason: ERASED, question: ERASED, task_id, options: blank(options) };
}

function blankMessage({ task, escalation, conflict, result, ...rest }: Fields): Fields {
  // Views promise that these are not text.
  const { confidence, timestamp, traceparent, usage, ...others } = rest;
  const { id, success_criteria, checks, depends_on } = fieldsOf(task);
  const change = { description: ERASED };
  return {
    ...blankFields(others),
    task: task && {
      id,
      description: ERASED,
      success_criteria: blank(success_criteria),
      checks: blank(checks),
      depends_on,
    },
    escalation: escalation && blankQuestion(escalation),
    conflict: conflict && { change_a: change, change_b: change, files_in_conflict: [ERASED] },
    result: result === undefined ? undefined : ERASED,
    erased: true,
  };
}

/** A list that held findings still holds one, since who recorded work may not judge the task above. */
function blankReport(report: unknown): Fields {
  const lists = fieldsOf(report);
  return Object.fromEntries(
    EVIDENCE_LISTS.map((list) => [list, Array.isArray(lists[list]) ? blank(lists[list]) : undefined]),
  );
}

const blankPatch = (patch: unknown): Fields => ({
  agent_status: { next_action: ERASED },
  evidence_report: blankReport(fieldsOf(patch).evidence_report),
});

function blankWrite({ op }: EventOf<'contract.written'>, { field, value, patch }: Fields): Fields {
  if (op === 'fill') return { patch: blankPatch(patch) };
  if (EVIDENCE_LISTS.some((list) => field === `evidence_report.${list}`))
    return { field, value: op === 'add' ? ERASED : blank(value) };
  if (op !== 'set') return {};
  return field === 'evidence_report'
    ? { field, value: blankReport(value) }
    : { field: 'agent_status.next_action', value: ERASED };
}

export function standInFields(entry: Entry): Fields {
  const { event } = entry;
  const body = bodyOf<Fields>(entry);
  switch (event.type) {
    case 'message.accepted':
    case 'message.issued':
      return blankMessage(body);
    case 'escalation.opened':
      return { escalation: blankQuestion(body.escalation) };
    case 'contract.written':
      return blankWrite(event, body);
    case 'contract.finalized':
      return {
        patch: body.patch && blankPatch(body.patch),
        result: body.result === undefined ? undefined : ERASED,
      };
    case 'contract.verified':
      return { evidence: ERASED };
    default:
      return blankFields(body);
  }
}

/** `record` is the position of the event that records the erasure. */
export function standInFor(entry: Entry, record: number): ErasedBody {
  const { text = '' } = entry.body ?? {};
  return {
    text: stringifyJson(standInFields(entry)),
    bytes: Buffer.byteLength(text),
    record,
    artifacts: citedIn(text),
  };
}
