import { loadSettings } from '#service';
import { traceExportOf } from './trace-export';

const url = 'http://collector:4318/v1/traces';

it.each([
  [{}, { url, protocol: 'http/json' }],
  [{ OTEL_SDK_DISABLED: 'TRUE' }, undefined],
  [
    { OTEL_SDK_DISABLED: 'false', OTEL_TRACES_EXPORTER: 'console, otlp' },
    { url, protocol: 'http/json' },
  ],
  [{ OTEL_TRACES_EXPORTER: 'none' }, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: '' }, undefined],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf' }, { url, protocol: 'http/protobuf' }],
  [
    { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://own/spans' },
    { url: 'http://own/spans', protocol: 'http/json' },
  ],
])('reads %j', (own, expected) => {
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:4318/', ...own };
  expect(traceExportOf(loadSettings(env), env)).toEqual(expected);
});
