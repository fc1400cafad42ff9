import type { Proposal } from '#domain';
import { type Finding, shorten, stringifyJson } from '#protocol';
import { countOf, type Evidence, findingAt, GAP_LENGTH, MAX_GAPS, wordsAt } from '../envelope/evidence';
import { about, type OpenContract } from '../state';

/** A task's open gaps are copied into entries of their own, which its closing response is delivered with. */

const MORE_GAPS = 'There are more open gaps than these. Read them in the contract.';

const gapsOf = ({ draft }: OpenContract): Evidence | undefined => draft?.lists.open_gaps;

function shortGap(gaps: Evidence | undefined, index: number): Finding {
  const words = wordsAt(gaps, index);
  return words.length > GAP_LENGTH ? shorten(words, GAP_LENGTH) : findingAt(gaps, index);
}

/** The event for the gaps that a change adds, if it adds any. */
export function newGaps(before: OpenContract, after: OpenContract): Proposal[] {
  const gaps = gapsOf(after);
  const [start, end] = [countOf(gapsOf(before)), Math.min(countOf(gaps), MAX_GAPS + 1)];
  if (start >= end || before.terms.task_id === undefined) return [];
  const open_gaps: Finding[] = [];
  for (let i = start; i < end; i++) open_gaps.push(i < MAX_GAPS ? shortGap(gaps, i) : MORE_GAPS);
  const body = { text: stringifyJson({ open_gaps }) };
  return [{ type: 'contract.gaps_added', ...about(before.terms), turn: before.turn, body }];
}
