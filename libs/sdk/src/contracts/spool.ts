import { appendFileSync, mkdtempSync, openAsBlob } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Artifacts } from '../artifacts';

/** What an artifact may have by default. A command that never stops printing must not fill the disk. */
const MAX_BYTES = 100 * 1024 ** 2;

/** Keeps a command's output, in a file once it is longer than `inlineLength`, to store it whole. */
export class Spool {
  private held = '';
  private bytes = 0;
  private folder?: string;
  private failure?: Error;

  constructor(
    private readonly artifacts: Artifacts,
    private readonly inlineLength: number,
  ) {}

  write(text: string): void {
    if (this.failure) return;
    this.held += text;
    if (this.held.length > this.inlineLength) this.flush();
  }

  /** Says where the whole of a long output is, or why it is nowhere. It never throws: the outcome must be recorded. */
  async store(): Promise<string> {
    try {
      this.flush();
      if (this.failure) throw this.failure;
      const content = await openAsBlob(join(this.folder as string, 'output'));
      const { url } = await this.artifacts.put(content, {
        name: 'output.log',
        mediaType: 'text/plain; charset=utf-8',
      });
      return `all of it is at ${url}`;
    } catch (error) {
      return `it could not be stored: ${(error as Error).message}`;
    } finally {
      await this.remove();
    }
  }

  async remove(): Promise<void> {
    if (this.folder) await rm(this.folder, { recursive: true, force: true }).catch(() => undefined);
  }

  private flush(): void {
    try {
      if ((this.bytes += Buffer.byteLength(this.held)) > MAX_BYTES)
        throw new Error(`it is over ${MAX_BYTES} bytes`);
      this.folder ??= mkdtempSync(join(tmpdir(), 'remit-'));
      appendFileSync(join(this.folder, 'output'), this.held);
    } catch (error) {
      this.failure ??= error as Error;
    }
    this.held = '';
  }
}
