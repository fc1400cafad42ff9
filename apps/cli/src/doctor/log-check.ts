import type { Entry } from '#domain';
import { type Batch, hashBody, UnknownFormatError } from '#event-store';
import { eventually } from '#launcher/eventually';
import type { Inspection } from '#service/integrity/inspection';
import {
  append,
  type Checkpoint,
  type Frontier,
  frontierOf,
  hashLeaf,
  openCheckpoint,
  parseKey,
  rootOf,
  type Start,
  type VerifierKey,
} from '#tlog';
import { RETRY_LIMIT_MS, WINDOW } from '../backup/streams';

export interface LogTotals {
  messages: number;
  events: number;
  checkpoints: number;
  /** The last message before any damage. */
  sound_through: number;
}

const MAX_HOLES_LISTED = 20;

/** Reads a log from end to end: each body against its hash, and each checkpoint against the tree and the key. */
export class LogCheck {
  readonly totals: LogTotals = { messages: 0, events: 0, checkpoints: 0, sound_through: 0 };
  private readonly holes: [first: number, last: number][] = [];
  private fault?: string;
  private tree?: Frontier;
  /** The tree at the end of each message since the last checkpoint, by size. The next signs one of these. */
  private readonly unsigned = new Map<number, Frontier>();
  private key?: VerifierKey;

  private constructor(
    private readonly start: Start,
    private readonly kept?: Checkpoint,
  ) {
    this.tree = frontierOf(start);
    if (this.tree) this.unsigned.set(start.size, this.tree);
    this.key = parseKey(start.log_key ?? '');
  }

  /** `kept` is a checkpoint from outside the log, which the log must extend. */
  static async of(inspection: Inspection, kept?: Checkpoint): Promise<LogCheck> {
    const check = new LogCheck(await inspection.auditStart(), kept);
    const { start, end } = inspection;
    for (let first = start; first <= end; first += WINDOW) {
      const read = (): Promise<(Batch | undefined)[]> =>
        Promise.all(
          Array.from({ length: Math.min(WINDOW, end - first + 1) }, (_, i) => inspection.read(first + i)),
        );
      const batches = await eventually(read, { timeoutMs: RETRY_LIMIT_MS });
      batches.forEach((batch, i) => (batch ? check.add(batch) : check.addHole(first + i)));
    }
    return check;
  }

  get damage(): string[] {
    const { holes, fault, kept } = this;
    const ranges = holes
      .slice(0, MAX_HOLES_LISTED)
      .map(([first, last]) => (first === last ? first : `${first} to ${last}`));
    if (holes.length > ranges.length) ranges.push(`and ${holes.length - ranges.length} more runs`);
    const causes = [
      fault,
      holes.length > 0 && `It has a hole: NATS cannot read message ${ranges.join(', ')}.`,
    ];
    const size = this.tree?.size ?? 0;
    if (!causes.some(Boolean) && kept && kept.size > size)
      return [`It is too short: it has ${size} records, but the kept checkpoint covers ${kept.size}.`];
    return causes.filter((cause) => typeof cause === 'string');
  }

  private addHole(sequence: number): void {
    const last = this.holes.at(-1);
    if (last?.[1] === sequence - 1) last[1] = sequence;
    else this.holes.push([sequence, sequence]);
  }

  private add(batch: Batch): void {
    this.totals.messages++;
    // Past the first damage the tree is unknown, so the rest is only searched for holes.
    if (this.fault || this.holes.length > 0) return;
    try {
      for (const entry of batch.entries as Entry[]) this.verify(entry);
      if (this.tree) this.unsigned.set(this.tree.size, this.tree);
      this.totals.sound_through = batch.sequence;
    } catch (error) {
      if (error instanceof UnknownFormatError) throw error;
      this.fault = `Message ${batch.sequence} does not verify: ${(error as Error).message}`;
    }
  }

  private verify({ event, header, body, bodyHash }: Entry): void {
    if (body && hashBody(body) !== bodyHash) throw new Error('A body does not match its hash.');
    if (event.type === 'audit.key_set') this.key = parseKey(event.key);
    if (event.type === 'audit.checkpoint') this.verifyCheckpoint(event.note);
    this.tree = append(this.tree, hashLeaf(header));
    if (this.tree.size === this.kept?.size && rootOf(this.tree) !== this.kept.root)
      throw new Error('The log has forked from the kept checkpoint.');
    this.totals.events++;
  }

  private verifyCheckpoint(note: string): void {
    if (!this.key) throw new Error('A checkpoint comes before any key.');
    const { size, root } = openCheckpoint(note, this.key);
    // It may cover only records that retention has removed.
    if (size < this.start.size) return;
    if (rootOf(this.unsigned.get(size)) !== root)
      throw new Error(`The first ${size} records are not those that its checkpoint signs.`);
    for (const earlier of this.unsigned.keys()) if (earlier < size) this.unsigned.delete(earlier);
    this.totals.checkpoints++;
  }
}
