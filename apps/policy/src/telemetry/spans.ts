import { hash } from 'node:crypto';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { VERSION } from '#protocol/version';
import { totalOf } from '../budgets/spend';
import type { ClosedTask, TaskRecord } from '../tasks/state';
import type { TraceExport } from './trace-export';

/**
 * One span for each task, sent when it closes. Ids derive from task ids, so a child can name a parent that is
 * still open, and that another leader will send. Names follow OpenTelemetry's GenAI conventions. Its SDK reads
 * the OTEL_ variables for the resource, the sampler, the batches and the exporter's headers.
 */
export class TaskSpans {
  private ids = { traceId: '', spanId: '' };
  private readonly provider: BasicTracerProvider;

  constructor(
    { url, protocol }: TraceExport,
    private readonly logId: string,
  ) {
    const exporter = new (protocol === 'http/protobuf' ? ProtobufExporter : JsonExporter)({ url });
    const { OTEL_BSP_SCHEDULE_DELAY, OTEL_BSP_MAX_QUEUE_SIZE } = process.env;
    const batching = {
      ...(!OTEL_BSP_SCHEDULE_DELAY && { scheduledDelayMillis: 1000 }),
      ...(!OTEL_BSP_MAX_QUEUE_SIZE && { maxQueueSize: 16_384 }),
    };
    this.provider = new BasicTracerProvider({
      resource: resourceFromAttributes({ 'service.name': 'remit', 'service.version': VERSION }).merge(
        detectResources({ detectors: [envDetector] }),
      ),
      idGenerator: { generateTraceId: () => this.ids.traceId, generateSpanId: () => this.ids.spanId },
      spanProcessors: [new BatchSpanProcessor(exporter, batching)],
    });
  }

  record(task: ClosedTask, parent: TaskRecord | undefined): void {
    const [, traceId = this.idOf(task.root_task_id ?? task.task_id, 32), callerId, flags] =
      task.traceparent?.split('-') ?? [];
    // A delegator that sent a traceparent of its own has a span in between.
    const spanId =
      parent && parent.traceparent === task.traceparent ? this.idOf(parent.task_id, 16) : callerId;
    const tracer = this.provider.getTracer('remit');
    this.ids = { traceId, spanId: this.idOf(task.task_id, 16) };
    // With no caller to decide, a tree is sampled as its root will be. The span that tells is never ended or sent.
    const traceFlags = flags
      ? parseInt(flags, 16)
      : tracer.startSpan('', {}, ROOT_CONTEXT).spanContext().traceFlags;
    const above = spanId && { traceId, spanId, traceFlags, isRemote: true };
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.provider.name': 'remit',
      'gen_ai.agent.id': task.to,
      'gen_ai.agent.name': task.to,
      'gen_ai.conversation.id': task.root_task_id ?? task.task_id,
      'error.type': task.status === 'failed' ? 'task_failed' : undefined,
      'remit.task.id': task.task_id,
      'remit.task.from': task.from,
      'remit.task.to': task.to,
      'remit.task.status': task.status,
      'remit.task.turns': task.turn,
      'remit.task.assurance': task.assurance,
      'remit.usage.usd': task.spend && totalOf(task.spend).usd,
      'remit.usage.tokens': task.spend?.tokens,
      'remit.contract.id': task.contract_id,
    };
    const options = { kind: SpanKind.CLIENT, startTime: new Date(task.created_at), attributes };
    const context = above ? trace.setSpanContext(ROOT_CONTEXT, above) : ROOT_CONTEXT;
    const span = tracer.startSpan(`invoke_agent ${task.to}`, options, context);
    if (task.status === 'failed') span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(new Date(task.closed_at));
  }

  close(): Promise<void> {
    return this.provider.shutdown();
  }

  private idOf(taskId: string, digits: number): string {
    return hash('sha256', `${this.logId} ${digits} ${taskId}`).slice(0, digits);
  }
}
