import { BadRecord } from './errors';
import { bodyHashIn, hasType, type RecordLine, tryJson } from './lines';

/** Holds each record that is marked as erased to account: a later record must name its body. */
export class Erasures {
  count = 0;
  /** The index of each whose erasure has not been seen yet, by its body's hash. */
  private readonly unexplained = new Map<string, number>();

  check({ index, leaf, erased }: RecordLine): void {
    if (erased) {
      const bodyHash = bodyHashIn(leaf);
      if (!bodyHash) throw new BadRecord(index, 'is marked as erased, but never had a body.');
      this.unexplained.set(bodyHash, index);
      this.count++;
    }
    if (!hasType(leaf, 'erasure.recorded')) return;
    const { bodies } = (tryJson(leaf) ?? {}) as { bodies?: unknown };
    if (Array.isArray(bodies)) for (const bodyHash of bodies) this.unexplained.delete(String(bodyHash));
  }

  conclude(): void {
    for (const index of this.unexplained.values())
      throw new BadRecord(index, 'had its body removed: no record in the file says that it was erased.');
  }
}
