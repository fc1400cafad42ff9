import { Command, type Redis } from 'ioredis';
import type { AsOf } from './database/messages';
import type { Segment } from './write-buffer';

/** Of the newer hash: how far into the log the cache goes, and what that hash takes. No row's key looks like them. */
const SEQUENCE = '#sequence';
const BYTES = '#bytes';
/** Above what Redis spends beside a field's text: its allocator's rounding, its entry and its slot. */
const ROUNDING = 1.25;
const FIELD_OVERHEAD_BYTES = 112;
/** So that a Redis that has stopped answering does not make writes pile up. */
const MAX_WRITES_IN_FLIGHT = 8;

/**
 * Rows go into the newer of two hashes. Once that is full it becomes the older, whose rows are dropped. A write
 * that does not continue from the last drops both, since a row that it missed may have replaced one of theirs.
 */
const WRITE = `
local start, finish, bytes, room = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local held = redis.call('HMGET', KEYS[1], '${SEQUENCE}', '${BYTES}')
local sequence, used = tonumber(held[1]), tonumber(held[2])
if not sequence or sequence < start or sequence > finish or used > room then
  redis.call('UNLINK', KEYS[1], KEYS[2])
  used = 0
elseif used + bytes > room then
  redis.call('UNLINK', KEYS[2])
  redis.call('RENAME', KEYS[1], KEYS[2])
  used = 0
end
for i = 5, #ARGV, 1000 do redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 999, #ARGV))) end
redis.call('HSET', KEYS[1], '${SEQUENCE}', ARGV[2], '${BYTES}', used + bytes)`;

const READ = `
local found = { redis.call('HGET', KEYS[1], '${SEQUENCE}') }
for i, key in ipairs(ARGV) do found[i + 1] = redis.call('HGET', KEYS[1], key) or redis.call('HGET', KEYS[2], key) end
return found`;

/**
 * One service's most recent rows in Redis, which all its replicas share. It answers for a replica whose own
 * database is away or being rebuilt. A row that it lacks may still exist.
 */
export class RowCache {
  private readonly keys: [newer: string, older: string];
  private writesInFlight = 0;

  /** `name` is the log's id, the service and its version, with colons between. */
  constructor(
    private readonly redis: Redis,
    name: string,
    private readonly maxBytes: number,
  ) {
    this.keys = [`remit:{${name}}:newer`, `remit:{${name}}:older`];
  }

  async rows(keys: string[]): Promise<AsOf<(string | undefined)[]>> {
    const [sequence, ...rows] = await this.run<(string | null)[]>(READ, keys);
    return { sequence: Number(sequence), found: rows.map((row) => row || undefined) };
  }

  /** `admits` says whether the cache may hold a row, or undefined if it holds none of that table. */
  async write(segment: Segment, admits: (key: string, row: unknown) => boolean | undefined): Promise<void> {
    if (this.writesInFlight >= MAX_WRITES_IN_FLIGHT) return;
    const room = Math.floor(this.maxBytes / 2);
    const fields: string[] = [];
    let bytes = 0;
    let complete = segment.removals.length === 0;
    for (const [key, buffered] of complete ? segment.rows : []) {
      const admitted = admits(key, buffered.row);
      if (admitted === undefined) continue;
      // An empty value hides an earlier row with that key.
      const json = admitted ? buffered.json : '';
      const cost = (Buffer.byteLength(key) + Buffer.byteLength(json)) * ROUNDING + FIELD_OVERHEAD_BYTES;
      complete = bytes + cost <= room;
      if (!complete) break;
      bytes += cost;
      fields.push(key, json);
    }
    // No write continues from past its own end, so that start empties the cache first.
    const start = complete ? segment.start : segment.sequence + 1;
    this.writesInFlight++;
    const head = [start, segment.sequence, Math.ceil(bytes), room].map(String);
    await this.run(WRITE, head.concat(fields)).finally(() => this.writesInFlight--);
  }

  /** Removes this service's keys for any other log or version, such as a restore or an upgrade leaves. */
  async removeStaleKeys(service: string): Promise<void> {
    for await (const keys of this.redis.scanStream({ match: `remit:{*:${service}:*}:*`, count: 1000 })) {
      const stale = (keys as string[]).filter((key) => !this.keys.includes(key));
      if (stale.length > 0) await this.redis.unlink(stale);
    }
  }

  /** The client's own methods flatten and convert their arguments, which for thousands costs more than the rest. */
  private run<Reply>(script: string, values: string[]): Promise<Reply> {
    const args = [script, '2', ...this.keys].concat(values);
    const command = Object.assign(new Command('eval', [], { replyEncoding: 'utf8' }), { args });
    return this.redis.sendCommand(command) as Promise<Reply>;
  }
}
