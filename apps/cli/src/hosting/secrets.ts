import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { generateSecrets, secretFiles } from '#launcher/secrets';
import { shorten } from '#protocol/text';
import { UsageError } from '../failure';
import type { Session } from '../session';

export interface SecretsOptions {
  name: string;
  namespace?: string;
  dir?: string;
  inCluster?: boolean;
}

type Files = Record<string, string>;

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const API_TIMEOUT_MS = 30_000;

const manifestOf = ({ name, namespace }: SecretsOptions, stringData: Files): object => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  type: 'Opaque',
  stringData,
});

/** All or none, since the keys of one set belong together. Returns false if the folder has a set. */
function storeInFolder(dir: string, files: Files): boolean {
  const present = existsSync(dir) ? readdirSync(dir) : [];
  const missing = Object.keys(files).filter((name) => !present.includes(name));
  if (missing.length === 0) return false;
  if (present.length > 0)
    throw new UsageError(`${dir} is not empty, and lacks ${missing.join(', ')}. Name a new folder.`);
  mkdirSync(dirname(dir), { recursive: true });
  const draft = mkdtempSync(`${dir}.partial-`);
  try {
    for (const [name, value] of Object.entries(files))
      writeFileSync(join(draft, name), value, { mode: 0o600, flush: true });
    renameSync(draft, dir);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return true;
}

/** It only ever creates, so it needs no right to read or change a Secret. Returns false if there is one. */
async function storeInCluster(options: SecretsOptions, files: Files): Promise<boolean> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!host || !options.namespace) throw new UsageError('--in-cluster runs in a pod, and needs --namespace.');
  const token = readFileSync(process.env.KUBERNETES_TOKEN_FILE ?? join(SERVICE_ACCOUNT, 'token'), 'utf8');
  const api = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const response = await fetch(`${api}/api/v1/namespaces/${options.namespace}/secrets`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token.trim()}`, 'content-type': 'application/json' },
    body: JSON.stringify(manifestOf(options, files)),
    signal: AbortSignal.timeout(API_TIMEOUT_MS),
  }).catch((error: Error) => {
    throw new Error(`Cannot reach ${api}: ${((error.cause ?? error) as Error).message}.`);
  });
  const answer = await response.text();
  if (response.ok || response.status === 409) return response.ok;
  throw new Error(`Kubernetes refused the Secret with ${response.status}: ${shorten(answer, 500)}`);
}

export async function generate(session: Session, options: SecretsOptions): Promise<void> {
  const files = secretFiles(generateSecrets());
  const { dir, inCluster, name } = options;
  if (dir === undefined && !inCluster) {
    const manifest = manifestOf(options, files);
    return session.show(manifest, () => stringify(manifest, { version: '1.1', lineWidth: 0 }).trimEnd());
  }
  const created =
    dir === undefined ? await storeInCluster(options, files) : storeInFolder(resolve(dir), files);
  const place = dir ?? `the Secret ${name}`;
  session.show({ created }, () =>
    created
      ? `Wrote new secrets to ${place}. Keep a copy: a restore needs them.`
      : `Kept the secrets in ${place}.`,
  );
}
