import { hash } from 'node:crypto';
import type { Redis } from 'ioredis';
import type { KV, NatsConnection, StoredMsg } from 'nats';
import { z } from 'zod';
import {
  type Batch,
  jetStreamCode,
  MESSAGE_NOT_FOUND,
  type Objects,
  positionOf,
  REQUEST_TIMEOUT_MS,
  STREAM_NOT_FOUND,
} from '#event-store';
import { STREAMS, SUBJECTS } from '#protocol';
import { hashLeaf } from '#tlog';
import type { Settings } from '../settings';

const headSchema = z.object({
  log_id: z.string(),
  position: z.number().int().positive(),
  /** The event's Merkle leaf hash, which an erasure does not change. */
  leaf: z.string().optional(),
});

/** An event that was once the last of a log. A sound log holds it for ever after. */
export type Head = z.infer<typeof headSchema>;

/** A head, and where it was found, in words for an operator. */
export type Evidence = Head & { source: string };

const REDIS_KEY = 'remit:heads';
const SHARED_KEY = 'missed-head';

/** Several processes write it, and it must never go back. */
const ADVANCE = `
local known = redis.call('HGET', KEYS[1], ARGV[1])
if known and cjson.decode(known).position >= tonumber(ARGV[2]) then return end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])`;

export function headOf(logId: string, { last }: Batch): Head {
  return { log_id: logId, position: last.position, leaf: hashLeaf(last.header) };
}

export const parseEvidence = (text: string, source: string): Evidence => ({
  ...headSchema.parse(JSON.parse(text)),
  source,
});

/** Tells apart buses that share a Redis or a folder. */
export function natsAddressOf({ natsUrls }: Settings): string {
  const hosts = natsUrls.map((url) => new URL(url).host);
  return hash('sha256', hosts.sort().join()).slice(0, 12);
}

/** The head of each log that uses this Redis. */
export class RedisHeads {
  /** Buses may share a Redis, so a head under another id is ours only if it came from the same NATS. */
  private readonly nats: string;

  constructor(
    private readonly redis: Redis,
    settings: Settings,
  ) {
    this.nats = natsAddressOf(settings);
  }

  async read(logId?: string): Promise<Evidence[]> {
    if (this.redis.status !== 'ready') throw new Error('it is not connected');
    return Object.entries(await this.redis.hgetall(REDIS_KEY))
      .filter(([id, text]) => id === logId || (JSON.parse(text) as { nats: string }).nats === this.nats)
      .map(([, text]) => parseEvidence(text, `Redis (the key ${REDIS_KEY})`));
  }

  async advance(head: Head): Promise<void> {
    const text = JSON.stringify({ ...head, nats: this.nats });
    await this.redis.eval(ADVANCE, 1, REDIS_KEY, head.log_id, head.position, text);
  }

  async forget(logId: string): Promise<void> {
    await this.redis.hdel(REDIS_KEY, logId);
  }
}

/** A process that stops leaves what it missed beside the leases, since the others may lack its evidence. */
export async function shareEvidence(leases: KV, evidence: Evidence): Promise<void> {
  await leases.put(SHARED_KEY, JSON.stringify(evidence));
}

export async function sharedEvidence(leases: KV): Promise<Evidence[]> {
  const entry = await leases.get(SHARED_KEY);
  return entry?.operation === 'PUT' ? [entry.json<Evidence>()] : [];
}

/** The snapshots of this log, or of any if there is none. Those of other logs are left by a restore. */
export async function snapshotEvidence(snapshots: Objects, logId?: string): Promise<Evidence[]> {
  return (await snapshots.list())
    .map(({ name, metadata }) => ({
      log_id: name.split(':')[0] as string,
      position: positionOf(Number(metadata?.sequence ?? 1), 0),
      source: `the snapshot ${name}`,
    }))
    .filter(({ log_id }) => logId === undefined || log_id === logId);
}

/** The last record of the auditors' copy. `nats` is logged in to their account. */
export async function auditCopyEvidence(nats: NatsConnection): Promise<Evidence[]> {
  const { streams } = await nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
  let logId: string | undefined;
  let message: StoredMsg;
  try {
    logId = (await streams.info(STREAMS.audit)).config.metadata?.remit_log_id;
    message = await streams.getMessage(STREAMS.audit, { last_by_subj: SUBJECTS.auditRecords });
  } catch (error) {
    if ([STREAM_NOT_FOUND, MESSAGE_NOT_FOUND].includes(jetStreamCode(error) ?? 0)) return [];
    throw error;
  }
  const [sequence, , , nextPosition = 0] = message.header.get('Remit-Mark').split(' ').map(Number);
  // An auditor can have NATS add junk to the stream, and that must not stop the bus.
  if (!logId || sequence !== message.seq) return [];
  const record = message.string().trimEnd().split('\n').at(-1) as string;
  const leaf = hashLeaf(record.replace(/^\{"index":\d+,/, '{'));
  return [{ log_id: logId, position: nextPosition - 1, leaf, source: `the stream ${STREAMS.audit}` }];
}
