import type { Entry } from '#domain';
import { formatRecord, type Hash, hashLeaf, leafCheck } from '#tlog';

/** An entry as a line of an export or, with a proof, of a bundle. */
export function lineOf(index: number, entry: Entry, withBody: boolean, proof?: Hash[]): string {
  const { header: leaf } = entry;
  const line = { index, leaf, check: leafCheck(index, hashLeaf(leaf)), proof };
  if (!withBody) return formatRecord(line);
  return formatRecord(entry.erased ? { ...line, erased: true } : { ...line, body: entry.body });
}
