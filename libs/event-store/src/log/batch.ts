import { LRUCache } from 'lru-cache';
import { compressSync, uncompressSync } from 'snappy';
import { msOf } from '#util';
import { type Body, decodeBody, type ErasedBody } from './body';
import { type PendingEntry, type Entry, type Event, positionOf, sequenceOf } from './entry';
import { restoreText } from '../formats/text-fields';
import { EVENT_VERSION, isKnownFormat, upcast } from '../formats/versions';

/**
 * One JetStream message holds one group commit: this line, then one Snappy block with each event's header
 * on a line of its own and the bodies end to end. It is compressed here and not by the stream, because NATS
 * can leave a block that it was compressing unreadable when it is killed.
 */
interface Frame {
  v: number;
  /** Which term of leadership wrote it. */
  epoch: string;
  header_bytes: number;
  /** For each event; 0 where it has no body. */
  body_bytes: number[];
  /** In a redacted copy: the events whose place for a body holds an `ErasedBody` as JSON. */
  erased?: number[];
}

type Header = Event & { v: number; at: string; body_sha256?: string };

const NEWLINE = 0x0a;

const sum = (numbers: number[], start: number): number => numbers.reduce((a, b) => a + b, start);

export class UnknownFormatError extends Error {
  constructor(version: number, sequence: number) {
    super(
      `Message ${sequence} of the log has format ${version}, and this release reads up to ${EVENT_VERSION}. Upgrade.`,
    );
  }
}

export function encodeBatch(epoch: string, entries: readonly PendingEntry[]): Buffer {
  const headers = `${entries.map(({ header }) => header).join('\n')}\n`;
  const frame: Frame = {
    v: EVENT_VERSION,
    epoch,
    header_bytes: Buffer.byteLength(headers),
    body_bytes: entries.map(({ storedBody }) => storedBody?.length ?? 0),
  };
  const block = Buffer.allocUnsafe(sum(frame.body_bytes, frame.header_bytes));
  let offset = block.write(headers);
  for (const { storedBody } of entries) offset += storedBody?.copy(block, offset) ?? 0;
  return encodeMessage(frame, block);
}

const encodeMessage = (frame: Frame, block: Buffer): Buffer =>
  Buffer.concat([Buffer.from(`${JSON.stringify(frame)}\n`), compressSync(block)]);

/** An entry whose header has not been parsed. */
export type RawEntry = Pick<Entry, 'position' | 'header' | 'body' | 'erased'>;

class StoredRawEntry implements RawEntry {
  readonly erased: ErasedBody | undefined;

  constructor(
    readonly position: number,
    readonly header: string,
    protected readonly block: Buffer,
    protected readonly bodyStart: number,
    private readonly bodyEnd: number,
    isErased: boolean,
  ) {
    this.erased = isErased
      ? (JSON.parse(block.toString('utf8', bodyStart, bodyEnd)) as ErasedBody)
      : undefined;
  }

  get body(): Body | undefined {
    if (this.bodyEnd === this.bodyStart || this.erased) return undefined;
    return decodeBody(this.block.toString('utf8', this.bodyStart, this.bodyEnd));
  }
}

class StoredEntry extends StoredRawEntry implements Entry {
  readonly event: Event;
  readonly at: number;
  readonly bodyHash: string | undefined;

  constructor(
    position: number,
    header: string,
    block: Buffer,
    bodyStart: number,
    bodyEnd: number,
    isErased: boolean,
  ) {
    super(position, header, block, bodyStart, bodyEnd, isErased);
    const fields = JSON.parse(header) as Header;
    if (!isKnownFormat(fields.v)) throw new UnknownFormatError(fields.v, sequenceOf(position));
    this.at = msOf(fields.at);
    this.bodyHash = fields.body_sha256;
    this.event = restoreText(upcast(fields, fields.v), this);
  }

  get salt(): string | undefined {
    const { block, bodyStart } = this;
    if (this.erased) return undefined;
    return this.bodyHash && block.toString('latin1', bodyStart, block.indexOf(NEWLINE, bodyStart));
  }
}

type EntryClass<Kind> = new (...parts: ConstructorParameters<typeof StoredRawEntry>) => Kind;

const OPEN_BYTES = 1536 * 1024;

/**
 * The blocks that were last read, uncompressed. They are few so that they die young: V8 collects the whole
 * heap after each 64 MB of buffers that did not. However large they are, it keeps three.
 */
const openBlocks = new LRUCache<Batch, Buffer>({
  maxSize: OPEN_BYTES,
  sizeCalculation: (block) => Math.min(block.length + 1024, OPEN_BYTES / 3),
  memoMethod: (batch) => uncompressSync(batch.compressed) as Buffer,
});

export const dropOpenBlocks = (): void => openBlocks.clear();

export class Batch {
  /** As stored. */
  readonly storedBytes: number;
  /** Once uncompressed. */
  readonly bytes: number;
  readonly compressed: Buffer;
  private readonly frame: Frame;
  private decoded?: Entry[];
  /** Where each header and each body starts in the block, and where the last ends. */
  private starts?: { headers: number[]; bodies: number[] };

  constructor(
    readonly sequence: number,
    readonly service: string,
    readonly stored: Uint8Array,
  ) {
    const data = Buffer.from(stored.buffer, stored.byteOffset, stored.byteLength);
    const blockStart = data.indexOf(NEWLINE) + 1;
    this.frame = JSON.parse(data.toString('utf8', 0, blockStart)) as Frame;
    if (typeof this.frame.v !== 'number') throw new Error(`Message ${sequence} of the log names no format.`);
    this.compressed = data.subarray(blockStart);
    this.storedBytes = data.length;
    const known = isKnownFormat(this.frame.v);
    this.bytes = known ? sum(this.frame.body_bytes, this.frame.header_bytes) : data.length;
  }

  get epoch(): string {
    return this.frame.epoch;
  }

  /** The last message of the log that records the erasure of a body of this one, or 0. */
  get erasedBy(): number {
    const records = (this.frame.erased ?? []).map((index) => this.entry(index)?.erased?.record ?? 0);
    return sequenceOf(records.reduce((a, b) => Math.max(a, b), 0));
  }

  /** Each event's stored JSON. */
  get headers(): string[] {
    return this.block.toString('utf8', 0, this.frame.header_bytes - 1).split('\n');
  }

  /** Decoded once, however many services in this process read it. */
  get entries(): readonly Entry[] {
    return (this.decoded ??= this.decodeAll(StoredEntry));
  }

  /** For an export, which copies headers and never reads them. */
  get rawEntries(): readonly RawEntry[] {
    return this.decoded ?? this.decodeAll(StoredRawEntry);
  }

  get last(): Entry {
    return this.entry(this.frame.body_bytes.length - 1) as Entry;
  }

  /** One entry, without the cost of decoding the others. */
  entry(index: number): Entry | undefined {
    if (this.decoded) return this.decoded[index];
    const { block } = this;
    const { headers, bodies } = (this.starts ??= this.measure());
    const next = headers[index + 1];
    if (next === undefined) return undefined;
    return this.decode(
      StoredEntry,
      block,
      block.toString('utf8', headers[index], next - 1),
      index,
      bodies[index] as number,
    );
  }

  /** This message as it is stored, but with these bodies erased, by index. Each header stays byte for byte. */
  redacted(erasures: ReadonlyMap<number, ErasedBody>): Buffer {
    const { block, frame } = this;
    const { bodies: starts } = this.measure();
    const erased = new Set(frame.erased);
    const bodies = frame.body_bytes.map((_, index) => {
      const standIn = erased.has(index) ? undefined : erasures.get(index);
      if (!standIn) return block.subarray(starts[index], starts[index + 1]);
      erased.add(index);
      return Buffer.from(JSON.stringify(standIn));
    });
    return encodeMessage(
      { ...frame, body_bytes: bodies.map(({ length }) => length), erased: [...erased] },
      Buffer.concat([block.subarray(0, frame.header_bytes), ...bodies]),
    );
  }

  /** Saves decoding a batch that this process has encoded from these. */
  adopt(written: readonly PendingEntry[]): this {
    this.decoded = written.map((entry, index) => entry.storedAt(positionOf(this.sequence, index)));
    return this;
  }

  /** Lets go of the entries, for a batch that is kept. Objects cost the garbage collector far more than bytes. */
  dropDecoded(): void {
    this.decoded = undefined;
  }

  private get block(): Buffer {
    if (!isKnownFormat(this.frame.v)) throw new UnknownFormatError(this.frame.v, this.sequence);
    return openBlocks.memo(this);
  }

  private measure(): NonNullable<Batch['starts']> {
    const { block, frame } = this;
    let [header, body] = [0, frame.header_bytes];
    const starts = { headers: [header], bodies: [body] };
    for (const bytes of frame.body_bytes) {
      starts.headers.push((header = block.indexOf(NEWLINE, header) + 1));
      starts.bodies.push((body += bytes));
    }
    return starts;
  }

  private decodeAll<Kind>(Class: EntryClass<Kind>): Kind[] {
    const { block } = this;
    let bodyStart = this.frame.header_bytes;
    return this.headers.map((header, index) => {
      const entry = this.decode(Class, block, header, index, bodyStart);
      bodyStart += this.frame.body_bytes[index] ?? 0;
      return entry;
    });
  }

  private decode<Kind>(
    Class: EntryClass<Kind>,
    block: Buffer,
    header: string,
    index: number,
    bodyStart: number,
  ): Kind {
    const bodyEnd = bodyStart + (this.frame.body_bytes[index] ?? 0);
    const position = positionOf(this.sequence, index);
    const isErased = this.frame.erased?.includes(index) ?? false;
    return new Class(position, header, block, bodyStart, bodyEnd, isErased);
  }
}
