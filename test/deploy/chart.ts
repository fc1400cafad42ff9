import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';

export const ROOT = join(__dirname, '../..');
export const CHART = join(ROOT, 'deploy/helm/remit');

/** Every feature that needs no custom resource. */
export const FULL = {
  signOn: {
    kubernetes: { enabled: true },
    issuers: [{ issuer: 'https://sso.example.com', audience: 'remit', client_id: 'remit' }],
  },
  trustedProxies: ['10.0.0.0/8'],
  ingress: { enabled: true, host: 'remit.example.com', className: 'nginx' },
  tls: { secretName: 'remit-tls' },
  nats: { service: { type: 'LoadBalancer' } },
  backup: { enabled: true },
  monitoring: { dashboard: { enabled: true } },
  networkPolicy: { agents: [{ namespaceSelector: { matchLabels: { team: 'agents' } } }] },
  settings: { REMIT_MESSAGE_TTL_MS: 604_800_000, REMIT_AUDIT_ORIGIN: 'example.com/$(NATS_URL)' },
};

export const EXTERNAL = {
  secrets: { existingSecret: 'ours' },
  nats: { externalUrl: 'tls://nats-a:4222,tls://nats-b:4222' },
  redis: { externalUrl: 'rediss://cache:6379', passwordSecret: { name: 'cache' } },
  tls: { caSecretName: 'company-ca' },
};

export const scratch = () => mkdtempSync(join(tmpdir(), 'remit-deploy-'));

export const tool = (file: string, args: string[], options: object = {}) =>
  execFileSync(file, args, { encoding: 'utf8', stdio: 'pipe', ...options });

export const renderText = (values: object = {}) =>
  tool('helm', ['template', 'remit', CHART, '--namespace', 'bus', '--values', '-'], {
    input: JSON.stringify(values),
  });

export const render = (values?: object): any[] =>
  parseAllDocuments(renderText(values)).flatMap((document) => document.toJS() ?? []);

export const find = (objects: any[], kind: string, name: string) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

export const workloadOf = (objects: any[], component: string) =>
  find(objects, 'Deployment', `remit-${component}`) ?? find(objects, 'StatefulSet', `remit-${component}`);

export const podTemplateOf = ({ spec }: any) => spec?.template ?? spec?.jobTemplate?.spec.template;

/** A self-signed certificate for loopback addresses, as the keys of a TLS Secret. */
export function certificate(dir: string, addresses: string[]) {
  // Given an address, the NATS client checks the certificate against the name localhost.
  const names = `subjectAltName=DNS:localhost,${addresses.map((address) => `IP:${address}`).join(',')}`;
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=remit -keyout tls.key -out tls.crt';
  tool('openssl', [...request.split(' '), '-addext', names], { cwd: dir });
  const [crt, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(join(dir, name), 'utf8'));
  return { 'tls.crt': crt!, 'tls.key': key!, 'ca.crt': crt! };
}
