import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { TestClient, eventually, expectStatus } from '../support';
import { ROOT, tool } from './chart';
import { type Container, expectOk, Machine } from './machine';

const machine = new Machine();
afterAll(() => machine.stop());

/** What the Dockerfile adds to a service that is built from it. */
const IMAGE = { entrypoint: ['remit'], env: { REMIT_HOST: '0.0.0.0', REMIT_PORT: '8080' } };

function containerOf(name: string, service: any): Container {
  const mounts: Record<string, string> = {};
  for (const { type, source, target } of service.volumes)
    mounts[type === 'bind' ? dirname(target) : target] = machine.folder(
      'volumes',
      type === 'bind' ? 'config' : source,
    );
  for (const { source, target } of service.volumes.filter(({ type }: any) => type === 'bind')) {
    const text = readFileSync(source, 'utf8').replace('127.0.0.1', '0.0.0.0');
    writeFileSync(join(mounts[dirname(target)]!, basename(target)), machine.localize(text, { name, mounts }));
  }
  const words: string[] = [...(service.entrypoint ?? IMAGE.entrypoint), ...(service.command ?? [])];
  const env = { ...(service.build && IMAGE.env), ...service.environment };
  return { name, mounts, env, command: words.map((word) => word.replaceAll('$$', '$')) };
}

it("runs the compose file's own commands as plain processes", async () => {
  const file = join(ROOT, 'deploy/compose/compose.yaml');
  const { services } = JSON.parse(tool('docker-compose', ['-f', file, 'config', '--format', 'json']));
  await machine.install();
  // In the place of the Redis image's entry point.
  const entryPoint = `#!/bin/sh\nexec "$@" --bind ${machine.addressOf('redis')}\n`;
  writeFileSync(join(machine.bin, 'docker-entrypoint.sh'), entryPoint, { mode: 0o755 });

  const { file: remit, args, ...options } = machine.invocation(containerOf('secrets', services.secrets));
  tool(remit, args, options);
  const url = `http://${machine.addressOf('remit')}:8080`;
  const probes = {
    nats: () => expectOk(`http://${machine.addressOf('nats')}:8222/healthz`),
    redis: () => Promise.resolve(),
    remit: () => expectOk(`${url}/readyz`),
  };
  for (const [name, probe] of Object.entries(probes))
    await machine.add(containerOf(name, services[name]), probe).start();

  const token = readFileSync(join(machine.dir, 'volumes/secrets/remit/admin-token'), 'utf8');
  const admin = new TestClient({ id: 'admin', token, url, nats_url: '' });
  await eventually(async () =>
    expectStatus(202, await admin.send({ id: 'one', type: 'message', to: 'admin', body: 'hello' })),
  );
  expect(await admin.receive({ wait: 10 })).toMatchObject([{ body: 'hello' }]);
  expect(await (await fetch(`${url}/metrics`)).text()).toContain('remit_redis_up{service="policy"} 1');
});
