import type { Settings } from '#service';

export interface TraceExport {
  url: string;
  protocol: 'http/json' | 'http/protobuf';
}

/** Where and how to send traces, by OpenTelemetry's own variables. Undefined if they are off. */
export function traceExportOf(settings: Settings, env: NodeJS.ProcessEnv): TraceExport | undefined {
  const read = (name: string): string | undefined => env[name]?.trim().toLowerCase() || undefined;
  const { otlpEndpoint, otlpTracesEndpoint } = settings;
  const url = otlpTracesEndpoint ?? (otlpEndpoint && `${otlpEndpoint.replace(/\/$/, '')}/v1/traces`);
  const exporters = read('OTEL_TRACES_EXPORTER')?.split(/\s*,\s*/) ?? ['otlp'];
  if (!url || read('OTEL_SDK_DISABLED') === 'true' || !exporters.includes('otlp')) return undefined;
  const protocol =
    read('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL') ?? read('OTEL_EXPORTER_OTLP_PROTOCOL') ?? 'http/json';
  // A cluster may set `grpc` for every pod, and a bus must not fail for its traces.
  return { url, protocol: protocol === 'http/json' ? protocol : 'http/protobuf' };
}
