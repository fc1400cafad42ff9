import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { DiscardPolicy, type JetStreamManager, nanos, type NatsConnection } from 'nats';
import type { ServiceHost } from '#domain';
import { EventLog, Host, jetStreamCode, REQUEST_TIMEOUT_MS, STREAM_NOT_FOUND } from '#event-store';
import { STORAGE_SHARES } from '#event-store/log/storage-shares';
import { BUS, STREAMS, SUBJECTS } from '#protocol';
import { NATS, ProcessControl, Settings } from '#service';
import { spendFirstSequence } from '#service/integrity/first-sequence';
import type { PolicyState } from '../state';
import { DropBoxFiles } from './drop-box-files';
import { MovedMail } from './drop-box-moved-mail';
import { DropBoxReader } from './drop-box-reader';
import { DropBoxStream } from './drop-box-stream';

/** Over the message limit, so that a message a little too large is stored and its sender told why. */
const STORED_BYTES = 1024 * 1024;

/** Makes the stream that holds agents' mail until policy has dealt with it, and reads it while this replica leads. */
@Injectable()
export class DropBox implements OnModuleInit {
  private files?: DropBoxFiles;

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(NATS) private readonly nats: NatsConnection,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Host) private readonly host: ServiceHost<PolicyState>,
  ) {}

  async onModuleInit(): Promise<void> {
    const manager = await this.nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    const ensure = (): Promise<void> => ensureStream(manager, this.settings, this.log);
    await this.control.retryUntilReady('the drop box', ensure);
    this.host.onElected((leader) => {
      const stream = new DropBoxStream(manager);
      const moved = new MovedMail(leader, manager);
      this.files = new DropBoxFiles(leader, manager, stream, moved);
      void new DropBoxReader(leader, stream, moved).run(this.nats, ensure);
    });
  }

  /** For an erasure: see `DropBoxFiles.clear`. */
  async clearFiles(): Promise<boolean> {
    return (await this.files?.clear()) ?? false;
  }
}

async function ensureStream(manager: JetStreamManager, settings: Settings, log: EventLog): Promise<void> {
  const { streams } = manager;
  const max_bytes = Number.isFinite(log.limitBytes)
    ? Math.floor(log.limitBytes * STORAGE_SHARES.dropBox)
    : -1;
  const limits = { max_msgs_per_subject: settings.dropBoxLimit, max_bytes };
  const { config, state } = await streams.info(STREAMS.dropBox).catch((error: unknown) => {
    if (jetStreamCode(error) !== STREAM_NOT_FOUND) throw error;
    return streams.add({
      name: STREAMS.dropBox,
      subjects: [SUBJECTS.dropBox('*')],
      num_replicas: settings.replicas,
      ...limits,
      max_msg_size: STORED_BYTES,
      discard: DiscardPolicy.New,
      discard_new_per_subject: true,
      // NATS dedupes across all senders, so one could suppress another's mail. Policy dedupes instead.
      duplicate_window: nanos(100),
      // From the clock, so that a box made anew starts past the cursors that the log holds.
      first_seq: Date.now() * 1000,
    });
  });
  if (state.last_seq < config.first_seq)
    await spendFirstSequence(manager, STREAMS.dropBox, SUBJECTS.dropBox(BUS));
  // NATS meets a lowered limit by dropping mail.
  if (state.messages === 0) await streams.update(STREAMS.dropBox, limits);
}
