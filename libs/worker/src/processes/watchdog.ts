import { spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';

/** No handler runs on SIGKILL, so a second process releases what this one held when it died. */

export type Resource = { group: number } | { folder: string };

let input: Writable | undefined;

/** Call it before the first task, so that the watchdog is running by the time it is needed. */
export function startWatchdog(): Writable {
  if (input) return input;
  const child = spawn(process.execPath, [join(__dirname, 'watchdog-main.js')], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.unref();
  return (input = child.stdin.on('error', () => (input = undefined)));
}

/** Returns what to call once the resource is released. */
export function watch(resource: Resource): () => void {
  const line = `${JSON.stringify(resource)}\n`;
  startWatchdog().write(`+${line}`);
  return () => void input?.write(`-${line}`);
}

export interface TemporaryFolder {
  path: string;
  remove(): Promise<void>;
}

/** Only this user can enter it, and it does not outlive this process. */
export function temporaryFolder(): TemporaryFolder {
  const path = mkdtempSync(join(tmpdir(), 'remit-'));
  const unwatch = watch({ folder: path });
  return { path, remove: () => rm(path, { recursive: true, force: true }).then(unwatch) };
}
