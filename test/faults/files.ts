import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Where a NATS node keeps the log, under a cluster's folder or a data folder. */
export const logFolder = (dir: string, node = 'nats-1'): string =>
  join(dir, node, 'jetstream/BUS/streams/EVENTS');

export function lastBlock(dir: string, node?: string): string {
  const blocks = join(logFolder(dir, node), 'msgs');
  const numbers = readdirSync(blocks).flatMap((name) => /^(\d+)\.blk$/.exec(name)?.[1] ?? []);
  return join(blocks, `${Math.max(...numbers.map(Number))}.blk`);
}

/** `share` is how far into the file, from 0 to 1. */
export function flipBit(file: string, share: number): void {
  const bytes = readFileSync(file);
  const at = Math.floor(bytes.length * share);
  if (at < bytes.length) bytes.writeUInt8(bytes.readUInt8(at) ^ 1, at);
  writeFileSync(file, bytes);
}

/**
 * Flips bits in the length of the headers of the first message from `share` on, or of the last. NATS's checksum
 * leaves that field out.
 */
export function flipHeaderLength(file: string, share: number, bits: number): void {
  const bytes = readFileSync(file);
  const next = bytes.indexOf('NATS/1.0', Math.floor(bytes.length * share));
  const at = (next < 0 ? bytes.lastIndexOf('NATS/1.0') : next) - 4;
  bytes.writeUInt32LE(bytes.readUInt32LE(at) ^ bits, at);
  writeFileSync(file, bytes);
}

export function cutOff(file: string, share: number): void {
  truncateSync(file, Math.floor(statSync(file).size * share));
}
