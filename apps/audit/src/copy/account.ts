import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import type { Leader, ServiceHost } from '#domain';
import { Host, LogDamagedError, REQUEST_TIMEOUT_MS } from '#event-store';
import { repeat } from '#util';
import { LOGINS } from '#protocol';
import { Metrics, NatsConnections, ProcessControl, ServiceLogger, Settings } from '#service';
import { registerGauges } from '../gauges';
import { type AuditState, SINGLETON_KEY } from '../state';
import { Copier } from './copier';
import { AuditStream } from './stream';

/** How soon a new checkpoint is noticed, which costs nothing; and how often an idle stream is inspected. */
const POLL_MS = 25;
const INSPECT_MS = 1000;

/** This replica's login to the auditors' account. While it leads, it keeps their copy of the log. */
@Injectable()
export class CopyAccount implements OnModuleInit, OnModuleDestroy {
  private readonly stopping = new AbortController();
  private nats?: NatsConnection;
  private term?: { leader: Leader<AuditState>; copier: Copier };
  private last = { size: 0, atMs: 0 };

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Metrics) private readonly metrics: Metrics,
    @Inject(NatsConnections) private readonly connections: NatsConnections,
    @Inject(ProcessControl) private readonly control: ProcessControl,
    @Inject(Host) private readonly host: ServiceHost<AuditState>,
  ) {}

  async onModuleInit(): Promise<void> {
    const nats = (this.nats = await this.connections.connect(LOGINS.auditCopy));
    const manager = await nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    const { replicas, auditStreamBytes: maxBytes } = this.settings;
    const open = (leader: Leader<AuditState>): AuditStream =>
      new AuditStream(nats, manager, { logId: leader.log.id, replicas, maxBytes }, leader.logger);
    registerGauges(this.metrics, this.host.state, () => this.term?.copier.copied);
    void repeat(
      POLL_MS,
      this.stopping.signal,
      () => this.poll(open),
      (err) =>
        err instanceof LogDamagedError
          ? this.control.fail(err)
          : this.logger.warn({ err }, 'the stream AUDIT is not being written'),
    );
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort();
    await this.connections.disconnect(this.nats);
  }

  private async poll(open: (leader: Leader<AuditState>) => AuditStream): Promise<void> {
    const leader = this.host.leader;
    if (leader !== this.term?.leader)
      this.term = leader && { leader, copier: new Copier(leader, open(leader)) };
    if (!this.term) return;
    const size = this.term.leader.state.checkpoint.get(SINGLETON_KEY)?.size ?? 0;
    if (size === this.last.size && performance.now() < this.last.atMs + INSPECT_MS) return;
    this.last = { size, atMs: performance.now() };
    await this.term.copier.round();
  }
}
