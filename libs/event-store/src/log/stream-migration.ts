import {
  headers,
  type JetStreamManager,
  type NatsConnection,
  type StreamConfig,
  type StreamInfo,
} from 'nats';
import { STREAMS, SUBJECTS } from '#protocol/names';
import type { Logger } from '#util';
import type { Batch } from './batch';
import { ifAbsent, jetStreamCode, OUT_OF_STORAGE } from './jetstream';
import { readBatch } from './read-batch';
import { JetStreamRequests } from './requests';
import { STORAGE_SHARES } from './storage-shares';
import { eventStreamConfig } from './stream-config';

/**
 * Format 1 made EVENTS with `deny_delete` and `deny_purge`, which NATS never clears, and a stream cannot be
 * renamed. So the log is copied to MIGRATION, EVENTS is made anew, and the log is copied back. Each message
 * keeps its sequence, and the log keeps its id. Which step comes next is read from the two streams alone, and
 * one of them is always whole, so the process may be killed at any point.
 */

const WINDOW = 32;
const PROGRESS_EVERY = 320 * WINDOW;
/** No service publishes here, so a stream with this subject takes no commits. */
const NO_SERVICE = 'remit.events.none';

class CannotMigrate extends Error {}

const infoOf = ({ streams }: JetStreamManager, name: string): Promise<StreamInfo | undefined> =>
  streams.info(name).catch(ifAbsent);

/** Why the last attempt left the old stream in use, if it did. */
export const migrationObstacle = ({ metadata }: StreamConfig): string | undefined =>
  metadata?.remit_not_migrated;

/** `postponed`: the old stream is in use, and the next start tries again. */
export async function migrationStatus(manager: JetStreamManager): Promise<'done' | 'due' | 'postponed'> {
  const events = await infoOf(manager, STREAMS.events);
  if (await infoOf(manager, STREAMS.migration)) return 'due';
  if (!events?.config.deny_delete) return 'done';
  return migrationObstacle(events.config) ? 'postponed' : 'due';
}

export class StreamMigration {
  private readonly requests: JetStreamRequests;

  /** `assertAlone` throws unless this process still holds the lease on the migration. */
  constructor(
    nats: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly logger: Logger,
    private readonly assertAlone: () => void,
  ) {
    this.requests = new JetStreamRequests(nats);
  }

  async run(): Promise<void> {
    const events = await infoOf(this.manager, STREAMS.events);
    if (events?.config.deny_delete) {
      try {
        await this.copyOut(events);
      } catch (error) {
        if (!(error instanceof CannotMigrate) && !OUT_OF_STORAGE.includes(jetStreamCode(error) ?? 0))
          throw error;
        return this.postpone(events.config, (error as Error).message);
      }
    }
    const held = await infoOf(this.manager, STREAMS.migration);
    if (held) await this.copyBack(held);
  }

  private async copyOut({ config, state }: StreamInfo): Promise<void> {
    const { streams } = this.manager;
    if (state.messages !== state.last_seq) throw new CannotMigrate('the log lacks messages');
    const held = await infoOf(this.manager, STREAMS.migration);
    const { storage, limits } = await this.manager.getAccountInfo();
    const needed = (state.bytes - (held?.state.bytes ?? 0)) * config.num_replicas;
    if (limits.max_storage > 0 && storage + needed > limits.max_storage * STORAGE_SHARES.unprivileged)
      throw new CannotMigrate(`NATS has no room for a second copy of the log, which takes ${needed} bytes`);

    const metadata = { remit_log_id: config.metadata?.remit_log_id as string };
    this.assertAlone();
    await streams.update(STREAMS.events, { subjects: [NO_SERVICE], metadata });
    if (!held) {
      const { num_replicas, placement } = config;
      const subjects = [SUBJECTS.migration('out', '*')];
      await streams.add({
        name: STREAMS.migration,
        subjects,
        num_replicas,
        placement,
        allow_direct: true,
        metadata,
      });
    }
    await this.copy(STREAMS.events, STREAMS.migration, 'out');
    await this.delete(STREAMS.events);
  }

  private async copyBack({ config: { num_replicas, placement, metadata } }: StreamInfo): Promise<void> {
    const { streams } = this.manager;
    const remit_log_id = metadata?.remit_log_id as string;
    const inbound = SUBJECTS.migration('in', '*');
    // Until it is whole it has no id, so no service opens it, and none of the services' subjects.
    const { config } =
      (await infoOf(this.manager, STREAMS.events)) ??
      (await streams.add({
        ...eventStreamConfig(num_replicas),
        placement,
        subjects: [inbound, NO_SERVICE],
        subject_transform: { src: inbound, dest: 'remit.events.{{wildcard(1)}}' },
      }));
    if (config.subjects.includes(inbound)) {
      await this.copy(STREAMS.migration, STREAMS.events, 'in');
      const whole = {
        subjects: [SUBJECTS.events('>')],
        subject_transform: undefined,
        metadata: { remit_log_id },
      };
      await streams.update(STREAMS.events, whole);
    } else if (config.metadata?.remit_log_id !== remit_log_id) {
      throw new Error(
        `The log is in the stream ${STREAMS.migration}, and ${STREAMS.events} is another log's. Stop every process of the old release, and delete ${STREAMS.events}.`,
      );
    }
    await this.delete(STREAMS.migration);
    this.logger.info({}, `the stream ${STREAMS.events} is migrated`);
  }

  /** Goes on from the target's last message, until the two streams are equally long. */
  private async copy(source: string, target: string, direction: 'out' | 'in'): Promise<void> {
    const { manager } = this;
    const js = manager.jetstream();
    const read = async (sequence: number): Promise<Batch> => {
      const message = await readBatch(this.requests, manager, source, sequence);
      if (!message) throw new CannotMigrate(`${source} lacks message ${sequence}`);
      return message;
    };
    const write = ({ sequence, service, stored }: Batch): Promise<unknown> => {
      const fields = headers();
      fields.set('Nats-Expected-Last-Sequence', String(sequence - 1));
      return js.publish(SUBJECTS.migration(direction, service), stored, { headers: fields });
    };
    for (;;) {
      const { last_seq: total } = (await manager.streams.info(source)).state;
      const { last_seq: copied, messages } = (await manager.streams.info(target)).state;
      if (messages !== copied || copied > total)
        throw new CannotMigrate(`${target} is not a copy of ${source}`);
      if (copied === total) return;
      for (let done = copied; done < total; done += WINDOW) {
        if ((done - copied) % PROGRESS_EVERY === 0)
          this.logger.info({ done, total }, `migrating the log from ${source} to ${target}`);
        const window = Array.from({ length: Math.min(WINDOW, total - done) }, (_, i) => read(done + 1 + i));
        await Promise.all((await Promise.all(window)).map(write));
      }
    }
  }

  private async postpone({ metadata }: StreamConfig, why: string): Promise<void> {
    this.logger.warn(
      { why },
      'the log was not migrated, so erasure and retention are off until the next start',
    );
    if (await infoOf(this.manager, STREAMS.migration)) await this.delete(STREAMS.migration);
    await this.manager.streams.update(STREAMS.events, {
      subjects: [SUBJECTS.events('>')],
      metadata: { remit_log_id: metadata?.remit_log_id as string, remit_not_migrated: why },
    });
  }

  private async delete(stream: string): Promise<void> {
    this.assertAlone();
    await this.manager.streams.delete(stream);
  }
}
