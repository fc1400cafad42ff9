import { type Caller, notFound } from '#domain';
import { type Input, invalid, RemitError } from '#protocol';
import { MAX_BUNDLE_RECORDS, signerOf } from '#tlog';
import type { TreeReader } from './tree-reader';
import { matches } from './search/matches';
import { termsOf } from './search/terms';
import { indexesIn, CHUNK_RECORDS, chunkOf } from './chunks';
import { mayReadRecord, termsFor } from './permissions';

type Request = Input<'proveAudit'>;

const SUBJECTS = ['task', 'contract', 'approval', 'index'] as const;

/** What a bundle is to be about, such as `task` and `t-1`. */
export function subjectOf(request: Request): [what: string, id: string] {
  const [name, ...others] = SUBJECTS.filter((each) => request[each] !== undefined);
  if (name && others.length === 0) return [name === 'index' ? 'record' : name, String(request[name])];
  const message = `give exactly one of ${SUBJECTS.join(', ')}`;
  throw invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field: others[0] ?? 'task', message }]);
}

/** The subject's records among the first `size`, and those that give their signers' keys or record their erasure, in order. */
export async function contentsOf(
  reader: TreeReader,
  caller: Caller,
  request: Request,
  size: number,
): Promise<number[]> {
  const found = await recordsAbout(reader, caller, request, size);
  if (found.length === 0) throw notFound(...subjectOf(request));

  const lastSigned = new Map<string | undefined, number>();
  const erasures = new Set<number>();
  for (let start = 0; start < found.length; start += CHUNK_RECORDS) {
    const indexes = found.slice(start, start + CHUNK_RECORDS);
    const entries = await Promise.all(indexes.map((index) => reader.record(index)));
    for (const [i, { event, body, erased }] of entries.entries()) {
      if (body?.signature) lastSigned.set(signerOf(event), indexes[i] as number);
      if (erased) erasures.add(erased.record);
    }
  }
  const contents = new Set(found);
  for (const [signer = '', last] of lastSigned) {
    for await (const { order: index } of reader.state.keyRecords.scan(signer))
      if (index < last) contents.add(index);
  }
  for (const position of erasures) {
    const index = await reader.indexAt(position);
    if (index < size) contents.add(index);
  }
  assertFits(contents.size);
  return [...contents].sort((a, b) => a - b);
}

async function recordsAbout(
  reader: TreeReader,
  caller: Caller,
  request: Request,
  size: number,
): Promise<number[]> {
  if (request.index !== undefined)
    return request.index < size && (await mayReadRecord(reader, caller, request.index))
      ? [request.index]
      : [];
  const found: number[] = [];
  const range = { first: chunkOf(reader.first), last: chunkOf(size - 1), descending: false };
  for await (const { chunk, mask } of matches(reader, [...termsOf(request), ...termsFor(caller)], range)) {
    assertFits(
      found.push(...indexesIn(chunk, mask).filter((index) => index >= reader.first && index < size)),
    );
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

export async function signersOf(reader: TreeReader, indexes: number[]): Promise<Set<string | undefined>> {
  const signers = new Set<string | undefined>();
  if (reader.first > 0)
    for (const index of indexes) signers.add(signerOf((await reader.record(index)).event));
  return signers;
}
