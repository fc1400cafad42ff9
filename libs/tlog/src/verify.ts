import { BundleEvidence } from './bundle';
import { type Checkpoint, openCheckpoint } from './checkpoint';
import { Erasures } from './erasures';
import { BadRecord, VerificationError } from './errors';
import type { Evidence } from './evidence';
import { ExportEvidence } from './export';
import {
  bodyHashIn,
  eachLine,
  hashRecordBody,
  leafCheck,
  parseRecord,
  parseSeal,
  type RecordLine,
  type Seal,
} from './lines';
import type { VerifierKey } from './note';
import { Senders } from './senders';
import { hashLeaf } from './tree';
import { TrimmedPart } from './trimmed';

export interface VerifyOptions {
  key: VerifierKey;
  /** A checkpoint from before, which the log must extend. */
  since?: Checkpoint;
  /** Whether to check senders' signatures too. Default: true. */
  signatures?: boolean;
  /** Gets each record of a bundle. Trust none of them until `verifyFile` has resolved. */
  onBundleRecord?: (record: RecordLine) => void;
}

export interface Verified extends Checkpoint {
  /** What a bundle is about. An export has none. */
  subject?: string;
  /** The records before this one were removed by retention. */
  first: number;
  records: number;
  bodies: number;
  /** Bodies that records name and the file leaves out. Their signatures cannot be checked. */
  withheld: number;
  /** Bodies that are gone, as the log itself records. */
  erased: number;
  signatures: number;
}

/** Checks an export or a bundle as it streams by. Throws a VerificationError at the first thing wrong. */
export async function verifyFile(
  chunks: AsyncIterable<string> | Iterable<string>,
  options: VerifyOptions,
): Promise<Verified> {
  const verifier = new Verifier(options);
  await eachLine(chunks, (line) => verifier.take(line));
  return verifier.finish();
}

class Verifier {
  private readonly trimmed: TrimmedPart;
  private senders?: Senders;
  private readonly counts = { records: 0, bodies: 0, withheld: 0 };
  private readonly erasures = new Erasures();
  private evidence?: Evidence;
  private seal?: Seal;
  private first = 0;
  private firstWithheld?: number;

  constructor(private readonly options: VerifyOptions) {
    this.trimmed = new TrimmedPart(options.key, options.since);
  }

  take(line: string): void {
    const record = parseRecord(line);
    if (this.seal) throw new BadRecord(this.placeOf(line), 'comes after the checkpoint, which must be last.');
    if (record) return this.check(record);
    if (!this.evidence && this.trimmed.take(line)) return;
    this.seal = parseSeal(line);
    if (!this.seal)
      throw new BadRecord(
        this.placeOf(line),
        'is not in the form that `remit audit` writes: it was edited or reformatted.',
      );
  }

  async finish(): Promise<Verified> {
    const { seal, counts } = this;
    if (!seal) {
      throw new BadRecord(
        this.evidence?.next ?? 0,
        'or the closing checkpoint is missing: the file was cut short.',
      );
    }
    const checkpoint = this.open(seal);
    const evidence = this.evidenceFor(seal.contents !== undefined);
    if (seal.contents !== undefined && evidence instanceof ExportEvidence) {
      throw new BadRecord(this.first, 'has no proof.');
    }
    const subject = evidence.conclude(checkpoint, seal);
    this.erasures.conclude();
    if (subject === undefined) await this.trimmed.conclude();
    return {
      ...checkpoint,
      subject,
      first: this.trimmed.start.size,
      ...counts,
      erased: this.erasures.count,
      signatures: this.senders?.signatures ?? 0,
    };
  }

  private check(record: RecordLine): void {
    const { index, leaf, body } = record;
    const evidence = this.evidenceFor(record.proof !== undefined);
    if (this.counts.records++ === 0) this.first = index;
    const leafHash = hashLeaf(leaf);
    if (record.check !== leafCheck(index, leafHash)) {
      const place = evidence instanceof ExportEvidence ? evidence.next : index;
      throw new BadRecord(place, 'was edited or renumbered: it does not match its leaf_check.');
    }
    evidence.add(record, leafHash);
    const bodyHash = bodyHashIn(leaf);
    if (body && hashRecordBody(body) !== bodyHash) {
      throw new BadRecord(index, 'has a body other than the one that it names.');
    }
    if (bodyHash && !record.erased) this.countBody(record);
    this.erasures.check(record);
    if (this.options.signatures ?? true)
      (this.senders ??= new Senders(this.trimmed.start.keys)).check(record);
    if (evidence instanceof BundleEvidence) this.options.onBundleRecord?.(record);
  }

  /** A file has every body that was not erased, or none. Otherwise the one that matters could be cut out, and the rest pass. */
  private countBody({ index, body }: RecordLine): void {
    this.counts[body ? 'bodies' : 'withheld']++;
    if (!body) this.firstWithheld ??= index;
    if (this.firstWithheld !== undefined && this.counts.bodies > 0)
      throw new BadRecord(this.firstWithheld, 'had its body removed: other records in the file have theirs.');
  }

  /** The first line settles which kind of file it is. */
  private evidenceFor(isBundle: boolean): Evidence {
    const { key, since } = this.options;
    return (this.evidence ??= isBundle
      ? new BundleEvidence(key, since)
      : new ExportEvidence(key, since, this.trimmed.start));
  }

  /** An export's line is known by its place; a bundle's, which skips, only by what it says. */
  private placeOf(line: string): number {
    const isBundle = this.evidence ? this.evidence instanceof BundleEvidence : line.includes('"proof"');
    const said = isBundle ? /"index": ?(\d{1,15})/.exec(line)?.[1] : undefined;
    return Number(said ?? this.evidence?.next ?? 0);
  }

  private open({ checkpoint }: Seal): Checkpoint {
    try {
      return openCheckpoint(checkpoint, this.options.key);
    } catch (error) {
      if (!(error instanceof VerificationError)) throw error;
      throw new BadRecord(this.first, `and all after it lack a good checkpoint. ${error.message}`);
    }
  }
}
