import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SERVICES } from '#protocol';
import {
  CHART,
  EXTERNAL,
  find,
  FULL,
  podTemplateOf,
  render,
  renderText,
  scratch,
  tool,
  workloadOf,
} from './chart';

const dir = scratch();
afterAll(() => rmSync(dir, { recursive: true }));

const secretsOf = (objects: any[], service: string) =>
  workloadOf(objects, service)
    .spec.template.spec.volumes[0].projected.sources.map(
      ({ secret }: any) => `${secret.name}/${secret.items[0].key}`,
    )
    .sort();

it.each([{}, FULL, EXTERNAL])('passes helm lint %#', (values) => {
  const output = tool('helm', ['lint', '--strict', CHART, '--values', '-'], {
    input: JSON.stringify(values),
  });
  expect(output).toContain('0 chart(s) failed');
});

it('renders the same text each time, with no Secret in it', () => {
  expect(renderText(FULL)).toBe(renderText(FULL));
  expect(render(FULL).map(({ kind }) => kind)).not.toContain('Secret');
});

it('gives each service only the secrets that it needs', () => {
  const objects = render({ secrets: { existingSecret: 's' }, webhook: { urlSecret: { name: 'chat' } } });
  expect(Object.fromEntries(SERVICES.map((service) => [service, secretsOf(objects, service)]))).toEqual({
    gateway: ['s/nats-issuer-key', 's/nats-password-gateway', 's/redis-password'],
    policy: [
      'chat/url',
      's/admin-token-sha256',
      's/nats-password-policy',
      's/redis-password',
      's/webhook-secret',
    ],
    router: ['s/nats-password-router', 's/redis-password'],
    contracts: ['chat/url', 's/nats-password-contracts', 's/redis-password'],
    audit: ['s/audit-key', 's/nats-password-audit', 's/redis-password'],
  });
});

it('uses external servers in place of its own', () => {
  const objects = render(EXTERNAL);
  expect(objects.filter(({ metadata }) => /-(nats|redis|secrets)$/.test(metadata.name))).toEqual([]);
  expect(secretsOf(objects, 'router')).toEqual([
    'cache/password',
    'company-ca/ca.crt',
    'ours/nats-password-router',
  ]);
  expect(workloadOf(objects, 'router').spec.template.spec.containers[0].env).toEqual(
    expect.arrayContaining([
      { name: 'NATS_URL', value: EXTERNAL.nats.externalUrl },
      { name: 'REDIS_URL', value: EXTERNAL.redis.externalUrl },
    ]),
  );
});

it('passes a large number as digits, and keeps Kubernetes from expanding a setting', () => {
  expect(workloadOf(render(FULL), 'contracts').spec.template.spec.containers[0].env).toEqual(
    expect.arrayContaining([
      { name: 'REMIT_MESSAGE_TTL_MS', value: '604800000' },
      { name: 'REMIT_AUDIT_ORIGIN', value: 'example.com/$$(NATS_URL)' },
      { name: 'REMIT_PUBLIC_URL', value: 'https://remit.example.com' },
    ]),
  );
});

const containerOf = (objects: any[], service: string) =>
  podTemplateOf(workloadOf(objects, service)).spec.containers[0];

it.each([
  [{ redis: EXTERNAL.redis }, { NATS_CA: 'bundled', NODE_EXTRA_CA_CERTS: 'private' }],
  [
    { nats: EXTERNAL.nats, secrets: EXTERNAL.secrets },
    { NATS_CA: 'private', NODE_EXTRA_CA_CERTS: 'bundled' },
  ],
])('mounts both CAs where one server is bundled and the other is not %#', (values, expected) => {
  const objects = render({ ...values, tls: { secretName: 'bundled', caSecretName: 'private' } });
  const { sources } = podTemplateOf(workloadOf(objects, 'router')).spec.volumes[0].projected;
  expect(
    Object.fromEntries(sources.map(({ secret }: any) => [secret.items[0].path, secret.name])),
  ).toMatchObject(expected);
});

it.each([
  ['1Gi', '--max-old-space-size=614 --max-semi-space-size=64'],
  ['0.5G', '--max-old-space-size=285 --max-semi-space-size=29'],
  [4294967296, '--max-old-space-size=2457 --max-semi-space-size=64'],
  [null, undefined],
])('fits the heap to a memory limit of %s', (memory, options) => {
  const { env } = containerOf(render({ defaults: { resources: { limits: { memory } } } }), 'policy');
  expect(env.find(({ name }: any) => name === 'NODE_OPTIONS')?.value).toBe(options);
});

it('puts common labels on every object and pod, and in no selector', () => {
  for (const object of render({ ...FULL, maintenance: true, commonLabels: { team: 'platform' } })) {
    for (const { metadata } of [object, podTemplateOf(object) ?? object])
      expect(metadata.labels.team).toBe('platform');
    expect(JSON.stringify(object.spec?.selector ?? {})).not.toContain('platform');
  }
});

it('runs each pod under its service account, and bounds a backup', () => {
  const objects = render({
    backup: { enabled: true, serviceAccountName: 'archiver' },
    services: { audit: { serviceAccountName: 'signer' } },
  });
  const accounts = objects
    .filter(podTemplateOf)
    .map((each) => [each.metadata.name, podTemplateOf(each).spec.serviceAccountName]);
  expect(Object.fromEntries(accounts)).toMatchObject({
    'remit-gateway': 'remit',
    'remit-nats': 'remit',
    'remit-audit': 'signer',
    'remit-backup': 'archiver',
    'remit-secrets': 'remit-secrets',
  });
  expect(find(objects, 'ServiceAccount', 'remit')).toBeDefined();
  expect(find(objects, 'CronJob', 'remit-backup').spec.jobTemplate.spec.activeDeadlineSeconds).toBe(14_400);
});

it('routes by the Gateway API the same paths as the Ingress', () => {
  const objects = render({
    httpRoute: { enabled: true, host: 'bus.example.com', parentRefs: [{ name: 'public' }] },
  });
  const { rules } = find(objects, 'HTTPRoute', 'remit-gateway').spec;
  const { paths } = find(render(FULL), 'Ingress', 'remit-gateway').spec.rules[0].http;
  expect(rules.flatMap(({ matches }: any) => matches.map(({ path }: any) => path.value))).toEqual(
    paths.map(({ path }: any) => path),
  );
  expect(containerOf(objects, 'gateway').env).toContainEqual({
    name: 'REMIT_PUBLIC_URL',
    value: 'https://bus.example.com',
  });
});

it('lets nobody in where the list of scrapers is empty', () => {
  const objects = render({ networkPolicy: { scrapers: [] } });
  expect(find(objects, 'NetworkPolicy', 'remit-policy').spec.ingress).toEqual([]);
});

it('stops every service for maintenance', () => {
  const objects = render({ maintenance: true });
  expect(SERVICES.map((name) => workloadOf(objects, name).spec.replicas)).toEqual([0, 0, 0, 0, 0]);
  expect(find(objects, 'HorizontalPodAutoscaler', 'remit-gateway')).toBeUndefined();
});

it.each([
  [{ settings: { REMIT_RATE_LIMT: 5 } }, 'REMIT_RATE_LIMT'],
  [{ settings: { REMIT_RATE_LIMIT: 'many' } }, 'REMIT_RATE_LIMIT'],
  [{ settings: { REMIT_WEBHOOK_SECRET: 'in the open' } }, 'REMIT_WEBHOOK_SECRET'],
  [{ redis: { externalUrl: 'redis://:password@cache' } }, 'externalUrl'],
  [{ nats: { replicas: 2 } }, 'replicas'],
  [{ nats: { service: { type: 'LoadBalancer' } } }, 'tls.secretName'],
  [{ nats: { externalUrl: 'nats://nats:4222' } }, 'secrets.existingSecret'],
  [{ ingress: { enabled: true } }, 'ingress.host'],
  [{ httpRoute: { enabled: true, host: 'a' } }, 'httpRoute.parentRefs'],
  [{ settings: { OTEL_EXPORTER_OTLP_HEADERS: 'key=in the open' } }, 'OTEL_EXPORTER_OTLP_HEADERS'],
])('refuses %j', (values, name) => expect(() => renderText(values)).toThrow(name));

it('fires each alert when it should, and none on a healthy bus', () => {
  const output = tool('promtool', ['test', 'rules', join(__dirname, 'alerts.test.yaml')]);
  expect(output).toContain('SUCCESS');
});

it('renders rules and panels that Prometheus can parse', () => {
  const objects = render({ monitoring: { rules: { enabled: true }, dashboard: { enabled: true } } });
  const { groups } = find(objects, 'PrometheusRule', 'remit-alerts').spec;
  const { panels } = JSON.parse(find(objects, 'ConfigMap', 'remit-dashboard').data['bus-remit.json']);
  const queries = panels
    .flatMap(({ targets = [] }) => targets)
    .map(({ expr }: any) => expr.replace('$__rate_interval', '5m'));
  const rules = [
    ...groups[0].rules,
    ...queries.map((expr: string, i: number) => ({ record: `panel_${i}`, expr })),
  ];
  for (const { expr } of rules) expect(expr).toContain('job="remit",namespace="bus"');
  writeFileSync(join(dir, 'rules.json'), JSON.stringify({ groups: [{ name: 'all', rules }] }));
  expect(tool('promtool', ['check', 'rules', join(dir, 'rules.json')])).toContain(
    `${rules.length} rules found`,
  );
});
