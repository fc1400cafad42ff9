import type { Input } from '#protocol';
import type { PendingRecord } from '../chunks';

export type Filters = Pick<Input<'searchAudit'>, 'agent' | 'task' | 'contract' | 'approval' | 'type'>;

/** Those that are likely to match the fewest records come first. */
const PREFIXES = { approval: 'p', contract: 'c', task: 't', agent: 'a', type: 'y' } as const;
const FILTERS = Object.keys(PREFIXES) as (keyof Filters)[];

export const termsOf = (filters: Filters): string[] =>
  FILTERS.flatMap((name) => (filters[name] === undefined ? [] : PREFIXES[name] + filters[name]));

export const teamTerm = (team: string): string => `m${team}`;

type Masks = Map<string, number>;

function mark(masks: Masks, value: string | undefined, bits: number): void {
  if (typeof value === 'string') masks.set(value, (masks.get(value) ?? 0) | bits);
}

/** Each term of a chunk's records, with the mask of those that have it. */
export function masksOf(records: PendingRecord[]): [term: string, mask: number][] {
  const found = {
    approval: new Map(),
    contract: new Map(),
    task: new Map(),
    agent: new Map(),
    type: new Map(),
  } as Record<keyof Filters, Masks>;
  const teams: Masks = new Map();
  for (const [i, record] of records.entries()) {
    const bit = 1 << i;
    if (record.teams) for (const team of record.teams) mark(teams, teamTerm(team), bit);
    mark(found.type, record.type, bit);
    mark(found.type, record.kind, bit);
    mark(found.agent, record.agent, bit);
    mark(found.agent, record.by, bit);
    mark(found.agent, record.from, bit);
    mark(found.agent, record.to, bit);
    if (record.recipients) for (const recipient of record.recipients) mark(found.agent, recipient, bit);
    mark(found.task, record.task_id, bit);
    mark(found.approval, record.approval_id, bit);
    // Every task names a contract, written or not, and `task` finds those records already.
    if (!record.type.startsWith('task.')) mark(found.contract, record.contract_id, bit);
  }
  for (const [type, mask] of [...found.type]) mark(found.type, type.split('.')[0], mask);
  const masks = [...teams];
  for (const name of FILTERS)
    for (const [value, mask] of found[name]) masks.push([PREFIXES[name] + value, mask]);
  return masks;
}
