import type { Writable } from 'node:stream';

/** Holds back a socket's writes until the promises that are settling now have run, so they share a system call. */
export function corkBriefly(stream: Writable): void {
  if (stream.writableCorked > 0) return;
  stream.cork();
  process.nextTick(() => stream.uncork());
}
