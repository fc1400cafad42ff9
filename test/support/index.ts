/**
 * End-to-end specs run the built `dist` on real servers. Share one bus per file:
 *
 *   let bus: Bus;
 *   beforeAll(async () => (bus = await startBus({ env: { REMIT_RATE_LIMIT: '5' } })));
 *   afterAll(() => bus?.stop());
 *
 *   const lead = await bus.register('lead', { trust_level: 3 }, { signed: true });
 *   await lead.send({ type: 'message', to: 'dev', body: 'hello' });
 *   await dev.ack(await dev.receive({ wait: 10 }));
 *   await bus.kill('nats').then(() => bus.start('nats')).then(() => bus.ready());
 *
 * A test must pass on a machine that stalls. The clients here wait out UNAVAILABLE, and `lead.once` does not.
 * Wait for anything else with `eventually`, and call `ready` after a restart.
 */
export { eventually, startServers } from '#launcher';
export * from './bus';
export * from './test-client';
export * from './cli';
export * from './up';
