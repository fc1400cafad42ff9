import { constants, existsSync, writeSync } from 'node:fs';
import { type FileHandle, mkdir, open, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Checkpoint, parseCheckpoint } from '#tlog';
import { type Evidence, type Head, parseEvidence } from './evidence';

/** Padded to one length within a disk sector, so that each write replaces the last one whole. */
const HEAD_BYTES = 256;

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

/** Keeps the log's last event and its last signed checkpoint in two files, outside NATS's storage. */
export class EvidenceFolder {
  readonly headFile: string;
  readonly checkpointFile: string;
  private handle?: FileHandle;
  private isSynced = true;

  constructor(private readonly path: string) {
    this.headFile = join(path, 'head.json');
    this.checkpointFile = join(path, 'checkpoint');
  }

  async read(): Promise<Evidence[]> {
    const text = await readFile(this.headFile, 'utf8').catch(unlessAbsent);
    return text ? [parseEvidence(text.trim(), `the file ${this.headFile}`)] : [];
  }

  async readCheckpoint(): Promise<Checkpoint | undefined> {
    const note = await readFile(this.checkpointFile, 'utf8').catch(unlessAbsent);
    return note ? parseCheckpoint(note) : undefined;
  }

  /** False before `open`, and once someone has deleted the folder. */
  get isOpen(): boolean {
    return this.handle !== undefined && existsSync(this.headFile);
  }

  /** Sets aside the files of the log before a restore, since they show what was lost. */
  async open(logId: string): Promise<void> {
    await mkdir(this.path, { recursive: true, mode: 0o700 });
    const previousId = await this.read().then(
      ([head]) => head?.log_id ?? logId,
      () => 'unreadable',
    );
    for (const file of previousId === logId ? [] : [this.checkpointFile, this.headFile])
      await rename(file, `${file}.${encodeURIComponent(previousId)}`).catch(unlessAbsent);
    await this.close();
    this.handle = await open(this.headFile, constants.O_WRONLY | constants.O_CREAT, 0o600);
  }

  /** Synchronous, so that a kill cannot come between an answer and the evidence of its event. */
  writeHead(head: Head): void {
    if (!this.handle) return;
    writeSync(this.handle.fd, `${JSON.stringify(head).padEnd(HEAD_BYTES - 1)}\n`, 0);
    this.isSynced = false;
  }

  async writeCheckpoint(note: string): Promise<void> {
    // Processes may share the folder.
    const partial = `${this.checkpointFile}.${process.pid}.partial`;
    await writeFile(partial, note, { flush: true });
    await rename(partial, this.checkpointFile);
  }

  async sync(): Promise<void> {
    if (this.isSynced) return;
    this.isSynced = true;
    await this.handle?.datasync();
  }

  async close(): Promise<void> {
    const { handle } = this;
    this.handle = undefined;
    await handle?.close();
  }
}
