import type { Redis } from 'ioredis';
import {
  DiscardPolicy,
  type NatsConnection,
  RequestStrategy,
  RetentionPolicy,
  StorageType,
  type StreamConfig,
  type StreamState,
} from 'nats';
import { LIMITS, LOGINS, STREAMS } from '#protocol';
import { hasLogin, withLogin } from '../nats-connections';
import type { Settings } from '../settings';

/** What is wrong with a server, in sentences that say what to set, and what could not be read. */
export interface SettingsReport {
  unsafe: string[];
  unchecked: string[];
}

interface JetStreamReport {
  server: { name: string };
  data?: {
    config?: { max_storage?: number; sync_always?: boolean };
    account_details?: { stream_detail?: { name: string; state: StreamState }[] }[];
  };
}

const REPORT_WAIT_MS = 1000;

/** Each node answers for itself, and only to the system account. */
export async function askNodes(
  system: NatsConnection,
  nodes: number,
  query = {},
): Promise<JetStreamReport[]> {
  const options = { strategy: RequestStrategy.Count, maxMessages: nodes, maxWait: REPORT_WAIT_MS };
  const reports: JetStreamReport[] = [];
  for await (const reply of await system.requestMany(
    '$SYS.REQ.SERVER.PING.JSZ',
    JSON.stringify(query),
    options,
  ))
    reports.push(reply.json());
  if (reports.length === 0) throw new Error(`${LOGINS.gatewaySystem} may not ask $SYS.REQ.SERVER.PING.JSZ`);
  return reports;
}

export async function checkNats(
  nats: NatsConnection,
  login: string,
  settings: Settings,
): Promise<SettingsReport> {
  const report: SettingsReport = { unsafe: [], unchecked: [] };
  const maxPayload = nats.info?.max_payload ?? Infinity;
  if (maxPayload < LIMITS.natsPayloadBytes)
    report.unsafe.push(
      `NATS has max_payload ${maxPayload}, so a large commit could never be stored. Set it to ${LIMITS.natsPayloadBytes}.`,
    );
  try {
    if (!hasLogin(login, 'gateway')) throw new Error("that takes the gateway's login");
    const nodes = await withLogin(settings, LOGINS.gatewaySystem, (system) =>
      askNodes(system, settings.replicas),
    );
    // A node with no JetStream stores nothing.
    for (const { server } of nodes.filter(
      ({ data }) => data?.config?.max_storage && !data.config.sync_always,
    ))
      report.unsafe.push(
        `The NATS node ${server.name} acknowledges writes before they are on disk. Set sync_interval: always in its jetstream block.`,
      );
  } catch (error) {
    report.unchecked.push(`NATS's sync_interval cannot be read: ${(error as Error).message}.`);
  }
  return report;
}

/** Someone may have changed the stream since Remit made it. */
export function checkStream(config: StreamConfig): SettingsReport {
  const losses = {
    storage: config.storage !== StorageType.File,
    retention: config.retention !== RetentionPolicy.Limits,
    discard: config.discard !== DiscardPolicy.New && (config.max_bytes > 0 || config.max_msgs > 0),
    max_age: config.max_age > 0,
    max_msgs_per_subject: config.max_msgs_per_subject > 0,
    max_msg_size: config.max_msg_size > 0 && config.max_msg_size < LIMITS.natsPayloadBytes,
  };
  const unsafe = (Object.keys(losses) as (keyof typeof losses)[])
    .filter((name) => losses[name])
    .map(
      (name) =>
        `The stream ${STREAMS.events} has ${name} ${config[name]}, which loses events. Undo that setting.`,
    );
  return { unsafe, unchecked: [] };
}

/** By INFO, since hosted Redis often forbids CONFIG. The volatile policies evict only keys that expire, and ours do not. */
export async function checkRedis(redis: Redis): Promise<SettingsReport> {
  try {
    if (redis.status !== 'ready') throw new Error('it is not connected');
    const policy = /^maxmemory_policy:(allkeys-\w+)/m.exec(await redis.info('memory'))?.[1];
    const problem = `Redis has maxmemory-policy ${policy}, so it may drop a part of a read model unnoticed. Set it to noeviction.`;
    return { unsafe: policy ? [problem] : [], unchecked: [] };
  } catch (error) {
    return {
      unsafe: [],
      unchecked: [`Redis's maxmemory-policy cannot be read: ${(error as Error).message}.`],
    };
  }
}
