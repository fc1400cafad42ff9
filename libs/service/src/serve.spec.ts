import { Module } from '@nestjs/common';
import { evolveBy, identitiesTable, identityEvolutions } from '#domain';
import { eventually, startServers } from '#launcher';
import type { ServiceName } from '#protocol';
import { serve } from './serve';
import { ServiceModule } from './service.module';
import { loadSettings } from './settings';

it('answers probes while a service starts, and starts the gateway last and stops it first', async () => {
  const steps: string[] = [];
  let resume: () => void;
  const held = new Promise<void>((resolve) => (resume = resolve));
  const define = (name: ServiceName) => {
    const createState = (store) => ({ identities: identitiesTable(store) });
    const decider = {
      service: name,
      version: 1,
      reads: [],
      createState,
      evolve: evolveBy(identityEvolutions),
      timers: [],
    };
    @Module({ imports: [ServiceModule.register(name, () => ({ decider }))] })
    class TestModule {
      async onModuleInit() {
        steps.push(`start ${name}`);
        await held;
      }
      onModuleDestroy() {
        steps.push(`stop ${name}`);
      }
    }
    return { name, module: TestModule };
  };

  const servers = await startServers();
  const settings = loadSettings({ ...servers.env(), REMIT_PORT: '0', REMIT_LOG_LEVEL: 'silent' });
  const running = await serve([define('gateway'), define('policy')], settings);
  const statuses = () =>
    Promise.all(
      ['healthz', 'metrics', 'readyz'].map(async (path) => (await fetch(`${running.url}/${path}`)).status),
    );
  try {
    await eventually(() => steps.length > 0);
    expect(await statuses()).toEqual([200, 200, 503]);
    const early = await fetch(`${running.url}/api/v1/whoami`);
    expect([early.status, await early.json()]).toMatchObject([503, { error: { code: 'UNAVAILABLE' } }]);
    resume();
    await running.ready();
    expect(await statuses()).toEqual([200, 200, 200]);
  } finally {
    resume();
    await running.close();
    await servers.stop();
  }
  expect(steps).toEqual(['start policy', 'start gateway', 'stop gateway', 'stop policy']);
});
