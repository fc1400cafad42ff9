import { Command, type Redis } from 'ioredis';
import { unavailable } from '#protocol/errors';
import { parseJson, stringifyJson } from '#protocol/json';
import type { Segment } from './write-buffer';
import type { Posting, ScanOptions } from '../state/store';

/** The field of the rows' hash that says how far into the log they go. No shelf's key looks like it. */
const SEQUENCE = '#';
const POSTINGS_PER_MEMBER = 256;
const ORDER_DIGITS = 14;

/** Writes a segment and its sequence as one, and only on top of the sequence that the writer saw. */
const WRITE = `
if (redis.call('HGET', KEYS[1], '${SEQUENCE}') or '0') ~= ARGV[1] then return 0 end
local function each(command, key, first, last)
  for i = first, last, 1000 do redis.call(command, key, unpack(ARGV, i, math.min(i + 999, last))) end
end
local lastRow = 2 + tonumber(ARGV[2])
each('ZADD', KEYS[2], lastRow + 1, #ARGV)
each('HSET', KEYS[1], 3, lastRow)
return 1`;

const pad = (order: number): string => order.toString(16).padStart(ORDER_DIGITS, '0');

/** What was read, and how far into the log Redis was at that instant. */
export interface AsOf<Found> {
  sequence: number;
  found: Found;
}

/**
 * One service's archive in Redis: a hash of rows, and a sorted set whose members are runs of a term's
 * postings, `term NUL last-order JSON`. Runs keep a busy term to one member for each write.
 */
export class ReadModel {
  private readonly rowsKey: string;
  private readonly indexKey: string;

  constructor(
    private readonly redis: Redis,
    name: string,
  ) {
    this.rowsKey = `remit:{${name}}:rows`;
    this.indexKey = `remit:{${name}}:index`;
  }

  async rows(keys: string[]): Promise<AsOf<unknown[]>> {
    const [sequence, ...rows] = await this.send<(string | null)[]>(
      'hmget',
      [this.rowsKey, SEQUENCE].concat(keys),
    );
    return {
      sequence: Number(sequence),
      found: rows.map((row) => (row === null ? undefined : parseJson(row))),
    };
  }

  /** The next postings of a term, from up to `runs` runs; none only at the end. */
  async postings(term: string, { after, descending }: ScanOptions, runs: number): Promise<AsOf<Posting[]>> {
    const [first, last] = [`[${term}\0`, `(${term}\x01`];
    const read = this.redis.multi().hget(this.rowsKey, SEQUENCE);
    if (!descending) {
      read.zrangebylex(
        this.indexKey,
        after === undefined ? first : first + pad(after + 1),
        last,
        'LIMIT',
        0,
        runs,
      );
    } else if (after === undefined) {
      read.zrevrangebylex(this.indexKey, last, first, 'LIMIT', 0, runs);
    } else {
      // The run that `after` falls in sorts above it.
      read.zrangebylex(this.indexKey, first + pad(after), last, 'LIMIT', 0, 1);
      read.zrevrangebylex(this.indexKey, first + pad(after), first, 'LIMIT', 0, runs);
    }
    const replies = await reach(
      read.exec().then((all) =>
        (all ?? []).map(([error, reply]) => {
          if (error) throw error;
          return reply;
        }),
      ),
    );
    const found = (replies.slice(1).flat() as string[]).flatMap((member) => {
      const run = JSON.parse(member.slice(term.length + 1 + ORDER_DIGITS)) as Posting[];
      return descending ? run.reverse() : run;
    });
    return { sequence: Number(replies[0]), found };
  }

  /** False if Redis was no longer at `sequence`. */
  async write(segment: Segment, sequence: number): Promise<boolean> {
    const args = [String(sequence), ''];
    for (const [key, row] of segment.rows) args.push(key, stringifyJson(row));
    args.push(SEQUENCE, String(segment.sequence));
    args[1] = String(args.length - 2);
    for (const term of segment.postings.keys()) {
      const postings = segment.postingsAfter(term, sequence);
      for (let start = 0; start < postings.length; start += POSTINGS_PER_MEMBER) {
        const run = postings.slice(start, start + POSTINGS_PER_MEMBER);
        args.push('0', `${term}\0${pad((run.at(-1) as Posting)[0])}${JSON.stringify(run)}`);
      }
    }
    return (await this.send('eval', [WRITE, '2', this.rowsKey, this.indexKey].concat(args))) === 1;
  }

  /** The client's own methods flatten and convert their arguments, which for thousands costs more than the rest. */
  private send<Reply>(name: string, args: string[]): Promise<Reply> {
    const command = Object.assign(new Command(name, [], { replyEncoding: 'utf8' }), { args });
    return reach(this.redis.sendCommand(command) as Promise<Reply>);
  }
}

function reach<Reply>(request: Promise<Reply>): Promise<Reply> {
  return request.catch((error: Error) => {
    throw unavailable(`Redis cannot be used (${error.message}).`);
  });
}
