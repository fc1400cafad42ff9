import { notFound, type Queries, type QueryContext } from '#domain';
import { invalid, type RemitError } from '#protocol';
import { proveConsistency, proveInclusion } from '#tlog';
import { TreeReader } from './tree-reader';
import type { AuditState } from './state';
import { mayReadRecord } from './permissions';

export const badField = (field: string, rule: string): RemitError =>
  invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field, message: `${field} ${rule}` }]);

function assertWithin({ size }: TreeReader, field: string, wanted: number): void {
  if (wanted > size) throw badField(field, `must be at most ${size}, the log's size`);
}

export const proofQueries: Queries<AuditState, 'getInclusionProof' | 'getConsistencyProof'> = {
  getInclusionProof: async (reading, { caller, input: { index, size } }) => {
    const reader = new TreeReader(reading);
    assertWithin(reader, 'size', size);
    if (index >= size) throw badField('index', 'must be below size');
    if (!(await mayReadRecord(reader, caller, index))) throw notFound('record', String(index));
    const [record, proof] = await Promise.all([
      reader.record(index),
      proveInclusion(index, size, reader.subtree),
    ]);
    return { index, size, leaf: record.header, proof };
  },

  getConsistencyProof: async (reading, { input: { from, to } }) => {
    const reader = new TreeReader(reading);
    assertWithin(reader, 'to', to);
    if (from > to) throw badField('from', 'must be at most to');
    return { from, to, proof: await proveConsistency(from, to, reader.subtree) };
  },
};

/** A record's position in the log, for an erasure. */
export async function locateRecord(reading: QueryContext<AuditState>, index: number): Promise<number> {
  const reader = new TreeReader(reading);
  if (index >= reader.size) throw notFound('record', String(index));
  return reader.position(index);
}
