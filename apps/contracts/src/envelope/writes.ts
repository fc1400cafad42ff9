import { bodyOf, type Entry, type Proposal } from '#domain';
import { digestOf } from './digests';
import { type ContractDraft, edited, isBlank } from './draft';
import { type Edit, editsOf, type WriteOp } from './edits';

/**
 * Applies the write in an event's body. A leader applies each write several times: to check it, to preview
 * its answer, whenever it rebuilds its uncommitted state, and once it is committed. So the result is kept for as
 * long as the proposal lives. An entry that was read from the log has no proposal, and is applied once.
 */

type Body = NonNullable<Proposal['body']>;

const applied = new WeakMap<
  Body,
  { edits: Edit[]; at: number; before: ContractDraft; after: ContractDraft }
>();

/** `edits` are those of the write in `body`. */
export function withEdits(
  before: ContractDraft,
  edits: Edit[],
  at: number,
  body: Body | undefined,
): ContractDraft {
  const after = edited(before, edits, at);
  if (body) applied.set(body, { edits, at, before, after });
  return after;
}

export function withWrite(before: ContractDraft, op: WriteOp, entry: Entry): ContractDraft {
  const body = entry.proposed;
  const known = body && applied.get(body);
  if (known?.at === entry.at && (known.before === before || (isBlank(known.before) && isBlank(before))))
    return known.after;
  return withEdits(before, known?.edits ?? editsOf(op, bodyOf(entry)), entry.at, body);
}

/** Of a finalize's `patch` and `result`. A repeat of it is known by them, with no need to read it again. */
export interface Digests {
  patch_digest?: string;
  result_digest?: string;
}

export const digestsOf = ({ patch, result }: { patch?: unknown; result?: unknown }): Digests => ({
  patch_digest: patch === undefined ? undefined : digestOf(patch),
  result_digest: result === undefined ? undefined : digestOf(result),
});

const digested = new WeakMap<Body, Digests>();

export function digestsIn(entry: Entry): Digests {
  const body = entry.proposed;
  const digests = (body && digested.get(body)) ?? digestsOf(bodyOf(entry));
  if (body) digested.set(body, digests);
  return digests;
}
