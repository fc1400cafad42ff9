import { notFound } from '#domain';
import { type Input, invalid, RemitError } from '#protocol';
import { MAX_BUNDLE_RECORDS, signerOf } from '#tlog';
import type { Ledger } from './ledger';
import { matches } from './search/matches';
import { termsOf } from './search/terms';
import { indexesIn, TILE, tileOf } from './subtrees';

type Request = Input<'proveAudit'>;

const SUBJECTS = ['task', 'contract', 'approval', 'index'] as const;

/** What a bundle is to be about, such as `task` and `t-1`. */
export function subjectOf(request: Request): [what: string, id: string] {
  const [name, ...others] = SUBJECTS.filter((each) => request[each] !== undefined);
  if (name && others.length === 0) return [name === 'index' ? 'record' : name, String(request[name])];
  const message = `give exactly one of ${SUBJECTS.join(', ')}`;
  throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: others[0] ?? 'task', message }]);
}

/** The subject's records among the first `size`, and those that give their signers' keys, in order. */
export async function contentsOf(ledger: Ledger, request: Request, size: number): Promise<number[]> {
  const found = await recordsAbout(ledger, request, size);
  if (found.length === 0) throw notFound(...subjectOf(request));

  const lastSigned = new Map<string | undefined, number>();
  for (let start = 0; start < found.length; start += TILE) {
    const indexes = found.slice(start, start + TILE);
    const entries = await Promise.all(indexes.map((index) => ledger.record(index)));
    for (const [i, { event, body }] of entries.entries()) {
      if (body?.signature) lastSigned.set(signerOf(event), indexes[i] as number);
    }
  }
  const contents = new Set(found);
  for (const [signer = '', last] of lastSigned) {
    for await (const [index] of ledger.state.keyRecords.scan(signer)) if (index < last) contents.add(index);
  }
  assertFits(contents.size);
  return [...contents].sort((a, b) => a - b);
}

async function recordsAbout(ledger: Ledger, request: Request, size: number): Promise<number[]> {
  if (request.index !== undefined) return request.index < size ? [request.index] : [];
  const found: number[] = [];
  const sweep = { first: 0, last: tileOf(size - 1), descending: false };
  for await (const [tile, mask] of matches(ledger, termsOf(request), sweep)) {
    assertFits(found.push(...indexesIn(tile, mask).filter((index) => index < size)));
  }
  return found;
}

function assertFits(records: number): void {
  if (records <= MAX_BUNDLE_RECORDS) return;
  throw new RemitError(
    'TOO_LARGE',
    `A bundle holds ${MAX_BUNDLE_RECORDS} records at most. Export the log instead.`,
  );
}
