import { LRUCache } from 'lru-cache';
import { compressSync, uncompressSync } from 'snappy';
import { msOf } from '#util';
import { type Body, decodeBody } from './body';
import { type PendingEntry, type Entry, type Event, positionOf } from './entry';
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
  return Buffer.concat([Buffer.from(`${JSON.stringify(frame)}\n`), compressSync(block)]);
}

class StoredEntry implements Entry {
  readonly event: Event;
  readonly at: number;
  readonly bodyHash: string | undefined;

  constructor(
    fields: Header,
    readonly position: number,
    readonly header: string,
    private readonly block: Buffer,
    private readonly bodyStart: number,
    private readonly bodyEnd: number,
  ) {
    this.at = msOf(fields.at);
    this.bodyHash = fields.body_sha256;
    this.event = restoreText(upcast(fields, fields.v), this);
  }

  get body(): Body | undefined {
    return this.bodyHash ? decodeBody(this.block.toString('utf8', this.bodyStart, this.bodyEnd)) : undefined;
  }

  get salt(): string | undefined {
    const { block, bodyStart } = this;
    return this.bodyHash && block.toString('latin1', bodyStart, block.indexOf(NEWLINE, bodyStart));
  }
}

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
    stored: Uint8Array,
  ) {
    const data = Buffer.from(stored.buffer, stored.byteOffset, stored.byteLength);
    const blockStart = data.indexOf(NEWLINE) + 1;
    this.frame = JSON.parse(data.toString('utf8', 0, blockStart)) as Frame;
    this.compressed = data.subarray(blockStart);
    this.storedBytes = data.length;
    const known = isKnownFormat(this.frame.v);
    this.bytes = known ? sum(this.frame.body_bytes, this.frame.header_bytes) : data.length;
  }

  get epoch(): string {
    return this.frame.epoch;
  }

  /** Each event's stored JSON. */
  get headers(): string[] {
    return this.block.toString('utf8', 0, this.frame.header_bytes - 1).split('\n');
  }

  /** Decoded once, however many services in this process read it. */
  get entries(): readonly Entry[] {
    if (this.decoded) return this.decoded;
    const { block } = this;
    let bodyStart = this.frame.header_bytes;
    return (this.decoded = this.headers.map((header, index) => {
      const entry = this.decode(block, header, index, bodyStart);
      bodyStart += this.frame.body_bytes[index] ?? 0;
      return entry;
    }));
  }

  /** One entry, without the cost of decoding the others. */
  entry(index: number): Entry | undefined {
    if (this.decoded) return this.decoded[index];
    const { block } = this;
    const { headers, bodies } = (this.starts ??= this.measure());
    const next = headers[index + 1];
    if (next === undefined) return undefined;
    return this.decode(
      block,
      block.toString('utf8', headers[index], next - 1),
      index,
      bodies[index] as number,
    );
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

  private decode(block: Buffer, header: string, index: number, bodyStart: number): Entry {
    const event = JSON.parse(header) as Header;
    if (!isKnownFormat(event.v)) throw new UnknownFormatError(event.v, this.sequence);
    const bodyEnd = bodyStart + (this.frame.body_bytes[index] ?? 0);
    const position = positionOf(this.sequence, index);
    return new StoredEntry(event, position, header, block, bodyStart, bodyEnd);
  }
}
