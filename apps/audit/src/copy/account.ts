import { Inject, Injectable } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import type { Leader } from '#domain';
import { repeat, REQUEST_TIMEOUT_MS } from '#event-store';
import { LOGINS } from '#protocol';
import { type Lifecycle, Runtime, Service } from '#service';
import { registerGauges } from '../gauges';
import { type AuditState, THE } from '../state';
import { Copier } from './copier';
import { AuditStream } from './stream';

/** How soon a new checkpoint is noticed, which costs nothing; and how often an idle stream is inspected. */
const POLL_MS = 25;
const INSPECT_MS = 1000;

/** This replica's login to the auditors' account. While it leads, it keeps their copy of the log. */
@Injectable()
export class CopyAccount implements Lifecycle {
  private readonly stopping = new AbortController();
  private nats?: NatsConnection;
  private term?: { leader: Leader<AuditState>; copier: Copier };
  private last = { size: 0, atMs: 0 };

  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(Service) private readonly service: Service<AuditState>,
  ) {}

  async start(): Promise<void> {
    const { runtime, service } = this;
    const nats = (this.nats = await runtime.connect(LOGINS.auditCopy));
    const { streams } = await nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    const open = (leader: Leader<AuditState>): AuditStream =>
      new AuditStream(nats, streams, leader.log.id, runtime.settings.replicas, leader.logger);
    registerGauges(runtime.metrics, service.host?.state as AuditState, () => this.term?.copier.copied);
    void repeat(
      POLL_MS,
      this.stopping.signal,
      () => this.poll(open),
      (err) => runtime.logger.warn({ err }, 'the stream AUDIT is not being written'),
    );
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.runtime.disconnect(this.nats);
  }

  private async poll(open: (leader: Leader<AuditState>) => AuditStream): Promise<void> {
    const leader = this.service.host?.leader;
    if (leader !== this.term?.leader)
      this.term = leader && { leader, copier: new Copier(leader, open(leader)) };
    if (!this.term) return;
    const size = this.term.leader.state.checkpoint.get(THE)?.size ?? 0;
    if (size === this.last.size && performance.now() < this.last.atMs + INSPECT_MS) return;
    this.last = { size, atMs: performance.now() };
    await this.term.copier.round();
  }
}
