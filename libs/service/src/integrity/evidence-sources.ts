import { join } from 'node:path';
import type { Redis } from 'ioredis';
import type { KV } from 'nats';
import type { Objects } from '#event-store';
import { LOGINS, STREAMS } from '#protocol';
import { hasLogin, withLogin } from '../nats-connections';
import type { Settings } from '../settings';
import {
  auditCopyEvidence,
  type Evidence,
  natsAddressOf,
  RedisHeads,
  sharedEvidence,
  snapshotEvidence,
} from './evidence';
import { EvidenceFolder } from './evidence-folder';

export interface SourceOptions {
  login: string;
  settings: Settings;
  redis?: Redis;
  leases?: KV;
  snapshots?: Objects;
  /** Such a source is passed over: it may be what was damaged, and the log does not need it. */
  onUnreadable(source: string, error: Error): void;
}

/** Every place outside the stream EVENTS that shows how far the log has gone. */
export class EvidenceSources {
  readonly redis?: RedisHeads;
  readonly folder: EvidenceFolder;

  constructor(private readonly options: SourceOptions) {
    const { redis, settings } = options;
    if (redis) this.redis = new RedisHeads(redis, settings);
    const byDefault = join(settings.historyDir, `evidence-${natsAddressOf(settings)}`);
    this.folder = new EvidenceFolder(settings.evidenceDir ?? byDefault);
  }

  /** Call it before looking at the log, which is then at least as new as all that this gives. */
  async read(logId?: string): Promise<Evidence[]> {
    const { login, settings, leases, snapshots } = this.options;
    const sources = {
      [`the file ${this.folder.headFile}`]: this.folder.read(),
      Redis: this.redis?.read(logId),
      [`the stream ${STREAMS.audit}`]: hasLogin(login, 'audit')
        ? withLogin(settings, LOGINS.auditCopy, auditCopyEvidence)
        : undefined,
      'the snapshots': snapshots && snapshotEvidence(snapshots, logId),
      'the leases': leases && sharedEvidence(leases),
    };
    const found = Object.entries(sources).map(async ([name, reading]) =>
      reading?.catch((error: Error) => void this.options.onUnreadable(name, error)),
    );
    return (await Promise.all(found)).flatMap((evidence) => evidence ?? []);
  }
}
