import { type Caller, type CommandOf, identify, iso, type Leader, type QueryContext } from '#domain';
import type { RawEntry } from '#event-store';
import { type AuditFilePage, type CheckpointView, LIMITS, RemitError } from '#protocol';
import {
  formatSeal,
  formatStart,
  formatSubtrees,
  parseCheckpoint,
  parseKey,
  proveInclusion,
  signContents,
  type VerifierKey,
} from '#tlog';
import { contentsOf, signersOf, subjectOf } from './bundles';
import { checkpointIfNeeded, type SignerFor } from './checkpoints';
import { TreeReader } from './tree-reader';
import { lineOf } from './lines';
import { badField } from './proofs';
import { batchesBetween } from './batches';
import { type AuditState, type SignedCheckpoint, SINGLETON_KEY } from './state';
import { CHUNK_RECORDS } from './chunks';

/** Where a page of a file begins. Every page of one file rests on the same checkpoint. */
interface PageStart {
  reader: TreeReader;
  signed: SignedCheckpoint;
  done: number;
  /** While an export's pages still hold subtrees of the removed records: where the last of those ended. */
  subtreesAfter?: number;
}

/** Hands out checkpoints, and the files that end with one. It shows no checkpoint before it is committed. */
export class SignedFiles {
  constructor(
    private readonly leader: Leader<AuditState>,
    private readonly reading: QueryContext<AuditState>,
    private readonly signerFor: SignerFor,
  ) {}

  async checkpoint({ caller }: CommandOf<'getCheckpoint'>): Promise<CheckpointView> {
    await this.authenticate(caller);
    const { note, at } = await this.sign();
    const { key } = this.leader.state.key.get(SINGLETON_KEY) as { key: string };
    const public_key = (parseKey(key) as VerifierKey).publicKey.toString('base64');
    return { ...parseCheckpoint(note), signed_at: iso(at), checkpoint: note, key, public_key };
  }

  async export({ caller, input }: CommandOf<'exportAudit'>): Promise<AuditFilePage> {
    const { reader, signed, done, subtreesAfter } = await this.pageStart(caller, input.after);
    const isFirst = input.after === undefined;
    const page = new Page(signed, isFirst ? reader.first : done, signed.size, reader.first);
    const [from, last] = await Promise.all([reader.position(page.done), reader.position(signed.size - 1)]);
    if (isFirst) await this.addStart(page, reader, signed);
    let sent = isFirst ? 0 : (subtreesAfter ?? Infinity);
    for (const end of sent < reader.first ? await reader.removed.groupEnds() : []) {
      if (end <= sent || end > reader.first) continue;
      if (!page.addText(formatSubtrees(await reader.removed.group(end)))) return page.unfinished(sent);
      sent = end;
    }
    for await (const batch of batchesBetween(this.leader.log, from, signed.position)) {
      const entries = batch.rawEntries.filter(({ position }) => position >= from);
      for (const entry of entries.slice(0, signed.size - page.done)) {
        if (!page.add(lineOf(page.done, inFile(entry, last, input.bodies), input.bodies)))
          return page.unfinished();
      }
    }
    return page.sealed(formatSeal({ checkpoint: signed.note }));
  }

  async prove({ caller, input }: CommandOf<'proveAudit'>): Promise<AuditFilePage> {
    const subject = subjectOf(input).join(' ');
    const { reader, signed, done } = await this.pageStart(caller, input.after);
    const contents = await contentsOf(reader, caller, input, signed.size);
    const page = new Page(signed, done, contents.length);
    if (input.after === undefined) {
      // A team is given no names but those that its bundle holds already.
      const signers = caller.team ? await signersOf(reader, contents) : undefined;
      await this.addStart(page, reader, signed, signers);
    }
    const last = await reader.position(signed.size - 1);
    const prove = async (index: number): Promise<string> => {
      const [entry, proof] = await Promise.all([
        reader.record(index),
        proveInclusion(index, signed.size, reader.subtree),
      ]);
      return lineOf(index, inFile(entry, last, input.bodies), input.bodies, proof);
    };
    while (page.done < contents.length) {
      const lines = await Promise.all(contents.slice(page.done, page.done + CHUNK_RECORDS).map(prove));
      if (!lines.every((line) => page.add(line))) return page.unfinished();
    }
    const { origin, root } = parseCheckpoint(signed.note);
    const list = signContents(subject, root, contents, this.signerFor(origin));
    return page.sealed(formatSeal({ checkpoint: signed.note, contents: list }));
  }

  /** A trimmed log's file begins with what the removed records would have told, such as each identity's key. */
  private async addStart(
    page: Page,
    reader: TreeReader,
    { note }: SignedCheckpoint,
    signers?: Set<string | undefined>,
  ): Promise<void> {
    if (reader.first === 0) return;
    const start = await reader.removed.start(reader.firstMessage);
    const keys = start.keys.filter(([agent]) => !signers || signers.has(agent));
    page.addText(formatStart({ ...start, keys }, this.signerFor(parseCheckpoint(note).origin)));
  }

  private async authenticate(caller: Caller): Promise<void> {
    await this.leader.log.catchUp();
    identify(this.leader.state, caller);
  }

  /** A committed checkpoint that covers every record that this replica has read. */
  private async sign(): Promise<SignedCheckpoint> {
    await this.leader.run((state, context) => ({
      events: checkpointIfNeeded(state, context, this.signerFor),
      reply: undefined,
    }));
    return this.leader.state.checkpoint.get(SINGLETON_KEY) as SignedCheckpoint;
  }

  private async pageStart(caller: Caller, after: string | undefined): Promise<PageStart> {
    await this.authenticate(caller);
    if (after === undefined)
      return { signed: await this.sign(), reader: new TreeReader(this.reading), done: 0 };
    const reader = new TreeReader(this.reading);
    const [index = NaN, done = NaN, subtreesAfter] = /^\d{1,15}(\.\d{1,15}){1,2}$/.test(after)
      ? after.split('.').map(Number)
      : [];
    if (index < reader.size) {
      const { event, position, at } = await reader.record(index);
      if (event.type === 'audit.checkpoint' && done < event.size) {
        return {
          reader,
          signed: { index, position, at, size: event.size, note: event.note },
          done,
          subtreesAfter,
        };
      }
    }
    throw badField('after', "must be a page's next");
  }
}

/** A file cannot lack a body unless it holds the record of that erasure, so one that began before it must start again. */
function inFile(entry: RawEntry, lastPosition: number, withBody: boolean): RawEntry {
  if (!withBody || (entry.erased?.record ?? 0) <= lastPosition) return entry;
  throw new RemitError('NOT_FOUND', 'A body was erased while this file was being read. Start it again.');
}

/** Room for the last line, which for a bundle lists its records. */
const SEAL_BYTES = 192 * 1024;

class Page {
  private text = '';
  private bytes = SEAL_BYTES;

  constructor(
    private readonly signed: SignedCheckpoint,
    public done: number,
    private readonly total: number,
    /** How many of `done` and `total` retention has removed, which the file therefore lacks. */
    private readonly removed = 0,
  ) {}

  /** False if the line has to wait for the next page. */
  add(record: string): boolean {
    const fits = this.addText(record);
    if (fits) this.done++;
    return fits;
  }

  /** The same for a line that is no record. */
  addText(line: string): boolean {
    this.bytes += Buffer.byteLength(line);
    if (this.text && this.bytes > LIMITS.pageBytes) return false;
    this.text += line;
    return true;
  }

  unfinished(subtreesAfter?: number): AuditFilePage {
    const { text, done, total, removed, signed } = this;
    const next = [signed.index, done, subtreesAfter ?? []].flat().join('.');
    return { text, done: done - removed, total: total - removed, next };
  }

  sealed(seal: string): AuditFilePage {
    return { ...this.unfinished(), text: this.text + seal, next: null };
  }
}
