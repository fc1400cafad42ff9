import { isDeepStrictEqual } from 'node:util';
import {
  type AgentStatus,
  byList,
  type Envelope,
  type EvidenceList,
  merge,
  type Verification,
} from '#protocol';
import { Fifo } from '#util';
import type { Edit } from './edits';
import {
  countOf,
  type EncodedFinding,
  type Evidence,
  findingsOf,
  holds,
  NO_EVIDENCE,
  withFindings,
} from './evidence';
import { merged, type Size, sizeAfter, valueAt, withValueAt } from './json';

/** For a finding it holds only the index. The text is in the evidence list. */
export interface TimelineItem {
  at: number;
  event:
    | 'phase'
    | 'finding'
    | 'field'
    | 'finalized'
    | 'resumed'
    | 'verified'
    | 'escalated'
    | 'cut'
    | 'gate'
    | 'approval';
  field?: string;
  index?: number;
  observed?: true;
  by?: string;
  summary?: string;
}

export interface CitedCommand {
  command: string;
  failed: boolean;
}

/** An envelope as it grows. The lists stand apart, so that an entry costs the same however many there are. */
export interface ContractDraft {
  head: Omit<Envelope, 'evidence_report'> & { evidence_report?: { verification?: Verification | null } };
  /** Of what writes have added to the head. */
  size: Size;
  lists: Partial<Record<EvidenceList, Evidence>>;
  /** The latest commands that `verification` has cited, each with the last result that it gave. */
  cited?: readonly CitedCommand[];
  timeline: Fifo<TimelineItem>;
  /** All that has been written, replaced values too, since each is kept in the log. */
  bytes: number;
  /** About how many JSON values those bytes hold. */
  valuesWritten: number;
}

/** The size that a timeline item is charged as, so that the size limit bounds the timeline too. */
const TIMELINE_ITEM_BYTES = 64;
export const SUMMARY_LENGTH = 200;
const MAX_CITED_COMMANDS = 50;

export function blankDraft(contractId: string): ContractDraft {
  const agent_id = contractId.slice(0, contractId.indexOf('.'));
  const agent_status: AgentStatus = {
    agent_state: 'IN_PROGRESS',
    agent_id,
    pending_steps: [],
    next_action: 'pending',
  };
  return {
    head: { agent_status },
    size: { fields: 0, values: 0 },
    lists: {},
    timeline: Fifo.empty,
    bytes: 0,
    valuesWritten: 0,
  };
}

/** Every change counts some bytes. */
export const isBlank = ({ bytes }: ContractDraft): boolean => bytes === 0;

export const countsOf = (draft?: ContractDraft): Record<EvidenceList, number> =>
  byList((list) => countOf(draft?.lists[list]));

const withLists = ({ head }: ContractDraft, lists: Envelope['evidence_report']): Envelope =>
  merge(head, { evidence_report: merge(lists, head.evidence_report) });

export const envelopeOf = (draft: ContractDraft): Envelope =>
  withLists(
    draft,
    byList((list) => findingsOf(draft.lists[list])),
  );

/** The envelope with its evidence lists left empty, for checks whose cost must not grow with the evidence. */
export const outlineOf = (draft: ContractDraft): Envelope =>
  withLists(
    draft,
    byList(() => []),
  );

export const withTimelineItem = (draft: ContractDraft, mark: TimelineItem): ContractDraft =>
  merge(draft, { timeline: Fifo.push(draft.timeline, mark), bytes: draft.bytes + TIMELINE_ITEM_BYTES });

/** Counts the commas and the opening brackets, of which JSON has about one for each value. */
function valuesIn(json: string): number {
  let count = 0;
  for (let i = 0; i < json.length; i++) if (json[i] === ',' || json[i] === '{' || json[i] === '[') count += 1;
  return count;
}

/** Counts the JSON of a write, and `moreBytes`, towards the draft's size. */
export const withBytesCounted = (draft: ContractDraft, json = '', moreBytes = 0): ContractDraft =>
  merge(draft, {
    bytes: draft.bytes + Buffer.byteLength(json) + moreBytes,
    valuesWritten: draft.valuesWritten + valuesIn(json),
  });

export const withStatus = (draft: ContractDraft, status: Partial<AgentStatus>): ContractDraft =>
  merge(draft, {
    head: merge(draft.head, { agent_status: merge(draft.head.agent_status, status) }),
  });

function record(
  draft: ContractDraft,
  list: EvidenceList,
  findings: EncodedFinding[],
  at: number,
  observed?: true,
): ContractDraft {
  if (findings.length === 0) return draft;
  const evidence = draft.lists[list] ?? NO_EVIDENCE;
  let { timeline } = draft;
  for (let i = 0; i < findings.length; i++)
    timeline = Fifo.push(timeline, {
      at,
      event: 'finding',
      field: list,
      index: countOf(evidence) + i,
      observed,
    });
  return merge(draft, {
    lists: merge(draft.lists, { [list]: withFindings(evidence, findings) }),
    timeline,
    bytes: draft.bytes + findings.length * TIMELINE_ITEM_BYTES,
  });
}

function valueAfter(old: unknown, { how, value }: Extract<Edit, { path: unknown }>): unknown {
  if (how === 'merge') return merged(old, value);
  if (how === 'append') return (Array.isArray(old) ? (old as unknown[]) : []).concat([value]);
  return isDeepStrictEqual(old, value) ? old : value;
}

function citedAfter(
  { cited, head: before }: ContractDraft,
  head: ContractDraft['head'],
): ContractDraft['cited'] {
  const verification = head.evidence_report?.verification;
  if (!verification?.command || verification === before.evidence_report?.verification) return cited;
  const { command, result } = verification;
  const others = cited?.filter((each) => each.command !== command) ?? [];
  return [...others, { command, failed: result === 'fail' }].slice(-MAX_CITED_COMMANDS);
}

function apply(draft: ContractDraft, edit: Edit, at: number): ContractDraft {
  if ('list' in edit) {
    const { how, list, findings } = edit;
    const evidence = draft.lists[list] ?? NO_EVIDENCE;
    const fresh = how === 'record' ? findings : findings.filter((each) => !holds(evidence, each));
    return record(draft, list, fresh, at, edit.observed);
  }
  const old = valueAt(draft.head, edit.path);
  const value = valueAfter(old, edit);
  if (value === old) return draft;
  const head = withValueAt(draft.head, edit.path, value) as ContractDraft['head'];
  const field = edit.path.join('.');
  const isPhase = field === 'work_phase' && value !== null;
  return withTimelineItem(
    merge(draft, { head, cited: citedAfter(draft, head), size: sizeAfter(draft.size, draft.head, edit) }),
    isPhase ? { at, event: 'phase', summary: value as string } : { at, event: 'field', field },
  );
}

/** The very same draft, if the edits change nothing. */
export const edited = (draft: ContractDraft, edits: Edit[], at: number): ContractDraft =>
  edits.reduce((result, edit) => apply(result, edit, at), draft);
