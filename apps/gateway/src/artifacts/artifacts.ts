import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import type { Caller, ServiceHost } from '#domain';
import type { CompletedUpload, Reservation } from '#domain/uploads';
import { type Bytes, Host, Objects } from '#event-store';
import { repeat } from '#util';
import {
  type ArtifactReference,
  artifactTransfers,
  BUCKETS,
  check,
  type Output,
  RemitError,
} from '#protocol';
import { artifactUrl } from '#protocol/citations';
import { NATS, NatsConnections, ProcessControl, ServiceLogger } from '#service';
import { Api } from '../api/api';
import { CommandExecutor } from '../api/command-executor';
import { Services } from '../api/services';
import { callerOf, type Session, Sessions } from '../auth/sessions';
import { callAs } from '../api/call-as';

const SWEEP_MS = 60_000;

export interface Upload {
  /** Its name and media type, not yet checked. */
  fields: object;
  /** Its length, if that is known beforehand. */
  bytes?: number;
  content: Bytes;
}

async function* within({ bytes, limit }: Reservation, content: Bytes): AsyncGenerator<Uint8Array> {
  let left = bytes;
  for await (const chunk of content) {
    if ((left -= chunk.length) < 0) throw new RemitError('TOO_LARGE', limit);
    yield chunk;
  }
}

/** Moves artifacts' bytes. Policy decides who may store how much, and who may read. */
@Injectable()
export class Artifacts implements OnModuleInit {
  constructor(
    @Inject(Api) private readonly api: Api,
    @Inject(CommandExecutor) executor: CommandExecutor,
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(NATS) private readonly nats: NatsConnection,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(NatsConnections) private readonly connections: NatsConnections,
    @Inject(Host) private readonly host: ServiceHost,
    @Inject(Services) private readonly services: Services,
    @Inject(Sessions) private readonly sessions: Sessions,
  ) {
    executor.handle('deleteArtifact', async (command) => {
      const reply = await this.services.ask('deleteArtifact', command);
      await this.sweep().catch(this.leaveForSweep);
      return reply;
    });
  }

  async onModuleInit(): Promise<void> {
    await this.connections.objectStore(this.nats, BUCKETS.artifacts);
    void repeat(SWEEP_MS, this.control.signal, () => this.host.leader && this.sweep(), this.leaveForSweep);
  }

  async store(session: Session, upload: Upload): Promise<ArtifactReference> {
    try {
      return await this.takeIn(callerOf(await this.sessions.identify(session), session), upload);
    } catch (error) {
      throw RemitError.from(await this.api.refuse(session, 'uploadArtifact', error));
    }
  }

  async open(
    session: Session,
    sha256: string,
  ): Promise<Output<'getArtifact'> & { content: AsyncGenerator<Buffer> }> {
    const artifact = await callAs(this.api, session, 'getArtifact', { sha256 });
    return { ...artifact, content: this.objects.read(artifact.object, sha256, artifact.bytes) };
  }

  private get objects(): Objects {
    return new Objects(this.nats, BUCKETS.artifacts);
  }

  private async takeIn(caller: Caller, { fields, bytes, content }: Upload): Promise<ArtifactReference> {
    const { roles, input } = artifactTransfers.uploadArtifact;
    if (!roles.includes(caller.role))
      throw new RemitError('FORBIDDEN', `${caller.id} is an ${caller.role}, who only reads.`);
    const described = check(input, fields, 'INVALID_REQUEST');
    const reservation = await this.services.ask('reserveUpload', { caller, input: { bytes } });
    const { object } = reservation;
    const written = await this.objects
      .write(object, within(reservation, content))
      .catch(async (error: unknown) => {
        await this.discard(object).catch(this.leaveForSweep);
        throw error;
      });
    // If no answer comes it may still have been stored, so only the sweep can remove it safely.
    const arrival: CompletedUpload = { object, ...written, ...described };
    const { kept } = await this.services.ask('commitUpload', { caller, input: arrival });
    if (kept !== object) await this.discard(object).catch(this.leaveForSweep);
    return { url: artifactUrl(written.sha256), ...written, ...described };
  }

  /** In this order, so that the store never holds bytes that no quota counts. */
  private async discard(object: string): Promise<void> {
    await this.objects.overwrite(object);
    await this.services.ask('releaseUpload', { input: { object } });
  }

  private async sweep(): Promise<void> {
    for (const object of await this.services.ask('listSpentUploads', { input: {} }))
      await this.discard(object);
  }

  private readonly leaveForSweep = (err: unknown): void =>
    this.logger.warn({ err }, 'a spent upload stays in the object store until the next sweep');
}
