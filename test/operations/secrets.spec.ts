import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { hashToken } from '#protocol';
import { issuerOf } from '#service/issuer';
import { runCli } from '../support';

const dir = mkdtempSync(join(tmpdir(), 'remit-secrets-'));
afterAll(() => rmSync(dir, { recursive: true }));

const generate = (...args: string[]) => runCli(['secrets', 'generate', ...args], { cwd: dir });

it('prints a Secret whose keys belong together, and never the same value twice', async () => {
  const [one, two] = await Promise.all([generate('--name', 'ours', '--namespace', 'bus'), generate()]);
  const { stringData, ...secret } = parse(one.stdout);
  expect(secret).toEqual({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'Opaque',
    metadata: { name: 'ours', namespace: 'bus' },
  });
  expect(stringData['admin-token-sha256']).toBe(hashToken(stringData['admin-token']));
  expect(stringData['nats-issuer']).toBe(issuerOf(stringData['nats-issuer-key']));
  const values = [...Object.values(stringData), ...Object.values(parse(two.stdout).stringData)];
  expect(new Set(values).size).toBe(28);
});

it('fills a folder once, privately, and does not patch a set that has lost a file', async () => {
  const folder = join(dir, 'set');
  const read = () => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]);
  await generate('--dir', 'set');
  const first = read();
  expect([folder, join(folder, 'audit-key')].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);
  expect(await generate('--dir', 'set')).toMatchObject({ code: 0, stdout: 'Kept the secrets in set.\n' });
  expect(read()).toEqual(first);
  rmSync(join(folder, 'audit-key'));
  expect(await generate('--dir', 'set')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('lacks audit-key'),
  });
});
