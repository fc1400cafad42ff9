import type { Redis } from 'ioredis';
import type { AsOf } from './database/messages';
import type { Segment } from './write-buffer';

const GENERATIONS = 16;
/** Above what Redis spends beside a field's text: its allocator's rounding, its entry and its slot. */
const ROUNDING = 1.25;
const FIELD_OVERHEAD_BYTES = 112;
/** So that a Redis that has stopped answering does not make writes pile up. */
const MAX_WRITES_IN_FLIGHT = 8;

/**
 * The first key says how far into the log the cache goes. The others are a ring of hashes: once the newest is
 * full, the oldest is emptied and takes its place. A write that does not continue from the last empties them
 * all, since a row that it missed may have replaced one of theirs. Keys and rows come as the lines of one text,
 * since the client is slow with thousands of arguments.
 */
const WRITE = `
local start, finish, room = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local held = redis.call('HMGET', KEYS[1], 'sequence', 'room', 'newest', 'used')
local sequence, newest, used = tonumber(held[1]), tonumber(held[3]), tonumber(held[4])
if not sequence or sequence < start or sequence > finish or held[2] ~= ARGV[3] then
  redis.call('UNLINK', unpack(KEYS))
  newest, used = 0, 0
end
local lines, at = ARGV[4], 1
local function line()
  local from = at
  at = string.find(lines, '\\n', from, true) + 1
  return string.sub(lines, from, at - 2)
end
while at <= #lines do
  local key, row = line(), line()
  local bytes = math.ceil((#key + #row) * ${ROUNDING}) + ${FIELD_OVERHEAD_BYTES}
  if used + bytes > room then
    newest, used = (newest + 1) % ${GENERATIONS}, 0
    redis.call('UNLINK', KEYS[newest + 2])
  end
  redis.call('HSET', KEYS[newest + 2], key, bytes > room and '' or row)
  used = used + bytes
end
redis.call('HSET', KEYS[1], 'sequence', ARGV[2], 'room', ARGV[3], 'newest', newest, 'used', used)`;

const READ = `
local held = redis.call('HMGET', KEYS[1], 'sequence', 'newest')
local found = { held[1] }
for i, key in ipairs(ARGV) do
  found[i + 1] = false
  for age = 0, ${GENERATIONS - 1} do
    found[i + 1] = found[i + 1] or redis.call('HGET', KEYS[((held[2] or 0) - age) % ${GENERATIONS} + 2], key)
  end
end
return found`;

/**
 * One service's most recent rows in Redis, which all its replicas share. It answers for a replica whose own
 * database is away or being rebuilt. A row that it lacks may still exist.
 */
export class RowCache {
  private readonly keys: string[];
  private writesInFlight = 0;

  /** `name` is the log's id, the service and its version, with colons between. */
  constructor(
    private readonly redis: Redis,
    name: string,
    private readonly maxBytes: number,
  ) {
    this.keys = ['head', ...Array(GENERATIONS).keys()].map((part) => `remit:{${name}}:${part}`);
  }

  async rows(keys: string[]): Promise<AsOf<(string | undefined)[]>> {
    const [sequence, ...rows] = await this.run<(string | null)[]>(READ, keys);
    return { sequence: Number(sequence), found: rows.map((row) => row || undefined) };
  }

  /** `admits` says whether the cache may hold a row, or undefined if it holds none of that table. */
  async write(segment: Segment, admits: (key: string, row: unknown) => boolean | undefined): Promise<void> {
    if (this.writesInFlight >= MAX_WRITES_IN_FLIGHT) return;
    // What it removes may be in the cache. No write continues from past its own end, so that start empties it.
    const removes = segment.removals.length > 0;
    const start = removes ? segment.sequence + 1 : segment.start;
    const lines: string[] = [];
    for (const [key, buffered] of removes ? [] : segment.rows) {
      const admitted = admits(key, buffered.row);
      // An empty value hides an earlier row with that key.
      if (admitted !== undefined) lines.push(key, admitted ? buffered.json : '');
    }
    this.writesInFlight++;
    const room = Math.floor(this.maxBytes / GENERATIONS);
    const text = Buffer.from(lines.concat('').join('\n'));
    await this.run(WRITE, [start, segment.sequence, room, text]).finally(() => this.writesInFlight--);
  }

  /** Removes this service's keys for any other log or version, such as a restore or an upgrade leaves. */
  async removeStaleKeys(service: string): Promise<void> {
    for await (const keys of this.redis.scanStream({ match: `remit:{*:${service}:*}:*`, count: 1000 })) {
      const stale = (keys as string[]).filter((key) => !this.keys.includes(key));
      if (stale.length > 0) await this.redis.unlink(stale);
    }
  }

  private run<Reply>(script: string, values: (string | number | Buffer)[]): Promise<Reply> {
    return this.redis.eval(script, this.keys.length, ...this.keys, ...values) as Promise<Reply>;
  }
}
