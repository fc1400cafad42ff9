import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import type { Entry, ServiceHost } from '#domain';
import { EventLog, Host } from '#event-store';
import { ServiceLogger, Settings } from '#service';
import type { PolicyState } from '../state';
import type { TaskSpans } from './spans';
import { traceExportOf } from './trace-export';

/** Exports tasks to an OpenTelemetry collector, if the operator has named one. Only then is its SDK loaded. */
@Injectable()
export class Tracing implements OnModuleInit, OnModuleDestroy {
  private spans?: TaskSpans;

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(EventLog) private readonly log: EventLog,
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Host) private readonly host: ServiceHost<PolicyState>,
  ) {}

  async onModuleInit(): Promise<void> {
    const { settings, log, logger, host } = this;
    const destination = traceExportOf(settings, process.env);
    if (!destination) return;
    const { TaskSpans } = await import('./spans.js');
    this.spans = new TaskSpans(destination, log.id);
    host.onBatch((batch) => {
      if (!host.leader || batch.service !== 'policy') return;
      for (const { event } of batch.entries as Entry[]) {
        if (event.type !== 'task.closed') continue;
        this.trace(host.state, event.task_id).catch((err: unknown) =>
          logger.warn({ err }, 'a span was dropped'),
        );
      }
    });
  }

  async onModuleDestroy(): Promise<void> {
    await this.spans?.close().catch((err: unknown) => this.logger.warn({ err }, 'some spans were not sent'));
  }

  private async trace({ tasks, closedTasks }: PolicyState, id: string): Promise<void> {
    const task = await closedTasks.load(id);
    const parentId = task?.parent_task_id;
    const parent =
      parentId === undefined ? undefined : (tasks.get(parentId) ?? (await closedTasks.load(parentId)));
    if (task) this.spans?.record(task, parent);
  }
}
