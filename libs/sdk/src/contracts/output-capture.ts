import { headOf, tailOf } from '#protocol/text';
import type { Artifacts } from '../artifacts';
import { Spool } from './spool';

const KEPT = { headLength: 8 * 1024, tailLength: 24 * 1024 };
/** Kept beyond each end, to tell whether a cut there would split an emoji. */
const CUT_MARGIN = 256;

/** Collects output in bounded memory. Of a long one it keeps the start and the end, and stores the whole. */
export class OutputCapture {
  private readonly spool?: Spool;
  private head = '';
  private tail = '';
  private length = 0;

  constructor(
    artifacts?: Artifacts,
    private readonly kept = KEPT,
  ) {
    this.spool = artifacts && new Spool(artifacts, kept.headLength + kept.tailLength);
  }

  write(text: string): void {
    this.spool?.write(text);
    const room = this.kept.headLength + CUT_MARGIN - this.head.length;
    this.head += text.slice(0, room);
    this.tail += text.slice(room);
    // Cut only now and then, so that many small writes do not each copy it.
    const needed = this.kept.tailLength + CUT_MARGIN;
    if (this.tail.length > 2 * needed) this.tail = this.tail.slice(-needed);
    this.length += text.length;
  }

  /** Call this or `discard` once, after the last write. */
  async text(): Promise<string> {
    const { headLength, tailLength } = this.kept;
    const kept = this.head + this.tail;
    if (this.length <= headLength + tailLength) return kept;
    const [start, end] = [headOf(kept, headLength), tailOf(kept, tailLength)];
    const leftOut = this.length - start.length - end.length;
    const where = this.spool ? `; ${await this.spool.store()}` : '';
    return `${start}\n[${leftOut} characters left out${where}]\n${end}`;
  }

  async discard(): Promise<void> {
    await this.spool?.remove();
  }
}
