import { type EvidenceList, type Finding, isJsonObject } from '#protocol';
import { flatMap } from '#util';
import { encodeFinding, type EncodedFinding } from './evidence';
import { type Fields, own } from './json';
import { ENVELOPE, type Rule } from './shape';

/**
 * Reads a write as the edits that it makes. It refuses nothing and leaves nothing out, because it also reads
 * the writes in the log, which were allowed by the rules of their day. `write-rules.ts` has today's.
 */

export type WriteOp = 'set' | 'add' | 'fill';

export interface Write {
  field?: string;
  value?: unknown;
  patch?: unknown;
  observed?: boolean;
  commit?: string;
}

export type Edit =
  | { how: 'replace' | 'merge' | 'append'; path: string[]; value: unknown }
  /** There is no edit that takes a finding away. */
  | { how: 'record' | 'record_new'; list: EvidenceList; findings: EncodedFinding[]; observed?: true };

const ruleOf = (rule: Rule | undefined, key: string): Rule | undefined => own<Rule>(rule?.fields, key);

/** The value, with its declared words in their stored spelling. */
function normalized(rule: Rule | undefined, value: unknown): unknown {
  if (typeof value === 'string') return rule?.spell?.(value) ?? value;
  if (!rule?.fields || !isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, normalized(ruleOf(rule, key), inner)]),
  );
}

function recording(how: 'record' | 'record_new', path: string[], findings: unknown[]): Edit {
  const list = path[1] as EvidenceList;
  return { how, list, findings: (findings as Finding[]).map((finding) => encodeFinding(list, finding)) };
}

/** A section is never replaced whole, so that its lists and its id survive. */
function assign(how: 'replace' | 'merge', rule: Rule | undefined, path: string[], value: unknown): Edit[] {
  if (value === undefined) return [];
  if (rule?.grows) return [recording('record_new', path, value as unknown[])];
  if (!rule?.closed) return [{ how, path, value: normalized(rule, value) }];
  return flatMap(Object.entries(value as Fields), ([key, inner]) =>
    assign(how, ruleOf(rule, key), [...path, key], inner),
  );
}

function plainEdits(op: WriteOp, { field = '', value, patch }: Write): Edit[] {
  if (op === 'fill') return assign('merge', ENVELOPE, [], patch);
  const path = field.split('.');
  const rule = path.reduce<Rule | undefined>(ruleOf, ENVELOPE);
  if (op === 'set') return assign('replace', rule, path, value);
  if (value === undefined) return [];
  return [rule?.grows ? recording('record', path, [value]) : { how: 'append', path, value }];
}

/** What is observed again has happened again, so it is recorded even if the list has the same words. */
export function editsOf(op: WriteOp, write: Write): Edit[] {
  const edits = plainEdits(op, write);
  if (!write.observed) return edits;
  return edits.map((edit) => ('list' in edit ? { ...edit, how: 'record', observed: true } : edit));
}
