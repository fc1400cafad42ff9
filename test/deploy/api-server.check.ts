import { execFile } from 'node:child_process';
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Child, eventually, freePort, generateSecrets, LOOPBACK, secretFiles } from '#launcher';
import { generateToken } from '#protocol';
import { runCli, startBus } from '../support';
import {
  certificate,
  CHART,
  EXTERNAL,
  FULL,
  podTemplateOf,
  render,
  renderText,
  scratch,
  tool,
} from './chart';

/** A real API server and etcd, with no node behind them. */

const dir = scratch();
const env = { ...process.env, KUBECONFIG: join(dir, 'kubeconfig'), KUBECACHEDIR: join(dir, 'cache') };
const servers: Child[] = [];
let apiPort: number;

const kubectl = (args: string, input?: string) =>
  tool('kubectl', ['-n', 'bus', ...args.split(' ')], { env, input });
const get = (what: string) => JSON.parse(kubectl(`get ${what} -o json`));
const helm = (...args: string[]) =>
  promisify(execFile)('helm', ['-n', 'bus', ...args], { env, timeout: 80_000 });

async function start(name: string, flags: object, probe: () => unknown) {
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const logFile = join(dir, `${name}.log`);
  servers.push(new Child({ name, file: name, args, cwd: dir, env, logFile, probe: async () => probe() }));
  await servers.at(-1)!.start();
}

beforeAll(async () => {
  const [etcd, peer] = [`http://${LOOPBACK}:${await freePort()}`, `http://${LOOPBACK}:${await freePort()}`];
  const token = generateToken();
  apiPort = await freePort();
  certificate(dir, [LOOPBACK]);
  writeFileSync(join(dir, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
  const cluster = { server: `https://${LOOPBACK}:${apiPort}`, 'certificate-authority': 'tls.crt' };
  const config = {
    clusters: [{ name: 'it', cluster }],
    users: [{ name: 'it', user: { token } }],
    contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
    'current-context': 'it',
  };
  writeFileSync(env.KUBECONFIG, JSON.stringify(config), { mode: 0o600 });

  const urls = { 'listen-client-urls': etcd, 'advertise-client-urls': etcd, 'listen-peer-urls': peer };
  await start('etcd', { ...urls, 'unsafe-no-fsync': true }, () => fetch(`${etcd}/health`));
  const flags = {
    'etcd-servers': etcd,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'endpoint-reconciler-type': 'none',
    'secure-port': apiPort,
    'tls-cert-file': 'tls.crt',
    'tls-private-key-file': 'tls.key',
    'token-auth-file': 'tokens.csv',
    'authorization-mode': 'RBAC',
    'service-cluster-ip-range': '10.96.0.0/16',
    'service-account-issuer': cluster.server,
    'service-account-key-file': 'tls.crt',
    'service-account-signing-key-file': 'tls.key',
  };
  await start('kube-apiserver', flags, () => kubectl('get --raw /readyz'));
  kubectl('create namespace bus');
  kubectl('label namespace bus pod-security.kubernetes.io/enforce=restricted');
  kubectl('create serviceaccount default');
});

afterAll(async () => {
  await Promise.all(servers.map((server) => server.kill()));
  rmSync(dir, { recursive: true });
});

const DRY_RUN = 'create --dry-run=server --validate=strict --warnings-as-errors -o name -f -';

it.each([{}, FULL, EXTERNAL, { maintenance: true, nats: { replicas: 1 } }])(
  'passes a server-side dry run %#',
  (values) => {
    expect(kubectl(DRY_RUN, renderText(values)).trim().split('\n')).toHaveLength(render(values).length);
  },
);

it('has only pods that the restricted security standard admits', () => {
  const pods = render({ ...FULL, maintenance: true })
    .filter(podTemplateOf)
    .map((workload) => {
      const { serviceAccountName, volumes = [], ...spec } = podTemplateOf(workload).spec;
      const claims = (workload.spec.volumeClaimTemplates ?? []).map(({ metadata }: any) => ({
        ...metadata,
        emptyDir: {},
      }));
      const metadata = { name: workload.metadata.name };
      return { apiVersion: 'v1', kind: 'Pod', metadata, spec: { ...spec, volumes: [...volumes, ...claims] } };
    });
  expect(
    kubectl(DRY_RUN, pods.map((pod) => JSON.stringify(pod)).join('\n'))
      .trim()
      .split('\n'),
  ).toHaveLength(10);
  const asRoot = { ...pods[0], spec: { ...pods[0]!.spec, securityContext: {} } };
  expect(() => kubectl(DRY_RUN, JSON.stringify(asRoot))).toThrow('violates PodSecurity');
});

it('takes the Secret that remit secrets generate prints', async () => {
  expect(kubectl(DRY_RUN, (await runCli(['secrets', 'generate'])).stdout).trim()).toBe(
    'secret/remit-secrets',
  );
});

/** Does a node's part in an install: runs the hook's command as its service account, and reports it done. */
async function install() {
  const installing = helm('install', 'remit', CHART);
  const { spec } = await eventually(() => get('job remit-secrets').spec.template);
  const account = ['--as', `system:serviceaccount:bus:${spec.serviceAccountName}`].join(' ');
  expect(() => kubectl(`get secrets ${account}`)).toThrow('Forbidden');
  writeFileSync(join(dir, 'token'), kubectl(`create token ${spec.serviceAccountName}`));
  const outcome = await runCli(spec.containers[0].command.slice(1), {
    env: {
      KUBERNETES_SERVICE_HOST: LOOPBACK,
      KUBERNETES_SERVICE_PORT: String(apiPort),
      KUBERNETES_TOKEN_FILE: join(dir, 'token'),
      NODE_EXTRA_CA_CERTS: join(dir, 'tls.crt'),
    },
  });
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  const status = { startTime: now, completionTime: now, succeeded: 1, conditions };
  kubectl(`patch job remit-secrets --subresource=status --type=merge -p ${JSON.stringify({ status })}`);
  await installing;
  return outcome;
}

it('makes its secrets once, and keeps them through an upgrade, a rollback and a new install', async () => {
  expect(await install()).toMatchObject({ code: 0, stdout: expect.stringContaining('Wrote new secrets') });
  const secret = get('secret remit-secrets');
  expect(Object.keys(secret.data)).toEqual(Object.keys(secretFiles(generateSecrets())).sort());
  expect(get('rolebindings').items).toEqual([]);

  const changes = 'image.tag=next,tls.secretName=remit-tls,nats.storage.expandedTo=40Gi,maintenance=true';
  await helm('upgrade', 'remit', CHART, '--set', changes);
  expect(get('deployment remit-gateway').spec.replicas).toBe(0);
  await helm('upgrade', 'remit', CHART, '--reuse-values', '--set', 'maintenance=false');
  // An autoscaler leaves alone a Deployment that is at zero.
  expect(get('deployment remit-gateway').spec.replicas).toBeGreaterThan(0);
  await helm('rollback', 'remit', '1');
  await helm('uninstall', 'remit');

  expect(await install()).toMatchObject({ code: 0, stdout: expect.stringContaining('Kept the secrets') });
  expect(get('secret remit-secrets')).toEqual(secret);
}, 180_000);

it("lets the manual's worker pod log in with its service-account token", async () => {
  const manual = readFileSync(join(__dirname, '../../docs/kubernetes.md'), 'utf8');
  const example = (name: string) => new RegExp(`# ${name}\\n(.*?)\`\`\``, 's').exec(manual)![1]!;
  const server = `https://${LOOPBACK}:${apiPort}`;
  const agents = (args: string, input?: string) =>
    tool('kubectl', ['-n', 'agents', ...args.split(' ')], { env, input });
  kubectl('create namespace agents');
  agents('apply -f -', example('worker.yaml'));
  const pod = JSON.parse(agents('get deployment linter -o json')).spec.template.spec;
  const { audience } = pod.volumes[0].projected.sources[0].serviceAccountToken;

  // What the kubelet would mount in each of the two pods.
  writeFileSync(
    join(dir, 'worker-token'),
    agents(`create token ${pod.serviceAccountName} --audience ${audience}`),
  );
  writeFileSync(join(dir, 'token'), kubectl('create token default'));
  copyFileSync(join(dir, 'tls.crt'), join(dir, 'ca.crt'));
  const gateway = render({ signOn: { kubernetes: { enabled: true, issuer: server } } }).find(
    ({ kind, metadata }) => kind === 'Deployment' && metadata.name.endsWith('gateway'),
  );
  const { value } = podTemplateOf(gateway).spec.containers[0].env.find(
    ({ name }: any) => name === 'REMIT_JWT_ISSUERS',
  );
  const REMIT_JWT_ISSUERS = value
    .replace('https://kubernetes.default.svc', server)
    .replaceAll('/run/kubernetes', dir);

  const bus = await startBus({ env: { REMIT_JWT_ISSUERS } });
  try {
    const input = example('linter.yaml').replace('https://kubernetes.default.svc.cluster.local', server);
    expect(await bus.cli(['apply', '-f', '-'], { as: bus.admin, input })).toMatchObject({ code: 0 });
    writeFileSync(join(dir, 'lint.sh'), '#!/bin/sh\necho clean\n', { mode: 0o755 });
    const worker = { cwd: dir, env: { REMIT_URL: bus.url, REMIT_TOKEN_FILE: join(dir, 'worker-token') } };
    bus.spawnCli(pod.containers[0].command.slice(1), worker);
    const done = await bus.cli(['task', 'delegate', 'linter', 'Lint it', '--id', 'lint'], { as: bus.admin });
    expect(done).toMatchObject({ code: 0 });
    expect((await bus.cli(['wait', 'lint'], { as: bus.admin })).stdout).toContain('clean');

    writeFileSync(worker.env.REMIT_TOKEN_FILE, agents(`create token ${pod.serviceAccountName}`));
    expect((await bus.cli(['whoami'], worker)).stderr).toContain('"aud"');
  } finally {
    await bus.stop();
  }
});
