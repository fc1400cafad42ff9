import type { RawEntry } from '#event-store';
import { formatRecord, type Hash, hashLeaf, leafCheck } from '#tlog';

/** An entry as a line of an export or, with a proof, of a bundle. */
export function lineOf(index: number, entry: RawEntry, withBody: boolean, proof?: Hash[]): string {
  const { header: leaf } = entry;
  const erased = withBody && entry.erased ? true : undefined;
  const body = withBody ? entry.body : undefined;
  return formatRecord({ index, leaf, check: leafCheck(index, hashLeaf(leaf)), proof, erased, body });
}
