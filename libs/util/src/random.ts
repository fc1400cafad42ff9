import { randomFillSync } from 'node:crypto';

// One call to the system's generator serves hundreds of ids and salts.
const pool = Buffer.alloc(8192);
let used = pool.length;

export function randomText(bytes: number, encoding: 'hex' | 'base64url'): string {
  if (used + bytes > pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return pool.toString(encoding, used, (used += bytes));
}
